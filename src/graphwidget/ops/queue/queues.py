"""Queues. A run is one thread, so what would wait for another thread is an error."""

import bisect
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape, shape_text
from graphwidget.ops.array.constants import zeros
from graphwidget.ops.context import Context
from graphwidget.ops.control.elements import index_of, joined_shape, rows_of
from graphwidget.ops.registry import K, op
from graphwidget.ops.shapes import Known, ShapeRule, Site, scalars

Element = Sequence[Array]
_NAMING = ["container", "shared_name"]  # the context reads these
_WAITING = ["timeout_ms"]


@dataclass(eq=False)
class Queue:
    """First in, first out."""

    name: str
    dtypes: Sequence[str]
    shapes: Sequence[Shape]
    """Empty if the queue takes any shapes."""
    capacity: int
    reserve: int = 0
    """How many elements must stay behind while the queue is open."""
    closed: bool = False
    elements: deque[Element] = field(default_factory=deque)

    def enqueue(self, elements: Sequence[Element]) -> None:
        if self.closed:
            raise ValueError(f'the queue "{self.name}" is closed')
        for element in elements:
            if len(element) != len(self.dtypes):
                raise ValueError(f"the queue takes {len(self.dtypes)} components, not {len(element)}")
            for shape, value in zip(self.shapes, element, strict=False):
                joined_shape(shape, value.shape)
        if 0 <= self.capacity < len(self.elements) + len(elements):
            raise ValueError(
                f'it would block for ever: the queue "{self.name}" holds {len(self.elements)} of at most '
                f"{self.capacity} elements, so {len(elements)} more do not fit. Run a dequeue first"
            )
        for element in elements:
            self._put(element)

    def dequeue(self, count: int, accepts_fewer: bool = False) -> list[Element]:
        held = len(self.elements)
        if count < 0:
            raise ValueError(f"it cannot take {count} elements")
        if not self.closed and count and held < count + self.reserve:
            kept = f", of which it must keep {self.reserve}" if self.reserve else ""
            raise ValueError(
                f'it would block for ever: it takes {count} from the queue "{self.name}", which holds {held}{kept}. '
                "Run an enqueue op first, or feed this node's outputs"
            )
        if held < count and not (accepts_fewer and held):
            raise ValueError(f'the queue "{self.name}" is closed, and holds {held} of the {count} elements asked for')
        return [self._take() for _ in range(min(count, held))]

    def _put(self, element: Element) -> None:
        self.elements.append(element)

    def _take(self) -> Element:
        return self.elements.popleft()


@dataclass(eq=False)
class ShuffleQueue(Queue):
    random: "np.random.Generator" = field(kw_only=True)

    def _take(self) -> Element:
        self.elements.rotate(int(self.random.integers(len(self.elements))))
        return self.elements.popleft()


class PriorityQueue(Queue):
    def _put(self, element: Element) -> None:
        bisect.insort(self.elements, element, key=lambda each: int(each[0]))


def _versions(name: str) -> list[str]:
    return [name, f"{name}V2"]


def _queue_op(name: str, *leading: Shape, ignores: Sequence[str] = (), summary: str | None = None) -> Callable[[K], K]:
    """Registers both versions. The older one's handle is a pair of strings."""

    def register(kernel: K) -> K:
        for version, shape in zip(_versions(name), [(2,), ()], strict=True):
            op(version, shape=_handle_shape(shape, leading), ignores=[*_NAMING, *ignores], summary=summary)(kernel)
        return kernel

    return register


def _handle_shape(shape: Shape, leading: Sequence[Shape]) -> ShapeRule:
    def rule(site: Site) -> list[Known]:
        shapes = site.attrs["shapes"] or [None] * len(site.attrs["component_types"])
        return [Known(shape, holds=(*leading, *shapes))]

    return rule


def _dequeued_shapes(site: Site, *rows: int | None) -> list[Shape]:
    holds = site.inputs[0].holds or [None] * site.output_count
    return [None if shape is None else (*rows, *shape) for shape in holds]


@_queue_op("FIFOQueue")
@_queue_op("PaddingFIFOQueue", summary="Holds tensors first in, first out, and pads a batch of them with zeros.")
def fifo_queue(*, component_types: list[str], shapes: list[Shape], capacity: int, context: Context) -> Queue:
    """Holds tensors from run to run, first in, first out."""
    return context.resource(lambda: Queue(context.node_name, component_types, shapes, capacity))


@_queue_op("RandomShuffleQueue", ignores=["seed", "seed2"])
def shuffle_queue(
    *, component_types: list[str], shapes: list[Shape], capacity: int, min_after_dequeue: int, context: Context
) -> Queue:
    """Holds tensors from run to run, and gives them back in a random order."""
    settings = (context.node_name, component_types, shapes, capacity, min_after_dequeue)
    return context.resource(lambda: ShuffleQueue(*settings, random=context.random()))


@_queue_op("PriorityQueue", ())
def priority_queue(*, component_types: list[str], shapes: list[Shape], capacity: int, context: Context) -> Queue:
    """Holds tensors from run to run, and gives back the one with the lowest priority number first."""
    all_shapes = [(), *shapes] if shapes or not component_types else []
    return context.resource(lambda: PriorityQueue(context.node_name, ["int64", *component_types], all_shapes, capacity))


@op(*_versions("QueueEnqueue"), ignores=_WAITING)
def enqueue(queue: Queue, components: list[Array]) -> None:
    """Puts one element in a queue."""
    queue.enqueue([components])


@op(*_versions("QueueEnqueueMany"), ignores=_WAITING)
def enqueue_many(queue: Queue, components: list[Array]) -> None:
    """Puts each row of a batch in a queue."""
    columns = [rows_of(component) for component in components]
    if len(set(map(len, columns))) > 1:
        shapes = ", ".join(shape_text(component.shape) for component in components)
        raise ValueError(f"the components must have equally many rows, but have the shapes {shapes}")
    queue.enqueue(list(zip(*columns, strict=True)))


@op(*_versions("QueueDequeue"), shape=_dequeued_shapes, ignores=_WAITING)
def dequeue(queue: Queue) -> Element:
    """Takes one element from a queue."""
    return queue.dequeue(1)[0]


def _batch(queue: Queue, count: Array, accepts_fewer: bool) -> list[Array]:
    if not queue.shapes:
        raise ValueError(f'the queue "{queue.name}" declares no shapes, so it cannot give batches')
    elements = queue.dequeue(index_of(count, "the count"), accepts_fewer)
    return [
        _padded([element[position] for element in elements], shape or (), dtype)
        for position, (shape, dtype) in enumerate(zip(queue.shapes, queue.dtypes, strict=True))
    ]


def _padded(values: list[Array], shape: tuple[int | None, ...], dtype: str) -> Array:
    sizes = [max((value.shape[axis] for value in values), default=size or 0) for axis, size in enumerate(shape)]
    batch = zeros([len(values), *sizes], numpy_dtype(dtype))
    for row, value in enumerate(values):
        batch[row, ...][tuple(slice(size) for size in value.shape)] = value
    return batch


@op(*_versions("QueueDequeueMany"), shape=lambda site: _dequeued_shapes(site, site.integer(1)), ignores=_WAITING)
def dequeue_many(queue: Queue, count: Array) -> list[Array]:
    """Takes a batch of elements from a queue."""
    return _batch(queue, count, accepts_fewer=False)


@op(*_versions("QueueDequeueUpTo"), shape=lambda site: _dequeued_shapes(site, None), ignores=_WAITING)
def dequeue_up_to(queue: Queue, count: Array) -> list[Array]:
    """Takes a batch of elements from a queue, or what is left of a closed one."""
    return _batch(queue, count, accepts_fewer=True)


@op(*_versions("QueueSize"), shape=scalars)
def size(queue: Queue) -> Array:
    """Gives the number of elements in a queue."""
    return np.array(len(queue.elements), np.int32)


@op(*_versions("QueueClose"), ignores=["cancel_pending_enqueues"])
def close(queue: Queue) -> None:
    """Stops a queue from taking more elements."""
    queue.closed = True


@op(*_versions("QueueIsClosed"), shape=scalars)
def is_closed(queue: Queue) -> Array:
    """Tells whether a queue is closed."""
    return np.array(queue.closed)


@op("FakeQueue")
def fake_queue(queue: Any) -> Any:
    """Gives a queue's handle in the form that older ops take."""
    return queue
