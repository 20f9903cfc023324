"""Joining, splitting and cutting strings."""

import math
import re
from itertools import dropwhile, pairwise

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.data.text import (
    Text,
    as_bytes,
    checked_splits,
    map_items,
    only_item,
    quoted,
    row_indices,
    row_splits,
    string_array,
)
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import Known, Site, broadcast, merge_shapes, same_as_input


def _joined_shape(site: Site) -> list[Shape]:
    """Scalars go with any shape."""
    shapes = [known.shape for known in site.inputs if known.shape != ()]
    joined: Shape = None if shapes else ()
    for shape in shapes:
        joined = merge_shapes(joined, shape)
    return [joined]


@op("StringJoin", shape=_joined_shape)
def string_join(inputs: list[Array], *, separator: Text) -> Array:
    """Joins the matching strings of several tensors."""
    if len({part.shape for part in inputs if part.ndim}) > 1:
        raise ValueError("the inputs must be scalars or share one shape")
    parts = np.broadcast_arrays(*inputs)
    return string_array(map(as_bytes(separator).join, zip(*(part.flat for part in parts), strict=True)), parts[0].shape)


def _reduced_dims(dims: tuple[int | None, ...], axes: list[int], keep_dims: bool) -> tuple[int | None, ...]:
    return tuple(1 if axis in axes else size for axis, size in enumerate(dims) if keep_dims or axis not in axes)


def _distinct_axes(axes: Array, rank: int) -> list[int]:
    listed = [int(axis) for axis in axes.flat]
    if any(not -rank <= axis < rank for axis in listed) or len({axis % rank for axis in listed}) < len(listed):
        raise ValueError(f"the axes {listed} must be distinct axes of a tensor of rank {rank}")
    return [axis % rank for axis in listed]


def _reduce_join_shape(site: Site) -> list[Shape]:
    dims, axes = site.dims(0), site.value(1)
    if axes is None:
        return [(None,) * len(dims) if site.attrs["keep_dims"] else None]
    return [_reduced_dims(dims, _distinct_axes(axes, len(dims)), site.attrs["keep_dims"])]


@op("ReduceJoin", shape=_reduce_join_shape)
def reduce_join(strings: Array, reduction_indices: Array, *, keep_dims: bool, separator: Text) -> Array:
    """Joins strings along some axes."""
    axes = _distinct_axes(reduction_indices, strings.ndim)
    kept = [axis for axis in range(strings.ndim) if axis not in axes]
    shape = tuple(size or 0 for size in _reduced_dims(strings.shape, axes, keep_dims))
    # The first axis listed varies fastest.
    rows = strings.transpose(kept + axes[::-1]).reshape(math.prod(shape), math.prod(strings.shape[a] for a in axes))
    return string_array(map(as_bytes(separator).join, rows), shape)


def _segment_join_shape(site: Site) -> list[Shape]:
    return [(site.integer(2), *site.dims(0)[len(site.dims(1)) :])]


@op("UnsortedSegmentJoin", shape=_segment_join_shape)
def unsorted_segment_join(strings: Array, segments: Array, count: Array, *, separator: Text) -> Array:
    """Joins the strings that share a segment id."""
    if strings.shape[: segments.ndim] != segments.shape or ((segments < 0) | (segments >= count)).any():
        raise ValueError(f"there must be one segment id, from 0 to {count - 1}, for each row")
    inner = strings.shape[segments.ndim :]
    members: list[list[Array]] = [[] for _ in range(only_item(count, "the number of segments"))]
    for segment, row in zip(segments.flat, strings.reshape(segments.size, math.prod(inner)), strict=True):
        members[segment].append(row)
    columns = ([row[column] for row in rows] for rows in members for column in range(math.prod(inner)))
    # TensorFlow puts no separator after an empty start.
    joined = (as_bytes(separator).join(dropwhile(lambda text: not text, column)) for column in columns)
    return string_array(joined, (len(members), *inner))


def _split_shapes(site: Site) -> list[Shape | Known]:
    return [(None, 2), (None,), Known((2,), items=(site.dims(0, 1)[0], None))]


def _as_sparse(strings: Array, rows: list[list[bytes]]) -> tuple[Array, Array, Array]:
    if strings.ndim != 1:
        raise ValueError(f"the input must be a vector, but has the shape {list(strings.shape)}")
    indices, shape = row_indices(map(len, rows))
    return indices, string_array(token for row in rows for token in row), shape


@op("StringSplit", shape=_split_shapes)
def string_split(strings: Array, delimiter: Array, *, skip_empty: bool) -> tuple[Array, Array, Array]:
    """Splits strings at any of the delimiter's bytes, into a sparse matrix of tokens."""
    delimiters = only_item(delimiter, "the delimiter")
    if not delimiters:
        return _as_sparse(strings, [[bytes([byte]) for byte in text] for text in strings.flat])
    pattern = re.compile(b"[%s]" % re.escape(delimiters))
    rows = [pattern.split(text) if text else [] for text in strings.flat]
    return _as_sparse(strings, [list(filter(None, row)) for row in rows] if skip_empty else rows)


@op("StringSplitV2", shape=_split_shapes)
def string_split_v2(strings: Array, sep: Array, *, maxsplit: int) -> tuple[Array, Array, Array]:
    """Splits strings at a separator, or at white space, into a sparse matrix of tokens."""
    separator = only_item(sep, "the separator") or None

    def split(text: bytes) -> list[bytes]:
        tokens = text.split(separator, maxsplit) if maxsplit else [text]
        # At white space, TensorFlow keeps what follows the last split that it may make, even if that is nothing.
        return [*tokens, b""] if separator is None and len(tokens) == maxsplit else tokens

    return _as_sparse(strings, [split(text) for text in strings.flat])


def _unit_starts(text: bytes, unit: str) -> list[int] | range:
    if unit == "BYTE":
        return range(len(text))
    return [position for position, byte in enumerate(text) if byte & 0xC0 != 0x80]


@op("Substr", shape=broadcast)
def substr(strings: Array, positions: Array, lengths: Array, *, unit: str) -> Array:
    """Takes a part of each string, by position and length."""
    if positions.shape != lengths.shape:
        raise ValueError("the positions and lengths must have the same shape")
    if unit != "BYTE" and (lengths < 0).any():
        raise NotImplementedError("a negative length is only supported in bytes")

    def cut(text: bytes, position: int, length: int) -> bytes:
        starts = [*_unit_starts(text, unit), len(text)]
        count = len(starts) - 1
        if abs(position) > count:
            raise ValueError(f"position {position} is outside {quoted(text)}")
        first = position + count if position < 0 else position
        return text[starts[first] : starts[count if length < 0 else min(count, first + length)]]

    triples = np.broadcast(strings, positions, lengths)
    return string_array((cut(text, int(start), int(length)) for text, start, length in triples), triples.shape)


@op("StringLength", shape=same_as_input(0))
def string_length(strings: Array, *, unit: str) -> Array:
    """Counts the bytes or characters of each string."""
    return map_items(lambda text: len(_unit_starts(text, unit)), strings, np.int32)


@op("StringStrip", shape=same_as_input(0))
def string_strip(strings: Array) -> Array:
    """Removes white space from both ends of each string."""
    return map_items(bytes.strip, strings)


def _change_case(strings: Array, method: str, encoding: str) -> Array:
    if encoding not in ("", "utf-8"):
        raise ValueError(f'the encoding must be "" or "utf-8", not "{encoding}"')
    if not encoding:
        return map_items(getattr(bytes, method), strings)
    cut = map_items(lambda text: text.partition(b"\0")[0], strings)  # TensorFlow hands ICU a C string
    return map_items(lambda text: getattr(text.decode(errors="replace"), method)().encode(), cut)


@op("StringLower", shape=same_as_input(0))
def string_lower(strings: Array, *, encoding: str) -> Array:
    """Turns each string to lower case."""
    return _change_case(strings, "lower", encoding)


@op("StringUpper", shape=same_as_input(0))
def string_upper(strings: Array, *, encoding: str) -> Array:
    """Turns each string to upper case."""
    return _change_case(strings, "upper", encoding)


@op("StringNGrams", shape=lambda site: [(None,), site.dims(1, 1)])
def string_ngrams(
    tokens: Array,
    splits: Array,
    *,
    separator: Text,
    ngram_widths: list[int],
    left_pad: Text,
    right_pad: Text,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Array]:
    """Joins each run of neighbouring tokens into an n-gram."""

    def ngrams(row: list[bytes], width: int) -> list[bytes]:
        padding = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        padded = [as_bytes(left_pad)] * padding + row + [as_bytes(right_pad)] * padding
        return [as_bytes(separator).join(padded[start : start + width]) for start in range(len(padded) - width + 1)]

    if any(width < 1 for width in ngram_widths):
        raise ValueError("every n-gram width must be positive")
    if not tokens.size:
        return string_array([]), np.zeros_like(splits)
    rows = []
    for start, end in pairwise(checked_splits(splits, len(tokens))):
        row = tokens[start:end].tolist()
        found = [ngram for width in ngram_widths for ngram in ngrams(row, width)]
        if preserve_short_sequences and row and not found:
            found = ngrams(row, len(row) + 2 * pad_width)
        rows.append(found)
    return string_array(ngram for row in rows for ngram in row), row_splits(map(len, rows), splits.dtype)
