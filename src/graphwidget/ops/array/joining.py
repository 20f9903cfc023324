"""Ops that join tensors into one, or cut one into several."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import cast

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import along, axis_in, inserted, integer, integers, replaced, require_shape
from graphwidget.ops.array.partial import dim_quotient, dim_sum, merged, needed, tracked, unknown_dims
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import Dim, Dims, Known, Site


def _concatenated(parts: Sequence[Known], axis: int | None) -> list[Known]:
    rank = len(needed(merged(unknown_dims(part.shape) for part in parts)))
    if axis is None:
        return [Known((None,) * rank)]
    shapes = [(None,) * rank if part.shape is None else part.shape for part in parts]
    others = needed(merged(replaced(dims, axis, None) for dims in shapes))
    shape = replaced(others, axis, dim_sum(dims[axis] for dims in shapes))
    return [tracked(shape, parts, lambda *items: np.concatenate(items))]


@op("ConcatV2", shape=lambda site: _concatenated(site.inputs[:-1], site.integer(len(site.inputs) - 1)))
def concat(values: list[Array], axis: Array) -> Array:
    """Joins tensors end to end along an axis that they already have."""
    return np.concatenate(values, integer(axis, "the axis"))


@op("Concat", shape=lambda site: _concatenated(site.inputs[1:], site.integer(0)))
def concat_axis_first(axis: Array, values: list[Array]) -> Array:
    """Joins tensors end to end along an axis that they already have."""
    return concat(values, axis)


@op("ParallelConcat", shape=lambda site: [site.attrs["shape"]], ignores=["shape"])
def parallel_concat(values: list[Array]) -> Array:
    """Joins tensors of one row each along their first axis."""
    for value in values:
        require_shape(value, (1, *values[0].shape[1:]), "each input")
    return np.concatenate(values)


@op("ConcatOffset", shape=lambda site: [known.shape for known in site.inputs[1:]])
def concat_offset(axis: Array, shapes: list[Array]) -> list[Array]:
    """Says where each input of a concatenation starts in its result."""
    table = np.stack(shapes)
    joined = axis_in(integer(axis, "the axis"), table.shape[-1])
    if np.delete(table != table[0], joined, axis=1).any():
        raise ValueError(f"the shapes {table.tolist()} differ along another axis than {joined}")
    offsets = np.zeros_like(table)
    offsets[1:, joined] = np.cumsum(table[:-1, joined])
    return list(offsets)


def _packed(site: Site) -> list[Known]:
    part = needed(merged(known.shape for known in site.inputs))
    return [tracked(inserted(part, site.attrs["axis"], len(site.inputs)), site.inputs, lambda *items: np.stack(items))]


@op("Pack", shape=_packed)
def pack(values: list[Array], *, axis: int) -> Array:
    """Stacks tensors of one shape along a new axis."""
    if axis == 0 and values[0].dtype.kind != "O":
        for value in values:
            require_shape(value, values[0].shape, "each input")
        return np.array(values)  # several times quicker than np.stack on the scalars that make up a shape
    return np.stack(values, axis)


def _unpacked(site: Site) -> list[Known]:
    if site.dims(0)[site.attrs["axis"]] not in (None, site.output_count):
        raise ValueError("the axis does not have one position for each output")
    shape = replaced(site.dims(0), site.attrs["axis"])
    return [tracked(shape, site.inputs, lambda items, at=at: items[at]) for at in range(site.output_count)]


@op("Unpack", shape=_unpacked)
def unpack(value: Array, *, num: int, axis: int) -> list[Array]:
    """Takes a tensor apart along an axis, into one tensor per position."""
    axis = axis_in(axis, value.ndim)
    if value.shape[axis] != num:
        raise ValueError(f"axis {axis} has length {value.shape[axis]}, but the node has {num} outputs")
    return list(np.moveaxis(value, axis, 0) if axis else value)


def _cut(value: Array, axis: int, lengths: Sequence[int]) -> list[Array]:
    return list(map(value.__getitem__, _pieces(axis, tuple(lengths))))


@lru_cache(256)
def _pieces(axis: int, lengths: tuple[int, ...]) -> list[tuple[slice, ...]]:
    return [along(axis, slice(end - length, end)) for length, end in zip(lengths, accumulate(lengths), strict=True)]


def _cut_shapes(whole: Known, axis: int, lengths: Sequence[Dim]) -> list[Known]:
    pieces, start = [], cast(Dim, 0)
    for length in lengths:
        shape, window = replaced(needed(whole.shape), axis, length), slice(start, dim_sum([start, length]))
        pieces.append(Known(shape) if start is None else tracked(shape, [whole], lambda items, at=window: items[at]))
        start = window.stop
    return pieces


def _split_shapes(site: Site) -> Sequence[Shape | Known]:
    axis, count = site.integer(0), site.output_count
    if axis is None:
        return [unknown_dims(site.shape(1))] * count
    return _cut_shapes(site.inputs[1], axis, [dim_quotient(site.dims(1)[axis], count)] * count)


@op("Split", shape=_split_shapes)
def split(axis: Array, value: Array, *, num_split: int) -> list[Array]:
    """Cuts a tensor into equal pieces along an axis."""
    position = axis_in(integer(axis, "the axis"), value.ndim)
    length, left_over = divmod(value.shape[position], num_split)
    if left_over:
        raise ValueError(f"an axis of length {value.shape[position]} does not split into {num_split} equal pieces")
    return _cut(value, position, [length] * num_split)


def _complete_lengths(lengths: Dims, total: Dim) -> list[Dim]:
    """Works out the piece whose length is given as -1."""
    others = dim_sum(length for length in lengths if length != -1)
    rest = None if total is None or others is None else total - others
    return [rest if length == -1 else length for length in lengths]


def _split_v_shapes(site: Site) -> Sequence[Shape | Known]:
    axis, count = site.integer(2), site.output_count
    if axis is None:
        return [unknown_dims(site.shape(0))] * count
    return _cut_shapes(site.inputs[0], axis, _complete_lengths(site.items(1) or (None,) * count, site.dims(0)[axis]))


@op("SplitV", shape=_split_v_shapes)
def split_v(value: Array, lengths: Array, axis: Array, *, num_split: int) -> list[Array]:
    """Cuts a tensor into pieces of given lengths along an axis."""
    position = axis_in(integer(axis, "the axis"), value.ndim)
    given, total = integers(lengths, "the lengths"), value.shape[position]
    complete = [length or 0 for length in _complete_lengths(tuple(given), total)]
    if len(given) != num_split or given.count(-1) > 1 or min(complete) < 0 or sum(complete) != total:
        raise ValueError(f"an axis of length {total} does not split into {num_split} pieces of lengths {given}")
    return _cut(value, position, complete)
