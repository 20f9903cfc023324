"""Convolutions and pooling, all with channels last and at least two axes, as TensorFlow's CPU ops take them."""

from collections.abc import Callable, Sequence
from typing import Any

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.layers.activations import activate
from graphwidget.formats.keras.layers.core import biased
from graphwidget.formats.keras.use import Unsupported, Use, layer

_PADDINGS = {"valid": "VALID", "same": "SAME", "causal": "CAUSAL"}


def ranks(pattern: str, *only: int) -> list[str]:
    return [pattern.format(rank) for rank in only or (1, 2, 3)]


def rank_of(use: Use) -> int:
    return int(use.layer.kind[use.layer.kind.rindex("D") - 1])


def is_channels_first(use: Use) -> bool:
    return str(use.get("data_format")).lower().replace("_", "") == "channelsfirst"


def channels_last(use: Use, x: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """Has `compute` see the channels last, and gives its result in the layer's own order."""
    rank = rank_of(use)
    x = x if x.shape is not None else x.shaped([None] * (rank + 2))
    if x.rank != rank + 2:
        raise Unsupported(f"its input has {x.rank} axes, not {rank + 2}")
    if not is_channels_first(use):
        return compute(x)
    y = compute(use.g.op("Transpose", x, [0, *range(2, rank + 2), 1]))
    return use.g.op("Transpose", y, [0, rank + 1, *range(1, rank + 1)])


def windowed(op: str, x: Tensor, kernel: Tensor | None, padding: str, **sizes: Sequence[int]) -> Tensor:
    """Each of `sizes` has a number for each spatial axis. One axis is run as two."""
    g, is_line = x.tracer, x.rank == 3
    attrs = {key: [1, *[1] * is_line, *each, 1] for key, each in sizes.items() if key != "dilations" or max(each) > 1}
    inputs = [x, *([kernel] if kernel else [])]
    if is_line:
        inputs = [g.op("ExpandDims", each, axis) for each, axis in zip(inputs, (1, 0), strict=False)]
    y = g.op(op, *inputs, padding=padding, name=None, **attrs)
    return g.op("Squeeze", y, squeeze_dims=[1]) if is_line else y


def convolve(use: Use, x: Tensor, kernel: Tensor, op: str | None = None, **given: Any) -> Tensor:
    rank = x.rank - 2
    padding = given.get("padding") or use.choice("padding", _PADDINGS, "valid")
    strides, dilations = (given.get(key) or use.each_axis(key, rank, 1) for key in ("strides", "dilation_rate"))
    if use.lowerer.is_theano:  # which truly convolves, where TensorFlow correlates
        if padding == "SAME" and (max(strides) > 1 or any((size or 0) % 2 == 0 for size in kernel.dims[:rank])):
            raise Unsupported("Theano pads such a convolution in its own way")
        kernel = use.g.op("ReverseV2", kernel, list(range(rank)))
    if padding == "CAUSAL":
        x, padding = use.g.op("Pad", x, [[0, 0], [dilations[0] * ((kernel.dims[0] or 1) - 1), 0], [0, 0]]), "VALID"
    if op == "DepthwiseConv2dNative" and rank == 1:  # it strides both axes alike
        y = windowed(
            op,
            use.g.op("ExpandDims", x, 1),
            use.g.op("ExpandDims", kernel, 0),
            padding,
            strides=strides * 2,
            dilations=[1, *dilations],
        )
        return use.g.op("Squeeze", y, squeeze_dims=[1])
    return windowed(
        op or ("Conv3D" if rank == 3 else "Conv2D"), x, kernel, padding, strides=strides, dilations=dilations
    )


def _kernel(use: Use, sides: list[int], inputs: int | None, outputs: int | None, role: str = "kernel") -> Tensor:
    """Keras 1 keeps it in the order of its data, and a 1-D one as if it were 2-D."""
    if use.generation == 1 and len(sides) == 1:
        return use.g.op("Squeeze", use.weight(role, *sides, 1, inputs, outputs), squeeze_dims=[1])
    if use.generation == 1 and is_channels_first(use):
        return use.g.op("Transpose", use.weight(role, outputs, inputs, *sides), [*range(2, len(sides) + 2), 1, 0])
    return use.weight(role, *sides, inputs, outputs)


@layer(*ranks("Conv{}D"), *ranks("Convolution{}D"), kind="convolution")
def convolution(use: Use, x: Tensor) -> Tensor:
    def compute(x: Tensor) -> Tensor:
        channels, filters, groups = x.dims[-1], use["filters"], use.get("groups", 1)
        if groups > 1 and x.rank == 5:
            raise Unsupported("it has groups in three dimensions")
        kernel = _kernel(use, use.each_axis("kernel_size", x.rank - 2), channels and channels // groups, filters)
        return biased(use, convolve(use, x, kernel), filters)

    return activate(use, channels_last(use, use.floats(x), compute))


@layer(*ranks("DepthwiseConv{}D", 1, 2), *ranks("SeparableConv{}D", 1, 2), kind="convolution")
def depthwise(use: Use, x: Tensor) -> Tensor:
    def compute(x: Tensor) -> Tensor:
        rank, channels, multiplier = x.rank - 2, x.dims[-1], use.get("depth_multiplier", 1)
        use.require(groups=1)
        kernel = use.weight("depthwise_kernel", *use.each_axis("kernel_size", rank), channels, multiplier)
        y, width = convolve(use, x, kernel, "DepthwiseConv2dNative"), channels and channels * multiplier
        if use.layer.kind.startswith("Separable"):
            mixing = use.weight("pointwise_kernel", *[1] * rank, width, width := use["filters"])
            y = windowed("Conv2D", y, mixing, "VALID", strides=[1] * rank)
        return biased(use, y, width)

    return activate(use, channels_last(use, use.floats(x), compute))


@layer(*ranks("Conv{}DTranspose"), kind="convolution")
def transposed_convolution(use: Use, x: Tensor) -> Tensor:
    def compute(x: Tensor) -> Tensor:
        g, rank, filters = use.g, x.rank - 2, use["filters"]
        use.require(groups=1)
        if use.lowerer.is_theano:
            raise Unsupported("it was saved on Theano")
        sides, strides, dilations = (use.each_axis(key, rank, 1) for key in ("kernel_size", "strides", "dilation_rate"))
        padding = use.choice("padding", {"valid": "VALID", "same": "SAME"}, "valid")
        extras = use.each_axis("output_padding", rank) if use.get("output_padding") is not None else [None] * rank
        added = [
            _growth((side - 1) * rate + 1, stride, padding, extra)
            for side, rate, stride, extra in zip(sides, dilations, strides, extras, strict=True)
        ]
        lengths = [
            g.size(x, axis) * stride + more for axis, (stride, more) in enumerate(zip(strides, added, strict=True), 1)
        ]
        shape = [x.dims[0], *(each if isinstance(each, int) else None for each in lengths), filters]
        kernel, line = use.weight("kernel", *sides, filters, x.dims[-1]), [1] * (rank == 1)
        sizes = g.vector([g.size(x, 0), *line, *lengths, filters])
        if line:
            x, kernel = g.op("ExpandDims", x, 1), g.op("ExpandDims", kernel, 0)
        op = "Conv3DBackpropInputV2" if rank == 3 else "Conv2DBackpropInput"
        y = g.op(
            op, sizes, kernel, x, padding=padding, strides=[1, *line, *strides, 1], dilations=[1, *line, *dilations, 1]
        )
        return biased(use, (g.op("Squeeze", y, squeeze_dims=[1]) if line else y).shaped(shape), filters)

    return activate(use, channels_last(use, use.floats(x), compute))


def _growth(reach: int, stride: int, padding: str, extra: int | None) -> int:
    """How much longer the result is than the input times the stride."""
    if extra is None:
        return max(reach - stride, 0) if padding == "VALID" else 0
    return reach - stride + extra - (reach // 2 * 2 if padding == "SAME" else 0)


@layer(*ranks("MaxPooling{}D"), *ranks("AveragePooling{}D"), kind="pooling")
def pooling(use: Use, x: Tensor) -> Tensor:
    def compute(x: Tensor) -> Tensor:
        rank, padding = x.rank - 2, use.choice("padding", {"valid": "VALID", "same": "SAME"}, "valid")
        if use.lowerer.is_theano and padding == "SAME":
            raise Unsupported("Theano pads pooling in its own way")
        sides = use.each_axis("pool_size", rank, 2)
        op = ("MaxPool" if use.layer.kind.startswith("Max") else "AvgPool") + "3D" * (rank == 3)
        return windowed(op, x, None, padding, ksize=sides, strides=use.each_axis("strides", rank, sides))

    return channels_last(use, use.floats(x), compute)


@layer(*ranks("GlobalMaxPooling{}D"), *ranks("GlobalAveragePooling{}D"), kind="pooling")
def global_pooling(use: Use, x: Tensor) -> Tensor:
    g, mask, first, keeps = use.g, use.mask_of(x), is_channels_first(use), bool(use.get("keepdims"))
    axes = list(range(1 + first, rank_of(use) + 1 + first))
    x = use.floats(x if x.shape is not None else x.shaped([None] * (len(axes) + 2)))
    if mask is None or use.layer.kind != "GlobalAveragePooling1D":
        return g.op("Max" if "Max" in use.layer.kind else "Mean", x, axes, keep_dims=keeps)
    counted = g.op("ExpandDims", g.op("Cast", mask, DstT=x.dtype), 1 if first else 2)
    return g.op("Sum", x * counted, axes, keep_dims=keeps) / g.op("Sum", counted, axes, keep_dims=keeps)
