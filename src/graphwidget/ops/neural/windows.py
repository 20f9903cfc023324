"""The geometry of a window that slides over channels-last images of any rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.ops.array.padding import padded as with_borders
from graphwidget.ops.neural.operands import require_choice, split_axes
from graphwidget.ops.shapes import Dim, Dims, Site

Sizes = tuple[int, ...]
Region = tuple[slice, ...]
CACHED_GEOMETRIES = 1024


@dataclass(frozen=True)
class Windows:
    """Where the windows lie on an image of one size. Each field has one item per spatial axis."""

    image: Sizes
    size: Sizes
    strides: Sizes
    dilations: Sizes
    before: Sizes
    """The padding ahead of the image."""
    output: Sizes

    @cached_property
    def padded(self) -> Sizes:
        axes = zip(self.image, self.size, self.strides, self.dilations, self.before, self.output, strict=True)
        return tuple(
            max(before + length, (count - 1) * stride + (size - 1) * dilation + 1)
            for length, size, stride, dilation, before, count in axes
        )

    @cached_property
    def interior(self) -> Region:
        """The image within the padded image."""
        return slice(None), *(slice(start, start + size) for start, size in zip(self.before, self.image, strict=True))

    @cached_property
    def borders(self) -> list[list[int]]:
        axes = zip(self.before, self.image, self.padded, strict=True)
        return [[0, 0], *([before, whole - size - before] for before, size, whole in axes), [0, 0]]

    @cached_property
    def axis_taps(self) -> list[list[slice]]:
        axes = zip(self.size, self.strides, self.dilations, self.output, strict=True)
        return [
            [slice(tap * dilation, tap * dilation + count * stride, stride) for tap in range(size)]
            for size, stride, dilation, count in axes
        ]

    @cached_property
    def taps(self) -> list[Region]:
        """For each place in the window, in row-major order, the pixels of the padded image that it visits."""
        return [(slice(None), *slices) for slices in product(*self.axis_taps)]

    def pad(self, images: Array, fill: Any = 0) -> Array:
        if self.padded == self.image:
            return images
        return with_borders(images, self.borders, fill)

    def blank(self, batch: int, channels: int, dtype: np.dtype[Any]) -> Array:
        """Padded images of zeros, in which to add up a gradient."""
        return np.zeros((batch, *self.padded, channels), dtype)

    def patches(self, images: Array) -> Array:
        """A view of every zero-padded window, with the axes (batch, *output, *window, channels)."""
        padded = np.ascontiguousarray(self.pad(images))
        shape = (len(padded), *self.output, *self.size, padded.shape[-1])
        if 0 in shape or not padded.size:
            return np.zeros(shape, padded.dtype)
        batch_step, *steps, channel_step = padded.strides
        between = [step * stride for step, stride in zip(steps, self.strides, strict=True)]
        within = [step * dilation for step, dilation in zip(steps, self.dilations, strict=True)]
        return np.ndarray(shape, padded.dtype, padded, strides=(batch_step, *between, *within, channel_step))


class Sliding(NamedTuple):
    """How an op's attrs move a window, whatever the image. Each tuple has one item per spatial axis."""

    strides: Sizes
    dilations: Sizes
    pads: tuple[tuple[int, int], ...] | None
    """None for SAME padding, which depends on the image."""

    def output_size(self, axis: int, length: Dim, size: Dim) -> Dim:
        stride = self.strides[axis]
        if length is not None and self.pads is None:
            return -(-length // stride)
        if length is None or size is None or self.pads is None:
            return None
        room = length + sum(self.pads[axis]) - (size - 1) * self.dilations[axis] - 1 + stride
        if room <= -stride:
            raise ValueError(f"a window of size {size} does not fit in a dimension of size {length}")
        return max(room, 0) // stride

    def output_dims(self, image: Dims, size: Dims) -> Dims:
        return tuple(self.output_size(axis, *pair) for axis, pair in enumerate(zip(image, size, strict=True)))


@lru_cache(CACHED_GEOMETRIES)
def place(movement: Sliding, image: Sizes, size: Sizes) -> Windows:
    if not len(image) == len(size) == len(movement.strides):
        raise ValueError(f"the input and the window must both have {len(movement.strides)} spatial dimensions")
    if min(size) < 1:
        raise ValueError(f"the window must not be empty, but its size is {list(size)}")
    output = tuple(count or 0 for count in movement.output_dims(image, size))
    if movement.pads is None:
        axes = zip(image, size, movement.strides, movement.dilations, output, strict=True)
        before = tuple(
            max((count - 1) * stride + (taps - 1) * dilation + 1 - length, 0) // 2
            for length, taps, stride, dilation, count in axes
        )
    else:
        before = tuple(ahead for ahead, _ in movement.pads)
    return Windows(image, size, movement.strides, movement.dilations, before, output)


def spatial_part(name: str, per_axis: Sequence[int], data_format: str) -> Sizes:
    if len(per_axis) < 3 or min(per_axis) < 1:
        raise ValueError(f"{name} must have one positive number for each dimension, not {list(per_axis)}")
    batch, spatial, channels = split_axes(tuple(per_axis), data_format)
    if batch != 1 or channels != 1:
        raise ValueError(f"{name} must be 1 for the batch and the channels, but it is {list(per_axis)}")
    return spatial


def sliding(
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Sequence[int] = (),
    explicit_paddings: Sequence[int] = (),
) -> Sliding:
    return _sliding(tuple(strides), padding, data_format, tuple(dilations), tuple(explicit_paddings))


@lru_cache(CACHED_GEOMETRIES)
def _sliding(strides: Sizes, padding: str, data_format: str, dilations: Sizes, explicit: Sizes) -> Sliding:
    require_choice("padding", padding, "SAME", "VALID", "EXPLICIT")
    steps = spatial_part("strides", strides, data_format)
    gaps = spatial_part("dilations", dilations or (1,) * len(strides), data_format)
    if len(gaps) != len(steps):
        raise ValueError("strides and dilations must have the same length")
    if padding != "EXPLICIT":
        return Sliding(steps, gaps, None if padding == "SAME" else ((0, 0),) * len(steps))
    if len(explicit) != 2 * len(strides) or min(explicit) < 0:
        raise ValueError(f"explicit_paddings must hold {2 * len(strides)} numbers, none of them negative")
    batch, pads, channels = split_axes(tuple(zip(explicit[::2], explicit[1::2], strict=True)), data_format)
    if any(batch + channels):
        raise ValueError("the batch and the channels cannot be padded")
    return Sliding(steps, gaps, pads)


def site_format(site: Site) -> str:
    return str(site.attrs.get("data_format", "NHWC"))


def site_sliding(site: Site) -> Sliding:
    attrs = site.attrs
    dilations = attrs.get("dilations") or attrs.get("rates") or ()
    explicit = attrs.get("explicit_paddings") or ()
    return sliding(attrs.get("strides", ()), attrs.get("padding", ""), site_format(site), dilations, explicit)
