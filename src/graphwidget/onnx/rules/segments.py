"""Combining, splitting and counting the rows that share a number."""

import numpy as np

from graphwidget.model.dtypes import numpy_dtype
from graphwidget.onnx.rules.registry import RULES, Rule, rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer

_REDUCTIONS = {"Sum": "add", "Prod": "mul", "Max": "max", "Min": "min"}


def _neutral(kind: str, dtype: str) -> float:
    if kind in ("Sum", "Prod"):
        return kind == "Prod"
    limits = np.finfo(numpy_dtype(dtype)) if "float" in dtype else np.iinfo(numpy_dtype(dtype))
    return limits.min if kind == "Max" else limits.max


def combined(w: Writer, rows: Value, ids: Value, count: Value, kind: str = "Sum") -> Value:
    """`ids` and `count` are vectors. Rows with a negative number go to a spare segment, which is dropped."""
    flat, ids = w.Flatten(rows, axis=1), w.int64(ids)
    places = w.Expand(w.Unsqueeze(w.Where(w.Less(ids, 0), count, ids), [1]), w.Shape(flat))
    blank = w.filled(w.Concat(w.Add(count, 1), w.Shape(flat, start=1), axis=0), _neutral(kind, rows.dtype), rows.dtype)
    whole = w.Slice(w.ScatterElements(blank, places, flat, reduction=_REDUCTIONS[kind]), [0], count, [0])
    return w.Reshape(whole, w.Concat(count, w.Shape(rows, start=1), axis=0), allowzero=1)


def counts(w: Writer, ids: Value, count: Value, dtype: str = "int64") -> Value:
    return combined(w, w.filled(w.Shape(ids), 1, dtype), ids, count)


def _up_to_last(w: Writer, ids: Value) -> Value:
    return w.Add(w.ReduceMax(w.Concat([-1], w.int64(ids), axis=0)), 1)


def _per_row(w: Writer, vector: Value, rows: Value) -> Value:
    """Shaped to broadcast against them."""
    ones = w.filled(w.Shape(w.Shape(rows, start=1)), 1, "int64")
    return w.Reshape(vector, w.Concat(w.Shape(vector), ones, axis=0), allowzero=1)


def _rows(w: Writer, data: Value, ids: Value) -> Value:
    """One for each of the numbers, whatever their rank."""
    sizes = w.Concat(w.Unsqueeze(w.Size(ids), [0]), w.Shape(data, start=ids.rank), axis=0)
    return w.Reshape(data, sizes, allowzero=1)


def _sorted_segments(w: Writer, kind: str, rows: Value, ids: Value, given: Value | None = None) -> Value:
    count = w.vector(given) if given else _up_to_last(w, ids)
    result = combined(w, rows, ids, count, kind if kind in _REDUCTIONS else "Sum")
    sizes = _per_row(w, counts(w, ids, count, rows.dtype), rows)
    if kind in ("Max", "Min"):
        return w.Where(w.Greater(sizes, 0), result, 0)
    if kind in ("Mean", "SqrtN"):
        return w.Div(result, w.Max(sizes if kind == "Mean" else w.Sqrt(sizes), 1))
    return result


def _sorted(kind: str) -> Rule:
    return lambda w, rows, ids: _sorted_segments(w, kind, rows, ids)


def _picked(kind: str) -> Rule:
    return lambda w, data, indices, *rest: _sorted_segments(w, kind, w.Gather(data, indices), *rest)


def _unsorted(kind: str) -> Rule:
    return lambda w, data, ids, count: combined(w, _rows(w, data, ids), w.vector(ids), w.vector(count), kind)


RULES.update({f"Segment{kind}": _sorted(kind) for kind in (*_REDUCTIONS, "Mean")})
RULES.update({f"UnsortedSegment{kind}": _unsorted(kind) for kind in _REDUCTIONS})
RULES.update(
    {f"SparseSegment{kind}{end}": _picked(kind) for kind in ("Sum", "Mean", "SqrtN") for end in ("", "WithNumSegments")}
)


@rule("Bincount")
def bincount(w: Writer, x: Value, size: Value, weights: Value) -> Value:
    ids, count = w.vector(x), w.vector(size)
    padded = w.Concat(w.Reshape(weights, [-1]), w.filled(w.Shape(ids), 1, weights.dtype), axis=0)
    return combined(w, w.Slice(padded, [0], w.Shape(ids)), w.Where(w.Less(ids, count), ids, -1), count)


@rule("Unique UniqueWithCounts")
def unique(w: Writer, x: Value, *, out_idx: str) -> list[Value]:
    wide = w.int64(x) if "int" in x.dtype or x.dtype == "bool" else x
    values, _, places, _ = w.several("Unique", 4, wide, sorted=0)
    tallies = counts(w, places, w.Shape(values))
    return [w.cast(values, x.dtype), w.cast(places, out_idx), w.cast(tallies, out_idx)]


@rule("DynamicPartition")
def partition(w: Writer, data: Value, ids: Value, *, num_partitions: int) -> list[Value]:
    rows, flat = _rows(w, data, ids), w.vector(ids)
    return [w.Gather(rows, w.Gather(w.NonZero(w.Equal(flat, at)), 0)) for at in range(num_partitions)]


@rule("DynamicStitch ParallelDynamicStitch")
def stitch(w: Writer, *inputs: Value) -> Value:
    """The last row that has a number wins. A number that none has gets zeros."""
    if inputs[-1].dtype == "string":
        raise UnwritableError("on string values")
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    ids = w.Concat(*map(w.vector, indices), axis=0)
    rows = w.Concat(*(_rows(w, part, each) for part, each in zip(parts, indices, strict=True)), axis=0)
    sources = w.Max(combined(w, w.Range(0, w.Size(ids), 1), ids, _up_to_last(w, ids), "Max"), -1)
    return w.Gather(w.Pad(rows, [0, 1], None, [0]), sources)
