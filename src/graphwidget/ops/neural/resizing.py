"""Resizing images, and its gradients. Positions are float32, because TensorFlow's rounding decides the pixel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.neural.operands import like, require_rank, require_shape, round_half_away
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import widened
from graphwidget.ops.shapes import Site

CUBIC_STEPS = 1024
"""TensorFlow looks cubic weights up in a table with this many steps between two pixels."""


class Axis(NamedTuple):
    """One axis of a resize."""

    old: int
    new: int
    align_corners: bool
    half_pixel_centers: bool

    @property
    def scale(self) -> np.float32:
        ends = int(self.align_corners and self.new > 1)
        return np.float32(self.old - ends) / np.float32(self.new - ends)

    def positions(self) -> Array:
        """Where each new pixel lies among the old ones."""
        steps = np.arange(self.new, dtype=np.float32)
        return np.asarray((steps + 0.5) * self.scale - 0.5 if self.half_pixel_centers else steps * self.scale)

    def within(self, pixels: Array) -> Array:
        return np.asarray(pixels.clip(0, self.old - 1), np.intp)


Taps = tuple[Array, Array]
"""The old pixels that each new one draws on, and their weights; both have the axes (tap, new pixel)."""


def _nearest(axis: Axis) -> Taps:
    places = (np.arange(axis.new, dtype=np.float32) + (0.5 if axis.half_pixel_centers else 0)) * axis.scale
    pixels = axis.within(round_half_away(places) if axis.align_corners else np.floor(places))
    return pixels[None], np.ones((1, axis.new), np.float32)


def _linear(axis: Axis) -> Taps:
    places = axis.positions()
    fraction = places - np.floor(places)
    return axis.within(np.stack([np.floor(places), np.ceil(places)])), np.stack([1 - fraction, fraction])


def _cubic(axis: Axis) -> Taps:
    places, offsets = axis.positions(), np.arange(-1, 3)[:, None]
    pixels = np.floor(places) + offsets
    distance = np.abs(np.rint((places - np.floor(places)) * CUBIC_STEPS) / CUBIC_STEPS - offsets)
    sharpness = -0.5 if axis.half_pixel_centers else -0.75
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance**2 + 1
    far = sharpness * (((distance - 5) * distance + 8) * distance - 4)
    weights = np.where(distance <= 1, near, far)
    if axis.half_pixel_centers:
        weights *= pixels == axis.within(pixels)
        weights /= weights.sum(axis=0)
    return axis.within(pixels), weights.astype(np.float32)


def _area(axis: Axis) -> Taps:
    edges = np.arange(axis.new + 1, dtype=np.float32) * axis.scale
    pixels = np.floor(edges[:-1]) + np.arange(np.ceil(axis.scale) + 1, dtype=np.float32)[:, None]
    covered = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
    return axis.within(pixels), np.maximum(covered, 0) / axis.scale


def _axes(old: tuple[int, ...], new: tuple[int, ...], align_corners: bool, half_pixel_centers: bool) -> list[Axis]:
    if align_corners and half_pixel_centers:
        raise ValueError("align_corners and half_pixel_centers cannot both be set")
    if min(old + new) < 1:
        raise ValueError(f"an image of size {list(old)} cannot be resized to {list(new)}")
    return [Axis(*sizes, align_corners, half_pixel_centers) for sizes in zip(old, new, strict=True)]


def _size(images: Array, size: Array) -> tuple[int, ...]:
    require_rank(4, images=images)
    require_shape((2,), size=size)
    return tuple(size.tolist())


def linear_taps(images: Array, size: Array, align_corners: bool, half_pixel_centers: bool) -> list[Taps]:
    """For the rows and the columns."""
    new = _size(images, size)
    return [_linear(axis) for axis in _axes(images.shape[1:3], new, align_corners, half_pixel_centers)]


def _resampled(images: Array, axes: list[Axis], method: Callable[[Axis], Taps]) -> Array:
    (rows, row_weights), (columns, column_weights) = map(method, axes)
    result = images.astype(np.float32, copy=False)
    result = np.einsum("nthwc,th->nhwc", result.take(rows, axis=1), row_weights)
    return np.asarray(np.einsum("nhtwc,tw->nhwc", result.take(columns, axis=2), column_weights))


def _spread_back(gradient: Array, axes: list[Axis], method: Callable[[Axis], Taps]) -> Array:
    result = widened(gradient)
    for position, axis in enumerate(axes, start=1):
        pixels, weights = method(axis)
        matrix = np.zeros((axis.old, axis.new), result.dtype)
        np.add.at(matrix, (pixels, np.arange(axis.new)), weights.astype(result.dtype))
        result = np.moveaxis(np.tensordot(matrix, result, (1, position)), 0, position)
    return result


def _resized_shape(site: Site) -> list[Shape]:
    batch, _, _, channels = site.dims(0, 4)
    return [(batch, *(site.as_shape(1) or (None, None)), channels)]


@op("ResizeNearestNeighbor", shape=_resized_shape)
def resize_nearest(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Resizes images by copying the nearest pixel."""
    (rows, _), (columns, _) = map(
        _nearest, _axes(images.shape[1:3], _size(images, size), align_corners, half_pixel_centers)
    )
    return np.asarray(images.take(columns[0], axis=2).take(rows[0], axis=1))


@op("ResizeBilinear", shape=_resized_shape)
def resize_bilinear(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Resizes images by blending the four nearest pixels."""
    rows, columns = _axes(images.shape[1:3], _size(images, size), align_corners, half_pixel_centers)
    # Blending by differences, columns first, keeps flat areas exactly flat and rounds as TensorFlow does.
    for position, axis in ((2, columns), (1, rows)):
        pixels, weights = _linear(axis)
        start, images = (images.take(each, axis=position).astype(np.float32, copy=False) for each in pixels)
        images -= start
        images *= weights[1, :, None, None] if position == 1 else weights[1, :, None].repeat(images.shape[3], axis=1)
        images += start
    return images


@op("ResizeBicubic", shape=_resized_shape)
def resize_bicubic(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Resizes images by fitting a smooth curve through the sixteen nearest pixels."""
    return _resampled(images, _axes(images.shape[1:3], _size(images, size), align_corners, half_pixel_centers), _cubic)


@op("ResizeArea", shape=_resized_shape)
def resize_area(images: Array, size: Array, *, align_corners: bool) -> Array:
    """Resizes images by averaging the old pixels that each new one covers."""
    axes = _axes(images.shape[1:3], _size(images, size), align_corners, False)
    return _resampled(images, axes, _area)


@op("ResizeNearestNeighborGrad", shape=_resized_shape)
def resize_nearest_grad(gradient: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Adds the gradient of each resized pixel to the pixel that it was copied from."""
    axes = _axes(_size(gradient, size), gradient.shape[1:3], align_corners, half_pixel_centers)
    return like(_spread_back(gradient, axes, _nearest), gradient)


def _register_gradient(name: str, method: Callable[[Axis], Taps]) -> None:
    @op(name, shape=lambda site: [site.dims(1, 4)])
    def resize_grad(gradient: Array, images: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
        """Shares the gradient of each resized pixel among the pixels that it was blended from."""
        require_rank(4, grads=gradient, original_image=images)
        axes = _axes(images.shape[1:3], gradient.shape[1:3], align_corners, half_pixel_centers)
        return like(_spread_back(gradient, axes, method), images)


_register_gradient("ResizeBilinearGrad", _linear)
_register_gradient("ResizeBicubicGrad", _cubic)
