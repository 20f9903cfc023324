"""Ops that make a tensor larger by adding borders or by repeating it."""

from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import along, require_rank, require_shape, sizes
from graphwidget.ops.array.constants import zeros
from graphwidget.ops.array.partial import dim_product, dim_sum, needed, unknown_dims
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import ShapeRule, Site

_WORTH_FILLING_BY_SIDES = 1 << 16


def _with_borders(sign: int) -> ShapeRule:
    def rule(site: Site) -> list[Shape]:
        paddings = site.value(1)
        if paddings is not None:
            pairs = zip(site.dims(0, len(paddings)), paddings.tolist(), strict=True)
            return [tuple(dim_sum([size, sign * sum(pair)]) for size, pair in pairs)]
        return [(None,) * needed(site.dims(1, 2)[0]) if site.shape(0) is None else unknown_dims(site.shape(0))]

    return rule


def border_widths(paddings: Array, rank: int) -> list[list[int]]:
    """How much goes before and after each axis."""
    require_shape(paddings, [rank, 2], "the paddings")
    widths: list[list[int]] = paddings.tolist()
    if any(min(pair) < 0 for pair in widths):
        raise ValueError(f"the paddings {widths} must not be negative")
    return widths


def padded(value: Array, widths: list[list[int]], filler: Any = None) -> Array:
    """Several times quicker than np.pad on small tensors, and right for strings."""
    if not any(map(any, widths)):
        return value
    shape = [size + sum(pair) for size, pair in zip(value.shape, widths, strict=True)]
    filler = zeros([], value.dtype) if filler is None else filler
    if value.size < _WORTH_FILLING_BY_SIDES:
        result = np.full(shape, filler, value.dtype)
    else:
        result = np.empty(shape, value.dtype)
        for axis, (before, after) in enumerate(widths):
            result[along(axis, slice(before))] = result[along(axis, slice(shape[axis] - after, None))] = filler
    result[tuple(slice(before, before + size) for size, (before, _) in zip(value.shape, widths, strict=True))] = value
    return result


@op("Pad", shape=_with_borders(1))
def pad(value: Array, paddings: Array) -> Array:
    """Adds a border of zeros around a tensor."""
    return padded(value, border_widths(paddings, value.ndim))


@op("PadV2", shape=_with_borders(1))
def pad_with(value: Array, paddings: Array, filler: Array) -> Array:
    """Adds a border of one chosen value around a tensor."""
    require_rank(filler, 0, "the padding value")
    return padded(value, border_widths(paddings, value.ndim), filler)


def _mirrored_positions(size: int, widths: list[int], mode: str) -> Array:
    """For each position along a padded axis, the position that it copies."""
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise ValueError(f'the mode "{mode}" is neither REFLECT nor SYMMETRIC')
    skip = int(mode == "REFLECT")
    if any(widths) and max(widths) > size - skip:
        raise ValueError(f"an axis of length {size} is too short to mirror {max(widths)} elements")
    inside = np.arange(size)
    return np.concatenate([inside[skip:][: widths[0]][::-1], inside, inside[::-1][skip:][: widths[1]]])


@op("MirrorPad", shape=_with_borders(1))
def mirror_pad(value: Array, paddings: Array, *, mode: str) -> Array:
    """Adds a border that mirrors the elements near each edge."""
    for axis, widths in enumerate(border_widths(paddings, value.ndim)):
        if any(widths):
            value = value.take(_mirrored_positions(value.shape[axis], widths, mode), axis)
    return value


@op("MirrorPadGrad", shape=_with_borders(-1))
def mirror_pad_grad(gradient: Array, paddings: Array, *, mode: str) -> Array:
    """Folds the gradient of a mirrored border back onto the elements that it copied."""
    for axis, widths in enumerate(border_widths(paddings, gradient.ndim)):
        if any(widths):
            before, size = widths[0], gradient.shape[axis] - sum(widths)
            sources = _mirrored_positions(size, widths, mode)
            folded = gradient[along(axis, slice(before, before + size))].copy()
            for border in (slice(before), slice(before + size, None)):
                folded.swapaxes(0, axis)[sources[border]] += gradient.swapaxes(0, axis)[border]
            gradient = folded
    return gradient


def _tiled_shape(site: Site) -> list[Shape]:
    multiples = site.items(1)
    if multiples is None:
        return [unknown_dims(site.shape(0))]
    return [tuple(map(dim_product, zip(site.dims(0, len(multiples)), multiples, strict=True)))]


@op("Tile", shape=_tiled_shape)
def tile(value: Array, multiples: Array) -> Array:
    """Repeats a whole tensor a given number of times along each axis."""
    require_shape(multiples, [value.ndim], "the multiples")
    return np.tile(value, sizes(multiples, "the multiples")) if value.ndim else value


@op("TileGrad", shape=lambda site: [unknown_dims(site.shape(0))])
def tile_grad(gradient: Array, multiples: Array) -> Array:
    """The gradient of Tile, in the oldest graphs."""
    require_shape(multiples, [gradient.ndim], "the multiples")
    pairs = list(zip(sizes(multiples, "the multiples"), gradient.shape, strict=True))
    if any(count == 0 or size % count for count, size in pairs):
        raise ValueError(f"the multiples {multiples.tolist()} do not divide the shape {list(gradient.shape)}")
    copies = gradient.reshape([part for count, size in pairs for part in (count, size // count)])
    return np.asarray(copies.sum(axis=tuple(range(0, copies.ndim, 2)), dtype=gradient.dtype))
