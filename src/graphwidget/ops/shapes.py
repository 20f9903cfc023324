"""The vocabulary of shape rules and cost rules.

A shape rule takes a `Site` and returns one `Shape` or `Known` per output. It says only what is certain. If it
raises, the outputs are unknown. `CannotTell` and TypeError mean that it needs something that is not known. Any other
ValueError, and IndexError, mean that no run can succeed, so `gw.Builder` refuses the node. Dtypes come from the OpDef,
and small constants are folded by running kernels.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape

Dim = int | None
Dims = tuple[Dim, ...]


class CannotTell(ValueError):
    """The inputs may well be right, but a rule needs to know more of them."""


@dataclass(frozen=True, eq=False)
class Known:
    """What is known about a tensor before a run."""

    shape: Shape = None
    value: Array | None = None
    items: Dims | None = None
    """The elements of a partly known integer scalar or vector, such as the output of Shape."""
    holds: tuple[Shape, ...] | None = None
    """For a handle or variant, the shapes of what it holds: a variable's value, a list's element, a queue's parts."""
    written: tuple[Shape, ...] | None = None
    """For a list, the one shape that fits all that has been put in it; empty if nothing has. Rules leave it alone."""


@dataclass(frozen=True)
class Site:
    """One use of an op."""

    inputs: Sequence[Known]
    """Flat: a list argument gives one item per tensor."""
    attrs: Mapping[str, Any]
    output_count: int

    def shape(self, position: int) -> Shape:
        return self.inputs[position].shape

    def dims(self, position: int, rank: int | None = None) -> Dims:
        """An input's dimensions. Pass `rank` if the op fixes it; without one, an unknown rank ends the rule."""
        shape = self.shape(position)
        if shape is None and rank is not None:
            return (None,) * rank
        if shape is None:
            raise CannotTell
        if rank not in (None, len(shape)):
            raise ValueError(f"it needs rank {rank} where it has rank {len(shape)}")
        return shape

    def value(self, position: int) -> Array | None:
        return self.inputs[position].value

    def integer(self, position: int) -> int | None:
        """The value of an input that holds one integer."""
        items = self.items(position)
        return items[0] if items is not None and len(items) == 1 else None

    def items(self, position: int) -> Dims | None:
        """The elements of an integer scalar or vector, None for each unknown one; None if even the count is unknown."""
        known = self.inputs[position]
        if known.value is not None:
            return tuple(int(item) for item in known.value.ravel())
        if known.items is not None:
            return known.items
        count = element_count(known.shape)
        return (None,) * count if count is not None and count <= MAX_TRACKED_ITEMS else None

    def as_shape(self, position: int) -> Shape:
        """Reads an input as a shape, in which negative sizes are unknown."""
        items = self.items(position)
        return None if items is None else tuple(None if size is None or size < 0 else size for size in items)


MAX_TRACKED_ITEMS = 64
ShapeRule = Callable[[Site], Sequence[Shape | Known]]
CostRule = Callable[[Site, Sequence[Shape]], int | None]
"""Multiply-adds, given the site and its output shapes; None if a needed dimension is unknown."""


def element_count(shape: Shape) -> int | None:
    return None if shape is None or None in shape else math.prod(size or 0 for size in shape)


def merge_dims(first: Dim, second: Dim) -> Dim:
    """Joins two descriptions of one dimension."""
    if first is not None and second is not None and first != second:
        raise ValueError(f"dimensions {first} and {second} differ")
    return second if first is None else first


def merge_shapes(first: Shape, second: Shape) -> Shape:
    """Joins two descriptions of one shape."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(merge_dims(*pair) for pair in zip(first, second, strict=True))


def broadcast_shapes(first: Shape, second: Shape) -> Shape:
    if first is None or second is None:
        return None
    pairs = zip_longest(reversed(first), reversed(second), fillvalue=1)
    return tuple(b if a == 1 else a if b == 1 else merge_dims(a, b) for a, b in pairs)[::-1]


def same_as_input(*positions: int) -> ShapeRule:
    """Each output has the shape of the input at its position."""
    return lambda site: [site.shape(position) for position in positions]


def passes_through(position: int) -> ShapeRule:
    """The output is that input, with all that is known of it."""
    return lambda site: [site.inputs[position]]


def from_shape_input(position: int) -> ShapeRule:
    """The output's shape is the value of that input."""
    return lambda site: [site.as_shape(position)]


def fixed(*shapes: Shape) -> ShapeRule:
    return lambda site: shapes


def scalars(site: Site) -> list[Shape]:
    return [()] * site.output_count


def broadcast(site: Site) -> list[Shape]:
    shape: Shape = ()
    for known in site.inputs:
        shape = broadcast_shapes(shape, known.shape)
    return [shape]
