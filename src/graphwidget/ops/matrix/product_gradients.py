"""Gradients of products of matrices, of solving with them, and of Fourier transforms."""

import re
from functools import partial

from graphwidget.ops.backward import Gradients, Step, Term, gradient, repeated_axes


@gradient("MatMul", "SparseMatMul")
def product(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    def times(x: Term, y: Term, flips_x: bool, flips_y: bool) -> Term:
        return s.op("MatMul", x, y, transpose_a=flips_x, transpose_b=flips_y)

    if not a.dtype == b.dtype == dy.dtype:
        raise NotImplementedError("of mixed dtypes")
    flips_a, flips_b = s.attrs["transpose_a"], s.attrs["transpose_b"]
    return (
        lambda: times(b, dy, flips_b, True) if flips_a else times(dy, b, False, not flips_b),
        lambda: times(dy, a, True, flips_a) if flips_b else times(a, dy, not flips_a, False),
    )


def _times(s: Step, x: Term, y: Term, flips_x: bool = False, flips_y: bool = False) -> Term:
    return s.op("BatchMatMulV2", x, y, adj_x=flips_x, adj_y=flips_y)


def _unbatched(s: Step, gradient: Term, x: Term, other: Term) -> Term:
    """Only the axes before the last two are broadcast."""
    stacks = [None if each.shape is None else each.shape[:-2] for each in (x, other)]
    return gradient if repeated_axes(stacks[0], stacks[1:]) == ([], []) else s.unbroadcast(gradient, x, gradient)


@gradient("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", takes_complex=True)
def batch_product(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    if not a.dtype == b.dtype == dy.dtype:
        raise NotImplementedError("of mixed dtypes")
    flips_a, flips_b, times = s.attrs["adj_x"], s.attrs["adj_y"], partial(_times, s)
    return (
        lambda: _unbatched(s, times(b, dy, flips_b, True) if flips_a else times(dy, b, False, not flips_b), a, b),
        lambda: _unbatched(s, times(dy, a, True, flips_a) if flips_b else times(a, dy, not flips_a, False), b, a),
    )


@gradient("Einsum")
def einsum(s: Step, dy: Term, operands: list[Term]) -> Gradients:
    given, _, result = s.attrs["equation"].replace(" ", "").partition("->")
    terms = given.split(",")

    def of(position: int) -> Term:
        x, own = operands[position], terms[position]
        others, their_terms = ([*each[:position], *each[position + 1 :]] for each in (operands, terms))
        labels = re.findall(r"\.\.\.|.", own)
        if len(set(labels)) < len(labels):
            raise NotImplementedError("with a label twice in one operand")
        lonely = [label for label in labels if label not in "".join([result, *their_terms])]
        kept = "".join(label for label in labels if label not in lonely)
        spare = "..." * ("..." in result and "..." not in own)  # the op cannot sum over these itself
        found = s.op("Einsum", [dy, *others], equation=f"{','.join([result, *their_terms])}->{spare}{kept}")
        # An axis that only this operand has was summed, so its gradient is the same all along.
        dots = labels.index("...") if "..." in labels else -1
        for at in (at for at in reversed(range(len(labels))) if labels[at] in lonely and at > dots):
            found = s.op("ExpandDims", found, at - len(labels))
        if dots > 0:
            return _around_ellipsis(s, found, x, [at for at in range(dots) if labels[at] in lonely], dots)
        if lonely:
            found = found + s.zeros(x)
        return s.unbroadcast(found, x, found) if "..." in given else found

    return [partial(of, position) for position in range(len(operands))]


def _around_ellipsis(s: Step, found: Term, x: Term, lonely: list[int], dots: int) -> Term:
    """For an operand with labels before its ellipsis, after which broadcasting may have put more axes."""
    for at in lonely:
        found = s.op("ExpandDims", found, at)
    shape, extra = s.shape(x), s.op("Rank", found) - s.rank(x)
    aligned = s.vector(s.part(shape, None, dots), s.op("Fill", s.vector(extra), 1), s.part(shape, dots))
    found = found + s.op("Fill", aligned, s.number(0, x))
    return s.op("Reshape", s.op("Sum", found, s.op("BroadcastGradientArgs", aligned, s.op("Shape", found))), shape)


@gradient("Cross")
def cross(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    return lambda: s.op("Cross", b, dy), lambda: s.op("Cross", dy, a)


@gradient("MatrixInverse")
def inverse(s: Step, dy: Term, x: Term) -> Term:
    if s.attrs["adjoint"]:
        return -_times(s, s.y, _times(s, dy, s.y, True))
    return -_times(s, s.y, _times(s, dy, s.y, False, True), True)


def _scaled_inverse(s: Step, scale: Term, x: Term) -> Term:
    return s.op("ExpandDims", s.op("ExpandDims", scale, -1), -1) * s.op("MatrixInverse", x, adjoint=True)


@gradient("MatrixDeterminant")
def determinant(s: Step, dy: Term, x: Term) -> Term:
    return _scaled_inverse(s, dy * s.y, x)


@gradient("LogMatrixDeterminant", every_output=True)
def log_determinant(s: Step, dy: list[Term | None], x: Term) -> Term:
    return _scaled_inverse(s, s.filled(dy)[1], x)


@gradient("MatrixSolve", "MatrixTriangularSolve")
def solve(s: Step, dy: Term, matrix: Term, right: Term) -> Gradients:
    for_right = s.alike(s.kind, matrix, dy, adjoint=not s.attrs["adjoint"])[0]

    def for_matrix() -> Term:
        full = -_times(s, *((s.y, for_right) if s.attrs["adjoint"] else (for_right, s.y)), False, True)
        used = s.op("MatrixBandPart", full, *((-1, 0) if s.attrs["lower"] else (0, -1))) if "lower" in s.attrs else full
        return _unbatched(s, used, matrix, right)

    return for_matrix, lambda: _unbatched(s, for_right, right, matrix)


def _transposed(s: Step, x: Term) -> Term:
    return s.op("Einsum", [x], equation="...ij->...ji")


@gradient("Cholesky")
def cholesky(s: Step, dy: Term, x: Term) -> Term:
    """The symmetric one, as if both triangles were read."""
    inner = _times(s, s.y, dy, True)
    halved = s.op("MatrixBandPart", inner, -1, 0) - s.op("MatrixBandPart", inner, 0, 0) * 0.5
    for _ in range(2):
        halved = _transposed(s, s.op("MatrixTriangularSolve", s.y, halved, adjoint=True))
    return (halved + _transposed(s, halved)) * 0.5


@gradient("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D", takes_complex=True)
def fourier(s: Step, dy: Term, x: Term) -> Term:
    rank = int(s.kind[-2]) if s.kind.endswith("D") else 1
    count = s.cast(s.cast(s.op("Prod", s.part(s.shape(x), -rank), 0), "float64"), dy.dtype)
    return s.op(s.kind[1:], dy) / count if s.kind.startswith("I") else s.op(f"I{s.kind}", dy) * count


def _with_length(s: Step, x: Term, length: Term) -> Term:
    """Cut or padded with zeros along the last axis."""
    start, size = s.part(s.shape(x), None, -1), s.size(x, -1)
    cut = s.op("Slice", x, s.op("ZerosLike", s.shape(x)), s.vector(start, s.op("Minimum", size, length)))
    after = s.vector(s.op("ZerosLike", start), s.op("Maximum", length - size, 0))
    return s.op("Pad", cut, s.op("Pack", [s.op("ZerosLike", after), after], axis=1))


@gradient("RFFT", takes_complex=True)
def real_fourier(s: Step, dy: Term, x: Term, lengths: Term) -> Term:
    length = s.op("Reshape", lengths, s.vector())
    whole = s.op("Real", s.op("IFFT", _with_length(s, dy, length)), Tout=x.dtype)
    return _with_length(s, whole * s.cast(length, x.dtype), s.size(x, -1))
