"""Products."""

from collections.abc import Iterator, Sequence
from string import ascii_letters
from typing import Any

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
    operands, result = _spelled_out(inputs, equation)
    if len(operands) == 2 and (product := _as_product(w, inputs, operands, result)):
        return product
    return w.Einsum(*_without_broadcasts(w, inputs, operands), equation=f"{','.join(operands)}->{result}")


def _spelled_out(inputs: Sequence[Value], equation: str) -> tuple[list[str], str]:
    """With letters for each ellipsis, since ONNX needs those of one equation to be equally long."""
    left, _, result = equation.replace(" ", "").partition("->")
    operands = left.split(",")
    if "..." not in left or any(each.shape is None for each in inputs):
        return operands, result if "..." in left else result.replace("...", "")
    counts = [
        each.rank - len(labels) + 3 if "..." in labels else 0 for each, labels in zip(inputs, operands, strict=True)
    ]
    spare = "".join(letter for letter in ascii_letters if letter not in equation)[: max(counts)]
    pairs = zip(operands, counts, strict=True)
    return [labels.replace("...", spare[len(spare) - count :]) for labels, count in pairs], result.replace("...", spare)


def _without_broadcasts(w: Writer, inputs: Sequence[Value], operands: list[str]) -> Iterator[Value]:
    """ONNX's inference takes a label's size from the first operand that has it, even if that is a 1."""
    sized = [dict(zip(labels, x.shape or (), strict=False)) for x, labels in zip(inputs, operands, strict=True)]
    for x, labels, own in zip(inputs, operands, sized, strict=True):
        parts: list[Any] = [[1]] * len(labels)
        for other, other_labels, sizes in zip(inputs, operands, sized, strict=True):
            for at, label in enumerate(labels if "." not in labels + other_labels else ""):
                if own.get(label) == 1 and sizes.get(label, 1) != 1:
                    parts[at] = w.Gather(w.Shape(other), [other_labels.index(label)])
        yield w.Expand(x, w.Concat(*parts, axis=0)) if any(isinstance(each, Value) for each in parts) else x


def _as_product(w: Writer, inputs: Sequence[Value], operands: list[str], result: str) -> Value | None:
    """Runtimes are quicker with a batch of matrix products, if that is all it is."""
    a, b = operands
    rows, columns = ([each for each in own if each not in other and each in result] for own, other in ((a, b), (b, a)))
    inner, batch = ([each for each in a if each in b and (each in result) == is_kept] for is_kept in (False, True))
    orders = [*batch, *rows, *inner], [*batch, *inner, *columns]
    is_plain = all(
        sorted(order) == sorted(set(own)) == sorted(own) for order, own in zip(orders, operands, strict=True)
    )
    if not (is_plain and len(inner) == len(columns) == 1 and (len(rows) == 1 or not batch)) or "." in a + b:
        return None
    left, right = (
        w.transpose(value, [own.index(each) for each in order])
        for value, own, order in zip(inputs, operands, orders, strict=True)
    )
    return w.transpose(w.MatMul(left, right), [[*batch, *rows, *columns].index(each) for each in result])
