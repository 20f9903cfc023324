"""Making, reshaping, joining and padding."""

from dataclasses import replace

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer

_FEW_CHANNELS = 4


@rule("Const HostConst")
def const(w: Writer, *, value: Array) -> Value:
    return w.constant(value)


@rule("Identity IdentityN StopGradient PreventGradient Snapshot EnsureShape CheckNumerics PlaceholderWithDefault")
def identity(w: Writer, *inputs: Value) -> list[Value]:
    return list(inputs)


@rule("Shape ShapeN")
def shape(w: Writer, *inputs: Value, out_type: str) -> list[Value]:
    return [w.cast(w.Shape(each), out_type) for each in inputs]


@rule("Size")
def size(w: Writer, x: Value, *, out_type: str) -> Value:
    return w.cast(w.Size(x), out_type)


@rule("Rank")
def rank(w: Writer, x: Value) -> Value:
    return w.cast(w.Size(w.Shape(x)), "int32")


@rule("Fill")
def fill(w: Writer, dims: Value, value: Value) -> Value:
    return w.Expand(value, w.vector(dims))


@rule("ZerosLike")
def zeros_like(w: Writer, x: Value) -> Value:
    return w.filled(w.Shape(x), b"" if x.dtype == "string" else 0, x.dtype)


@rule("OnesLike")
def ones_like(w: Writer, x: Value) -> Value:
    return w.filled(w.Shape(x), 1, x.dtype)


@rule("Range")
def range_(w: Writer, start: Value, limit: Value, delta: Value) -> Value:
    return w.Range(start, limit, delta)


@rule("BroadcastTo")
def broadcast_to(w: Writer, x: Value, dims: Value) -> Value:
    return w.Expand(x, w.vector(dims))


@rule("Reshape")
def reshape(w: Writer, x: Value, dims: Value) -> Value:
    known = w.shapes[0]
    if dims.constant is None and known is not None and known.count(None) <= 1 and 0 not in known:
        return w.Reshape(x, [size or -1 for size in known])
    may_be_empty = dims.constant is None or not dims.constant.all()
    return w.Reshape(x, w.vector(dims), allowzero=int(may_be_empty))


@rule("ExpandDims")
def expand_dims(w: Writer, x: Value, axis: Value) -> Value:
    return w.Unsqueeze(x, w.vector(axis))


@rule("Squeeze")
def squeeze(w: Writer, x: Value, *, squeeze_dims: list[int]) -> Value:
    return w.Squeeze(x, sorted(set(squeeze_dims))) if squeeze_dims else w.Squeeze(x)


@rule("Transpose")
def transpose(w: Writer, x: Value, order: Value) -> Value:
    axes = order.fixed("an order")
    return w.transpose(x, [axis % len(axes) for axis in axes])


@rule("Tile")
def tile(w: Writer, x: Value, multiples: Value) -> Value:
    return x if x.shape == () else w.Tile(x, w.vector(multiples))


def _axis(axis: Value) -> int:
    return int(np.ravel(axis.fixed("an axis"))[0])


@rule("ConcatV2")
def concat_v2(w: Writer, *inputs: Value) -> Value:
    return w.Concat(*inputs[:-1], axis=_axis(inputs[-1]))


@rule("Concat")
def concat(w: Writer, axis: Value, *inputs: Value) -> Value:
    return concat_v2(w, *inputs, axis)


@rule("Pack")
def pack(w: Writer, *inputs: Value, axis: int) -> Value:
    return w.Concat(*(w.Unsqueeze(each, [axis]) for each in inputs), axis=axis)


@rule("Unpack")
def unpack(w: Writer, x: Value, *, num: int, axis: int) -> list[Value]:
    return [w.Gather(x, at, axis=axis) for at in range(num)]


@rule("Split")
def split(w: Writer, axis: Value, x: Value, *, num_split: int) -> list[Value]:
    return w.several("Split", num_split, x, axis=_axis(axis), num_outputs=num_split)


@rule("SplitV")
def split_v(w: Writer, x: Value, sizes: Value, axis: Value, *, num_split: int) -> list[Value]:
    sizes = w.vector(sizes)
    if sizes.constant is None or sizes.constant.min() < 0:
        rest = w.Sub(w.Gather(w.Shape(x), [_axis(axis)]), w.Add(w.ReduceSum(sizes), 1))
        sizes = w.Where(w.Less(sizes, 0), rest, sizes)
    return w.several("Split", num_split, x, sizes, axis=_axis(axis))


def _pads(w: Writer, paddings: Value) -> Value:
    return w.vector(w.transpose(paddings, [1, 0]))


@rule("Pad PadV2")
def pad(w: Writer, x: Value, paddings: Value, value: Value | None = None) -> Value:
    if x.dtype == "string":
        raise UnwritableError("on string values")
    return x if x.shape == () else w.Pad(x, _pads(w, paddings), value)


@rule("MirrorPad")
def mirror_pad(w: Writer, x: Value, paddings: Value, *, mode: str) -> Value:
    if mode == "REFLECT":
        return x if x.shape == () else w.Pad(x, _pads(w, paddings), mode="reflect")
    for axis, (before, after) in enumerate(paddings.fixed("paddings")):
        first = [w.Gather(x, list(range(before - 1, -1, -1)), axis=axis)] if before else []
        last = [w.Gather(x, list(range(-1, -after - 1, -1)), axis=axis)] if after else []
        x = w.Concat(*first, x, *last, axis=axis) if first or last else x
    return x


@rule("DepthToSpace")
def depth_to_space(w: Writer, x: Value, *, block_size: int, data_format: str) -> Value:
    return channels_back(w, w.DepthToSpace(_planes(w, x, data_format), blocksize=block_size), data_format)


@rule("SpaceToDepth")
def space_to_depth(w: Writer, x: Value, *, block_size: int, data_format: str) -> Value:
    return channels_back(w, w.SpaceToDepth(_planes(w, x, data_format), blocksize=block_size), data_format)


def _planes(w: Writer, x: Value, data_format: str) -> Value:
    if not x.is_float:  # onnxruntime has no kernel
        raise UnwritableError(f"on {x.dtype} values")
    return channels_first(w, x, data_format)


def channels_first(w: Writer, x: Value, data_format: str) -> Value:
    """Runtimes cancel this against the `channels_back` of the op before."""
    if "_" in data_format:
        raise UnwritableError(f"in the format {data_format}")
    if x.shape is not None and x.rank != len(data_format):
        raise UnwritableError("with several batch dimensions")
    x = replace(x, shape=x.shape or (None,) * len(data_format))
    return x if data_format[1] == "C" else _transposed_early(w, x, [0, x.rank - 1, *range(1, x.rank - 1)])


def _transposed_early(w: Writer, x: Value, order: list[int]) -> Value:
    """Arithmetic with a number for each of a few channels is slow while they are last, so it goes after the move."""
    made, steps, source = w.maker(x), [], x
    while made and made.op in ("Add", "Sub", "Mul", "Div") and (x.dims[-1] or np.inf) <= _FEW_CHANNELS:
        operand, given = made.operands[0], made.operands[1].constant
        if given is None or operand.shape != x.shape or operand.constant is not None:
            break
        steps.append((made.op, given.reshape((1,) * (x.rank - given.ndim) + given.shape).transpose(order)))
        source, made = operand, w.maker(operand)
    moved = w.transpose(source, order)
    for op, given in reversed(steps):
        moved = replace(w.several(op, 1, moved, given)[0], shape=moved.shape)
    return moved


def channels_back(w: Writer, x: Value, data_format: str) -> Value:
    return x if data_format[1] == "C" else w.transpose(x, [0, *range(2, len(data_format)), 1])


@rule("SpaceToBatchND")
def space_to_batch(w: Writer, x: Value, block_shape: Value, paddings: Value) -> Value:
    blocks = block_shape.fixed("a block shape")
    count = len(blocks)
    padded = w.Pad(x, _pads(w, paddings), None, list(range(1, count + 1)))
    batch, rest = w.Shape(padded, end=1), w.Shape(padded, start=count + 1)
    sides = w.Div(w.Shape(padded, start=1, end=count + 1), blocks)
    pairs = [part for at, block in enumerate(blocks) for part in (w.Gather(sides, [at]), [block])]
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, count + x.rank)]
    moved = w.transpose(w.Reshape(padded, w.Concat(batch, *pairs, rest, axis=0)), order)
    return w.Reshape(moved, w.Concat([-1], sides, rest, axis=0))


@rule("BatchToSpaceND")
def batch_to_space(w: Writer, x: Value, block_shape: Value, crops: Value) -> Value:
    blocks = block_shape.fixed("a block shape")
    count = len(blocks)
    pairs = [axis for at in range(count) for axis in (count + 1 + at, at)]
    order = [count, *pairs, *range(2 * count + 1, count + x.rank)]
    moved = w.transpose(w.Reshape(x, w.Concat([*blocks, -1], w.Shape(x, start=1), axis=0)), order)
    sides = w.Mul(w.Shape(x, start=1, end=count + 1), blocks)
    whole = w.Reshape(moved, w.Concat([-1], sides, w.Shape(x, start=count + 1), axis=0))
    before, after = (w.Gather(w.int64(crops), side, axis=1) for side in (0, 1))
    return w.Slice(whole, before, w.Sub(sides, after), list(range(1, count + 1)))


@rule("SpaceToBatch")
def square_space_to_batch(w: Writer, x: Value, paddings: Value, *, block_size: int) -> Value:
    return space_to_batch(w, x, w.constant([block_size] * 2), paddings)


@rule("BatchToSpace")
def square_batch_to_space(w: Writer, x: Value, crops: Value, *, block_size: int) -> Value:
    return batch_to_space(w, x, w.constant([block_size] * 2), crops)


@rule("LinSpace")
def lin_space(w: Writer, start: Value, stop: Value, count: Value) -> Value:
    count = w.cast(count, start.dtype)
    return w.Add(start, w.Mul(w.Range(0, count, 1), w.Div(w.Sub(stop, start), w.Max(w.Sub(count, 1), 1))))


@rule("BroadcastArgs")
def broadcast_args(w: Writer, a: Value, b: Value) -> Value:
    rank = w.Max(w.Shape(a), w.Shape(b))
    a, b = (w.Concat(w.filled(w.Sub(rank, w.Shape(each)), 1, each.dtype), each, axis=0) for each in (a, b))
    return w.Where(w.Equal(a, 1), b, a)
