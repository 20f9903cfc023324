"""Two sides of one tensor: how their axes may correspond, and how far apart their values are."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphwidget.analysis.traces.figures import is_numeric
from graphwidget.analysis.traces.run import TracedRun
from graphwidget.model.dtypes import Array

Basis = Literal["name", "values", "order"]
Layout = Literal["", "channels first", "channels last", "time first"]
"""Of the other side, where it differs from ours."""


@dataclass(frozen=True)
class Entry:
    """A tensor of the other side."""

    name: str
    arrays: Sequence[Array]
    """One for each turn of a loop."""
    is_traced: bool


@dataclass(frozen=True)
class Pair:
    path: str
    other: str
    """Its name on the other side."""
    layer: str | None
    matched_by: Basis
    layout: Layout
    error: float
    """The root mean square of the difference, over that of the larger side. Infinite if `mismatch` says why."""
    largest: float
    """The largest difference between two elements."""
    differs: bool
    mismatch: str
    iteration: int | None
    """The first turn that differs, for a tensor inside a loop."""


def layouts_of(array: Array) -> Iterator[tuple[Layout, Array]]:
    yield "", array
    if array.ndim >= 3:
        yield "channels first", np.moveaxis(array, -1, 1)
        yield ("channels last", np.moveaxis(array, 1, -1)) if array.ndim > 3 else ("time first", array.swapaxes(0, 1))


def fits(ours: tuple[int, ...], theirs: tuple[int, ...]) -> bool:
    """The same but for axes of one, or with one side flattened to a matrix or a vector."""
    if [size for size in ours if size != 1] == [size for size in theirs if size != 1]:
        return True
    return math.prod(ours) == math.prod(theirs) and len(ours) != len(theirs) and min(len(ours), len(theirs)) <= 2


def distance(ours: Array, theirs: Array) -> tuple[float, float, str]:
    """The error, the largest difference, and what keeps them from being measured."""
    if not fits(ours.shape, theirs.shape):
        return math.inf, math.inf, f"the shape is {list(ours.shape)} here and {list(theirs.shape)} there"
    if not (is_numeric(ours) and is_numeric(theirs)):
        return (0, 0, "") if _strings(ours) == _strings(theirs) else (math.inf, math.inf, "the strings differ")
    if np.array_equal(ours, theirs):
        return 0, 0, ""
    wide = np.complex128 if "c" in (ours.dtype.kind, theirs.dtype.kind) else np.float64
    left, right = ours.astype(wide, order="C").ravel(), theirs.astype(wide, order="C").ravel()
    finite = np.isfinite(left) & np.isfinite(right)
    if not finite.all():
        if not np.array_equal(left[~finite], right[~finite], equal_nan=True):
            return math.inf, math.inf, "NaN or infinity is on one side only"
        left, right = left[finite], right[finite]
    scale = float(max(np.abs(left).max(initial=0), np.abs(right).max(initial=0)))
    if not scale:
        return 0, 0, ""
    left, right = left / scale, right / scale  # squares would overflow or vanish
    gap = left - right
    error = np.linalg.norm(gap) / max(np.linalg.norm(left), np.linalg.norm(right))
    return float(error), float(np.abs(gap).max()) * scale, ""


def _strings(array: Array) -> list[object]:
    return [each.encode() if isinstance(each, str) else each for each in array.ravel().tolist()]


def measure(run: TracedRun, path: str, entry: Entry, basis: Basis, tolerance: float) -> Pair:
    """In the layout that suits it best. Whole numbers must be equal."""
    ours, theirs = run.real(path), entry.arrays
    if len(ours) > 1 and not entry.is_traced:  # either all its turns or the last
        is_stacked = theirs[0].shape == (len(ours), *ours[0].shape)
        ours, theirs = (ours, [np.asarray(each) for each in theirs[0]]) if is_stacked else (ours[-1:], theirs)
    views = dict(layouts_of(ours[0]))
    is_same_tensor = entry.is_traced and basis == "name" and ours[0].shape == theirs[0].shape
    fitting = [layout for layout in views if fits(views[layout].shape, theirs[0].shape) and not is_same_tensor]
    layout = min(fitting, key=lambda each: distance(views[each], theirs[0])[0]) if fitting[1:] else [*fitting, ""][0]
    turns = [distance(dict(layouts_of(a)).get(layout, a), b) for a, b in zip(ours, theirs, strict=False)]
    if len(ours) != len(theirs):
        turns.append((math.inf, math.inf, f"it has {len(ours):,} turns here and {len(theirs):,} there"))
    is_whole = ours[0].dtype.kind in "iub" and theirs[0].dtype.kind in "iub"
    first = next((turn for turn, (error, _, _) in enumerate(turns) if error > tolerance * (not is_whole)), None)
    return Pair(
        path,
        entry.name,
        run.flow.layer_of(path),
        basis,
        layout,
        max(error for error, _, _ in turns),
        max(largest for _, largest, _ in turns),
        first is not None,
        "" if first is None else turns[first][2],
        first if len(turns) > 1 else None,
    )
