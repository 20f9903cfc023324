"""Gradients of the ops that move numbers about: each moves the gradient back."""

from functools import partial
from typing import Any

from graphwidget.ops.backward import Gradients, Step, Term, gradient, no_gradient

no_gradient("StopGradient", "ZerosLike", "OnesLike", "RandomShuffle", "StatelessShuffle")
moves = partial(gradient, takes_complex=True)


@moves("Identity", "Snapshot", "DeepCopy", "GuaranteeConst", "DebugGradientIdentity", "EnsureShape")
def identity(s: Step, dy: Term, x: Term) -> Term:
    return dy


@moves("IdentityN", every_output=True)
def identities(s: Step, dy: list[Term | None], xs: list[Term]) -> Gradients:
    return dy


@moves("Fill")
def fill(s: Step, dy: Term, shape: Term, value: Term) -> Gradients:
    return None, s.reshaped(s.op("Sum", s.op("Reshape", dy, [-1]), 0), value)


@moves("Reshape", "Squeeze", "ExpandDims")
def reshape(s: Step, dy: Term, x: Term, *how: Term) -> Term:
    if s.kind == "ExpandDims" and how[0].known.value is not None:
        return s.op("Squeeze", dy, squeeze_dims=[how[0].known.value.item()])
    if x.shape is not None and x.shape.count(None) == 1 and 0 not in x.shape:
        return s.op("Reshape", dy, [size or -1 for size in x.shape])
    return s.reshaped(dy, x)


@moves("Transpose", "ConjugateTranspose")
def transpose(s: Step, dy: Term, x: Term, order: Term) -> Term:
    return s.op(s.kind, dy, s.op("InvertPermutation", s.axis(order, x)))


@moves("ReverseV2", "Reverse", "ReverseSequence")
def reverse(s: Step, dy: Term, x: Term, how: Term) -> Term:
    return s.alike(s.kind, dy, how)[0]


@moves("Roll")
def roll(s: Step, dy: Term, x: Term, shift: Term, axis: Term) -> Term:
    return s.op("Roll", dy, -shift, axis)


@moves("BroadcastTo")
def broadcast_to(s: Step, dy: Term, x: Term, shape: Term) -> Term:
    return s.unbroadcast(dy, x, s.y)


@moves("Tile")
def tile(s: Step, dy: Term, x: Term, multiples: Term) -> Term:
    """Splits each axis into its copies and their contents, and sums over the copies."""
    split = s.op("Reshape", s.op("Pack", [s.cast(multiples, "int32"), s.shape(x)], axis=1), [-1])
    return s.op("Sum", s.op("Reshape", dy, split), s.op("Range", 0, s.rank(x) * 2, 2))


def _inside(s: Step, dy: Term, x: Term, paddings: Term) -> Term:
    return s.op("Slice", dy, s.op("GatherV2", s.cast(paddings, "int32"), 0, 1), s.shape(x))


@moves("Pad", "PadV2")
def pad(s: Step, dy: Term, x: Term, paddings: Term, *value: Term) -> Gradients:
    def border() -> Term:
        outside = s.op("PadV2", s.zeros(x), paddings, s.number(1, x))
        return s.op("Sum", s.op("Reshape", dy * outside, [-1]), 0)

    return lambda: _inside(s, dy, x, paddings), None, border


@moves("MirrorPad")
def mirror_pad(s: Step, dy: Term, x: Term, paddings: Term) -> Term:
    return s.alike("MirrorPadGrad", dy, paddings)[0]


_OPPOSITES = {"SpaceToBatchND": "BatchToSpaceND", "SpaceToBatch": "BatchToSpace", "SpaceToDepth": "DepthToSpace"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


@moves(*_OPPOSITES)
def blocks(s: Step, dy: Term, x: Term, *how: Term) -> Term:
    return s.alike(_OPPOSITES[s.kind], dy, *how)[0]


@moves("ConcatV2")
def concat(s: Step, dy: Term, parts: list[Term], axis: Term) -> Gradients:
    at = axis.known.value
    sizes: Any = [None if at is None or not part.shape else part.shape[at.item()] for part in parts]
    if None in sizes:
        sizes = s.vector(*(s.size(part, axis) for part in parts))
    return list(s.ops("SplitV", dy, sizes, s.cast(axis, "int32"), num_split=len(parts), Tlen="int32"))


@moves("Concat")
def concat_axis_first(s: Step, dy: Term, axis: Term, parts: list[Term]) -> Gradients:
    return [None, *concat(s, dy, parts, axis)]


@moves("Pack")
def pack(s: Step, dy: Term, parts: list[Term]) -> Gradients:
    return list(s.alike("Unpack", dy, num=len(parts)))


@moves("Unpack", every_output=True)
def unpack(s: Step, dy: list[Term | None], x: Term) -> Term:
    return s.alike("Pack", s.filled(dy))[0]


def _joined(s: Step, dy: list[Term | None], axis: Term) -> Term:
    return s.op("ConcatV2", s.filled(dy), axis) if len(dy) > 1 else s.filled(dy)[0]


@moves("Split", every_output=True)
def split(s: Step, dy: list[Term | None], axis: Term, x: Term) -> Gradients:
    return None, _joined(s, dy, axis)


@moves("SplitV", every_output=True)
def split_by_sizes(s: Step, dy: list[Term | None], x: Term, sizes: Term, axis: Term) -> Term:
    return _joined(s, dy, axis)


@moves("Slice")
def cut(s: Step, dy: Term, x: Term, begin: Term, size: Term) -> Term:
    before = s.cast(begin, "int32")
    return s.op("Pad", dy, s.op("Pack", [before, s.shape(x) - s.shape(dy) - before], axis=1))


@moves("StridedSlice")
def strided_slice(s: Step, dy: Term, x: Term, begin: Term, end: Term, strides: Term) -> Term:
    return s.alike("StridedSliceGrad", s.shape(x, begin.dtype), begin, end, strides, dy)[0]


@moves("StridedSliceGrad")
def of_slice_gradient(s: Step, dy: Term, shape: Term, begin: Term, end: Term, strides: Term, given: Term) -> Gradients:
    return [*[None] * 4, s.alike("StridedSlice", dy, begin, end, strides)[0]]


@moves("TensorStridedSliceUpdate")
def slice_update(s: Step, dy: Term, x: Term, begin: Term, end: Term, strides: Term, value: Term) -> Gradients:
    where = begin, end, strides
    part = s.alike("StridedSlice", dy, *where)[0]
    return (
        lambda: s.alike(s.kind, dy, *where, s.op("ZerosLike", part))[0],
        *[None] * 3,
        lambda: s.unbroadcast(part, value, part),
    )


@moves("MatrixBandPart")
def band(s: Step, dy: Term, x: Term, lower: Term, upper: Term) -> Term:
    return s.op("MatrixBandPart", dy, lower, upper)


@moves("Diag", "DiagPart", "MatrixDiag")
def diagonal(s: Step, dy: Term, x: Term) -> Term:
    return s.op("Diag" if s.kind == "DiagPart" else f"{s.kind}Part", dy)


@moves("MatrixDiagV2", "MatrixDiagV3")
def from_diagonals(s: Step, dy: Term, x: Term, k: Term, *rest: Term) -> Term:
    return s.alike(s.kind.replace("Diag", "DiagPart"), dy, k, s.number(0, dy))[0]


@moves("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def diagonal_part(s: Step, dy: Term, x: Term, *how: Term) -> Term:
    return s.alike(s.kind.replace("DiagPart", "SetDiag"), s.zeros(x), dy, *how[:1])[0]


@moves("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def set_diagonal(s: Step, dy: Term, x: Term, values: Term, *k: Term) -> Gradients:
    return (
        lambda: s.alike(s.kind, dy, s.zeros(values), *k)[0],
        lambda: s.alike(s.kind.replace("SetDiag", "DiagPart"), dy, *k, *(s.number(0, dy) for _ in k))[0],
    )
