"""A tensor of any size as a small reply: both ends of a table, statistics and a picture."""

import base64
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.model import Model
from graphwidget.model.paths import find_node
from graphwidget.model.quantization import quantization_of
from graphwidget.view.panels.distribution import ValueStatistics, as_real, statistics_of
from graphwidget.view.panels.spelling import element_text, number_text

Slice = list[int | None]
"""An index for each axis, and None for the one or two that are shown."""

_MOST_ROWS = 12
_MOST_COLUMNS = 10
_MOST_IN_VECTOR = 32
_MOST_CHARACTERS_IN_CELL = 80
_MOST_CHARACTERS_IN_SCALAR = 2000
_FEWEST_FLOATS_PLOTTED = 4
_FEWEST_INTEGERS_PLOTTED = 17  # fewer are mostly shapes and axes
_HEAT_SIDE = 64
_IMAGE_SIDE = 128
_SMALLEST_IMAGE_SIDE = 8
_HEAT_STEPS = 127
_NOT_FINITE = 255


class ValueTable(TypedDict):
    rows: list[int | None]
    """The index of each row; None stands for those that are left out."""
    columns: list[int | None]
    cells: list[list[str]]


class ValuePicture(TypedDict):
    kind: Literal["heat", "image"]
    width: int
    height: int
    pixels: str
    """Base64. An image has red, green and blue bytes. In a heat map 127 is zero and 255 is not finite."""
    low: str
    high: str
    thinned: bool
    """Whether rows or columns were skipped."""


class Meanings(TypedDict):
    """What the elements stand for: real numbers, or labels."""

    cells: list[list[str]]
    """They line up with the table's."""
    note: str


class Preview(TypedDict):
    dtype: str
    shape: list[int]
    slice: Slice
    table: ValueTable
    statistics: ValueStatistics | None
    """Of the whole tensor."""
    picture: ValuePicture | None
    """Of the slice."""
    meanings: Meanings | None


def preview(array: Array, slice: Sequence[int | None] | None = None, dtype: str | None = None) -> Preview:
    """Without a slice, shows the plane that says most. `dtype` names a type that NumPy lacks, such as qint8."""
    array = np.asarray(array)
    chosen = _choose_slice(array, slice)
    plane = _take(array, chosen) if array.size else np.empty((0, 0))
    fewest = _FEWEST_INTEGERS_PLOTTED if array.dtype.kind in "iub" else _FEWEST_FLOATS_PLOTTED
    is_plotted = array.dtype.kind not in "OSU" and array.size >= fewest
    return {
        "dtype": dtype or dtype_of(array),
        "shape": list(array.shape),
        "slice": chosen,
        "table": _table(plane),
        "statistics": statistics_of(array) if is_plotted else None,
        "picture": (_image(array, chosen) or _heat_map(plane)) if is_plotted and plane.size > 1 else None,
        "meanings": None,
    }


def tensor_preview(model: Model, path: str, array: Array, slice: Slice | None, dtype: str | None = None) -> Preview:
    """With the real numbers of a quantized tensor, or the labels that a TFLite file gives its values."""
    shown = preview(array, slice, dtype)
    if model.tflite is None or not array.size:
        return shown
    instance, node, port = find_node(model, path)
    quantization = quantization_of(model, instance.body, node, port or 0)
    labels = model.tflite.labels.get(f"{instance.path(node)}:{port or 0}")
    if labels and labels.are_values and array.dtype.kind in "fiu":
        names = {float(number): name for number, name in enumerate(labels.names)}
        cells = _table(_take(array, shown["slice"]), lambda value: names.get(float(value), "?"))["cells"]
        shown["meanings"] = {"cells": cells, "note": "With the labels from the file's metadata."}
    elif quantization and quantization.fits(array):
        real = quantization.real(array)
        cells = _table(_take(real, shown["slice"]), lambda value: f"{value:.4g}")["cells"]
        note = f"Real values, from {real.min():.4g} to {real.max():.4g}, by {quantization.text}."
        shown["meanings"] = {"cells": cells, "note": note}
    return shown


def _take(array: Array, chosen: Slice) -> Array:
    index: Any = (*(slice(None) if at is None else at for at in chosen), ...)
    taken: Array = array[index]
    return taken


def _looks_like_images(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 3 and shape[-1] in (1, 3, 4) and min(shape[-3:-1]) >= _SMALLEST_IMAGE_SIDE


def _choose_slice(array: Array, wanted: Sequence[int | None] | None) -> Slice:
    shape, rank = array.shape, array.ndim
    if wanted is not None and len(wanted) == rank:
        shown = [axis for axis, at in enumerate(wanted) if at is None][-2:]
    else:
        wanted = [0] * rank
        long_last = sorted(range(rank), key=lambda axis: shape[axis] > 1)
        shown = [rank - 3, rank - 2] if _looks_like_images(shape) else long_last[-2:]
    return [None if axis in shown else max(0, min(int(wanted[axis] or 0), shape[axis] - 1)) for axis in range(rank)]


def _ends(size: int, most: int) -> list[int | None]:
    kept = most // 3
    return [*range(size)] if size <= most else [*range(kept), None, *range(size - kept, size)]


def _table(plane: Array, spell: Callable[[Any], str] | None = None) -> ValueTable:
    most = _MOST_CHARACTERS_IN_SCALAR if plane.size == 1 else _MOST_CHARACTERS_IN_CELL
    grid, spell = np.atleast_2d(plane), spell or (lambda value: element_text(value, most))
    rows = _ends(grid.shape[0], _MOST_IN_VECTOR if grid.shape[1] == 1 else _MOST_ROWS)
    columns = _ends(grid.shape[1], _MOST_IN_VECTOR if grid.shape[0] == 1 else _MOST_COLUMNS)
    cells = [["…" if row is None or column is None else spell(grid[row, column]) for column in columns] for row in rows]
    return {"rows": rows, "columns": columns, "cells": cells}


def _thin(grid: Array, side: int) -> Array:
    return grid[:: -(-grid.shape[0] // side), :: -(-grid.shape[1] // side)]


def _picture(kind: Literal["heat", "image"], pixels: Array, low: float, high: float, thinned: bool) -> ValuePicture:
    return {
        "kind": kind,
        "width": pixels.shape[1],
        "height": pixels.shape[0],
        "pixels": base64.b64encode(pixels.astype(np.uint8).tobytes()).decode(),
        "low": number_text(low),
        "high": number_text(high),
        "thinned": thinned,
    }


def thumbnail(pixels: Array, value: Array) -> ValuePicture:
    """Of bytes with one, three or four channels, captioned with the range of the value that they became."""
    small = _thin(pixels, _IMAGE_SIDE)[..., :3]
    return _picture("image", np.broadcast_to(small, (*small.shape[:2], 3)), value.min(), value.max(), False)


def _heat_map(plane: Array) -> ValuePicture:
    grid = np.atleast_2d(plane)
    values = as_real(_thin(grid, _HEAT_SIDE**2 // min(_HEAT_SIDE, max(min(grid.shape), _HEAT_SIDE // 4))))
    finite = np.isfinite(values)
    values = np.where(finite, values, 0)
    reach = float(np.abs(values).max())
    levels = np.where(finite, np.rint((values / (reach or 1) + 1) * _HEAT_STEPS), _NOT_FINITE)
    return _picture("heat", levels, -reach if values.min() < 0 else 0, reach, values.size < grid.size)


def _image(array: Array, chosen: Slice) -> ValuePicture | None:
    """None unless the slice is one channel of what could be a colour picture."""
    if not _looks_like_images(array.shape) or array.shape[-1] == 1 or chosen[-3:-1] != [None, None]:
        return None
    colours = _take(array, [*chosen[:-1], None])[..., :3]
    values = as_real(_thin(colours, _IMAGE_SIDE))
    low, high = float(values.min()), float(values.max())
    # Four channels are as often stacked frames or features as they are colours with opacity.
    if not np.isfinite(high - low) or (array.shape[-1] == 4 and array.dtype != np.uint8):
        return None
    if array.dtype == np.uint8:
        low, high = 0, 255
    return _picture("image", np.rint((values - low) / (high - low or 1) * 255), low, high, values.size < colours.size)
