"""Gradients of convolutions, pools and the other ops on images."""

from graphwidget.ops.backward import Gradients, Step, Term, gradient

# Each convolution, and its ops for the gradients of the input and of the filter.
_CONVOLUTIONS = {
    "Conv2D": ("Conv2DBackpropInput", "Conv2DBackpropFilter"),
    "Conv3D": ("Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    "DepthwiseConv2dNative": ("DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"),
}
_TRANSPOSED = {for_input: (forward, for_filter) for forward, (for_input, for_filter) in _CONVOLUTIONS.items()}
_FOR_FILTER = {for_filter: (forward, for_input) for forward, (for_input, for_filter) in _CONVOLUTIONS.items()}


@gradient(*_CONVOLUTIONS)
def convolution(s: Step, dy: Term, x: Term, filters: Term) -> Gradients:
    for_input, for_filter = _CONVOLUTIONS[s.kind]
    return (
        lambda: s.alike(for_input, s.shape(x), filters, dy)[0],
        lambda: s.alike(for_filter, x, s.shape(filters), dy)[0],
    )


@gradient(*_TRANSPOSED)
def transposed_convolution(s: Step, dy: Term, sizes: Term, filters: Term, x: Term) -> Gradients:
    forward, for_filter = _TRANSPOSED[s.kind]
    return None, lambda: s.alike(for_filter, dy, s.shape(filters), x)[0], lambda: s.alike(forward, dy, filters)[0]


@gradient("FusedPadConv2D", "FusedResizeAndPadConv2D")
def fused_convolution(s: Step, dy: Term, x: Term, *rest: Term) -> Gradients:
    """Writes again what the op keeps to itself. Unless the filter's gradient is wanted, only shapes need it."""
    *size, paddings, filters = rest
    corners = s.attrs.get("resize_align_corners")
    resized = s.cast(s.op("ResizeBilinear", x, *size, align_corners=corners), x.dtype) if size else x
    padded = s.alike("MirrorPad", resized, paddings)[0]

    def for_x() -> Term:
        folded = s.alike("MirrorPadGrad", s.alike("Conv2DBackpropInput", s.shape(padded), filters, dy)[0], paddings)[0]
        return s.op("ResizeBilinearGrad", s.cast(folded, "float32"), x, align_corners=corners) if size else folded

    return for_x, *[None] * len(rest[1:]), lambda: s.alike("Conv2DBackpropFilter", padded, s.shape(filters), dy)[0]


@gradient(*_FOR_FILTER)
def of_filter_gradient(s: Step, dy: Term, x: Term, sizes: Term, given: Term) -> Gradients:
    forward, for_input = _FOR_FILTER[s.kind]
    return lambda: s.alike(for_input, s.shape(x), dy, given)[0], None, lambda: s.alike(forward, x, dy)[0]


@gradient("MaxPoolGrad", "MaxPool3DGrad")
def of_max_pool_gradient(s: Step, dy: Term, x: Term, y: Term, given: Term) -> Gradients:
    if s.attrs["padding"] == "EXPLICIT":
        raise NotImplementedError("with explicit padding")
    return lambda: s.zeros(x), lambda: s.zeros(y), lambda: s.alike(f"{s.kind}Grad", x, y, dy)[0]


@gradient("AvgPoolGrad", "AvgPool3DGrad")
def of_average_pool_gradient(s: Step, dy: Term, shape: Term, given: Term) -> Gradients:
    return None, s.alike(s.kind.removesuffix("Grad"), dy)[0]


@gradient("MaxPool", "MaxPool3D", "MaxPoolV2")
def max_pool(s: Step, dy: Term, x: Term, *window: Term) -> Term:
    return s.alike("MaxPoolGradV2" if window else f"{s.kind}Grad", x, s.y, dy, *window)[0]


@gradient("MaxPoolWithArgmax")
def max_pool_with_positions(s: Step, dy: Term, x: Term) -> Term:
    return s.alike("MaxPoolGradWithArgmax", x, dy, s.outputs[1])[0]


@gradient("AvgPool", "AvgPool3D")
def average_pool(s: Step, dy: Term, x: Term) -> Term:
    return s.alike(f"{s.kind}Grad", s.shape(x), dy)[0]


@gradient("Dilation2D")
def dilation(s: Step, dy: Term, x: Term, filters: Term) -> Gradients:
    return (
        lambda: s.alike("Dilation2DBackpropInput", x, filters, dy)[0],
        lambda: s.alike("Dilation2DBackpropFilter", x, filters, dy)[0],
    )


@gradient("ExtractImagePatches", "ExtractVolumePatches")
def patches(s: Step, dy: Term, x: Term) -> Term:
    """The patches of an image of pixel numbers tell where each value came from. The padding has the number -1."""
    shape = s.shape(x)
    pixels = s.op("Prod", s.part(shape, None, -1), 0)
    numbers = s.op("Reshape", s.op("Range", 1, pixels + 1, 1), s.vector(s.part(shape, None, -1), 1))
    sources = s.cast(s.alike(s.kind, s.cast(numbers, "float64"))[0], "int32") - 1
    values = s.op("Reshape", dy, s.vector(s.op("Shape", sources), s.part(shape, -1)))
    return s.op("Reshape", s.op("UnsortedSegmentSum", values, sources, pixels), shape)


@gradient("ResizeBilinear", "ResizeBicubic")
def resize(s: Step, dy: Term, x: Term, size: Term) -> Term:
    return s.alike(f"{s.kind}Grad", dy, x)[0]


@gradient("ResizeNearestNeighbor")
def resize_nearest(s: Step, dy: Term, x: Term, size: Term) -> Term:
    return s.alike("ResizeNearestNeighborGrad", dy, s.part(s.shape(x), 1, 3))[0]


@gradient("ScaleAndTranslate")
def scale_and_translate(s: Step, dy: Term, x: Term, size: Term, scale: Term, translation: Term) -> Term:
    return s.cast(s.alike("ScaleAndTranslateGrad", dy, s.cast(x, dy.dtype), scale, translation)[0], x.dtype)


@gradient("CropAndResize")
def crop_and_resize(s: Step, dy: Term, image: Term, boxes: Term, owners: Term, size: Term) -> Gradients:
    is_smooth = s.attrs["method"] == "bilinear"
    return (
        lambda: s.alike("CropAndResizeGradImage", dy, boxes, owners, s.shape(image), T=image.dtype)[0],
        lambda: s.op("CropAndResizeGradBoxes", dy, image, boxes, owners) if is_smooth else s.zeros(boxes),
    )
