"""How much an array resembles each of a run's tensors, from a sample of their elements."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphwidget.analysis.traces.comparing.pairs import fits, layouts_of
from graphwidget.model.dtypes import Array

_SAMPLE_SIZE = 1024
_FEWEST_LEVELS = 4
_LEVELS = 100


@dataclass(frozen=True)
class Likeness:
    """Each array has a number for each tensor, in the layout that suits it best."""

    error: Array
    """Infinite where the shapes do not fit."""
    correlation: Array
    """Less what chance would give."""
    misfit: Array
    """0 for the same shape, more for other sizes between the same batch and channels, and otherwise infinite."""


def sample_of(array: Array) -> Array:
    """The same places in any array of that size."""
    if array.size > _SAMPLE_SIZE:
        array = array[np.unravel_index(np.random.default_rng(0).integers(array.size, size=_SAMPLE_SIZE), array.shape)]
    real = np.abs(array) if array.dtype.kind == "c" else array
    return np.nan_to_num(real.astype(np.float64).ravel(), posinf=0, neginf=0).clip(-1e100, 1e100)


def is_telling(array: Array) -> bool:
    """A mask or a saturated softmax can agree although what it was computed from does not."""
    sample = sample_of(array)
    return len(np.unique(np.rint(sample / (np.abs(sample).max() or 1) * _LEVELS))) >= _FEWEST_LEVELS


class Samples:
    def __init__(self, arrays: Sequence[Array]) -> None:
        self._count = len(arrays)
        views = defaultdict(list)
        for position, array in enumerate(arrays):
            for layout, view in layouts_of(array):
                views[view.shape, layout].append((position, sample_of(view)))
        self._groups = {key: tuple(map(np.array, zip(*own, strict=True))) for key, own in views.items()}

    def likeness(self, array: Array) -> Likeness:
        found = Likeness(np.full(self._count, np.inf), np.zeros(self._count), np.full(self._count, np.inf))
        theirs = sample_of(array)
        for (shape, layout), (at, ours) in self._groups.items():
            channels = {"": -1, "channels first": 1}.get(layout)
            found.misfit[at] = np.minimum(found.misfit[at], _misfit(shape, array.shape, channels))
            if fits(shape, array.shape):
                size = np.maximum(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs))
                error = np.linalg.norm(ours - theirs, axis=1) / np.where(size > 0, size, 1)
                found.error[at] = np.minimum(found.error[at], error)
                found.correlation[at] = np.maximum(found.correlation[at], _correlation(ours, theirs))
        return found


def _correlation(ours: Array, theirs: Array) -> Array:
    ours, theirs = ours - ours.mean(1, keepdims=True), theirs - theirs.mean()
    size = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs)
    found: Array = ours @ theirs / np.where(size > 0, size, 1)
    chance = min(0.99, 3 / math.sqrt(len(theirs)))
    return (found - chance) / (1 - chance)


def _misfit(ours: tuple[int, ...], theirs: tuple[int, ...], channels: int | None) -> float:
    if [size for size in ours if size != 1] == [size for size in theirs if size != 1]:
        return 0
    if channels is None or len(ours) != len(theirs) or len(ours) < 3:
        return math.inf
    if (ours[0], ours[channels]) != (theirs[0], theirs[channels]):
        return math.inf
    return 0.3 + sum(abs(math.log(a / b)) for a, b in zip(ours, theirs, strict=True))
