"""What the builder remembers of the nodes that it has written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from graphwidget.build import Output
from graphwidget.model.tensors import Shape
from graphwidget.ops.shapes import Known


@dataclass(eq=False)
class Block:
    """A loop, or one branch of a cond. Its nodes are in the main graph, as TensorFlow 1 writes them."""

    name: str
    outer: "Block | None"
    is_loop: bool
    carry_in: "Callable[[Value], Value]"
    """Writes the Enter or the Switch for a tensor of the outer block."""
    pivot: str = ""
    """A node that runs just when the block does. Those that no input would hold in the block wait for it."""
    carried: "dict[Value, Value]" = field(default_factory=dict)


@dataclass(eq=False)
class Written:
    name: str
    op: str
    block: Block | None
    awaited: frozenset[str] = frozenset()
    """The control dependencies that it is known to run after."""
    outputs: "list[Value]" = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Value(Output):
    written: Written = field(repr=False)
    known: Known
    is_ref: bool = False

    @property
    def shape(self) -> Shape:
        return self.known.shape


@dataclass(frozen=True)
class VariableFacts:
    dtype: str
    """Of what it holds, as is the shape."""
    shape: Shape
    trainable: bool
    snapshot: Value | None
    """The node that reads it for everyone, as "w/read" does."""


def holds_value(given: Any) -> bool:
    return any(map(holds_value, given)) if isinstance(given, list | tuple) else isinstance(given, Value)


def map_leaves(change: Callable[[Any], Any], given: Any) -> Any:
    """The same lists, tuples and dicts around changed items."""
    if isinstance(given, dict):
        return {key: map_leaves(change, item) for key, item in given.items()}
    if isinstance(given, list | tuple):
        items = [map_leaves(change, item) for item in given]
        return items if isinstance(given, list) else getattr(given, "_make", tuple)(items)
    return change(given)


def leaves(given: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, given)
    return found
