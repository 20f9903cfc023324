"""The arithmetic of convolution and of its two gradients, on channels-last images of any rank.

Filters have the axes (*window, input channels, output channels). Windows are copied into the rows of a matrix,
a block at a time, so that BLAS does the work and the temporary memory stays small.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from graphwidget import cores
from graphwidget.model.dtypes import Array
from graphwidget.ops.array.axes import along
from graphwidget.ops.matrix.products import matrix_product, product_ns
from graphwidget.ops.neural.windows import Sliding, Windows, place

BLOCK_ELEMENTS = 1 << 17
"""A block of windows this large is still in the processor's cache when BLAS reads it."""
MIN_BLOCK_ROWS = 512
"""BLAS repacks the filter for each block, which fewer rows would not repay."""
_LONG_INNER_LOOP = 512
_TAP_NS, _FINISH_NS = 0.2, 0.5

Finish = Callable[[Array], object]
"""Changes a contiguous part of the result in place, while that is still in the cache of the core that made it."""


def _leave(_: Array) -> None:
    pass


def _blocks(positions: tuple[int, ...], width: int, multiple: int = 1) -> Iterator[tuple[int | slice, ...]]:
    """Cuts an array of positions, each of `width` elements, into contiguous blocks: a `multiple` if it can."""
    rows = min(max(BLOCK_ELEMENTS // max(width, 1), MIN_BLOCK_ROWS), math.ceil(math.prod(positions) / multiple))
    axis = next(axis for axis in range(len(positions)) if math.prod(positions[axis + 1 :]) <= rows)
    count = math.ceil(positions[axis] / (rows // max(math.prod(positions[axis + 1 :]), 1)))
    while count * math.prod(positions[:axis]) % multiple:
        count += 1
    step = math.ceil(positions[axis] / count)
    for outer in product(*map(range, positions[:axis])):
        for start in range(0, positions[axis], step):
            yield *outer, slice(start, start + step)


def _as_rows(patches: Array, windows: Windows, width: int) -> Array:
    """One row per window."""
    if patches.shape[-1] == 1 and width > 1:
        # With one channel, copying along the image has far longer runs than copying along the window.
        inner = len(windows.size) + 1
        order = (*range(patches.ndim - inner, patches.ndim), *range(patches.ndim - inner))
        return np.ascontiguousarray(patches.transpose(order)).reshape(width, -1).T
    return np.ascontiguousarray(patches).reshape(-1, width)


def _groups(channels: int, filter_shape: tuple[int, ...]) -> list[tuple[slice, slice]]:
    """The input channels and the output channels of each group."""
    depth, outputs = filter_shape[-2:]
    if not depth or not channels or channels % depth or outputs % (channels // depth):
        raise ValueError(f"a filter of shape {list(filter_shape)} does not fit an input with {channels} channels")
    count = channels // depth
    share = outputs // count
    return [(slice(at * depth, (at + 1) * depth), slice(at * share, (at + 1) * share)) for at in range(count)]


def _joined(groups: list[Array]) -> Array:
    return groups[0] if len(groups) == 1 else np.concatenate(groups, axis=-1)


def correlate(images: Array, filters: Array, windows: Windows, finish: Finish = _leave) -> Array:
    groups = _groups(images.shape[-1], filters.shape)
    if len(groups) == 1:
        return _correlate(images, filters, windows, finish)
    result = _joined([_correlate(images[..., inputs], filters[..., outputs], windows) for inputs, outputs in groups])
    finish(result)
    return result


def _correlate(images: Array, filters: Array, windows: Windows, finish: Finish = _leave) -> Array:
    width, outputs = math.prod(filters.shape[:-1]), filters.shape[-1]
    result = np.empty((len(images), *windows.output, outputs), images.dtype)
    if not result.size:
        return result
    patches, matrix = windows.patches(images), np.ascontiguousarray(filters).reshape(width, outputs)
    rows = result.reshape(-1, outputs)
    work = product_ns(len(rows), width, outputs) + result.size * _FINISH_NS
    if len(rows) < min(MIN_BLOCK_ROWS, width // 2, outputs):  # cutting the filters repacks less
        finish(matrix_product(_as_rows(patches, windows, width), matrix, rows))
        return result

    def fill(block: tuple[int | slice, ...]) -> None:
        finish(np.matmul(_as_rows(patches[block], windows, width), matrix, out=result[block].reshape(-1, outputs)))

    cores.share(fill, list(_blocks(result.shape[:-1], max(width, outputs // 2), len(cores.cut(len(rows), work)))))
    return result


def filter_gradient(images: Array, filter_shape: tuple[int, ...], gradient: Array, windows: Windows) -> Array:
    width = math.prod(filter_shape[:-1])
    parts = []
    for inputs, outputs in _groups(images.shape[-1], filter_shape):
        patches, share = windows.patches(images[..., inputs]), np.ascontiguousarray(gradient[..., outputs])
        blocks = _blocks(share.shape[:-1], width) if share.size else ()
        terms = (
            matrix_product(_as_rows(patches[at], windows, width).T, share[at].reshape(-1, share.shape[-1]))
            for at in blocks
        )
        total = next(terms) if share.size else np.zeros((width, share.shape[-1]), images.dtype)
        for term in terms:
            total += term
        parts.append(total)
    return _joined(parts).reshape(filter_shape)


def input_gradient(channels: int, filters: Array, gradient: Array, windows: Windows) -> Array:
    groups = _groups(channels, filters.shape)
    return _joined([_spread(filters[..., outputs], gradient[..., outputs], windows) for _, outputs in groups])


def _spread(filters: Array, gradient: Array, windows: Windows) -> Array:
    depth, outputs = filters.shape[-2:]
    if not gradient.size:
        return np.zeros((len(gradient), *windows.image, depth), gradient.dtype)
    rows, matrix = gradient.reshape(-1, outputs), filters.reshape(-1, outputs)
    if len(windows.taps) == 1 and windows.output == windows.image == windows.padded:
        return matrix_product(rows, matrix.T).reshape(*gradient.shape[:-1], depth)
    # That way copies the filters, and the gradient once for each tap. The other adds up an image for each tap.
    if depth >= outputs and len(rows) > 4 * depth and (reverse := _reversed_windows(windows)):
        flipped = np.flip(filters, tuple(range(filters.ndim - 2))).swapaxes(-1, -2)
        return _correlate(gradient, flipped, reverse)
    total = windows.blank(len(gradient), depth, gradient.dtype)
    step = max(1, 8 * BLOCK_ELEMENTS // (len(rows) * depth))  # several taps at once repack the gradient less often
    for start in range(0, len(windows.taps), step):
        terms = matrix_product(rows, matrix[start * depth : (start + step) * depth].T)
        for at, tap in enumerate(windows.taps[start : start + step]):
            total[tap] += terms[:, at * depth : (at + 1) * depth].reshape(*gradient.shape[:-1], depth)
    return total[windows.interior]


def _reversed_windows(windows: Windows) -> Windows | None:
    """With unit strides, the input's gradient is itself a convolution, over these windows."""
    pads = []
    for axis, before in enumerate(windows.before):
        reach = (windows.size[axis] - 1) * windows.dilations[axis]
        pads.append((reach - before, windows.image[axis] + before - windows.output[axis]))
    if max(windows.strides) > 1 or min(map(min, pads)) < 0:
        return None
    return place(Sliding(windows.strides, windows.dilations, tuple(pads)), windows.output, windows.size)


def _repeated(images: Array, filter_shape: tuple[int, ...]) -> Array:
    """Repeats each channel once for each of its depthwise filters."""
    channels, multiplier = filter_shape[-2:]
    if images.shape[-1] != channels:
        raise ValueError(f"the filter is for {channels} channels, but the input has {images.shape[-1]}")
    return images if multiplier == 1 else np.repeat(images, multiplier, axis=-1)


def depthwise(images: Array, filters: Array, windows: Windows, finish: Finish = _leave) -> Array:
    patches = windows.patches(_repeated(images, filters.shape))
    batch, height, width, *size, channels = patches.shape
    weights = filters.reshape(*size, channels)
    result = target = np.empty((batch, height, width, channels), images.dtype)
    equation = "nhwijc,ijc->nhwc"
    if windows.strides[1] == 1 and channels < _LONG_INNER_LOOP:
        # A whole row of pixels is contiguous, and makes a much longer inner loop than one pixel's channels.
        patches = patches.transpose(0, 1, 3, 4, 2, 5).reshape(batch, height, *size, width * channels)
        equation, weights, target = (
            "nhijr,ijr->nhr",
            np.tile(weights, width),
            result.reshape(*patches.shape[:2], width * channels),
        )
    axis = int(batch == 1)
    parts = [
        along(axis, part) for part in cores.cut(result.shape[axis], patches.size * _TAP_NS + result.size * _FINISH_NS)
    ]

    def fill(part: tuple[slice, ...]) -> None:
        np.einsum(equation, patches[part], weights, out=target[part])
        finish(result[part])

    cores.share(fill, parts)
    return result


def depthwise_filter_gradient(images: Array, filter_shape: tuple[int, ...], gradient: Array, windows: Windows) -> Array:
    patches = windows.patches(_repeated(images, filter_shape))
    if windows.strides[1] > 1:
        return np.asarray(np.einsum("nhwijc,nhwc->ijc", patches, gradient)).reshape(filter_shape)
    batch, height, width, *size, channels = patches.shape
    rows = patches.transpose(0, 1, 3, 4, 2, 5).reshape(batch, height, *size, width * channels)
    by_column = np.einsum("nhijr,nhr->ijr", rows, gradient.reshape(batch, height, width * channels))
    return np.asarray(by_column.reshape(*size, width, channels).sum(axis=2)).reshape(filter_shape)


def depthwise_input_gradient(channels: int, filters: Array, gradient: Array, windows: Windows) -> Array:
    if channels != filters.shape[-2]:
        raise ValueError(f"the filter is for {filters.shape[-2]} channels, but the input has {channels}")
    if gradient.size and (reverse := _reversed_windows(windows)):
        spread = depthwise(gradient, filters[::-1, ::-1].reshape(*windows.size, -1, 1), reverse)
    else:
        total = windows.blank(len(gradient), gradient.shape[-1], gradient.dtype)
        for tap, weights in zip(windows.taps, filters.reshape(len(windows.taps), -1), strict=True):
            total[tap] += gradient * weights
        spread = total[windows.interior]
    if filters.shape[-1] == 1:
        return spread
    return np.asarray(spread.reshape(len(spread), *windows.image, *filters.shape[-2:]).sum(axis=-1))
