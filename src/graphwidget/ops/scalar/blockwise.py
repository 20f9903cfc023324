"""Element-wise arithmetic on large tensors: in pieces that stay in the cache, on every core, and in place."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphwidget import cores
from graphwidget.model.dtypes import Array

LARGE = 8192
"""With fewer elements, the calls take longer than the arithmetic."""
_BLOCK_ELEMENTS = 1 << 17

Formula = Callable[[Array, Array], object]
"""Writes a function of its first argument into its second, which may be the same array."""


def in_blocks(formula: Formula, x: Array, out: Array | None = None, *, by_rows: bool = False) -> Array:
    """For formulas of a nanosecond or more an element. `by_rows` keeps the last axis whole."""
    out = np.empty_like(x) if out is None else out
    if x.size <= _BLOCK_ELEMENTS // 2 or not (x.flags.c_contiguous and out.flags.c_contiguous):
        formula(x, out)
        return out
    source, target = (each.reshape((-1, x.shape[-1]) if by_rows else -1) for each in (x, out))
    count = math.ceil(x.size / _BLOCK_ELEMENTS / cores.core_count()) * cores.core_count()
    step = math.ceil(len(source) / count)
    cores.share(lambda at: formula(source[at : at + step], target[at : at + step]), range(0, len(source), step))
    return out


def by_channel(ufunc: np.ufunc, x: Array, per_channel: Array, out: Array | None = None) -> Any:
    """`per_channel` has one number for each place of the last axis. NumPy is slow to broadcast such a short row."""
    if x.size < 8 * LARGE or not x.flags.c_contiguous or not (out is None or out.flags.c_contiguous):
        return ufunc(x, per_channel, out)
    width = x.shape[-1]
    for size in x.shape[-2::-1]:
        width *= size if width < LARGE and width * size * 4 <= x.size else 1
    row = np.empty((width // x.shape[-1], x.shape[-1]), x.dtype)
    row[:] = per_channel
    return ufunc(x.reshape(-1, width), row.ravel(), None if out is None else out.reshape(-1, width)).reshape(x.shape)
