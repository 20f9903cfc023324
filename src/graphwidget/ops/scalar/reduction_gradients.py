"""Gradients of the ops that combine numbers along axes or in segments."""

import numpy as np

from graphwidget.ops.backward import Gradients, Step, Term, gradient


def _with_axes(s: Step, reduced: Term, x: Term, axes: Term) -> Term:
    """Puts the reduced axes back, each of size 1."""
    if s.attrs["keep_dims"] or s.y.shape == ():
        return reduced
    if x.shape and axes.known.value is not None:
        for axis in np.unique(axes.known.value % len(x.shape)).tolist():
            reduced = s.op("ExpandDims", reduced, axis)
        return reduced
    positions = s.op("Range", 0, s.rank(x), 1)
    is_reduced = s.op("Any", s.op("Equal", s.op("Reshape", s.axis(axes, x), [-1, 1]), positions), 0)
    return s.op("Reshape", reduced, s.op("SelectV2", is_reduced, 1, s.shape(x)))


@gradient("Sum", takes_complex=True)
def total(s: Step, dy: Term, x: Term, axes: Term) -> Term:
    return s.op("BroadcastTo", _with_axes(s, dy, x, axes), s.shape(x))


@gradient("Mean", takes_complex=True)
def mean(s: Step, dy: Term, x: Term, axes: Term) -> Term:
    before, after = (s.op("Prod", s.shape(each), 0) for each in (x, s.y))
    return total(s, dy / s.cast(s.op("FloorDiv", before, s.op("Maximum", after, 1)), dy.dtype), x, axes)


@gradient("Max", "Min")
def extreme(s: Step, dy: Term, x: Term, axes: Term) -> Term:
    """Ties share it equally."""
    chosen = s.cast(s.op("Equal", x, _with_axes(s, s.y, x, axes)), dy.dtype)
    return chosen * (_with_axes(s, dy, x, axes) / s.op("Sum", chosen, axes, keep_dims=True))


@gradient("Prod")
def product(s: Step, dy: Term, x: Term, axes: Term) -> Term:
    """The product of the others, found without dividing by zero."""
    is_zero = s.cast(s.op("Equal", x, 0), x.dtype)
    factors = x + is_zero
    other_zeros = s.op("Sum", is_zero, axes, keep_dims=True) - is_zero
    others = s.where(s.op("Equal", other_zeros, 0), s.op("Prod", factors, axes, keep_dims=True) / factors)
    return _with_axes(s, dy, x, axes) * others


@gradient("EuclideanNorm")
def norm(s: Step, dy: Term, x: Term, axes: Term) -> Term:
    return x * _with_axes(s, dy / s.y, x, axes)


@gradient("Cumsum", takes_complex=True)
def running_sum(s: Step, dy: Term, x: Term, axis: Term) -> Term:
    return s.alike("Cumsum", dy, axis, reverse=not s.attrs["reverse"])[0]


@gradient("Cumprod")
def running_product(s: Step, dy: Term, x: Term, axis: Term) -> Term:
    """Only the first zero of a run changes the products, and it changes them by those of the others."""
    is_zero = s.cast(s.op("Equal", x, 0), x.dtype)
    earlier_zeros = s.alike("Cumsum", is_zero, axis, exclusive=True)[0]
    first_zero = s.where(s.op("Equal", earlier_zeros, 0), is_zero)
    without_it = s.alike("Cumprod", x + first_zero, axis)[0]
    usual = s.op("DivNoNan", running_sum(s, dy * s.y, x, axis), x)
    return usual + first_zero * running_sum(s, dy * without_it, x, axis)


def _rows(s: Step, segments: Term, ids: Term) -> Term:
    """The row of each id, and zeros for a negative one, which is in no segment."""
    padded = s.op(
        "ConcatV2", [s.op("Fill", s.vector(1, s.part(s.shape(segments), 1)), s.number(0, segments)), segments], 0
    )
    return s.op("GatherV2", padded, s.op("Maximum", ids + 1, 0), 0)


@gradient("SegmentSum", "UnsortedSegmentSum", takes_complex=True)
def segment_sum(s: Step, dy: Term, x: Term, ids: Term, *count: Term) -> Term:
    return _rows(s, dy, ids)


@gradient("SegmentMean")
def segment_mean(s: Step, dy: Term, x: Term, ids: Term) -> Term:
    return s.op("GatherV2", dy / s.op("SegmentSum", s.op("OnesLike", x), ids), ids, 0)


@gradient("SegmentMax", "SegmentMin", "UnsortedSegmentMax", "UnsortedSegmentMin")
def segment_extreme(s: Step, dy: Term, x: Term, ids: Term, *count: Term) -> Term:
    chosen = s.cast(s.op("Equal", x, _rows(s, s.y, ids)), x.dtype)
    ties = s.op(f"{s.kind[:-3]}Sum", chosen, ids, *count)
    return chosen * _rows(s, s.op("DivNoNan", dy, ties), ids)


@gradient(*(f"SparseSegment{each}{count}" for each in ("Sum", "Mean", "SqrtN") for count in ("", "WithNumSegments")))
def sparse_segments(s: Step, dy: Term, x: Term, indices: Term, ids: Term, *count: Term) -> Gradients:
    return [s.op(f"{s.kind.removesuffix('WithNumSegments')}Grad", dy, indices, ids, s.size(x, 0))]
