"""Plain, grouped, depthwise and transposed convolution, and their gradients."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.neural import correlation
from graphwidget.ops.neural.operands import (
    from_channels_last,
    join_axes,
    like,
    require_rank,
    require_shape,
    split_axes,
    to_channels_last,
)
from graphwidget.ops.neural.windows import Sizes, Sliding, Windows, place, site_format, site_sliding, sliding
from graphwidget.ops.registry import Kernel, op
from graphwidget.ops.scalar.precision import widened
from graphwidget.ops.shapes import Dims, ShapeRule, Site, element_count

GPU_HINTS = ("use_cudnn_on_gpu",)


class Arithmetic(NamedTuple):
    forward: Callable[..., Array]
    input_gradient: Callable[[int, Array, Array, Windows], Array]
    filter_gradient: Callable[[Array, Sizes, Array, Windows], Array]
    output_axes: int
    """How many of the filter's last axes make up the output's channels."""

    def output_channels(self, filter_shape: Dims) -> int | None:
        return element_count(filter_shape[-self.output_axes :])


DENSE = Arithmetic(correlation.correlate, correlation.input_gradient, correlation.filter_gradient, 1)
DEPTHWISE = Arithmetic(
    correlation.depthwise, correlation.depthwise_input_gradient, correlation.depthwise_filter_gradient, 2
)


class Convolution(NamedTuple):
    """One node's convolution, in the node's own data format."""

    arithmetic: Arithmetic
    movement: Sliding
    data_format: str

    def forward(self, images: Array, filters: Array, *finish: correlation.Finish) -> Array:
        require_rank(len(self.movement.strides) + 2, input=images, filter=filters)
        images = to_channels_last(images, self.data_format)
        windows = place(self.movement, images.shape[1:-1], filters.shape[:-2])
        result = self.arithmetic.forward(widened(images), widened(filters), windows, *finish)
        return from_channels_last(like(result, images), self.data_format)

    def input_gradient(self, input_shape: Sizes, filters: Array, gradient: Array) -> Array:
        gradient = to_channels_last(gradient, self.data_format)
        if len(input_shape) == 2 and filters.ndim == gradient.ndim == 4:  # only the height and width are given
            input_shape = join_axes(len(gradient), input_shape, filters.shape[-2], self.data_format)
        windows = self._windows(input_shape, filters.shape, gradient)
        channels = split_axes(input_shape, self.data_format)[2]
        result = self.arithmetic.input_gradient(channels, widened(filters), widened(gradient), windows)
        return from_channels_last(like(result, gradient), self.data_format)

    def filter_gradient(self, images: Array, filter_shape: Sizes, gradient: Array) -> Array:
        gradient = to_channels_last(gradient, self.data_format)
        windows = self._windows(images.shape, filter_shape, gradient)
        images = widened(to_channels_last(images, self.data_format))
        return like(self.arithmetic.filter_gradient(images, filter_shape, widened(gradient), windows), gradient)

    def _windows(self, input_shape: Sizes, filter_shape: Sizes, gradient: Array) -> Windows:
        rank = len(self.movement.strides) + 2
        if not len(input_shape) == len(filter_shape) == rank or min(input_shape + filter_shape) < 0:
            raise ValueError(f"{list(input_shape)} and {list(filter_shape)} must both be shapes of rank {rank}")
        batch, image, _ = split_axes(input_shape, self.data_format)
        windows = place(self.movement, image, filter_shape[:-2])
        channels = self.arithmetic.output_channels(filter_shape) or 0
        require_shape((batch, *windows.output, channels), out_backprop=gradient)
        return windows


def _kernel(arithmetic: Arithmetic, method: Callable[..., Array], shape_at: int = -1, sizes: bool = True) -> Kernel:
    """The input at `shape_at` stands for a shape: it lists the `sizes`, or else it is a tensor of that shape."""

    def kernel(
        *inputs: Array,
        strides: Sequence[int],
        padding: str,
        data_format: str = "NHWC",
        dilations: Sequence[int] = (),
        explicit_paddings: Sequence[int] = (),
    ) -> Array:
        movement = sliding(strides, padding, data_format, dilations, explicit_paddings)
        operands: list[Array | Sizes] = list(inputs)
        if shape_at >= 0:
            operands[shape_at] = tuple(inputs[shape_at].ravel().tolist()) if sizes else inputs[shape_at].shape
        return method(Convolution(arithmetic, movement, data_format), *operands)

    return kernel


def _rank(site: Site) -> int:
    return len(site.attrs.get("strides", ()))


def _forward_shape(arithmetic: Arithmetic) -> ShapeRule:
    def rule(site: Site) -> list[Shape]:
        batch, image, _ = split_axes(site.dims(0, _rank(site)), site_format(site))
        filters = site.dims(1, _rank(site))
        output = site_sliding(site).output_dims(image, filters[:-2])
        return [join_axes(batch, output, arithmetic.output_channels(filters), site_format(site))]

    return rule


def _input_sizes_shape(site: Site) -> list[Shape]:
    rank, data_format = _rank(site), site_format(site)
    given = site.as_shape(0) or (None,) * rank
    batch = site.dims(2, rank)[0]
    if len(given) == 2:
        return [join_axes(batch, given, site.dims(1, rank)[-2], data_format)]
    return [(batch if given[0] is None else given[0], *given[1:])]


def _filter_sizes_shape(site: Site) -> list[Shape]:
    return [site.as_shape(1) or (None,) * _rank(site)]


def multiply_adds(site: Site, filter_shape: Shape, output_shape: Shape) -> int | None:
    """Each weight is used once at each output position."""
    if output_shape is None:
        return None
    batch, spatial, _ = split_axes(output_shape, site_format(site))
    weights, positions = element_count(filter_shape), element_count((batch, *spatial))
    return None if weights is None or positions is None else weights * positions


def _register_forward(arithmetic: Arithmetic, name: str, summary: str) -> None:
    op(
        name,
        shape=_forward_shape(arithmetic),
        cost=lambda site, outputs: multiply_adds(site, site.shape(1), outputs[0]),
        ignores=GPU_HINTS if name == "Conv2D" else (),
        summary=summary,
    )(_kernel(arithmetic, Convolution.forward))


def _register_gradients(arithmetic: Arithmetic, pattern: str, sizes: bool) -> None:
    hints = GPU_HINTS if pattern.startswith("Conv2D") else ()
    op(
        pattern.format("Input"),
        shape=_input_sizes_shape if sizes else lambda site: [site.dims(0, _rank(site))],
        cost=lambda site, outputs: multiply_adds(site, site.shape(1), site.shape(2)),
        ignores=hints,
        summary="Runs a convolution backwards: the gradient for its input, also used to enlarge images.",
    )(_kernel(arithmetic, Convolution.input_gradient, 0, sizes))
    op(
        pattern.format("Filter"),
        shape=_filter_sizes_shape if sizes else lambda site: [site.dims(1, _rank(site))],
        cost=lambda site, outputs: multiply_adds(site, outputs[0], site.shape(2)),
        ignores=hints,
        summary="Finds how each weight of a convolution's filters affects the loss.",
    )(_kernel(arithmetic, Convolution.filter_gradient, 1, sizes))


_register_forward(DENSE, "Conv2D", "Slides filters over an image, and takes a weighted sum at each position.")
_register_forward(DENSE, "Conv3D", "Slides filters through a volume, and takes a weighted sum at each position.")
_register_forward(DEPTHWISE, "DepthwiseConv2dNative", "Filters each channel of an image separately.")
_register_gradients(DENSE, "Conv2DBackprop{}", sizes=True)
_register_gradients(DENSE, "Conv2DBackprop{}V2", sizes=False)
_register_gradients(DENSE, "Conv3DBackprop{}", sizes=False)
_register_gradients(DENSE, "Conv3DBackprop{}V2", sizes=True)
_register_gradients(DEPTHWISE, "DepthwiseConv2dNativeBackprop{}", sizes=True)
