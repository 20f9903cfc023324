"""Reads the inputs that name axes and sizes, and rejects those that NumPy would quietly accept."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from graphwidget.model.dtypes import Array

T = TypeVar("T")


def axis_in(axis: int, rank: int) -> int:
    """The axis, counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def distinct_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    resolved = tuple([axis_in(axis, rank) for axis in axes])
    if len(set(resolved)) != len(resolved):
        raise ValueError(f"the axes {list(resolved)} name an axis twice")
    return resolved


def integer(value: Array, name: str) -> int:
    if value.size != 1:
        raise ValueError(f"{name} must be one number, but has shape {list(value.shape)}")
    return int(value.item())


def integers(value: Array, name: str) -> list[int]:
    """A vector's elements. Old graphs write a vector of one as a scalar."""
    if value.ndim > 1:
        raise ValueError(f"{name} must be a vector, but has shape {list(value.shape)}")
    return value.tolist() if value.ndim else [value.item()]


def sizes(value: Array, name: str) -> list[int]:
    listed = integers(value, name)
    if listed and min(listed) < 0:
        raise ValueError(f"{name} {listed} has a negative size")
    return listed


def require_rank(value: Array, rank: int, name: str) -> None:
    if value.ndim != rank:
        raise ValueError(f"{name} must have rank {rank}, but has shape {list(value.shape)}")


def require_min_rank(value: Array, rank: int, name: str) -> None:
    if value.ndim < rank:
        raise ValueError(f"{name} must have at least rank {rank}, but has shape {list(value.shape)}")


def require_shape(value: Array, shape: Sequence[int], name: str) -> None:
    if value.shape != tuple(shape):
        raise ValueError(f"{name} must have shape {list(shape)}, but has shape {list(value.shape)}")


def require_indices_below(indices: Array, limit: int, name: str = "index") -> None:
    """NumPy would count a negative index from the end."""
    if indices.size == 0:
        return
    lowest, highest = (indices.item(),) * 2 if indices.size == 1 else (indices.min(), indices.max())
    if lowest < 0 or highest >= limit:
        raise ValueError(f"{name} {lowest if lowest < 0 else highest} is not in [0, {limit})")


def replaced(dims: Sequence[T], axis: int, *new: T) -> tuple[T, ...]:
    """`dims` with any number of new ones in place of that at `axis`."""
    axis = axis_in(axis, len(dims))
    return (*dims[:axis], *new, *dims[axis + 1 :])


def inserted(dims: Sequence[T], axis: int, new: T) -> tuple[T, ...]:
    axis = axis_in(axis, len(dims) + 1)
    return (*dims[:axis], new, *dims[axis:])


def along(axis: int, key: slice | Array) -> tuple[Any, ...]:
    """An index that applies `key` to one axis."""
    return (*[slice(None)] * axis, key)


def coordinates(positions: Array, dims: Sequence[int]) -> Array:
    """One row per axis. `np.unravel_index` stops at 2**31 elements where indices have 32 bits, as in Pyodide."""
    if positions.size and not 0 <= int(positions.min()) <= int(positions.max()) < math.prod(dims):
        raise ValueError(f"an index is out of bounds for the shape {list(dims)}")
    rows, rest = np.empty((len(dims), *positions.shape), np.int64), positions.astype(np.int64)
    for axis in reversed(range(len(dims))):
        rest, rows[axis] = np.divmod(rest, dims[axis])
    return rows
