"""Feeds from files of data, and results written to files."""

import csv
import glob
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget.analysis.endpoints.encodings import record_features
from graphwidget.analysis.endpoints.records import to_number
from graphwidget.analysis.image_inputs import fit_image
from graphwidget.api.calling import encoded
from graphwidget.errors import GraphError, warn
from graphwidget.formats.atomic import atomic_file
from graphwidget.formats.data_files import Table, read_table, read_tfrecords
from graphwidget.formats.images import Scale
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.tensors import shape_text
from graphwidget.runtime.feeds import declared_shape, fed_dtype
from graphwidget.runtime.pruning import element_named

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff")
_TABLES = (".csv", ".tsv")
_RECORDS = (".tfrecord", ".tfrecords", ".tfrecord.gz", ".tfrecords.gz", ".tfrec")
RESULT_ENDINGS = (".npy", ".npz", ".csv")


@dataclass
class DataReader:
    model: Model
    scale: Scale | None
    bgr: bool
    inverted: bool
    files: list[str] | None = None
    """The pictures that were read, one for each row."""
    has_rows: bool = False
    """Whether anything was read that can be cut into batches."""

    def read(self, tensor: str, text: str, must_exist: bool = False) -> Any:
        """None unless the text names data. For a string tensor it is text unless there is such a file."""
        element, path, ending = element_named(self.model, tensor), Path(text).expanduser(), text.lower()
        is_string = fed_dtype(element) == "string"
        if ending.endswith(_IMAGES) or (ending.endswith("*") and not is_string):
            paths = [str(path)] if path.is_file() else sorted(glob.glob(str(path), recursive=True))
            paths = [each for each in paths if each.lower().endswith(_IMAGES)]
            if is_string and not must_exist and not (paths and "*" in text):  # "@" asks for one file's bytes
                return None
            return self._images(tensor, text, paths)
        if not ending.endswith((*_TABLES, *_RECORDS)) or (is_string and not must_exist and not path.exists()):
            return None
        if ending.endswith(_RECORDS):
            self.has_rows = True
            return np.array(read_tfrecords(path), object)
        return self._from_table(tensor, read_table(path.read_bytes(), path.name))

    def columns(self, path: Path, tensors: Mapping[str, str]) -> dict[str, Any]:
        """A table's columns, for the inputs that they are named after."""
        table = read_table(path.read_bytes(), path.name)
        header = table.rows[0]
        if not table.records() or not (named := [key for key in tensors if key in header]):
            raise GraphError(f"{path.name} must have rows under a header that names the inputs: {', '.join(tensors)}.")
        if unread := [name for name in header if name and name not in named]:
            warn(f"No input is called {', '.join(unread)}.")
        columns = {key: [[row[header.index(key)]] for row in table.rows] for key in named}
        return {
            tensors[key]: self._from_table(tensors[key], Table(path.name, columns[key][1:], table.lines[1:]), False)
            for key in named
        }

    def _images(self, tensor: str, pattern: str, paths: list[str]) -> Array:
        if not paths:
            raise GraphError(f"No picture matches {pattern}.")
        element, self.files, values = element_named(self.model, tensor), paths, []
        if fed_dtype(element) == "string":
            self.has_rows = declared_shape(element) != ()
            contents = np.array([Path(path).read_bytes() for path in paths], object)
            return contents if self.has_rows or len(paths) > 1 else contents.reshape(())
        for path in paths:
            try:
                image = fit_image(self.model, element, Path(path).read_bytes(), self.scale, self.bgr, self.inverted)
            except ValueError as error:
                raise GraphError(f'Cannot feed {path} to "{tensor}": {error}.') from None
            if not image.is_batch and len(paths) > 1:
                raise GraphError(f'"{tensor}" takes one picture with no batch, but {pattern} matches {len(paths):,}.')
            self.has_rows = image.is_batch
            values.append(image.value[:1] if image.is_batch else image.value)
            if values[-1].shape != values[0].shape:
                raise GraphError(f'{path} and {paths[0]} differ in size, which "{tensor}" leaves open. Run them apart.')
        if self.scale is None and image.value.dtype.kind == "f":
            warn(f"The pictures were scaled to {image.recipe.scale}. If the model takes another range, pass --scale.")
        return np.concatenate(values)

    def _from_table(self, tensor: str, table: Table, may_have_header: bool = True) -> Any:
        element, self.has_rows = element_named(self.model, tensor), True
        if features := record_features(self.model, element):
            if not table.records() or not {feature.name for feature in features}.intersection(table.rows[0]):
                names = ", ".join(feature.name for feature in features)
                raise GraphError(f"{table.label} must have rows under a header that names the features: {names}.")
            return encoded(self.model, tensor, table.records())
        is_string, shape = fed_dtype(element) == "string", declared_shape(element)
        values = np.array(table.rows if is_string else _numbers(table, may_have_header), object)
        rest = [-1 if size is None else size for size in shape[1:]] if shape else [-1]
        try:
            return values.reshape(len(values), *rest).tolist()
        except ValueError:
            wanted = f'"{tensor}", of the shape {shape_text(shape)}'
            raise GraphError(
                f"The rows of {table.label} have {values.shape[-1]:,} cells, and do not fit {wanted}."
            ) from None


def _numbers(table: Table, may_have_header: bool) -> list[list[float]]:
    rows = []
    for position, (line, row) in enumerate(zip(table.lines, table.rows, strict=True)):
        is_header = may_have_header and position == 0 and not any(map(_is_number, row))
        try:
            rows += [] if is_header else [list(map(to_number, row))]
        except ValueError as error:
            raise GraphError(f"Line {line:,} of {table.label}: {error}.") from None
    if not rows:
        raise GraphError(f"{table.label} has no row of numbers.")
    return rows


def _is_number(cell: str) -> bool:
    return cell.lstrip("+-−.")[:1].isdigit() or cell.lower() in ("nan", "inf", "-inf", "true", "false")


def check_target(path: Path, overwrite: bool) -> None:
    """Before the run, which may be long."""
    if path.suffix.lower() not in RESULT_ENDINGS:
        raise GraphError(f"Results are written as {', '.join(RESULT_ENDINGS)}, and {path.name} is none of those.")
    if os.path.lexists(path) and not overwrite:
        raise GraphError(f"{path} already exists. Choose another name, or pass --overwrite.")


def write_results(path: Path, results: Mapping[str, Array], files: list[str] | None, overwrite: bool) -> None:
    ending = path.suffix.lower()
    if ending == ".npy" and len(results) != 1:
        raise GraphError(f"A .npy file holds one array, and there are {len(results)}: {', '.join(results)}. Use .npz.")
    plain: dict[str, Any] = {
        name: value.astype(bytes) if value.dtype.kind == "O" else value for name, value in results.items()
    }
    with atomic_file(path, overwrite=overwrite) as file:
        if ending == ".csv":
            file.write(_csv_text(results, files).encode())
        elif ending == ".npz":
            np.savez(file, **plain)
        else:
            np.save(file, *plain.values())


def _csv_text(results: Mapping[str, Array], files: list[str] | None) -> str:
    """A row for each item of the batch, and a column for each of its elements."""
    tables = {name: np.atleast_1d(value) for name, value in results.items()}
    counts = {len(table) for table in tables.values()}
    if len(counts) != 1:
        raise GraphError("The results have different numbers of rows, so they make no table. Use .npz.")
    if files and counts == {len(files)}:
        tables = {"file": np.array(files, object), **tables}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        name + (str(list(index)) if table[0:1].size > 1 else "")
        for name, table in tables.items()
        for index in np.ndindex(table.shape[1:])
    )
    for row in range(counts.pop()):
        cells = (cell for table in tables.values() for cell in table[row : row + 1].ravel())
        writer.writerow(
            cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell) for cell in cells
        )
    return text.getvalue()
