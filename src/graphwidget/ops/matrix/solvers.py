"""Inverses, determinants, systems of equations and functions of a matrix.

A singular matrix raises NumPy's LinAlgError, which is a ValueError.
"""

from typing import Any

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import require_min_rank, require_shape
from graphwidget.ops.array.partial import needed
from graphwidget.ops.matrix.products import adjoint_of
from graphwidget.ops.matrix.stacks import for_each_matrix, require_square, square_dims, square_shape
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import keeps_dtype, widened
from graphwidget.ops.shapes import Site, broadcast_shapes, merge_dims, merge_shapes, same_as_input


@op("MatrixInverse", "BatchMatrixInverse", shape=square_shape)
@keeps_dtype
def inverse(matrices: Array, *, adjoint: bool) -> Any:
    """Finds the inverse of each square matrix."""
    require_square(matrices)
    return np.linalg.inv(adjoint_of(matrices) if adjoint else matrices)


@op("MatrixDeterminant", "BatchMatrixDeterminant", shape=lambda site: [square_dims(site)[:-2]])
@keeps_dtype
def determinant(matrices: Array) -> Any:
    """Finds the determinant of each square matrix: the factor by which it scales volumes."""
    require_square(matrices)
    return np.linalg.det(matrices)


@op("LogMatrixDeterminant", shape=lambda site: [square_dims(site)[:-2]] * 2)
def log_determinant(matrices: Array) -> tuple[Array, Array]:
    """Finds the sign of each matrix's determinant and the logarithm of its size, which does not overflow."""
    require_square(matrices)
    sign, logarithm = np.linalg.slogdet(widened(matrices))
    return np.asarray(sign, matrices.dtype), np.asarray(logarithm, matrices.dtype)


def _solution_shape(site: Site) -> list[Shape]:
    left, right = square_dims(site), site.dims(1)
    return [(*needed(broadcast_shapes(left[:-2], right[:-2])), merge_dims(left[-1], right[-2]), right[-1])]


def _require_matching_sides(matrices: Array, sides: Array) -> None:
    require_min_rank(matrices, 2, "the matrices")
    require_shape(sides, (*matrices.shape[:-1], *sides.shape[-1:]), "the right-hand sides")


@op("MatrixSolve", "BatchMatrixSolve", shape=_solution_shape)
@keeps_dtype
def solve(matrices: Array, sides: Array, *, adjoint: bool) -> Any:
    """Solves the linear equations A x = b for x."""
    require_square(matrices)
    _require_matching_sides(matrices, sides)
    return np.linalg.solve(adjoint_of(matrices) if adjoint else matrices, sides) if sides.size else sides


@op("MatrixTriangularSolve", "BatchMatrixTriangularSolve", shape=_solution_shape)
@keeps_dtype
def triangular_solve(matrices: Array, sides: Array, *, lower: bool, adjoint: bool) -> Array:
    """Solves A x = b for a triangular A, one unknown after another."""
    with needs_package("scipy"):
        from scipy.linalg import get_blas_funcs

    require_square(matrices)
    require_shape(sides, (*sides.shape[:-2], matrices.shape[-1], *sides.shape[-1:]), "the right-hand sides")
    # Like TensorFlow, and unlike LAPACK, BLAS answers a zero on the diagonal with infinities.
    substitute: Any = get_blas_funcs("trsm", [matrices])
    shape = np.broadcast_shapes(matrices.shape[:-2], sides.shape[:-2]) + sides.shape[-2:]
    return for_each_matrix(lambda a, b: substitute(1, a, b, lower=lower, trans_a=2 * adjoint), shape, matrices, sides)


def _least_squares_shape(site: Site) -> list[Shape]:
    left, right = site.dims(0), site.dims(1)
    return [(*needed(merge_shapes(left[:-2], right[:-2])), left[-1], right[-1])]


@op("MatrixSolveLs", "BatchMatrixSolveLs", shape=_least_squares_shape)
@keeps_dtype
def least_squares(matrices: Array, sides: Array, penalty: Array, *, fast: bool) -> Any:
    """Finds the x that brings A x closest to b, and the smallest such x if there are many."""
    _require_matching_sides(matrices, sides)
    if penalty.ndim or penalty < 0:
        raise ValueError("the regularizer must be one number, and not negative")
    rows, columns = matrices.shape[-2:]
    if matrices.size == 0 or sides.size == 0:
        return np.zeros((*matrices.shape[:-2], columns, sides.shape[-1]))
    if not fast:  # which, as in TensorFlow, takes no notice of the regularizer
        return np.linalg.pinv(matrices, float(np.finfo(matrices.dtype).eps) * min(rows, columns)) @ sides
    flipped = adjoint_of(matrices)
    gram = (flipped @ matrices if rows >= columns else matrices @ flipped) + penalty * np.eye(min(rows, columns))
    np.linalg.cholesky(gram)  # fails if the rank is not full
    return np.linalg.solve(gram, flipped @ sides) if rows >= columns else flipped @ np.linalg.solve(gram, sides)


@op("TridiagonalMatMul", shape=same_as_input(3))
def tridiagonal_matmul(above: Array, main: Array, below: Array, matrices: Array) -> Array:
    """Multiplies by a matrix that is zero outside its three middle diagonals."""
    require_min_rank(matrices, 2, "the right-hand sides")
    for diagonal in (above, main, below):
        require_shape(diagonal, (*matrices.shape[:-2], 1, matrices.shape[-2]), "each diagonal")
    result: Array = main.swapaxes(-1, -2) * matrices
    result[..., :-1, :] += above.swapaxes(-1, -2)[..., :-1, :] * matrices[..., 1:, :]
    result[..., 1:, :] += below.swapaxes(-1, -2)[..., 1:, :] * matrices[..., :-1, :]
    return result


def _solve_tridiagonal(diagonals: Array, sides: Array) -> Any:
    with needs_package("scipy"):
        from scipy.linalg import solve_banded

    band = np.stack([np.roll(diagonals[0], 1), diagonals[1], np.roll(diagonals[2], -1)])
    try:
        return solve_banded((1, 1), band, sides, check_finite=False)
    except np.linalg.LinAlgError:
        return np.nan  # TensorFlow's answer to a singular matrix


@op("TridiagonalSolve", shape=same_as_input(1), ignores=["partial_pivoting"])
def tridiagonal_solve(diagonals: Array, sides: Array, *, perturb_singular: bool) -> Array:
    """Solves A x = b for an A that is zero outside its three middle diagonals."""
    if perturb_singular:
        raise NotImplementedError("perturb_singular is not supported")
    require_min_rank(sides, 2, "the right-hand sides")
    require_shape(diagonals, (*sides.shape[:-2], 3, sides.shape[-2]), "the diagonals")
    return for_each_matrix(_solve_tridiagonal, sides.shape, diagonals, sides)


@op("MatrixExponential", shape=square_shape)
@keeps_dtype
def matrix_exponential(matrices: Array) -> Array:
    """Raises e to the power of each square matrix."""
    with needs_package("scipy"):
        from scipy.linalg import expm

    require_square(matrices)
    return for_each_matrix(expm, matrices.shape, matrices)


@op("MatrixLogarithm", shape=square_shape)
def matrix_logarithm(matrices: Array) -> Array:
    """Finds the matrix whose exponential is each given one."""
    with needs_package("scipy"):
        from scipy.linalg import logm

    require_square(matrices)
    return for_each_matrix(lambda matrix: logm(matrix.astype(np.complex128)), matrices.shape, matrices)


def _square_root(matrix: Array) -> Any:
    with needs_package("scipy"):
        from scipy.linalg import sqrtm

    root = sqrtm(matrix)
    if np.iscomplexobj(matrix) or not np.iscomplexobj(root):
        return root
    if not np.allclose(root.real @ root.real, matrix, atol=1e-5 * np.abs(matrix).max()):
        raise ValueError("the matrix has no real principal square root")
    return root.real


@op("MatrixSquareRoot", shape=square_shape)
@keeps_dtype
def matrix_square_root(matrices: Array) -> Array:
    """Finds the matrix that, multiplied by itself, gives each given one."""
    require_square(matrices)
    return for_each_matrix(_square_root, matrices.shape, matrices)
