"""Rearranging sparse tensors, each of which travels as its indices, values and dense shape."""

import math

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import coordinates
from graphwidget.ops.data.text import only_item
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import Dim, Known, Site, merge_dims, same_as_input

Sparse = tuple[Array, Array, Array]


def check_layout(indices: Array, values: Array, shape: Array) -> None:
    if values.ndim != 1 or shape.ndim != 1 or indices.shape != (len(values), len(shape)):
        raise ValueError(
            f"indices of shape {list(indices.shape)} do not go with values of shape {list(values.shape)} "
            f"and the dense shape {shape.tolist()}"
        )


def check_bounds(indices: Array, shape: Array) -> None:
    outside = ((indices < 0) | (indices >= shape)).any(axis=1)
    if outside.any():
        raise ValueError(f"the index {indices[outside][0].tolist()} is outside the shape {shape.tolist()}")


def check_order(indices: Array) -> None:
    steps = np.diff(indices, axis=0)
    if steps.size and (wrong := steps[np.arange(len(steps)), (steps != 0).argmax(axis=1)] <= 0).any():
        raise ValueError(f"the index {indices[1:][wrong][0].tolist()} is repeated or out of order")


def row_major_order(indices: Array) -> Array:
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def sparse_shapes(rank: Dim, count: Dim = None) -> list[Shape]:
    return [(count, rank), (count,), (rank,)]


@op("SparseToDense", shape=lambda site: [site.as_shape(1)])
def sparse_to_dense(indices: Array, shape: Array, values: Array, default: Array, *, validate_indices: bool) -> Array:
    """Makes a dense tensor from values at given indices, and a default for the rest."""
    indices = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    values = values if values.ndim else np.broadcast_to(values, len(indices))
    check_layout(indices, values, shape)
    check_bounds(indices, shape)
    if validate_indices:
        check_order(indices)
    only_item(default, "the default")
    dense = np.full(shape.tolist(), default, values.dtype)
    if len(values):
        dense[tuple(indices.T)] = values if len(shape) else values[-1]
    return dense


def _reshaped_shapes(site: Site) -> list[Shape | Known]:
    (rank,) = site.dims(2, 1)
    return [(site.dims(0, 2)[0], rank), Known((rank,), items=site.as_shape(2))]


@op("SparseReshape", shape=_reshaped_shapes)
def sparse_reshape(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    """Gives a sparse tensor another dense shape."""
    check_layout(indices, np.empty(len(indices)), shape)
    sizes, total = new_shape.tolist(), math.prod(shape.tolist())
    if sizes.count(-1) == 1 and (rest := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = total // rest
    if math.prod(sizes) != total or min(sizes, default=0) < 0:
        raise ValueError(f"the shape {shape.tolist()} cannot become {new_shape.tolist()}")
    if sizes == shape.tolist():
        return indices, shape
    if not len(indices) or not sizes:
        return np.zeros((len(indices), len(sizes)), np.int64), np.array(sizes, np.int64)
    strides = np.array([math.prod(shape[axis + 1 :].tolist()) for axis in range(len(shape))], np.int64)
    return coordinates(indices @ strides, sizes).T, np.array(sizes, np.int64)


def _filled_shapes(site: Site) -> list[Shape]:
    count, rank = site.dims(0, 2)
    dense = site.as_shape(2)
    return [(None, merge_dims(rank, site.dims(2, 1)[0])), (None,), (dense[0] if dense else None,), (count,)]


@op("SparseFillEmptyRows", shape=_filled_shapes)
def sparse_fill_empty_rows(indices: Array, values: Array, shape: Array, default: Array) -> tuple[Array, ...]:
    """Puts a default value at the start of each empty row of a sparse tensor."""
    check_layout(indices, values, shape)
    check_bounds(indices[:, :1], shape[:1])
    is_empty = np.bincount(indices[:, 0], minlength=shape[0]) == 0
    added = np.zeros((is_empty.sum(), len(shape)), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, np.broadcast_to(default, len(added))])
    order = np.argsort(all_indices[:, 0], kind="stable")
    return all_indices[order], all_values[order], is_empty, np.argsort(order)[: len(values)].astype(np.int64)


@op("RaggedFillEmptyRows", shape=lambda site: [(None,), (None,), (site.integer(2),), site.dims(0, 1)])
def ragged_fill_empty_rows(rows: Array, values: Array, row_count: Array, default: Array) -> tuple[Array, ...]:
    """Puts a default value in each empty row of a ragged tensor."""
    indices, *others = sparse_fill_empty_rows(rows[:, None], values, row_count.reshape(1), default)
    return indices.ravel(), *others


@op("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad", shape=lambda site: [site.dims(0, 1), ()])
def sparse_fill_empty_rows_grad(positions: Array, gradient: Array) -> tuple[Array, Array]:
    """The gradient of SparseFillEmptyRows."""
    check_bounds(positions[:, None], np.array(gradient.shape))
    return gradient[positions], np.delete(gradient, positions).sum(dtype=gradient.dtype)


@op("SparseReorder", shape=same_as_input(0, 1))
def sparse_reorder(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    """Sorts a sparse tensor's entries into row-major order."""
    check_layout(indices, values, shape)
    order = row_major_order(indices)
    return indices[order], values[order]


def _concatenated_shapes(site: Site) -> list[Shape]:
    parts = len(site.inputs) // 3
    counts = [site.dims(part, 2)[0] for part in range(parts)]
    rank = merge_dims(site.dims(0, 2)[1], site.dims(2 * parts, 1)[0])
    return sparse_shapes(rank, None if None in counts else sum(count or 0 for count in counts))


@op("SparseConcat", shape=_concatenated_shapes)
def sparse_concat(indices: list[Array], values: list[Array], shapes: list[Array], *, concat_dim: int) -> Sparse:
    """Joins sparse tensors along an axis."""
    if not -len(shapes[0]) <= concat_dim < len(shapes[0]):
        raise ValueError(f"a tensor of rank {len(shapes[0])} has no axis {concat_dim}")
    along = np.arange(len(shapes[0])) == concat_dim % len(shapes[0])
    offset, moved = np.zeros_like(shapes[0]), []
    for part_indices, part_values, shape in zip(indices, values, shapes, strict=True):
        check_layout(part_indices, part_values, shape)
        if len(shape) != len(along) or (shape != shapes[0])[~along].any():
            raise ValueError(f"the shapes {shapes[0].tolist()} and {shape.tolist()} differ off axis {concat_dim}")
        moved.append(part_indices + offset)
        offset = offset + shape * along
    total = np.where(along, offset, shapes[0])
    return *sparse_reorder(np.concatenate(moved), np.concatenate(values), total), total


@op("SparseSlice", shape=lambda site: sparse_shapes(site.dims(2, 1)[0]))
def sparse_slice(indices: Array, values: Array, shape: Array, start: Array, size: Array) -> Sparse:
    """Takes a box out of a sparse tensor."""
    check_layout(indices, values, shape)
    if start.shape != shape.shape or size.shape != shape.shape or (start < 0).any() or (size < 0).any():
        raise ValueError("the start and size must have one number, not negative, for each dimension")
    inside = ((indices >= start) & (indices - start < size)).all(axis=1)
    return indices[inside] - start, values[inside], np.clip(shape - start, 0, size)


@op("SparseSliceGrad", shape=lambda site: [site.dims(1, 2)[:1]])
def sparse_slice_grad(gradient: Array, indices: Array, start: Array, sliced_indices: Array) -> Array:
    """The gradient of SparseSlice."""
    return values_at(indices, sliced_indices + start, gradient)


def values_at(wanted: Array, indices: Array, values: Array) -> Array:
    """A sparse tensor's values at the wanted indices; zero where it has none."""
    found = dict(zip(map(tuple, indices.tolist()), values, strict=True))
    return np.array([found.get(tuple(index), 0) for index in wanted.tolist()], values.dtype)


def _split_shapes(site: Site) -> list[Shape]:
    return [shape for shape in sparse_shapes(site.dims(3, 1)[0]) for _ in range(site.attrs["num_split"])]


@op("SparseSplit", shape=_split_shapes)
def sparse_split(
    axis: Array, indices: Array, values: Array, shape: Array, *, num_split: int
) -> tuple[list[Array], ...]:
    """Splits a sparse tensor along an axis into nearly equal parts."""
    if not -len(shape) <= axis < len(shape) or not 1 <= num_split <= shape[axis]:
        raise ValueError(f"the shape {shape.tolist()} cannot be split in {num_split} along axis {axis}")
    least, extra = divmod(int(shape[axis]), num_split)
    parts = []
    for part in range(num_split):
        start, size = np.zeros_like(shape), shape.copy()
        start[axis], size[axis] = part * least + min(part, extra), least + (part < extra)
        parts.append(sparse_slice(indices, values, shape, start, size))
    return tuple(map(list, zip(*parts, strict=True)))
