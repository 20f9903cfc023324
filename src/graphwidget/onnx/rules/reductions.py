"""Sums, extremes and their positions."""

from graphwidget.onnx.rules.registry import RULES, Rule, rule
from graphwidget.onnx.writer import Value, Writer


def _reduction(op: str) -> Rule:
    def write(w: Writer, x: Value, axes: Value, *, keep_dims: bool) -> Value:
        if axes.constant is not None and not axes.constant.size:
            return x
        numbers = w.cast(x, "int32") if x.dtype == "bool" else x
        along = w.vector(axes)
        if axes.constant is not None and x.shape:  # onnxruntime skips a negative axis of an empty tensor
            along = w.constant(sorted({axis % x.rank for axis in axes.constant.ravel().tolist()}), "int64")
        (reduced,) = w.several(op, 1, numbers, along, keepdims=int(keep_dims), noop_with_empty_axes=1)
        return w.Greater(reduced, 0) if x.dtype == "bool" else reduced

    return write


_REDUCTIONS = {"Sum": "Sum", "Mean": "Mean", "Max": "Max", "Min": "Min", "Prod": "Prod", "All": "Prod", "Any": "Sum"}
RULES.update({op: _reduction(f"Reduce{twin}") for op, twin in _REDUCTIONS.items()})


@rule("ArgMax")
def arg_max(w: Writer, x: Value, axis: Value, *, output_type: str) -> Value:
    return w.cast(w.ArgMax(x, axis=axis.fixed("an axis"), keepdims=0), output_type)


@rule("ArgMin")
def arg_min(w: Writer, x: Value, axis: Value, *, output_type: str) -> Value:
    return w.cast(w.ArgMin(x, axis=axis.fixed("an axis"), keepdims=0), output_type)


@rule("TopKV2")
def top_k(w: Writer, x: Value, k: Value, *, index_type: str) -> list[Value]:
    values, indices = w.several("TopK", 2, x, w.vector(k))
    return [values, w.cast(indices, index_type)]


@rule("Cumsum")
def cumsum(w: Writer, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return w.CumSum(x, axis, exclusive=int(exclusive), reverse=int(reverse))


@rule("L2Loss")
def l2_loss(w: Writer, x: Value) -> Value:
    return w.Div(w.ReduceSum(w.Mul(x, x), keepdims=0), 2)


@rule("TopK")
def old_top_k(w: Writer, x: Value, *, k: int) -> list[Value]:
    return top_k(w, x, w.constant(k), index_type="int32")


@rule("InTopK InTopKV2")
def in_top_k(w: Writer, scores: Value, targets: Value, count: Value | None = None, *, k: int = 0) -> Value:
    """False for a target that is no class, and for a row that is not finite."""
    wanted, classes = w.Unsqueeze(w.int64(targets), [1]), w.Range(0, w.Gather(w.Shape(scores), 1), 1)

    def tally(flags: Value) -> Value:
        return w.ReduceSum(w.int64(flags), [1], keepdims=0)

    own = w.ReduceSum(w.Where(w.Equal(wanted, classes), scores, 0), [1])
    is_valid = w.Greater(tally(w.Equal(wanted, classes)), tally(w.Or(w.IsNaN(scores), w.IsInf(scores))))
    return w.And(is_valid, w.Less(tally(w.Greater(scores, own)), w.int64(count) if count else k))
