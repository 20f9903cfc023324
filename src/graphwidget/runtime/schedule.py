"""Puts tasks in the order in which they run, with each loop as one item."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.ops.registry import all_ops
from graphwidget.runtime.dataflow import Facts, Frame, producers
from graphwidget.runtime.pruning import FEED, Task

# These would wait for other ops in TensorFlow, so everything else that can run goes first.
_WAITING_OPS = kinds.DEQUEUE | {"MutexLock"}
READING_OPS = kinds.RESOURCE_READ | kinds.INITIALIZED_CHECK | kinds.SHAPE_READ
_VARIABLE_SOURCES = kinds.VARIABLE | {FEED}


@dataclass(eq=False)
class Block:
    """The whole run, or one loop."""

    frame: Frame
    items: list["Task | Block"] = field(default_factory=list)


Item = Task | Block


def schedule(facts: dict[Task, Facts], initializers: Collection[Task] = ()) -> Block:
    """Where the edges leave a choice, a variable is read before it is written, except by its initializer.

    That is the order which training graphs count on. Otherwise the file's order decides.
    """
    blocks: dict[Frame, Block] = {(): Block(())}
    sorters: dict[Frame, _Sorter] = defaultdict(_Sorter)

    def item_at(task: Task, depth: int) -> Item:
        frame = facts[task].frame
        if len(frame) == depth:
            return task
        return blocks.setdefault(frame[: depth + 1], Block(frame[: depth + 1]))

    for task, own in facts.items():
        if task.op == FEED:
            continue
        reads, writes = _variables_used(task, facts)
        for depth in range(len(own.frame) + 1):
            sorters[own.frame[:depth]].add(item_at(task, depth), task, reads, () if task in initializers else writes)
        for source in producers(task):
            shared = _shared_frame(facts[source].frame, own.frame)
            sorters[shared].connect(item_at(source, len(shared)), item_at(task, len(shared)))
    for frame, sorter in sorters.items():
        blocks[frame].items = list(sorter.sort())
    return blocks[()]


def _shared_frame(first: Frame, second: Frame) -> Frame:
    while first != second[: len(first)]:
        first = first[:-1]
    return first


def _variables_used(task: Task, facts: dict[Task, Facts]) -> tuple[list[Task], list[Task]]:
    """The variables that a task reads and those that it may write, each as the task that declares it."""
    reads: list[Task] = []
    writes: list[Task] = []
    if task.op in kinds.PASS_THROUGH:
        return reads, writes
    entry = all_ops().get(task.op)
    may_write = task.op not in READING_OPS and (entry is None or entry.family in ("state", "control"))
    for position, (source, port) in enumerate(task.inputs):
        given = facts.get(source)
        if given is None or given.origin is None or given.origin.op not in _VARIABLE_SOURCES:
            continue
        is_handle = given.dtypes[port] == "resource"
        if is_handle or given.gives_ref:
            takes_variable = is_handle or position in facts[task].ref_inputs
            (writes if takes_variable and may_write else reads).append(given.origin)
    return reads, writes


class _Sorter:
    """Orders the items of one block."""

    def __init__(self) -> None:
        self._ranks: dict[Item, tuple[int, int]] = {}
        self._reads: dict[Item, set[Task]] = defaultdict(set)
        self._writes: dict[Item, set[Task]] = defaultdict(set)
        self._consumers: dict[Item, list[Item]] = defaultdict(list)
        self._waiting: Counter[Item] = Counter()
        self._readers: Counter[Task] = Counter()
        self._held: dict[Task, list[Item]] = defaultdict(list)
        self._queue: list[tuple[int, tuple[int, int], Item]] = []
        self._entries: set[tuple[int, Item]] = set()

    def add(self, item: Item, task: Task, reads: Collection[Task], writes: Collection[Task]) -> None:
        self._ranks.setdefault(item, (task.node, len(self._ranks)))
        if reads:
            self._reads[item].update(reads)
        if writes:
            self._writes[item].update(writes)

    def connect(self, source: Item, target: Item) -> None:
        if source is not target:
            self._consumers[source].append(target)
            self._waiting[target] += 1

    def sort(self) -> Iterator[Item]:
        for item, variables in self._reads.items():
            variables -= self._writes.get(item, set())
            self._readers.update(variables)
        for item in self._ranks:
            if not self._waiting[item]:
                self._offer(item)
        done: set[Item] = set()
        while self._queue:
            item = heapq.heappop(self._queue)[2]
            if item not in done:
                done.add(item)
                self._finish(item)
                yield item
        if stuck := [item for item in self._ranks if item not in done and isinstance(item, Block)]:
            raise RunError(f'The loop "{stuck[0].frame[-1]}" needs its own results before it can start.')

    def _offer(self, item: Item) -> None:
        """Queues an item whose inputs are ready. One that is held back by a reader is offered again after it."""
        unread = next((variable for variable in self._writes.get(item, ()) if self._readers[variable]), None)
        if unread is not None:
            self._held[unread].append(item)
        delay = 2 if isinstance(item, Task) and item.op in _WAITING_OPS else int(unread is not None)
        if (delay, item) not in self._entries:
            self._entries.add((delay, item))
            heapq.heappush(self._queue, (delay, self._ranks[item], item))

    def _finish(self, item: Item) -> None:
        for variable in self._reads.get(item, ()):
            self._readers[variable] -= 1
            if not self._readers[variable]:
                for writer in self._held.pop(variable, ()):
                    self._offer(writer)
        for consumer in self._consumers.get(item, ()):
            self._waiting[consumer] -= 1
            if not self._waiting[consumer]:
                self._offer(consumer)
