"""One feed's text field: what it starts with, and the value that its text stands for."""

import ast
import json
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphwidget.analysis.endpoints.encodings import record_features
from graphwidget.analysis.endpoints.examples import example_for
from graphwidget.analysis.endpoints.records import as_records, serialize_records, unread_keys
from graphwidget.analysis.image_inputs import fit_image
from graphwidget.analysis.shapes import shape_of
from graphwidget.errors import GraphError, near_names
from graphwidget.formats.data_files import read_table
from graphwidget.formats.images import PreparedImage
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape
from graphwidget.runtime.feeds import convert, declared_shape, fed_dtype
from graphwidget.runtime.pruning import GraphElement
from graphwidget.view.panels.spelling import counted
from graphwidget.view.running.literals import parse_literal
from graphwidget.view.running.starting_values import EXAMPLE, starting_text
from graphwidget.view.running.uploads import UPLOADED, Uploads, image_options, read_npy

FROM_PYTHON = "widget.feeds"
"""The text of a field whose value was set in Python and is too long to spell out."""
MOST_GENERATED_ELEMENTS = 50_000_000

_GENERATOR = re.compile(r"(?:np\.)?(zeros|ones|random|range)\s*(?:\((.*)\))?")
_USE_OF_VARIABLE = re.compile(r"\$?([^\W\d]\w*)(.*)", re.DOTALL)
_LITERAL_WORDS = {"true", "false", "nan", "inf", "infinity"}
_MOST_SPELLED_ELEMENTS = 32


@dataclass(frozen=True)
class Sources:
    """What a field's text can refer to."""

    presets: Mapping[str, Any]
    uploads: Uploads
    namespace: Mapping[str, Any]


@dataclass(frozen=True)
class Reading:
    value: Any
    note: str = ""
    """Where it came from, or what was done to make it fit."""
    image: PreparedImage | None = None


class Field:
    def __init__(self, model: Model, element: GraphElement) -> None:
        self.element = element
        self._model = model
        self.name = element.path
        self.has_default = element.op == "PlaceholderWithDefault"
        self.dtype = fed_dtype(element)
        self._declared = declared_shape(element)
        inferred = (
            None if element.op == "VarHandleOp" else shape_of(model, element.instance, element.node, element.port or 0)
        )
        self.shape: Shape = self._declared if inferred is None else inferred
        self._example = example_for(model, element)
        self._sizes = self._example.sizes
        self.features = record_features(model, element)

    def starting_text(self, presets: Mapping[str, Any]) -> str:
        if self.name in presets:
            try:
                return spell(self.fit(presets[self.name]))
            except (ValueError, GraphError):
                return spell(presets[self.name])  # a run says why it does not fit
        return starting_text(self._example)

    def read(self, text: str, sources: Sources) -> Reading:
        """Raises ValueError with the reason if it does not fit."""
        reading = self._interpret(text.strip(), sources)
        if self.features and (records := as_records(reading.value)):
            reading = self._read_records(records)
        return replace(reading, value=self.fit(reading.value))

    def fit(self, value: Any) -> Array:
        if self.features and (records := as_records(value)):
            value = self._read_records(records).value
        try:
            return convert(value, self.dtype, self._declared)
        except (TypeError, OverflowError) as error:
            raise ValueError(str(error)) from None

    def _interpret(self, text: str, sources: Sources) -> Reading:
        if text == FROM_PYTHON and self.name in sources.presets:
            return Reading(sources.presets[self.name], "set in Python")
        if text.startswith(UPLOADED) and not text.startswith("file:/"):  # that is a URL, for a string
            return self._read_upload(text, sources.uploads.content(text))
        if text == EXAMPLE and self.dtype == "string" and math.prod(self._sizes) <= MOST_GENERATED_ELEMENTS:
            return Reading(np.tile(np.array(self._example.item, object), self._sizes), self._example.remark)
        if self.features and re.match(r"\[?\s*\{", text):
            return Reading(_parse_records(text))
        if self.dtype != "string" and (generator := _GENERATOR.fullmatch(text)):
            return Reading(self._generate(generator[1], generator[2]))
        name, rest = used.groups() if (used := _USE_OF_VARIABLE.fullmatch(text)) else ("", "")
        if is_feedable(name, sources.namespace.get(name)) and (rest[:1] in ("", "[") or self.dtype != "string"):
            return Reading(_indexed(name, sources.namespace[name], rest.strip()), "a notebook variable")
        if self.dtype == "string" and not re.match(r"""b?['"]|[\[(“]""", text):
            return Reading(np.array(text, object).reshape([1] * len(self._sizes)))
        if name and rest[:1] in ("", "[") and name.lower() not in _LITERAL_WORDS:
            near = near_names(name, [key for key, value in sources.namespace.items() if is_feedable(key, value)])
            hint = f'. Did you mean "{near[0]}"?' if near else ""
            raise ValueError(f'the notebook has no array or number called "{name}"{hint}')
        return Reading(parse_literal(text))

    def _read_upload(self, text: str, content: bytes) -> Reading:
        if (array := read_npy(content)) is not None:
            return Reading(array)
        if self.features and text.lower().endswith((".csv", ".tsv")):
            return Reading(read_table(content, text.removeprefix(UPLOADED)).records())
        if self.dtype == "string":
            return Reading(np.array(content, object).reshape([1] * len(self._sizes)), "the file's bytes")
        image = fit_image(self._model, self.element, content, *image_options(text))
        return Reading(image.value, "; ".join(image.notes), image)

    def _read_records(self, records: Sequence[Mapping[Any, Any]]) -> Reading:
        serialized = np.array(serialize_records(self.features, records), object)
        unread = unread_keys(self.features, records)
        note = counted(len(records), "record") + f". The graph does not read {unread}" * bool(unread)
        return Reading(serialized.reshape(()) if self.shape == () and len(records) == 1 else serialized, note)

    def _generate(self, kind: str, arguments: str | None) -> Array:
        sizes = np.ravel(parse_literal(arguments)).tolist() if arguments and arguments.strip() else self._sizes
        if not all(type(size) is int and size >= 0 for size in sizes):
            raise ValueError(f"{kind} takes a shape, as in {kind}(2, 3)")
        if math.prod(size or 1 for size in sizes) > MOST_GENERATED_ELEMENTS:
            raise ValueError(f"a generator makes at most {MOST_GENERATED_ELEMENTS:,} elements")
        if kind == "range":
            return np.arange(math.prod(sizes)).reshape(sizes)
        if kind != "random":
            return np.full(sizes, kind == "ones", np.int8 if self.dtype else np.float32)
        random = np.random.default_rng(zlib.crc32(self.name.encode()))  # the same values from run to run
        if self.dtype == "bool" or "int" in (self.dtype or ""):
            return np.asarray(random.integers(0, 2, sizes))
        return np.asarray(random.random(sizes, np.float32))


def _parse_records(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    raise ValueError('a record is written as {"name": value, ...}, and several as a list of those')


def _indexed(name: str, value: Any, subscripts: str) -> Any:
    """Takes `[0]`, `[:8, 2]` and their like. Nothing is evaluated."""
    indices: list[Any] = []
    try:
        tree = ast.parse(f"_{subscripts}", mode="eval").body
        while isinstance(tree, ast.Subscript):
            indices.insert(0, _index(tree.slice))
            tree = tree.value
        if not isinstance(tree, ast.Name):
            raise SyntaxError
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(
            f"a field takes a variable, or an index into one such as {name}[0:8]. Compute anything else in a cell"
        ) from None
    try:
        for index in indices:
            value = (np.asarray(value) if isinstance(index, tuple | None) else value)[index]
    except (LookupError, TypeError) as error:
        raise ValueError(f"{name}{subscripts} fails with {type(error).__name__}: {error}") from None
    return value


def _index(tree: ast.expr) -> Any:
    if isinstance(tree, ast.Tuple):
        return tuple(map(_index, tree.elts))
    if isinstance(tree, ast.Slice):
        return slice(*(part and ast.literal_eval(part) for part in (tree.lower, tree.upper, tree.step)))
    return ast.literal_eval(tree)


def is_feedable(name: str, value: Any) -> bool:
    is_data = isinstance(value, list | tuple | dict | int | float | complex | str | bytes) or hasattr(
        type(value), "__array__"
    )
    return is_data and not name.startswith("_") and name not in ("In", "Out")


def spell(value: Any) -> str:
    """Text that reads back as the same value."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return FROM_PYTHON
    if not 0 < array.size <= _MOST_SPELLED_ELEMENTS or array.dtype.kind not in "biuf":
        return FROM_PYTHON
    if array.dtype.kind == "f":
        array = array.astype(str).astype(float)  # the shortest digits that give the same float32
    return json.dumps(array.tolist())
