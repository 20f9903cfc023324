"""TensorLists, which TensorFlow 2's loops fill. A list is a value: each change gives a new one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.control.elements import (
    blank,
    concatenated,
    index_of,
    indexed_rows,
    indices_of,
    joined_shape,
    pieces,
    rows_of,
    shape_from,
    stacked,
)
from graphwidget.ops.control.list_items import Items
from graphwidget.ops.control.variants import add, zeros_like
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import Known, ShapeRule, Site, scalars

_check_fit = lru_cache(256)(joined_shape)


@dataclass(eq=False, slots=True)
class TensorList:
    dtype: str
    element_shape: Shape
    items: Items
    capacity: int = -1
    whole: Array | None = None
    """The tensor whose rows it holds, until it is changed."""
    products: dict[int, tuple[Array, Array]] | None = None
    """By the identity of a matrix: that matrix, and `whole` multiplied by it."""

    def holding(self, items: Items) -> "TensorList":
        return TensorList(self.dtype, self.element_shape, items, self.capacity)

    def check_item(self, item: Any) -> None:
        if self.element_shape not in (None, shape := getattr(item, "shape", ())):
            _check_fit(self.element_shape, shape)

    def check_index(self, index: int) -> int:
        if not 0 <= index < self.items.length:
            raise ValueError(f"index {index} is outside the list, whose length is {len(self.items)}")
        return index

    def filled(self, items: Sequence[Any], element_shape: Shape) -> Sequence[Any]:
        """The items, with zeros for those that were never set."""
        if all(item is not None for item in items):
            return items
        shape = joined_shape(self.element_shape, element_shape)
        if shape is None or None in shape:
            for other in {item.shape for _, item in self.items.present()}:
                shape = joined_shape(shape, other)
        zeros = blank(shape, self.dtype, "reading an element that was never set")
        return [zeros if item is None else item for item in items]

    def zeros_like(self) -> "TensorList":
        return self.holding(self.items.updated((index, zeros_like(item)) for index, item in self.items.present()))

    def add(self, other: "TensorList") -> "TensorList":
        if len(self.items) != len(other.items):
            raise ValueError(f"lists of the lengths {len(self.items)} and {len(other.items)} cannot be added")
        # Each step of a loop's gradient adds a list that has one element.
        few, many = sorted((self.items, other.items), key=Items.present_count)
        items = many.updated((at, item if many[at] is None else add(many[at], item)) for at, item in few.present())
        return TensorList(self.dtype, joined_shape(self.element_shape, other.element_shape), items)


def _given_shape(site: Site, position: int) -> Shape:
    return site.as_shape(position) if site.shape(position) else None  # a scalar stands for an unknown rank


def _made_with_shape(position: int) -> ShapeRule:
    return lambda site: [Known((), holds=(_given_shape(site, position),))]


def _same_list(site: Site) -> list[Known]:
    return [Known((), holds=site.inputs[0].holds)]


def _element_shape(site: Site, position: int | None = None) -> Shape:
    holds = site.inputs[0].holds
    return joined_shape(holds[0] if holds else None, None if position is None else _given_shape(site, position))


def _with_rows(count: int | None, element: Shape) -> Shape:
    return None if element is None else (count, *element)


def _stack_shape(site: Site) -> list[Shape]:
    count = site.attrs["num_elements"]
    return [_with_rows(None if count < 0 else count, _element_shape(site, 1))]


def _concat_shape(site: Site) -> list[Shape]:
    element = _element_shape(site)
    return [(None, *element[1:]) if element else None, (None,)]


@op("EmptyTensorList", shape=_made_with_shape(0))
def empty_list(element_shape: Array, capacity: Array, *, element_dtype: str) -> TensorList:
    """Makes a list of tensors with nothing in it."""
    return TensorList(element_dtype, shape_from(element_shape), Items(0), index_of(capacity, "the greatest length"))


@op("TensorListReserve", shape=_made_with_shape(0))
def reserve(element_shape: Array, length: Array, *, element_dtype: str) -> TensorList:
    """Makes a list of a given length whose elements are not set yet."""
    return TensorList(element_dtype, shape_from(element_shape), Items(index_of(length, "the length")))


@op("TensorListFromTensor", shape=_made_with_shape(1))
def from_tensor(value: Array, element_shape: Array, *, element_dtype: str) -> TensorList:
    """Makes a list of the rows of a tensor."""
    rows, shape = rows_of(value), shape_from(element_shape)
    joined_shape(shape, value.shape[1:])
    return TensorList(element_dtype, shape, Items.of(rows), whole=value)


@op("TensorListSplit", shape=_made_with_shape(1))
def split(value: Array, element_shape: Array, lengths: Array, *, element_dtype: str) -> TensorList:
    """Makes a list of consecutive pieces of a tensor."""
    shape = shape_from(element_shape)
    joined_shape(shape[1:] if shape else None, value.shape[1:])
    return TensorList(element_dtype, shape, Items.of(pieces(value, lengths)))


def _scattered(tensors: TensorList, indexed: Iterable[tuple[int, Any]]) -> TensorList:
    return tensors.holding(tensors.items.updated(indexed))


@op("TensorListScatter", "TensorListScatterV2", shape=_made_with_shape(2))
def scatter(
    value: Array, indices: Array, element_shape: Array, length: Array | None = None, *, element_dtype: str
) -> TensorList:
    """Makes a list that has the rows of a tensor at given indices."""
    count = -1 if length is None else index_of(length, "the length")
    if count != -1 and (indices >= count).any():
        raise ValueError(f"index {indices.max()} is outside the list, whose length is {count}")
    empty = TensorList(element_dtype, shape_from(element_shape), Items(0 if count == -1 else count))
    return _scattered(empty, indexed_rows(indices, value))


@op("TensorListScatterIntoExistingList", shape=_same_list)
def scatter_into(tensors: TensorList, value: Array, indices: Array) -> TensorList:
    """Gives a list in which the rows of a tensor replace the elements at given indices."""
    return _scattered(tensors, indexed_rows(indices, value))


@op("TensorListSetItem", shape=_same_list)
def set_item(tensors: TensorList, index: Array, item: Any, *, resize_if_index_out_of_bounds: bool) -> TensorList:
    """Gives a list in which one element is replaced."""
    tensors.check_item(item)
    position = index_of(index)
    if resize_if_index_out_of_bounds:
        return _scattered(tensors, [(position, item)])
    return tensors.holding(tensors.items.with_item(tensors.check_index(position), item, tensors.items.length))


@op("TensorListGetItem", shape=lambda site: [_element_shape(site, 2)])
def get_item(tensors: TensorList, index: Array, element_shape: Array) -> Any:
    """Gives one element of a list."""
    item = tensors.items[tensors.check_index(index_of(index))]
    return tensors.filled([None], shape_from(element_shape))[0] if item is None else item


@op("TensorListPushBack", shape=_same_list)
def push_back(tensors: TensorList, item: Any) -> TensorList:
    """Gives a list with one more element at its end."""
    tensors.check_item(item)
    length = tensors.items.length
    if 0 <= tensors.capacity <= length:
        raise ValueError(f"the list is full, at {tensors.capacity} elements")
    return tensors.holding(tensors.items.with_item(length, item, length + 1))


@op("TensorListPopBack", shape=lambda site: [*_same_list(site), _element_shape(site, 1)])
def pop_back(tensors: TensorList, element_shape: Array) -> tuple[TensorList, Any]:
    """Gives a list without its last element, and that element."""
    if (last := tensors.items.length - 1) < 0:
        raise ValueError("the list is empty")
    if (item := tensors.items[last]) is None:
        item = tensors.filled([None], shape_from(element_shape))[0]
    return tensors.holding(tensors.items.with_item(last, None, last)), item


@op("TensorListResize", shape=_same_list)
def resize(tensors: TensorList, length: Array) -> TensorList:
    """Gives a list that is cut, or extended with unset elements, to a length."""
    return tensors.holding(tensors.items.resized(index_of(length, "the length")))


@op("TensorListConcatLists", shape=_same_list)
def concat_lists(first: TensorList, second: TensorList) -> TensorList:
    """Gives one list followed by another."""
    if first.element_shape != second.element_shape:
        raise ValueError("the lists declare different element shapes")
    return first.holding(Items.of([*first.items, *second.items]))


@op("TensorListLength", shape=scalars)
def length(tensors: TensorList) -> Array:
    """Gives the number of elements of a list."""
    return np.array(len(tensors.items), np.int32)


@op("TensorListElementShape")
def element_shape(tensors: TensorList, *, shape_type: str) -> Array:
    """Gives the shape that a list declares for its elements."""
    shape = tensors.element_shape
    return np.array(-1 if shape is None else [-1 if size is None else size for size in shape], shape_type)


def _stacked(tensors: TensorList, items: Sequence[Any], element_shape: Array) -> Array:
    shape = joined_shape(tensors.element_shape, shape_from(element_shape))
    for item in items if shape is None or None in shape else ():
        shape = shape if item is None else joined_shape(shape, item.shape)
    return stacked(tensors.filled(items, shape), shape, tensors.dtype)


@op("TensorListStack", shape=_stack_shape)
def stack(tensors: TensorList, element_shape: Array, *, num_elements: int) -> Array:
    """Stacks all the elements of a list into one tensor."""
    if num_elements not in (-1, len(tensors.items)):
        raise ValueError(f"it expects {num_elements} elements, but the list has {len(tensors.items)}")
    return _stacked(tensors, list(tensors.items), element_shape)


@op("TensorListGather", shape=lambda site: [_with_rows(site.dims(1, 1)[0], _element_shape(site, 2))])
def gather(tensors: TensorList, indices: Array, element_shape: Array) -> Array:
    """Stacks chosen elements of a list into one tensor."""
    return _stacked(tensors, [tensors.items[tensors.check_index(each)] for each in indices_of(indices)], element_shape)


def _concatenated(tensors: TensorList, element_shape: Shape, lengths: Sequence[int]) -> tuple[Array, Array]:
    shape = joined_shape(tensors.element_shape, element_shape)
    if shape == ():
        raise ValueError("scalars cannot be concatenated; stack them")
    present = [item for item in tensors.items if item is not None]
    row_shape = present[0].shape[1:] if present else None if shape is None else shape[1:]
    seen_lengths = {len(item) for item in present if item.ndim}
    usual_length = shape[0] if shape and shape[0] is not None else None
    if usual_length is None and not lengths and len(seen_lengths) == 1:
        usual_length = seen_lengths.pop()

    def zeros(index: int) -> Array:
        count = lengths[index] if usual_length is None and index < len(lengths) else usual_length
        return blank(_with_rows(count, row_shape), tensors.dtype, "joining an element that was never set")

    items = [zeros(index) if item is None else item for index, item in enumerate(tensors.items)]
    return concatenated(items, None if shape is None else shape[1:], tensors.dtype)


@op("TensorListConcat", shape=_concat_shape)
def concat(tensors: TensorList, *, element_shape: Shape) -> tuple[Array, Array]:
    """Joins the elements of a list end to end."""
    return _concatenated(tensors, element_shape, [])


@op("TensorListConcatV2", shape=_concat_shape)
def concat_v2(tensors: TensorList, element_shape: Array, leading_dims: Array) -> tuple[Array, Array]:
    """Joins the elements of a list end to end."""
    return _concatenated(tensors, shape_from(element_shape), leading_dims.ravel().tolist())
