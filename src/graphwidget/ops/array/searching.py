"""Ops whose result depends on which elements meet a condition, or are equal."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Literal

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import (
    axis_in,
    coordinates,
    integers,
    replaced,
    require_indices_below,
    require_min_rank,
    require_rank,
    require_shape,
    sizes,
)
from graphwidget.ops.array.constants import zeros
from graphwidget.ops.array.partial import merged, needed, unknown_dims
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import widened
from graphwidget.ops.shapes import Site, element_count, fixed


@op("Where", shape=lambda site: [(None, None if site.shape(0) is None else len(site.dims(0)))])
def where(condition: Array) -> Array:
    """Lists the coordinates of the elements that are true, or not zero."""
    require_min_rank(condition, 1, "the condition")
    return np.argwhere(condition).astype(np.int64, copy=False)


def _first_occurrences(keys: Iterable[Hashable], out_idx: str) -> tuple[Array, Array, Array]:
    """Where each distinct key first occurs, which of them each key is, and how often each occurs."""
    numbers: dict[Hashable, int] = {}
    which = np.array([numbers.setdefault(key, len(numbers)) for key in keys], out_idx)
    _, first, counts = np.unique(which, return_index=True, return_counts=True)
    return first, which, counts.astype(out_idx)


def _unique_shapes(site: Site) -> list[Shape]:
    return [(None,), site.dims(0, 1), (None,)][: site.output_count]  # type: ignore[return-value]


@op("UniqueWithCounts", shape=_unique_shapes)
def unique_with_counts(x: Array, *, out_idx: str) -> tuple[Array, Array, Array]:
    """Lists a vector's distinct values, which of them each element is, and how often each occurs."""
    require_rank(x, 1, "the input")
    first, which, counts = _first_occurrences(x.tolist(), out_idx)
    return x[first], which, counts


@op("Unique", shape=_unique_shapes)
def unique(x: Array, *, out_idx: str) -> tuple[Array, Array]:
    """Lists a vector's distinct values in order of appearance, and which of them each element is."""
    return unique_with_counts(x, out_idx=out_idx)[:2]


def _unique_slices_shapes(site: Site) -> list[Shape]:
    axes, shape = site.items(1), site.shape(0)
    if axes == ():
        return _unique_shapes(site)
    shapes: list[Shape] = [unknown_dims(shape), (None,), (None,)]
    if shape is not None and axes and axes[0] is not None:
        shapes[:2] = replaced(shape, axes[0], None), (shape[axes[0]],)
    return shapes[: site.output_count]


@op("UniqueWithCountsV2", shape=_unique_slices_shapes)
def unique_slices_with_counts(x: Array, axis: Array, *, out_idx: str) -> tuple[Array, Array, Array]:
    """Lists the distinct slices along an axis, which of them each slice is, and how often each occurs."""
    if not (axes := integers(axis, "the axis")):
        return unique_with_counts(x, out_idx=out_idx)
    require_shape(axis, [1], "the axis")
    position = axis_in(axes[0], x.ndim)
    slices = np.moveaxis(x, position, 0)
    rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
    first, which, counts = _first_occurrences(map(tuple, rows.tolist()), out_idx)
    return x.take(first, position), which, counts


@op("UniqueV2", shape=_unique_slices_shapes)
def unique_slices(x: Array, axis: Array, *, out_idx: str) -> tuple[Array, Array]:
    """Lists the distinct slices along an axis, and which of them each slice is."""
    return unique_slices_with_counts(x, axis, out_idx=out_idx)[:2]


@op("ListDiff", shape=fixed((None,), (None,)))
def list_diff(x: Array, y: Array, *, out_idx: str) -> tuple[Array, Array]:
    """Lists the elements of one vector that are not in another, and their positions."""
    require_rank(x, 1, "the first input")
    require_rank(y, 1, "the second input")
    excluded = set(y.tolist())
    kept = np.array([position for position, item in enumerate(x.tolist()) if item not in excluded], out_idx)
    return x[kept], kept


def _search_sorted(side: Literal["left", "right"]) -> Callable[..., Array]:
    def kernel(rows: Array, values: Array, *, out_type: str) -> Array:
        require_rank(rows, 2, "the sorted input")
        require_shape(values, [len(rows), *values.shape[-1:]], "the values")
        places = [row.searchsorted(wanted, side) for row, wanted in zip(widened(rows), widened(values), strict=True)]
        return np.array(places, out_type).reshape(values.shape)

    return kernel


_PLACE = "Finds the {} place in a sorted row where each value could go and leave the row sorted."
op("LowerBound", shape=lambda site: [site.dims(1, 2)], summary=_PLACE.format("first"))(_search_sorted("left"))
op("UpperBound", shape=lambda site: [site.dims(1, 2)], summary=_PLACE.format("last"))(_search_sorted("right"))


@op("UnravelIndex", shape=lambda site: [(element_count(site.shape(1)), *site.dims(0))])
def unravel_index(indices: Array, dims: Array) -> Array:
    """Turns positions in a flattened tensor into coordinates."""
    require_rank(dims, 1, "the shape")
    if indices.ndim > 1 or indices.size == 0:
        raise ValueError(f"the indices must be a scalar or a vector that is not empty, not {list(indices.shape)}")
    return coordinates(indices, sizes(dims, "the shape")).astype(indices.dtype)


def _slices_of(data: Array, labels: Array) -> Array:
    """One slice of the data per label, along the first axis."""
    if data.shape[: labels.ndim] != labels.shape:
        raise ValueError(f"the data's shape {list(data.shape)} does not start with {list(labels.shape)}")
    return data.reshape(labels.size, *data.shape[labels.ndim :])


@op("DynamicPartition", shape=lambda site: [(None, *site.dims(0)[len(site.dims(1)) :])] * site.output_count)
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    """Deals the rows of a tensor into groups, as a group number for each row says."""
    rows, groups = _slices_of(data, partitions), partitions.ravel()
    require_indices_below(groups, num_partitions, "partition")
    return [rows[groups == group] for group in range(num_partitions)]


def _stitched_length(indices: Iterable[Array]) -> int:
    return max((int(part.max()) + 1 for part in indices if part.size), default=0)


def _stitched_shape(site: Site) -> list[Shape]:
    count = len(site.inputs) // 2
    pairs = [(site.shape(part), site.shape(count + part)) for part in range(count)]
    row = needed(merged(data[len(labels) :] for labels, data in pairs if labels is not None and data is not None))
    indices = [value for part in range(count) if (value := site.value(part)) is not None]
    return [(_stitched_length(indices) if len(indices) == count else None, *row)]


@op("DynamicStitch", "ParallelDynamicStitch", shape=_stitched_shape)
def dynamic_stitch(indices: list[Array], data: list[Array]) -> Array:
    """Merges the rows of several tensors into one, putting each row at its given position."""
    parts = [_slices_of(part, positions) for part, positions in zip(data, indices, strict=True)]
    result = zeros((_stitched_length(indices), *parts[0].shape[1:]), parts[0].dtype)
    for rows, positions in zip(parts, indices, strict=True):
        require_shape(rows, (positions.size, *result.shape[1:]), "each part")
        require_indices_below(positions, len(result))
        result[positions.ravel()] = rows
    return result
