"""How a backward loop adds up the gradient of a tensor that is the same in every turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.model.attrs import Attrs
from graphwidget.ops.backward import zeros_like
from graphwidget.ops.shapes import Known
from graphwidget.schema import protos


@dataclass(frozen=True)
class Total:
    """Some variables of the backward loop."""

    arguments: Sequence[Tensor]
    following: Sequence[Tensor]
    first: Callable[[], Sequence[Tensor]]
    """Writes outside the loop, as `result` does."""
    result: Callable[..., Tensor]
    """Takes their last values."""


def total_of(term: Tensor, invariant: Tensor, turn: Tracer, outer: Tracer, is_shared: bool) -> Total:
    """`term` is one turn's share of the gradient, and if `is_shared` of another too."""
    shape = (invariant.known.holds or [None])[0] if invariant.dtype == "resource" else invariant.shape
    if shape and None not in shape and not is_shared and (factors := _take_factors(term, turn)):
        return _by_one_product(factors, [size or 0 for size in shape], turn, outer)
    total = turn.argument("sum", term)
    return Total([total], [turn.op("AddN", [total, term])], lambda: [zeros_like(outer, invariant, term.dtype)], _same)


def _same(total: Tensor) -> Tensor:
    return total


def _take_factors(term: Tensor, turn: Tracer) -> list[Tensor]:
    """If the term is a product over the rows of two matrices, as a kernel's gradient is, gives them in its place."""
    assert isinstance(turn.target, protos.FunctionDef)
    node_def = next((each for each in turn.target.node_def if each.name == term.node), None)
    if node_def is None or node_def.op != "MatMul":
        return []
    attrs = Attrs(node_def.name, node_def.attr, {})
    if not attrs.get("transpose_a") or attrs.get("transpose_b"):
        return []
    factors = [Tensor(name, term.dtype, turn, Known()) for name in node_def.input]
    if not any(term.name in each.input for each in turn.target.node_def):
        turn.target.node_def.remove(node_def)
    return factors


def _by_one_product(factors: Sequence[Tensor], widths: Sequence[int], turn: Tracer, outer: Tracer) -> Total:
    """Keeps the rows of all turns. One tall product is much quicker than a thin one and a sum in each turn."""
    dtype = factors[0].dtype
    lists = [Tensor(turn.builder.argument("rows", "variant").name, "variant", turn, Known(())) for _ in factors]

    def first() -> list[Tensor]:
        return [outer.op("EmptyTensorList", [-1, width], -1, element_dtype=dtype) for width in widths]

    def result(*ends: Tensor) -> Tensor:
        rows = [
            outer.op("TensorListConcat", end, element_dtype=dtype, element_shape=(None, width))
            for end, width in zip(ends, widths, strict=True)
        ]
        return outer.op("MatMul", *rows, transpose_a=True)

    return Total(
        lists, [turn.op("TensorListPushBack", *pair) for pair in zip(lists, factors, strict=True)], first, result
    )
