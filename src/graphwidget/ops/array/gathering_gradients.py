"""Gradients of the ops that pick or place by index. Each is dense, with zeros for what was not picked."""

from functools import partial

from graphwidget.ops.backward import Gradients, Step, Term, gradient

moves = partial(gradient, takes_complex=True)


def ungathered(s: Step, dy: Term, shape: Term, indices: Term, axis: Term | int, batch_dims: int | Term = 0) -> Term:
    """Adds each slice of `dy` to the place that it was gathered from. The axis is counted from the first."""
    at = axis if isinstance(axis, int) else axis.known.value
    size = s.op("GatherV2", shape, axis, 0)
    if at is not None and at == 0:
        return s.op("UnsortedSegmentSum", dy, indices, size)
    # As [batch, outer, picked, inner], in which the first three make one row number.
    batch, outer, inner = (
        s.op("Prod", s.part(shape, *ends), 0) for ends in ((None, batch_dims), (batch_dims, axis), (axis + 1, None))
    )
    picked = s.op("Prod", s.part(s.shape(indices), batch_dims), 0)
    starts = s.op("Reshape", s.op("Range", 0, batch * outer, 1) * size, s.vector(batch, outer, 1))
    rows = starts + s.op("Reshape", s.cast(indices, "int32"), s.vector(batch, 1, picked))
    slices = s.op("Reshape", dy, s.vector(batch, outer, picked, inner))
    return s.op("Reshape", s.op("UnsortedSegmentSum", slices, rows, batch * outer * size), shape)


def batch_axes(s: Step, indices: Term) -> Term | int:
    count: int = s.attrs.get("batch_dims", 0)
    return s.rank(indices) + count if count < 0 else count


@moves("Gather", "GatherV2")
def gather(s: Step, dy: Term, x: Term, indices: Term, axis: Term | int = 0) -> Term:
    return ungathered(s, dy, s.shape(x), indices, s.axis(axis, x), batch_axes(s, indices))


def scattered(s: Step, dy: Term, shape: Term, indices: Term) -> Term:
    """GatherNd takes a lone index, but ScatterNd needs a list of them."""
    if len(indices.shape or ()) < 2:
        indices, dy = s.op("ExpandDims", indices, 0), s.op("ExpandDims", dy, 0)
    return s.op("ScatterNd", indices, dy, shape)


@moves("GatherNd")
def gather_nd(s: Step, dy: Term, x: Term, indices: Term) -> Term:
    return scattered(s, dy, s.shape(x, indices.dtype), indices)


@moves("ScatterNd")
def scatter_nd(s: Step, dy: Term, indices: Term, updates: Term, shape: Term) -> Gradients:
    return None, s.op("GatherNd", dy, indices)


@moves("TensorScatterAdd", "ScatterNdNonAliasingAdd", "TensorScatterSub")
def scatter_add(s: Step, dy: Term, x: Term, indices: Term, updates: Term) -> Gradients:
    return dy, None, lambda: s.op("GatherNd", -dy if s.kind == "TensorScatterSub" else dy, indices)


@moves("TensorScatterUpdate")
def scatter_update(s: Step, dy: Term, x: Term, indices: Term, updates: Term) -> Gradients:
    return lambda: s.op(s.kind, dy, indices, s.zeros(updates)), None, lambda: s.op("GatherNd", dy, indices)


@moves("DynamicPartition", every_output=True)
def partition(s: Step, dy: list[Term | None], x: Term, partitions: Term) -> Term:
    positions = s.reshaped(s.op("Range", 0, s.op("Size", partitions), 1), partitions)
    return s.reshaped(s.op("DynamicStitch", list(s.alike(s.kind, positions, partitions)), s.filled(dy)), x)


@moves("DynamicStitch", "ParallelDynamicStitch")
def stitch(s: Step, dy: Term, indices: list[Term], parts: list[Term]) -> Gradients:
    return [*[None] * len(indices), *(partial(s.op, "GatherV2", dy, each, 0) for each in indices)]


@gradient("OneHot")
def one_hot(s: Step, dy: Term, indices: Term, depth: Term, on: Term, off: Term) -> Gradients:
    def where(*values: int) -> Term:
        chosen = s.alike("OneHot", indices, depth, *(s.number(value, dy) for value in values))[0]
        return s.op("Sum", s.op("Reshape", dy * chosen, [-1]), 0)

    return None, None, partial(where, 1, 0), partial(where, 0, 1)
