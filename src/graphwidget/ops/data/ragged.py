"""Ragged tensors, which travel as flat values and the splits that cut them into rows."""

import numpy as np

from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape
from graphwidget.ops.data.sparse import Sparse, check_bounds, sparse_shapes
from graphwidget.ops.data.text import checked_splits, row_indices, row_splits
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import Dims, Site, merge_shapes

_Level = tuple[Array, int]
"""The row that each item of a ragged dimension is in, and the number of rows."""


def _range_shapes(site: Site) -> list[Shape]:
    shapes = [known.shape for known in site.inputs]
    rows = next((shape[0] for shape in shapes if shape and shape[0] is not None), 1 if shapes == [()] * 3 else None)
    return [(None if rows is None else rows + 1,), (None,)]


@op("RaggedRange", shape=_range_shapes)
def ragged_range(starts: Array, limits: Array, deltas: Array, *, Tsplits: str) -> tuple[Array, Array]:
    """Makes one row of evenly spaced numbers for each start and limit."""
    if len({each.shape for each in (starts, limits, deltas) if each.ndim}) > 1 or (deltas == 0).any():
        raise ValueError("the starts, limits and deltas must be scalars or equally long, and no delta can be 0")
    starts, limits, deltas = np.broadcast_arrays(*np.atleast_1d(starts, limits, deltas))
    counts = -((starts - limits) // deltas) if starts.dtype.kind == "i" else np.ceil((limits - starts) / deltas)
    lengths = np.maximum(counts, 0).astype(np.int64)
    rows, steps = row_indices(lengths)[0].T
    return row_splits(lengths, numpy_dtype(Tsplits)), (starts[rows] + steps * deltas[rows]).astype(starts.dtype)


def _gathered_shapes(site: Site) -> list[Shape]:
    values = site.shape(-2)
    return [*[(None,)] * (site.output_count - 1), None if values is None else (None, *values[1:])]


def _check_nesting(nested_splits: list[Array], values: Array) -> None:
    counts = [len(splits) - 1 for splits in nested_splits[1:]] + [len(values)]
    for splits, count in zip(nested_splits, counts, strict=True):
        checked_splits(splits, count)


@op("RaggedGather", shape=_gathered_shapes)
def ragged_gather(nested_splits: list[Array], values: Array, indices: Array) -> tuple[list[Array], Array]:
    """Picks rows of a ragged tensor by index."""
    _check_nesting(nested_splits, values)
    check_bounds(indices.reshape(-1, 1), np.array([len(nested_splits[0]) - 1]))
    dtype, picked = nested_splits[0].dtype, indices.ravel()
    gathered = [
        np.arange(np.prod(indices.shape[:axis]) + 1, dtype=dtype) * indices.shape[axis]
        for axis in range(1, indices.ndim)
    ]
    for splits in nested_splits:
        lengths = np.diff(splits)[picked]
        gathered.append(row_splits(lengths, dtype))
        rows, steps = row_indices(lengths)[0].T
        picked = splits[picked][rows] + steps
    return gathered[not indices.ndim :], values[picked]


def _split_level(splits: Array) -> _Level:
    checked_splits(splits, splits[-1] if len(splits) else 0)
    return np.repeat(np.arange(len(splits) - 1), np.diff(splits).astype(np.intp)), len(splits) - 1


def _coordinates(levels: list[_Level]) -> tuple[Array, list[int]]:
    """The index of each flat value, and the smallest shape that holds them all."""
    indices, shape = np.arange(levels[0][1], dtype=np.int64)[:, None], [levels[0][1]]
    for rows, _ in levels:
        if (np.diff(rows) < 0).any():
            raise ValueError("the row ids must not fall")
        check_bounds(rows[:, None], np.array([len(indices)]))
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        indices = np.column_stack([indices[rows], columns])
        shape.append(int(columns.max(initial=-1)) + 1)
    return indices, shape


def _dense_shape(site: Site) -> list[Shape]:
    ragged_rank = sum(kind != "FIRST_DIM_SIZE" for kind in site.attrs["row_partition_types"])
    values, asked = site.shape(1), site.as_shape(0) if site.shape(0) else None
    natural: Dims | None = None if values is None else (None,) * (ragged_rank + 1) + values[1:]
    return [merge_shapes(asked, natural)]


@op("RaggedTensorToTensor", shape=_dense_shape)
def ragged_to_dense(
    shape: Array, values: Array, default: Array, partitions: list[Array], *, row_partition_types: list[str]
) -> Array:
    """Pads or cuts the rows of a ragged tensor to make a dense one."""
    levels, row_count = [], 0
    for kind, partition in zip(row_partition_types, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            row_count = int(partition.item())
        elif kind in ("ROW_SPLITS", "VALUE_ROWIDS"):
            levels.append(_split_level(partition) if kind == "ROW_SPLITS" else (partition, row_count))
        else:
            raise ValueError(f'"{kind}" is not a kind of row partition')
    indices, outer = _coordinates(levels)
    sizes = [*outer, *values.shape[1:]]
    if shape.ndim:
        sizes = [size if asked < 0 else asked for asked, size in zip(shape.tolist(), sizes, strict=True)]
    if sizes[len(outer) :] != list(values.shape[1:]) or len(indices) != len(values):
        raise ValueError(f"values of shape {list(values.shape)} do not fit the rows and the shape {sizes}")
    dense = np.full(sizes, default, values.dtype)
    inside = (indices < sizes[: len(outer)]).all(axis=1)
    dense[tuple(indices[inside].T)] = values[inside]
    return dense


def _sparse_form_shapes(site: Site) -> list[Shape]:
    values = site.shape(-1)
    return sparse_shapes(None if values is None else len(values) + len(site.inputs) - 1)


@op("RaggedTensorToSparse", shape=_sparse_form_shapes)
def ragged_to_sparse(nested_splits: list[Array], values: Array) -> Sparse:
    """Turns a ragged tensor into a sparse one."""
    _check_nesting(nested_splits, values)
    outer, shape = _coordinates([_split_level(splits) for splits in nested_splits])
    positions = np.indices(values.shape).reshape(values.ndim, values.size).T
    indices = np.column_stack([outer[positions[:, 0]], positions[:, 1:]])
    return indices, values.ravel(), np.array([*shape, *values.shape[1:]], np.int64)
