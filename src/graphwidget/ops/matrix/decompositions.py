"""Ops that write a matrix as a product of simpler ones.

Singular vectors and eigenvectors are only defined up to a sign, and LAPACK may choose another one than TensorFlow.
Eig sorts its eigenvalues, where TensorFlow leaves some in the order in which it found them.
"""

from typing import Any

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import require_min_rank, require_shape
from graphwidget.ops.array.partial import dim_sum
from graphwidget.ops.matrix.products import adjoint_of
from graphwidget.ops.matrix.stacks import for_each_matrix, require_square, square_dims, square_shape
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import keeps_dtype, widened
from graphwidget.ops.shapes import Dim, Dims, Site

# An output that was not asked for is a scalar 0 in TensorFlow, whose inference yet calls it an empty vector.
# The shape rules say nothing of it, so as to contradict neither.
_NOT_COMPUTED = np.zeros(())


def _cast_all(dtype: Any, *results: Array) -> tuple[Array, ...]:
    return tuple(result.astype(dtype, copy=False) for result in results)


def _cholesky_or_nan(matrix: Array) -> Any:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return np.tril(np.full_like(matrix, np.nan))  # TensorFlow's answer if it is not positive definite


@op("Cholesky", "BatchCholesky", shape=square_shape)
@keeps_dtype
def cholesky(matrices: Array) -> Any:
    """Finds the lower triangular L for which L times its transpose gives each symmetric matrix."""
    require_square(matrices)
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return for_each_matrix(_cholesky_or_nan, matrices.shape, matrices)


@op("CholeskyGrad", "BatchCholeskyGrad", shape=square_shape)
@keeps_dtype
def cholesky_grad(factors: Array, gradient: Array) -> Any:
    """Carries a gradient back through Cholesky, given that op's output."""
    require_square(factors)
    require_shape(gradient, factors.shape, "the gradient")
    lower = np.tril(factors)
    inverse = np.linalg.inv(lower)
    middle = np.tril(adjoint_of(lower) @ np.tril(gradient)) * (1 - np.eye(lower.shape[-1]) / 2)
    result = adjoint_of(inverse) @ middle @ inverse
    return (result + adjoint_of(result)) / 2


def _rectangle(site: Site) -> tuple[Dims, Dim, Dim, Dim]:
    """The batch, the rows, the columns, and the smaller of those two."""
    *batch, rows, columns = site.dims(0)
    return tuple(batch), rows, columns, None if rows is None or columns is None else min(rows, columns)


def _qr_shapes(site: Site) -> list[Shape]:
    batch, rows, columns, shorter = _rectangle(site)
    inner = rows if site.attrs["full_matrices"] else shorter
    return [(*batch, rows, inner), (*batch, inner, columns)]


@op("Qr", shape=_qr_shapes)
def qr(matrices: Array, *, full_matrices: bool) -> tuple[Array, ...]:
    """Writes each matrix as one with perpendicular columns times an upper triangular one."""
    require_min_rank(matrices, 2, "the input")
    return _cast_all(matrices.dtype, *np.linalg.qr(widened(matrices), "complete" if full_matrices else "reduced"))


def _svd_shapes(site: Site) -> list[Shape]:
    batch, rows, columns, shorter = _rectangle(site)
    if not site.attrs["compute_uv"]:
        return [(*batch, shorter), None, None]
    bases = [(*batch, side, side if site.attrs["full_matrices"] else shorter) for side in (rows, columns)]
    return [(*batch, shorter), *bases]


@op("Svd", "BatchSvd", shape=_svd_shapes)
def svd(matrices: Array, *, compute_uv: bool, full_matrices: bool) -> tuple[Array, ...]:
    """Writes each matrix as a rotation, a stretch by its singular values, and another rotation."""
    require_min_rank(matrices, 2, "the input")
    if not compute_uv:
        values = np.linalg.svd(widened(matrices), compute_uv=False)
        return _cast_all(matrices.dtype, values, _NOT_COMPUTED, _NOT_COMPUTED)
    left, values, right = np.linalg.svd(widened(matrices), full_matrices)
    return _cast_all(matrices.dtype, values, left, adjoint_of(right))


def _eigen_shapes(site: Site) -> list[Shape]:
    dims = square_dims(site)
    return [dims[:-1], dims if site.attrs["compute_v"] else None]


@op("SelfAdjointEigV2", "BatchSelfAdjointEigV2", shape=_eigen_shapes)
def symmetric_eigen(matrices: Array, *, compute_v: bool) -> tuple[Array, ...]:
    """Finds the eigenvalues, smallest first, and the eigenvectors of each symmetric matrix."""
    require_square(matrices)
    if compute_v:
        return _cast_all(matrices.dtype, *np.linalg.eigh(widened(matrices)))
    return _cast_all(matrices.dtype, np.linalg.eigvalsh(widened(matrices)), _NOT_COMPUTED)


def _stacked_eigen_shape(site: Site) -> list[Shape]:
    *batch, side, _ = square_dims(site)
    return [(*batch, dim_sum([side, 1]), side)]


@op("SelfAdjointEig", "BatchSelfAdjointEig", shape=_stacked_eigen_shape)
def stacked_eigen(matrices: Array) -> Array:
    """Gives a symmetric matrix's eigenvalues as a first row, above its eigenvectors."""
    values, vectors = symmetric_eigen(matrices, compute_v=True)
    return np.concatenate([values[..., None, :], vectors], axis=-2)


@op("Eig", shape=_eigen_shapes)
def eigen(matrices: Array, *, compute_v: bool, Tout: str) -> tuple[Array, ...]:
    """Finds the eigenvalues, smallest in size first, and the eigenvectors of any square matrix."""
    require_square(matrices)
    values, vectors = np.linalg.eig(matrices)
    order = np.argsort(np.abs(values), kind="stable")
    vectors = np.take_along_axis(vectors, order[..., None, :], -1) if compute_v else _NOT_COMPUTED
    return _cast_all(Tout, np.take_along_axis(values, order, -1), vectors)


@op("Lu", shape=lambda site: [square_dims(site), square_dims(site)[:-1]])
def lu(matrices: Array, *, output_idx_type: str) -> tuple[Array, Array]:
    """Writes each matrix, with its rows reordered, as a lower triangular one times an upper triangular one."""
    with needs_package("scipy"):
        from scipy.linalg import get_lapack_funcs

    require_square(matrices)
    wide = widened(matrices)
    factorize: Any = get_lapack_funcs("getrf", [wide])
    factors, orders = np.empty_like(matrices), np.empty(matrices.shape[:-1], output_idx_type)
    orders[...] = np.arange(matrices.shape[-1])
    for index in np.ndindex(matrices.shape[:-2]) if matrices.size else ():
        factors[index], swaps, zero_pivot = factorize(wide[index])
        if zero_pivot:
            raise ValueError("the matrix is singular")
        for row, other in enumerate(swaps):
            orders[index][[row, other]] = orders[index][[other, row]]
    return factors, orders
