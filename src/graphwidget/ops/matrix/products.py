"""Products of matrices and of vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphwidget import cores
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import along, require_min_rank, require_shape
from graphwidget.ops.array.partial import all_alike, dim_product, needed
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import is_half, keeps_dtype, widened
from graphwidget.ops.shapes import Dim, Dims, Site, broadcast_shapes, merge_dims, merge_shapes


def _factor_dims(site: Site) -> tuple[Dims, Dims]:
    """The shapes of both factors, after any transposing."""
    is_batch = "adj_x" in site.attrs
    factors = []
    for position, flag in enumerate(("adj_x", "adj_y") if is_batch else ("transpose_a", "transpose_b")):
        *batch, rows, columns = site.dims(position, None if is_batch else 2)
        factors.append((*batch, columns, rows) if site.attrs[flag] else (*batch, rows, columns))
    return factors[0], factors[1]


def _inner_size(left: Dims, right: Dims) -> Dim:
    return merge_dims(left[-1], right[-2])


def _product_shape(site: Site) -> list[Shape]:
    left, right = _factor_dims(site)
    _inner_size(left, right)
    return [(*needed(broadcast_shapes(left[:-2], right[:-2])), left[-2], right[-1])]


def _paired_product_shape(site: Site) -> list[Shape]:
    left, right = _factor_dims(site)
    return [(*needed(merge_shapes(left[:-2], right[:-2])), left[-2], right[-1])]


def _product_cost(site: Site, outputs: Sequence[Shape]) -> int | None:
    if outputs[0] is None or ("adj_x" in site.attrs and None in (site.shape(0), site.shape(1))):
        return None
    return dim_product([*outputs[0], _inner_size(*_factor_dims(site))])


def multiply(left: Array, right: Array) -> Any:
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(f"matrices of shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied")
    if is_half(left.dtype):
        return multiply(widened(left), widened(right)).astype(left.dtype)
    if right.ndim > 2 or left.size == 0:
        return _stacked_product(_for_blas(left), _for_blas(right))
    if left.ndim == 2:
        return matrix_product(left, right)
    return matrix_product(left.reshape(-1, left.shape[-1]), right).reshape(*left.shape[:-1], right.shape[-1])


def product_ns(rows: int, inner: int, columns: int) -> float:
    """About how long BLAS takes on one core. With few rows or columns, reading the factors counts most."""
    return (rows + 8) * inner * (columns + 8) / 40


def matrix_product(left: Array, right: Array, out: Array | None = None) -> Array:
    (rows, inner), columns = left.shape, right.shape[1]
    if (work := product_ns(rows, inner, columns)) < 2 * cores.SMALLEST_PART_NS or left.dtype != right.dtype:
        return np.asarray(left.dot(right, out))  # unlike matmul in older NumPy, it reaches BLAS whatever the strides
    left, right = _for_blas(left), _for_blas(right)
    result = np.empty((rows, columns), left.dtype) if out is None else out
    if rows >= columns:  # each core repacks the whole of the factor that is not cut
        cores.share(lambda part: np.matmul(left[part], right, result[part]), cores.cut(rows, work))
    else:
        cores.share(lambda part: np.matmul(left, right[:, part], result[:, part]), cores.cut(columns, work))
    return result


def _stacked_product(left: Array, right: Array) -> Any:
    work = math.prod(left.shape[:-2]) * product_ns(left.shape[-2], left.shape[-1], right.shape[-1])
    if work < 2 * cores.SMALLEST_PART_NS or left.shape[:-2] != right.shape[:-2] or left.dtype != right.dtype:
        return np.matmul(left, right)
    result = np.empty((*left.shape[:-1], right.shape[-1]), left.dtype)
    axis = max(range(left.ndim - 2), key=left.shape.__getitem__)
    if left.shape[axis] == 1:
        matrix_product(*(each.reshape(each.shape[-2:]) for each in (left, right, result)))
    else:
        parts = [along(axis, part) for part in cores.cut(left.shape[axis], work)]
        cores.share(lambda part: np.matmul(left[part], right[part], result[part]), parts)
    return result


def _for_blas(matrices: Array) -> Array:
    """NumPy falls back on a slow loop for matrices whose rows and columns both have gaps, or run backward."""
    strides = matrices.strides[-2:]
    return matrices if min(strides) == matrices.itemsize else np.ascontiguousarray(matrices)


def adjoint_of(matrices: Array) -> Array:
    return (matrices.conj() if matrices.dtype.kind == "c" else matrices).swapaxes(-1, -2)


@op("MatMul", shape=_product_shape, cost=_product_cost, ignores=["grad_a", "grad_b"])
def matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Any:
    """Multiplies two matrices."""
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"both inputs must be matrices, but have shapes {list(a.shape)} and {list(b.shape)}")
    return multiply(a.T if transpose_a else a, b.T if transpose_b else b)


@op("SparseMatMul", shape=_product_shape, cost=_product_cost, ignores=["a_is_sparse", "b_is_sparse"])
def sparse_matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Any:
    """Multiplies two matrices that are stored in full but may hold many zeros."""
    return matmul(widened(a), widened(b), transpose_a=transpose_a, transpose_b=transpose_b)


@op("BatchMatMulV2", shape=_product_shape, cost=_product_cost, ignores=["grad_x", "grad_y"])
def batch_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool) -> Any:
    """Multiplies two stacks of matrices, pair by pair; the stacks are broadcast."""
    require_min_rank(x, 2, "the first input")
    require_min_rank(y, 2, "the second input")
    return multiply(adjoint_of(x) if adj_x else x, adjoint_of(y) if adj_y else y)


@op("BatchMatMul", shape=_paired_product_shape, cost=_product_cost, ignores=["grad_x", "grad_y"])
def paired_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool) -> Any:
    """Multiplies two equally long stacks of matrices, pair by pair."""
    require_shape(y, x.shape[:-2] + y.shape[-2:], "the second input")
    return batch_matmul(x, y, adj_x=adj_x, adj_y=adj_y)


@op("BatchMatMulV3", shape=_product_shape, cost=_product_cost, ignores=["grad_x", "grad_y"])
def mixed_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool, Tout: str) -> Any:
    """Multiplies two stacks of matrices, pair by pair, into a type that may be wider than theirs."""
    dtype = numpy_dtype(Tout)
    return batch_matmul(x.astype(dtype, copy=False), y.astype(dtype, copy=False), adj_x=adj_x, adj_y=adj_y)


def _cross_cost(site: Site, outputs: Sequence[Shape]) -> int | None:
    return None if outputs[0] is None else dim_product([*outputs[0], 2])


@op("Cross", shape=all_alike, cost=_cross_cost)
@keeps_dtype
def cross(a: Array, b: Array) -> Any:
    """Takes the cross product of pairs of 3-element vectors."""
    require_shape(a, (*a.shape[:-1], 3), "the first input")
    require_shape(b, a.shape, "the second input")
    return np.cross(a, b)
