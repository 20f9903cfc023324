"""Convolution, pooling, normalization and resizing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphwidget.onnx.rules.array import channels_back, channels_first, mirror_pad
from graphwidget.onnx.rules.registry import RULES, Rule, rule
from graphwidget.onnx.rules.resizing import resize_bilinear
from graphwidget.onnx.writer import UnwritableError, Value, Writer


def _spatial(items: Sequence[int], data_format: str) -> list[int]:
    return [item for item, letter in zip(items, data_format, strict=True) if letter not in "NC"]


def _explicit(paddings: Sequence[int], data_format: str) -> list[int]:
    return _spatial(paddings[::2], data_format) + _spatial(paddings[1::2], data_format) if paddings else []


def _kernel(filters: Value) -> list[int]:
    if None in filters.dims:
        raise UnwritableError("with filters of unknown size")
    return [size or 0 for size in filters.dims[:-2]]


def _spans(kernel: Sequence[int], dilations: Sequence[int]) -> list[int]:
    return [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]


def _window(
    x: Value, kernel: list[int], strides: list[int], dilations: list[int], padding: str, explicit: list[int]
) -> dict[str, Any]:
    """ONNX's attrs, for `x` with its channels first."""
    attrs: dict[str, Any] = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    if padding != "SAME":
        return attrs | {"pads": explicit or None}
    spans, totals = _spans(kernel, dilations), []
    for size, span, stride in zip(x.dims[2:], spans, strides, strict=True):
        totals.append({max(span - (each % stride or stride), 0) for each in ([size] if size else range(stride))})
    if all(len(each) == 1 for each in totals):
        return attrs | {"pads": [min(each) // 2 for each in totals] + [(min(each) + 1) // 2 for each in totals]}
    if spans != kernel or any(span < stride for span, stride in zip(spans, strides, strict=True)):
        raise UnwritableError("with SAME padding and gaps between its taps or windows, on an image of open size")
    return attrs | {"auto_pad": "SAME_UPPER"}


def _before_padding(w: Writer, x: Value, data_format: str) -> tuple[Value, list[int]]:
    """Zeros that were put around an image are left to the convolution, which saves a copy."""
    made = w.maker(x)
    if made and made.op == "Pad" and not made.attrs and len(made.operands) == 2:
        image, pads = made.operands
        if pads.constant is not None and pads.constant.size == 2 * len(data_format):
            explicit = _explicit(pads.constant.reshape(2, -1).T.ravel().tolist(), data_format)
            if sum(explicit) == np.abs(pads.constant).sum():
                return image, explicit
    return x, []


def _convolution(is_depthwise: bool) -> Rule:
    def write(
        w: Writer,
        x: Value,
        filters: Value,
        *,
        strides: list[int],
        padding: str,
        data_format: str,
        dilations: list[int],
        explicit_paddings: Sequence[int] = (),
    ) -> Value:
        explicit = _explicit(explicit_paddings, data_format)
        if padding == "VALID":
            x, explicit = _before_padding(w, x, data_format)
        x, kernel = channels_first(w, x, data_format), _kernel(filters)
        steps, gaps = _spatial(strides, data_format), _spatial(dilations, data_format)
        window = _window(x, kernel, steps, gaps, padding, explicit)
        depth = filters.dims[-2] or 1
        groups = depth if is_depthwise else (x.dims[1] or depth) // depth
        if is_depthwise:
            flat, given = [*kernel, 1, -1], filters.constant
            filters = w.Reshape(filters, flat) if given is None else w.constant(given.reshape(flat))
        return channels_back(w, w.Conv(x, _outputs_first(w, filters, kernel), group=groups, **window), data_format)

    return write


RULES.update(Conv2D=_convolution(False), Conv3D=_convolution(False), DepthwiseConv2dNative=_convolution(True))


def _outputs_first(w: Writer, filters: Value, kernel: list[int]) -> Value:
    return w.transpose(filters, [len(kernel) + 1, len(kernel), *range(len(kernel))])


@rule("Conv2DBackpropInput Conv3DBackpropInputV2")
def conv_transpose(
    w: Writer,
    sizes: Value,
    filters: Value,
    x: Value,
    *,
    strides: list[int],
    padding: str,
    data_format: str,
    dilations: list[int],
    explicit_paddings: Sequence[int] = (),
) -> Value:
    """Computes all that the windows reach, and cuts out the wanted size, which may be known only during the run."""
    x, kernel = channels_first(w, x, data_format), _kernel(filters)
    steps, gaps, count = _spatial(strides, data_format), _spatial(dilations, data_format), len(kernel)
    depth = w.shapes[0] and w.shapes[0][data_format.index("C")]
    groups = (depth or 0) // (filters.dims[-2] or 1) or 1
    spare = [step - 1 for step in steps]
    filters = _outputs_first(w, filters, kernel)
    whole = w.ConvTranspose(x, filters, strides=steps, dilations=gaps, output_padding=spare, group=groups)
    wanted = w.vector(sizes)
    if sizes.shape != (count,):
        wanted = w.Gather(wanted, _spatial(range(count + 2), data_format))
    start: Any = _explicit(explicit_paddings, data_format)[:count] or [0] * count
    if padding == "SAME":
        start = w.Div(w.Max(w.Sub(w.Sub(w.Shape(whole, start=2), spare), wanted), 0), 2)
    return channels_back(w, w.Slice(whole, start, w.Add(start, wanted), list(range(2, count + 2))), data_format)


def _pool(op: str) -> Rule:
    def write(
        w: Writer,
        x: Value,
        *,
        ksize: list[int],
        strides: list[int],
        padding: str,
        data_format: str,
        explicit_paddings: Sequence[int] = (),
    ) -> Value:
        x, kernel, steps = (
            channels_first(w, x, data_format),
            *(_spatial(each, data_format) for each in (ksize, strides)),
        )
        if np.prod(kernel + steps) != np.prod(ksize + strides):
            raise UnwritableError("across channels or the batch")
        window = _window(x, kernel, steps, [1] * len(kernel), padding, _explicit(explicit_paddings, data_format))
        return channels_back(w, w.several(op, 1, x, **window)[0], data_format)

    return write


RULES.update(dict.fromkeys(["MaxPool", "MaxPool3D"], _pool("MaxPool")))
RULES.update(dict.fromkeys(["AvgPool", "AvgPool3D"], _pool("AveragePool")))


@rule("MaxPoolV2")
def max_pool_v2(w: Writer, x: Value, ksize: Value, strides: Value, *, padding: str, data_format: str) -> Any:
    sizes, steps = ksize.fixed("a window"), strides.fixed("strides")
    return RULES["MaxPool"](w, x, ksize=sizes, strides=steps, padding=padding, data_format=data_format)


@rule("BiasAdd")
def bias_add(w: Writer, x: Value, bias: Value, *, data_format: str) -> Value:
    return w.Add(x, w.Reshape(bias, [-1] + [1] * (x.rank - 2)) if data_format == "NCHW" else bias)


@rule("Softmax")
def softmax(w: Writer, x: Value) -> Value:
    return w.Softmax(x)


@rule("LogSoftmax")
def log_softmax(w: Writer, x: Value) -> Value:
    return w.LogSoftmax(x)


@rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(
    w: Writer,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> Value:
    axes = [axis for axis, letter in enumerate(data_format) if letter != "C"]
    wide = w.cast(x, scale.dtype)
    mean = w.ReduceMean(wide, axes) if is_training else w.Unsqueeze(mean, axes)
    centred = w.Sub(wide, mean)
    variance = w.ReduceMean(w.Mul(centred, centred), axes) if is_training else w.Unsqueeze(variance, axes)
    factor = w.Div(w.Unsqueeze(scale, axes), w.Sqrt(w.Add(variance, epsilon)))
    return w.cast(w.Add(w.Mul(centred, factor), w.Unsqueeze(offset, axes)), x.dtype)


@rule("LRN")
def local_response_norm(w: Writer, x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Value:
    size = 2 * depth_radius + 1
    normalized = w.LRN(channels_first(w, x, "NHWC"), size=size, alpha=alpha * size, beta=beta, bias=bias)
    return channels_back(w, normalized, "NHWC")


@rule("BatchNormWithGlobalNormalization")
def old_batch_norm(w: Writer, *inputs: Value, variance_epsilon: float, scale_after_normalization: bool) -> Value:
    x, mean, variance, offset, scale = inputs
    factor = w.Div(scale if scale_after_normalization else 1, w.Sqrt(w.Add(variance, variance_epsilon)))
    return w.Add(w.Mul(x, factor), w.Sub(offset, w.Mul(mean, factor)))


@rule("FusedPadConv2D")
def pad_and_convolve(
    w: Writer, x: Value, pads: Value, filters: Value, *, mode: str, strides: list[int], padding: str
) -> Any:
    mirrored = mirror_pad(w, x, pads, mode=mode)
    return RULES["Conv2D"](
        w, mirrored, filters, strides=strides, padding=padding, data_format="NHWC", dilations=[1] * 4
    )


@rule("FusedResizeAndPadConv2D")
def resize_pad_and_convolve(
    w: Writer,
    x: Value,
    size: Value,
    *rest: Value,
    resize_align_corners: bool,
    mode: str,
    strides: list[int],
    padding: str,
) -> Any:
    resized = w.cast(resize_bilinear(w, x, size, align_corners=resize_align_corners, half_pixel_centers=False), x.dtype)
    return pad_and_convolve(w, resized, *rest, mode=mode, strides=strides, padding=padding)


@rule("ExtractImagePatches")
def image_patches(
    w: Writer, x: Value, *, ksizes: list[int], strides: list[int], rates: list[int], padding: str
) -> Value:
    """Gathers the rows of each patch, and then its columns."""
    for axis in (2, 1):
        size, span, stride = w.Gather(w.Shape(x), [axis]), (ksizes[axis] - 1) * rates[axis] + 1, strides[axis]
        if padding == "SAME":
            total = w.Max(w.Sub(span - 1, w.Mod(w.Sub(size, 1), stride)), 0)
            x = w.Pad(x, w.Concat(w.Div(total, 2), w.Div(w.Add(total, 1), 2), axis=0), None, [axis])
        starts = w.Range(0, w.Sub(w.Gather(w.Shape(x), axis), span - 1), stride)
        x = w.Gather(x, w.Add(w.Unsqueeze(starts, [1]), np.arange(0, span, rates[axis])), axis=axis)
    x = w.transpose(x, [0, 1, 3, 2, 4, 5])
    return w.Reshape(x, w.Concat(w.Shape(x, end=3), w.ReduceProd(w.Shape(x, start=3)), axis=0), allowzero=1)


@rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(w: Writer, logits: Value, labels: Value) -> list[Value]:
    logits = w.Expand(logits, w.Shape(labels))
    return [w.Neg(w.ReduceSum(w.Mul(labels, w.LogSoftmax(logits)), [1], keepdims=0)), w.Sub(w.Softmax(logits), labels)]


@rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(w: Writer, logits: Value, labels: Value) -> list[Value]:
    column = w.Unsqueeze(w.int64(labels), [1])
    chosen = w.cast(w.Equal(column, w.Range(0, w.Gather(w.Shape(logits), 1), 1)), logits.dtype)
    return [
        w.Neg(w.Squeeze(w.GatherElements(w.LogSoftmax(logits), column, axis=1), [1])),
        w.Sub(w.Softmax(logits), chosen),
    ]


@rule("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(w: Writer, x: Value, low: Value, high: Value, *, num_bits: int, narrow_range: bool) -> Value:
    """The range is shifted so that zero falls on a level."""
    bottom, top, span = int(narrow_range), 2**num_bits - 1, w.Sub(high, low)
    step, per_unit = w.Div(span, top - bottom), w.Div(top - bottom, span)
    zero = w.Floor(w.Add(w.Clip(w.Sub(bottom, w.Div(low, step)), bottom, top), 0.5))
    start, end = (w.Mul(w.Sub(level, zero), step) for level in (bottom, top))
    above = w.Mul(w.Sub(w.Min(w.Max(x, start), end), start), per_unit)
    levels = w.Floor(w.Add(w.Sub(above, w.Floor(w.Sub(0.5, w.Mul(start, per_unit)))), 0.5))
    return w.Where(w.Equal(step, 0), 0, w.Mul(levels, step))


@rule("FakeQuantWithMinMaxArgs")
def fake_quant_fixed(w: Writer, x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Value:
    low, high = (w.constant(each, "float32") for each in (min, max))
    return fake_quant(w, x, low, high, num_bits=num_bits, narrow_range=narrow_range)
