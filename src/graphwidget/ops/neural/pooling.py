"""Max and average pooling in two and three dimensions, and their gradients."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape
from graphwidget.ops.neural.operands import (
    from_channels_last,
    join_axes,
    like,
    require_indices,
    require_rank,
    require_shape,
    split_axes,
    to_channels_last,
)
from graphwidget.ops.neural.windows import Region, Sizes, Windows, place, site_format, sliding, spatial_part
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import widened
from graphwidget.ops.shapes import Dims, Site

Ints = Sequence[int]
CACHED_COUNTS = 64
TIE_IN_3D = 1e-5
"""How near the maximum TensorFlow's MaxPool3DGrad takes a number to be equal to it."""


def _windows(shape: Sizes, ksize: Ints, strides: Ints, padding: str, data_format: str, explicit: Ints = ()) -> Windows:
    if len(shape) != len(ksize):
        raise ValueError(f"the input must have rank {len(ksize)}, but its shape is {list(shape)}")
    movement = sliding(strides, padding, data_format, (), explicit)
    size = spatial_part("ksize", ksize, data_format)
    if any(max(pair) >= length for pair, length in zip(movement.pads or (), size, strict=False)):
        raise ValueError("the padding must be smaller than the window")
    return place(movement, split_axes(shape, data_format)[1], size)


def lowest(dtype: np.dtype[Any]) -> Any:
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def _pooled(combine: np.ufunc, images: Array, windows: Windows, fill: Any) -> Array:
    """Pools one axis at a time, so that a window of h by w takes h + w passes rather than h * w."""
    result = windows.pad(images, fill)
    for axis, taps in enumerate(windows.axis_taps, start=1):
        parts = [result[(*[slice(None)] * axis, tap)] for tap in taps]
        result = combine(parts[0], parts[1]) if len(parts) > 1 else parts[0]
        for part in parts[2:]:
            combine(result, part, out=result)
    return result


def _pooled_dims(site: Site, ksize: Ints, strides: Ints) -> Dims:
    data_format = site_format(site)
    batch, image, channels = split_axes(site.dims(0, len(ksize)), data_format)
    if (depth := split_axes(tuple(ksize), data_format)[2]) > 1:
        return join_axes(batch, image, channels and channels // depth, data_format)
    movement = sliding(strides, site.attrs.get("padding", ""), data_format, (), site.attrs.get("explicit_paddings", ()))
    return join_axes(
        batch, movement.output_dims(image, spatial_part("ksize", ksize, data_format)), channels, data_format
    )


def _pool_shape(site: Site) -> list[Shape]:
    if site_format(site) == "NCHW_VECT_C":
        return [(None,) * 5]
    if "ksize" in site.attrs:
        return [_pooled_dims(site, site.attrs["ksize"], site.attrs.get("strides", ()))] * site.output_count
    ksize, strides = site.value(-2), site.value(-1)
    return [(None,) * 4 if ksize is None or strides is None else _pooled_dims(site, ksize.tolist(), strides.tolist())]


def _rank(site: Site) -> int:
    return len(site.attrs.get("ksize", ())) or 4


def _original_shape(site: Site) -> list[Shape]:
    return [site.dims(0, _rank(site))]


def _max_over_channels(images: Array, ksize: Ints, strides: Ints) -> Array:
    depth = ksize[-1]
    if math.prod(ksize) != depth or strides[-1] != depth or images.shape[-1] % depth:
        raise ValueError("a window over channels must cover one pixel, equal its stride and divide the channels")
    if math.prod(strides) != depth:
        raise NotImplementedError("pooling over channels cannot also stride over the image")
    return np.asarray(images.reshape(*images.shape[:-1], images.shape[-1] // depth, depth).max(axis=-1))


@op("MaxPool", "MaxPool3D", shape=_pool_shape)
def max_pool(
    images: Array, *, ksize: Ints, strides: Ints, padding: str, data_format: str, explicit_paddings: Ints = ()
) -> Array:
    """Keeps the largest number in each window."""
    pixels = to_channels_last(images, data_format)
    if data_format == "NHWC" and ksize[-1] > 1:
        return _max_over_channels(images, ksize, strides)
    windows = _windows(images.shape, ksize, strides, padding, data_format, explicit_paddings)
    return from_channels_last(_pooled(np.maximum, pixels, windows, lowest(images.dtype)), data_format)


@op("MaxPoolV2", shape=_pool_shape)
def max_pool_v2(images: Array, ksize: Array, strides: Array, *, padding: str, data_format: str) -> Array:
    """Keeps the largest number in each window, whose size is an input."""
    require_shape((4,), ksize=ksize, strides=strides)
    return max_pool(images, ksize=ksize.tolist(), strides=strides.tolist(), padding=padding, data_format=data_format)


def _winners(images: Array, windows: Windows) -> Iterator[tuple[Region, Array]]:
    """Each tap, with a mask of the windows whose first maximum is there."""
    peaks = _pooled(np.maximum, images, windows, lowest(images.dtype))
    padded = windows.pad(images, lowest(images.dtype))
    on_image = windows.pad(np.ones((1, *windows.image, 1), bool))
    could_tie_with_padding = padded is not images and bool((peaks == lowest(images.dtype)).any())
    undecided = np.ones(peaks.shape, bool)
    for tap in windows.taps:
        wins = padded[tap] == peaks
        wins &= undecided
        if could_tie_with_padding:
            wins &= on_image[tap]
        undecided ^= wins
        yield tap, wins


def _at_maxima(images: Array, values: Array, windows: Windows) -> Array:
    """For each window, the item of `values` that lies where the image is largest."""
    result = np.zeros((len(images), *windows.output, images.shape[-1]), values.dtype)
    padded = windows.pad(values)
    for tap, wins in _winners(images, windows):
        np.copyto(result, padded[tap], where=wins)
    return result


@op("MaxPoolGrad", shape=_original_shape)
def max_pool_grad(
    images: Array,
    pooled: Array,
    gradient: Array,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str,
    explicit_paddings: Ints = (),
) -> Array:
    """Sends each window's gradient back to the place that held its largest number."""
    windows = _windows(images.shape, ksize, strides, padding, data_format, explicit_paddings)
    images, pooled, gradient = (to_channels_last(each, data_format) for each in (images, pooled, gradient))
    require_shape((len(images), *windows.output, images.shape[-1]), orig_output=pooled, grad=gradient)
    total = windows.blank(len(images), images.shape[-1], gradient.dtype)
    # Multiplying by the mask is much the faster, but would spread a NaN or an infinity over its window.
    finite = np.isfinite(gradient).all()
    for tap, wins in _winners(images, windows):
        total[tap] += gradient * wins if finite else np.where(wins, gradient, gradient.dtype.type(0))
    return from_channels_last(total[windows.interior], data_format)


@op("MaxPool3DGrad", shape=_original_shape)
def max_pool_3d_grad(
    images: Array, pooled: Array, gradient: Array, *, ksize: Ints, strides: Ints, padding: str, data_format: str
) -> Array:
    """Sends each window's gradient back to every place that held its largest number, or nearly."""
    windows = _windows(images.shape, ksize, strides, padding, data_format)
    images, pooled, gradient = (to_channels_last(each, data_format) for each in (images, pooled, gradient))
    require_shape((len(images), *windows.output, images.shape[-1]), orig_output=pooled, grad=gradient)
    total, padded = windows.blank(len(images), images.shape[-1], gradient.dtype), windows.pad(images)
    for tap in windows.taps:
        total[tap] += np.where(abs(padded[tap] - pooled) < TIE_IN_3D, gradient, gradient.dtype.type(0))
    return from_channels_last(total[windows.interior], data_format)


@op("MaxPoolGradV2", shape=_original_shape)
def max_pool_grad_v2(*inputs: Array, padding: str, data_format: str) -> Array:
    """Sends each window's gradient back to the place that held its largest number."""
    ksize, strides = inputs[3].tolist(), inputs[4].tolist()
    return max_pool_grad(*inputs[:3], ksize=ksize, strides=strides, padding=padding, data_format=data_format)


@op("MaxPoolGradGrad", "MaxPool3DGradGrad", shape=_pool_shape)
def max_pool_grad_grad(
    images: Array, pooled: Array, gradient: Array, *, ksize: Ints, strides: Ints, padding: str, data_format: str
) -> Array:
    """Picks the gradient at each window's largest number, for second derivatives of max pooling."""
    require_shape(images.shape, grad=gradient)
    windows = _windows(images.shape, ksize, strides, padding, data_format)
    picked = _at_maxima(to_channels_last(images, data_format), to_channels_last(gradient, data_format), windows)
    return from_channels_last(picked, data_format)


@op("MaxPoolGradGradV2", shape=_pool_shape)
def max_pool_grad_grad_v2(*inputs: Array, padding: str, data_format: str) -> Array:
    """Picks the gradient at each window's largest number, for second derivatives of max pooling."""
    ksize, strides = inputs[3].tolist(), inputs[4].tolist()
    return max_pool_grad_grad(*inputs[:3], ksize=ksize, strides=strides, padding=padding, data_format=data_format)


@op("MaxPoolWithArgmax", shape=_pool_shape)
def max_pool_with_argmax(
    images: Array, *, ksize: Ints, strides: Ints, padding: str, include_batch_in_index: bool, Targmax: str
) -> tuple[Array, Array]:
    """Keeps the largest number in each window, and says where it was."""
    windows = _windows(images.shape, ksize, strides, padding, "NHWC")
    numbered = images.shape if include_batch_in_index else images.shape[1:]
    places = np.arange(math.prod(numbered), dtype=numpy_dtype(Targmax)).reshape(numbered)
    peaks = _pooled(np.maximum, images, windows, lowest(images.dtype))
    return peaks, _at_maxima(images, np.broadcast_to(places, images.shape), windows)


@op("MaxPoolGradWithArgmax", shape=_original_shape, ignores=("ksize", "strides", "padding"))
def max_pool_grad_with_argmax(images: Array, gradient: Array, argmax: Array, *, include_batch_in_index: bool) -> Array:
    """Sends each window's gradient back to the place that was recorded for its largest number."""
    require_rank(4, input=images, grad=gradient)
    require_shape(gradient.shape, argmax=argmax)
    if not include_batch_in_index:
        argmax = argmax + np.arange(len(images)).reshape(-1, 1, 1, 1) * math.prod(images.shape[1:])
    require_indices(images.size, argmax=argmax)
    total = np.bincount(argmax.ravel(), gradient.ravel().astype(float), images.size)
    return like(total.reshape(images.shape), gradient)


@lru_cache(CACHED_COUNTS)
def _pixel_counts(windows: Windows) -> Array:
    """How many real pixels each window covers, since padding does not count towards an average."""
    counts = []
    for axis, length in enumerate(windows.image):
        starts = np.arange(windows.output[axis]) * windows.strides[axis] - windows.before[axis]
        counts.append(np.minimum(starts + windows.size[axis], length) - np.maximum(starts, 0))
    return np.asarray(reduce(np.multiply.outer, counts), np.float32)[..., None]


@op("AvgPool", "AvgPool3D", shape=_pool_shape)
def avg_pool(images: Array, *, ksize: Ints, strides: Ints, padding: str, data_format: str) -> Array:
    """Takes the mean of each window."""
    windows = _windows(images.shape, ksize, strides, padding, data_format)
    totals = _pooled(np.add, widened(to_channels_last(images, data_format)), windows, 0)
    return from_channels_last(like(totals / _pixel_counts(windows), images), data_format)


@op("AvgPoolGrad", "AvgPool3DGrad", shape=lambda site: [site.as_shape(0) or (None,) * _rank(site)])
def avg_pool_grad(
    input_shape: Array, gradient: Array, *, ksize: Ints, strides: Ints, padding: str, data_format: str
) -> Array:
    """Shares each window's gradient equally among the places that it covers."""
    shape = tuple(input_shape.ravel().tolist())
    windows = _windows(shape, ksize, strides, padding, data_format)
    batch, _, channels = split_axes(shape, data_format)
    require_shape(join_axes(batch, windows.output, channels, data_format), grad=gradient)
    shares = widened(to_channels_last(gradient, data_format)) / _pixel_counts(windows)
    total = windows.blank(batch, channels, shares.dtype)
    for tap in windows.taps:
        total[tap] += shares
    return from_channels_last(like(total[windows.interior], gradient), data_format)
