"""Sparse tensors, which are three dense ones: indices, values and a shape."""

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.rules.segments import combined, counts
from graphwidget.onnx.writer import Value, Writer


@rule("SparseToDense")
def to_dense(w: Writer, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    rows = w.int64(indices) if indices.rank == 2 else w.Unsqueeze(w.vector(indices), [1])
    return w.ScatterND(w.Expand(default, w.vector(shape)), rows, w.Expand(values, w.Shape(rows, end=1)))


def _strides(w: Writer, shape: Value) -> Value:
    axes = w.Range(0, w.Size(shape), 1)
    later = w.Greater(axes, w.Unsqueeze(axes, [1]))
    return w.ReduceProd(w.Where(later, w.Max(shape, 1), 1), [1], keepdims=0)


@rule("SparseReshape")
def reshape(w: Writer, indices: Value, shape: Value, wanted: Value) -> list[Value]:
    rest = w.Div(w.ReduceProd(shape), w.Max(w.Abs(w.ReduceProd(wanted)), 1))
    sizes = w.Where(w.Less(wanted, 0), rest, wanted)
    # ReduceSum goes through floats in onnxruntime, and CumSum does not.
    places = w.Gather(w.CumSum(w.Mul(indices, _strides(w, shape)), 1), [-1], axis=1)
    return [w.Mod(w.Div(places, _strides(w, sizes)), w.Max(sizes, 1)), sizes]


def _ranking(w: Writer, keys: Value) -> Value:
    """Equal keys keep their order."""
    return w.several("TopK", 2, keys, w.Shape(keys), largest=0)[1]


@rule("SparseFillEmptyRows")
def fill_empty_rows(w: Writer, indices: Value, values: Value, shape: Value, default: Value) -> list[Value]:
    is_empty = w.Equal(counts(w, w.Gather(indices, 0, axis=1), w.Gather(shape, [0])), 0)
    rows = w.transpose(w.NonZero(is_empty), [1, 0])
    added = w.Mul(rows, w.int64(w.Equal(w.Range(0, w.Size(shape), 1), 0)))
    all_indices = w.Concat(indices, added, axis=0)
    all_values = w.Concat(values, w.Expand(default, w.Shape(rows, end=1)), axis=0)
    order = _ranking(w, w.Gather(all_indices, 0, axis=1))
    moved = w.Slice(_ranking(w, order), [0], w.Shape(values))
    return [w.Gather(all_indices, order), w.Gather(all_values, order), is_empty, moved]


@rule("SparseTensorDenseMatMul")
def product(
    w: Writer, indices: Value, values: Value, shape: Value, b: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Value:
    rows, columns = (w.Gather(indices, int(axis != adjoint_a), axis=1) for axis in (0, 1))
    terms = w.Mul(w.Gather(w.transpose(b, [1, 0]) if adjoint_b else b, columns), w.Unsqueeze(values, [1]))
    return combined(w, terms, rows, w.Gather(shape, [int(adjoint_a)]))


@rule("CTCGreedyDecoder")
def greedy_decoder(w: Writer, scores: Value, lengths: Value, *, merge_repeated: bool, blank_index: int) -> list[Value]:
    best = w.transpose(w.ArgMax(scores, axis=2, keepdims=0), [1, 0])
    is_live = w.Less(w.Range(0, w.Gather(w.Shape(scores), 0), 1), w.Unsqueeze(w.int64(lengths), [1]))
    is_kept = w.And(is_live, w.Not(w.Equal(best, w.Mod(blank_index, w.Gather(w.Shape(scores), 2)))))
    if merge_repeated:
        is_kept = w.And(is_kept, w.Not(w.Equal(best, w.Pad(best, [1, -1], -1, [1]))))
    places, tallies = w.transpose(w.NonZero(is_kept), [1, 0]), w.CumSum(w.int64(is_kept), 1)
    columns = w.Unsqueeze(w.Sub(w.GatherND(tallies, places), 1), [1])
    shape = w.Concat(w.Shape(lengths), w.Reshape(w.ReduceMax(tallies), [1]), axis=0)
    total = w.ReduceSum(w.Where(is_live, w.transpose(w.ReduceMax(scores, [2], keepdims=0), [1, 0]), 0), [1])
    return [w.Concat(w.Gather(places, [0], axis=1), columns, axis=1), w.GatherND(best, places), shape, w.Neg(total)]
