"""Ops that sort numbers into bins."""

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import integer, require_indices_below, require_rank, require_shape
from graphwidget.ops.data.sparse import check_layout
from graphwidget.ops.data.text import checked_splits
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.segments import combine_unsorted
from graphwidget.ops.shapes import Site, same_as_input


def _count_per_row(values: Array, size: Array, weights: Array, row_count: int) -> Array:
    require_rank(size, 0, "the size")
    bins = int(size)
    if bins < 0 or (values < 0).any():
        raise ValueError("the size and the numbers to count must not be negative")
    if weights.size:
        require_shape(weights, values.shape, "the weights")
    rows = values.reshape(row_count, values.size // max(row_count, 1))
    amounts = weights.reshape(rows.shape) if weights.size else np.ones(rows.shape, weights.dtype)
    slots = np.where(rows < bins, rows + bins * np.arange(row_count)[:, None], -1)
    return combine_unsorted(np.add, amounts, slots, row_count * bins).reshape(row_count, bins)


@op("Bincount", shape=lambda site: [(site.integer(1),)])
def bincount(values: Array, size: Array, weights: Array) -> Array:
    """Counts how often each integer occurs, or adds up its weights."""
    return _count_per_row(values, size, weights, 1).ravel()


def _dense_bincount_shape(site: Site) -> list[Shape]:
    return [(*site.dims(0)[:-1], site.integer(1))]


@op("DenseBincount", shape=_dense_bincount_shape)
def dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    """Counts how often each integer occurs in each row, or only says whether it does."""
    if values.ndim > 2:
        raise ValueError(f"the input must have at most rank 2, but has shape {list(values.shape)}")
    row_count = len(values) if values.ndim == 2 else 1
    counts = _count_per_row(values, size, weights.ravel()[:0] if binary_output else weights, row_count)
    counts = counts.reshape(*values.shape[:-1], counts.shape[1])
    return (counts != 0).astype(weights.dtype) if binary_output else counts


def _count_in_rows(rows: Array, row_count: int, values: Array, size: Array, weights: Array, binary: bool) -> Array:
    bins = integer(size, "the size")
    if bins < 0 or (values < 0).any():
        raise ValueError("the size and the numbers to count must not be negative")
    require_shape(values, rows.shape, "the values")
    require_indices_below(rows, row_count, "row")
    amounts = weights if weights.size and not binary else np.ones(values.shape, weights.dtype)
    slots = np.where(values < bins, values + bins * rows, -1)
    counts = combine_unsorted(np.add, amounts, slots, row_count * bins).reshape(row_count, bins)
    return (counts != 0).astype(weights.dtype) if binary else counts


@op("RaggedBincount", shape=lambda site: [(None, site.integer(2))])
def ragged_bincount(splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    """Counts how often each integer occurs in each row of a ragged tensor, or only says whether it does."""
    lengths = np.diff(checked_splits(splits, values.size))
    rows = np.repeat(np.arange(len(lengths)), lengths.astype(np.intp))
    return _count_in_rows(rows, len(lengths), values.ravel(), size, weights.ravel(), binary_output)


def _sparse_bincount_shape(site: Site) -> list[Shape]:
    shape = site.as_shape(2)
    return [None if shape is None else (*shape[: len(shape) > 1], site.integer(3))]


@op("SparseBincount", shape=_sparse_bincount_shape)
def sparse_bincount(
    indices: Array, values: Array, shape: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    """Counts how often each integer occurs in each row of a sparse tensor, or only says whether it does."""
    check_layout(indices, values, shape)
    if len(shape) == 1:
        return _count_in_rows(np.zeros(len(values), np.intp), 1, values, size, weights, binary_output).ravel()
    return _count_in_rows(indices[:, 0], int(shape[0]), values, size, weights, binary_output)


@op("HistogramFixedWidth", shape=lambda site: [(site.integer(2),)])
def histogram_fixed_width(values: Array, value_range: Array, nbins: Array, *, dtype: str) -> Array:
    """Counts the values in bins of equal width; those outside the range go in the first or last bin."""
    require_shape(value_range, [2], "the range")
    (low, high), bins = value_range, integer(nbins, "the number of bins")
    if not low < high or bins < 1:
        raise ValueError(f"the range from {low} to {high} cannot be cut into {bins} bins")
    if np.isnan(values).any():
        raise ValueError("the values hold a NaN")
    width = float(high) / bins - float(low) / bins
    offsets = np.maximum(values.ravel(), low).astype(np.float64) - float(low)
    return np.bincount(np.minimum(offsets / width, bins - 1).astype(np.intp), minlength=bins).astype(dtype)


@op("Bucketize", shape=same_as_input(0))
def bucketize(values: Array, *, boundaries: list[float]) -> Array:
    """Gives the number of the bucket that each value falls in, between given boundaries."""
    if boundaries != sorted(boundaries):
        raise ValueError("the boundaries are not in rising order")
    compared = values if values.dtype.kind == "f" else values.astype(np.float32)  # as C++ compares them
    return np.asarray(np.searchsorted(np.array(boundaries, compared.dtype), compared, "right"), np.int32)
