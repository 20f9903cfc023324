"""Slicing, gathering and scattering."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer

_END = 2**63 - 1


@rule("Slice")
def slice_(w: Writer, x: Value, begin: Value, size: Value) -> Value:
    if x.shape == ():
        return x
    begin, size = w.vector(begin), w.vector(size)
    if begin.constant is not None and size.constant is not None:
        return w.Slice(x, begin, np.where(size.constant < 0, _END, begin.constant + size.constant))
    return w.Slice(x, begin, w.Where(w.Less(size, 0), _END, w.Add(begin, size)))


@rule("StridedSlice")
def strided_slice(
    w: Writer,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    steps = strides.fixed("strides")
    entries = range(len(steps))
    ellipsis = next((at for at in entries if ellipsis_mask >> at & 1), len(steps))
    new = [at for at in entries if new_axis_mask >> at & 1 and at != ellipsis]
    sliced = [at for at in entries if at != ellipsis and at not in new]
    shrunk = [at for at in sliced if shrink_axis_mask >> at & 1]

    def axes(wanted: list[int], among: list[int]) -> list[int]:
        """Those after the ellipsis count from the end, so the rank need not be known."""
        return [among.index(at) - len(among) * (at > ellipsis) for at in wanted]

    def bound(given: Value, at: int, mask: int, otherwise: int) -> Any:
        if mask >> at & 1 and at not in shrunk:
            return [otherwise if steps[at] > 0 else -1 - otherwise]
        return w.Gather(w.int64(given), [at]) if given.constant is None else [int(given.constant[at])]

    def after(start: Any) -> Any:
        if isinstance(start, Value):
            return w.Where(w.Equal(start, -1), _END, w.Add(start, 1))
        return [start[0] + 1 or _END]

    def joined(parts: list[Any]) -> Any:
        return w.Concat(*parts, axis=0) if any(isinstance(each, Value) for each in parts) else np.ravel(parts)

    if cut := [at for at in sliced if at in shrunk or steps[at] != 1 or not (begin_mask & end_mask) >> at & 1]:
        starts = {at: bound(begin, at, begin_mask, 0) for at in cut}
        ends = [after(starts[at]) if at in shrunk else bound(end, at, end_mask, _END) for at in cut]
        paces = [1 if at in shrunk else steps[at] for at in cut]
        x = w.Slice(x, joined(list(starts.values())), joined(ends), axes(cut, sliced), paces)
    x = w.Squeeze(x, axes(shrunk, sliced)) if shrunk else x
    return w.Unsqueeze(x, axes(new, sorted({*new, *sliced} - {*shrunk}))) if new else x


@rule("ReverseV2")
def reverse(w: Writer, x: Value, axis: Value) -> Value:
    axes = axis.fixed("axes")
    return w.Slice(x, [-1] * len(axes), [-1 - _END] * len(axes), axes, [-1] * len(axes)) if axes else x


@rule("ReverseSequence")
def reverse_sequence(w: Writer, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    order = [batch_dim, seq_dim]
    order += [axis for axis in range(x.rank) if axis not in order]
    turned = w.ReverseSequence(w.transpose(x, order), w.int64(lengths), batch_axis=0, time_axis=1)
    return w.transpose(turned, np.argsort(order).tolist())


@rule("Gather GatherV2")
def gather(w: Writer, x: Value, indices: Value, axis: Value | None = None, *, batch_dims: int = 0) -> Value:
    along = axis.fixed("an axis") if axis else 0
    if not batch_dims:
        return w.Gather(x, indices if indices.dtype == "int32" else w.int64(indices), axis=along)
    batch_dims += indices.rank * (batch_dims < 0)
    if along % x.rank != batch_dims:
        raise UnwritableError("with an axis that does not follow its batch dimensions")
    return w.GatherND(x, w.Unsqueeze(w.int64(indices), [-1]), batch_dims=batch_dims)


@rule("GatherNd")
def gather_nd(w: Writer, x: Value, indices: Value) -> Value:
    if indices.shape and indices.shape[-1] == 0:
        raise UnwritableError("with empty indices")
    return w.GatherND(x, w.int64(indices))


@rule("TensorScatterUpdate")
def scatter_update(w: Writer, x: Value, indices: Value, updates: Value) -> Value:
    return w.ScatterND(x, _rows_of_indices(w, indices), updates)


@rule("TensorScatterAdd")
def scatter_add(w: Writer, x: Value, indices: Value, updates: Value) -> Value:
    """Not ScatterND, whose threads in onnxruntime lose updates to the same place."""
    indices = _rows_of_indices(w, indices)
    if not (depth := indices.dims[-1]):
        raise UnwritableError("with indices of unknown length")
    flat, ids = w.Flatten(x, axis=depth), w.Gather(indices, 0, axis=-1)
    for axis in range(1, depth):
        ids = w.Add(w.Mul(ids, w.Gather(w.Shape(x), axis)), w.Gather(indices, axis, axis=-1))
    ids = w.Reshape(ids, [-1, 1])
    rows = w.Reshape(updates, w.Concat(w.Shape(ids, end=1), w.Shape(flat, start=1), axis=0), allowzero=1)
    added = w.ScatterElements(flat, w.Expand(ids, w.Shape(rows)), rows, reduction="add")
    return w.Reshape(added, w.Shape(x), allowzero=1)


@rule("ScatterNd")
def scatter_nd(w: Writer, indices: Value, updates: Value, dims: Value) -> Value:
    return scatter_add(w, w.filled(w.vector(dims), 0, updates.dtype), indices, updates)


def _rows_of_indices(w: Writer, indices: Value) -> Value:
    if indices.rank != 1:
        return w.int64(indices)
    return replace(w.Unsqueeze(w.int64(indices), [-1]), shape=(*indices.dims, 1))


@rule("Where")
def where(w: Writer, x: Value) -> Value:
    if x.shape == ():
        raise UnwritableError("on a scalar")
    return w.transpose(w.NonZero(w.cast(x, "bool")), [1, 0])


@rule("OneHot")
def one_hot(w: Writer, indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    """Not ONNX's own op, which counts negative indices from the end."""
    classes = w.Range(0, w.int64(depth), 1)
    if axis != -1 and axis < indices.rank:
        classes = w.Reshape(classes, [-1] + [1] * (indices.rank - axis))
    return w.where(w.Equal(w.Unsqueeze(w.int64(indices), [axis]), classes), on, off)


@rule("MatrixBandPart")
def band_part(w: Writer, x: Value, lower: Value, upper: Value) -> Value:
    rows, columns = (w.Range(0, w.Gather(w.Shape(x), axis), 1) for axis in (-2, -1))
    below = w.Sub(w.Unsqueeze(rows, [1]), columns)
    limits = ((below, w.int64(lower)), (w.Neg(below), w.int64(upper)))
    inside = w.And(*(w.Or(w.Less(limit, 0), w.LessOrEqual(distance, limit)) for distance, limit in limits))
    return w.where(inside, x, w.constant(0, x.dtype))


def _diagonal_places(w: Writer, x: Value) -> Value:
    return w.Range(0, w.ReduceMin(w.Shape(x, start=-2), keepdims=0), 1)


def _require_main_diagonal(settings: Sequence[Value]) -> None:
    """The settings are the diagonals' numbers, and then any sizes."""
    if settings and (
        np.any(settings[0].fixed("diagonals")) or any(each.fixed("a size") != -1 for each in settings[1:])
    ):
        raise UnwritableError("of other than the main diagonal")


@rule("MatrixDiag MatrixDiagV2 MatrixDiagV3")
def diagonal_matrix(w: Writer, x: Value, *settings: Value) -> Value:
    _require_main_diagonal(settings[:3])
    places = w.Range(0, w.Gather(w.Shape(x), -1), 1)
    filler = settings[3] if settings else w.constant(0, x.dtype)
    return w.where(w.Equal(places, w.Unsqueeze(places, [1])), w.Unsqueeze(x, [-1]), filler)


@rule("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
def diagonal(w: Writer, x: Value, *settings: Value) -> Value:
    _require_main_diagonal(settings[:1])
    sizes = w.Concat(w.Shape(x, end=-2), w.ReduceProd(w.Shape(x, start=-2)), axis=0)
    places = w.Mul(_diagonal_places(w, x), w.Add(w.Gather(w.Shape(x), -1), 1))
    return w.Gather(w.Reshape(x, sizes, allowzero=1), places, axis=-1)


@rule("InvertPermutation")
def invert_permutation(w: Writer, x: Value) -> Value:
    return w.ScatterElements(x, x, w.cast(w.Range(0, w.Size(x), 1), x.dtype))


@rule("Reverse")
def reverse_flagged(w: Writer, x: Value, flags: Value) -> Value:
    return reverse(w, x, w.constant(np.flatnonzero(flags.fixed("axes"))))


@rule("Roll")
def roll(w: Writer, x: Value, shifts: Value, axes: Value) -> Value:
    for at, axis in enumerate(np.ravel(axes.fixed("axes")).tolist()):
        size = w.Gather(w.Shape(x), axis)
        x = w.Gather(x, w.Mod(w.Sub(w.Range(0, size, 1), w.Gather(w.vector(shifts), at)), w.Max(size, 1)), axis=axis)
    return x


@rule("TensorScatterSub")
def scatter_sub(w: Writer, x: Value, indices: Value, updates: Value) -> Value:
    return scatter_add(w, x, indices, w.Neg(updates))
