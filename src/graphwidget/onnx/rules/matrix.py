"""Products."""

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer


def _turned(w: Writer, x: Value, wanted: bool) -> Value:
    return w.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2]) if wanted else x


@rule("MatMul")
def mat_mul(w: Writer, a: Value, b: Value, *, transpose_a: bool, transpose_b: bool) -> Value:
    return w.MatMul(w.transpose(a, [1, 0]) if transpose_a else a, w.transpose(b, [1, 0]) if transpose_b else b)


@rule("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def batch_mat_mul(w: Writer, a: Value, b: Value, *, adj_x: bool, adj_y: bool, Tout: str = "") -> Value:
    a, b = (w.cast(each, Tout or each.dtype) for each in (a, b))
    return w.MatMul(_turned(w, a, adj_x), _turned(w, b, adj_y))


@rule("Einsum")
def einsum(w: Writer, *inputs: Value, equation: str) -> Value:
    if not all(letter.isalpha() or letter in ".,-> " for letter in equation):
        raise UnwritableError("with labels that are not letters")
    labels = equation.partition("->")[2].replace(".", "")
    if len(set(labels)) < len(labels):
        raise UnwritableError("with a repeated label in its output")
    return w.Einsum(*inputs, equation=equation)
