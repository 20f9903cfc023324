"""Arithmetic on dimensions that may be unknown, and on the small integer vectors that graphs compute shapes with."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeVar, cast

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.shapes import MAX_TRACKED_ITEMS, CannotTell, Dim, Dims, Known, Site, element_count, merge_shapes

T = TypeVar("T")


def needed(fact: T | None) -> T:
    """Ends a shape rule that cannot say anything without this fact."""
    if fact is None:
        raise CannotTell
    return fact


def known_items(site: Site, position: int) -> tuple[int, ...] | None:
    """The elements of an integer input, if every one is known."""
    items = site.items(position)
    return None if items is None or None in items else cast(tuple[int, ...], items)


def dim_sum(dims: Iterable[Dim]) -> Dim:
    listed = list(dims)
    return None if None in listed else sum(size or 0 for size in listed)


def dim_product(dims: Iterable[Dim]) -> Dim:
    listed = tuple(dims)
    return 0 if 0 in listed else element_count(listed)


def dim_quotient(size: Dim, divisor: Dim) -> Dim:
    return None if size is None or not divisor else size // divisor


def unknown_dims(shape: Shape) -> Shape:
    """Only the rank of `shape`."""
    return None if shape is None else (None,) * len(shape)


def merged(shapes: Iterable[Shape]) -> Shape:
    return reduce(merge_shapes, shapes, None)


def all_alike(site: Site) -> list[Shape]:
    """The inputs and the output all have one shape."""
    return [merged(known.shape for known in site.inputs)]


def _as_partial_array(known: Known) -> Array | None:
    """A small integer scalar or vector as an array of objects, with None for each unknown element."""
    count = element_count(known.shape)
    if known.shape is None or len(known.shape) > 1 or count is None or count > MAX_TRACKED_ITEMS:
        return None
    if known.value is not None:
        return known.value.astype(object) if known.value.dtype.kind in "iu" else None
    items = (None,) * count if known.items is None else known.items
    return np.array(items, object).reshape(cast(tuple[int, ...], known.shape))


def with_items(shape: Shape, items: Dims) -> Known:
    is_tracked = shape is not None and len(shape) <= 1 and any(item is not None for item in items)
    return Known(shape, items=items if is_tracked else None)


def tracked(shape: Shape, sources: Sequence[Known], compute: Callable[..., object]) -> Known:
    """An output of that shape, whose elements `compute` finds from what is known of the elements of `sources`."""
    count = element_count(shape)
    if shape is None or len(shape) > 1 or count is None or count > MAX_TRACKED_ITEMS:
        return Known(shape)
    arrays = [_as_partial_array(known) for known in sources]
    if any(array is None for array in arrays):
        return Known(shape)
    return with_items(shape, tuple(np.asarray(compute(*arrays), object).ravel().tolist()))


def item_by_item(combine: Callable[[int, int], Dim]) -> Callable[[Array, Array], object]:
    """Applies `combine` to the pairs whose members are both known."""
    return np.vectorize(lambda x, y: None if x is None or y is None else combine(x, y), otypes=[object])
