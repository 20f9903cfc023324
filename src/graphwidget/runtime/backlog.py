"""Lets observers hear of a run later, so that the run itself only has to note its values and the clock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from graphwidget.model import kinds
from graphwidget.runtime.execution import Action, action_for
from graphwidget.runtime.instructions import Instruction, Loop, Slots, conform
from graphwidget.runtime.kernels import FORWARDING_OPS, INTERPRETED_OPS, merge
from graphwidget.runtime.observer import Observer, Step
from graphwidget.runtime.recording import BYTES_PER_VALUE, size_of

_MOST_COMPUTED = 8
"""The arrays that a stretch makes before their size is looked at."""
_NO_NEW_MEMORY = INTERPRETED_OPS | kinds.SHARES_MEMORY


class Stretch:
    """Consecutive instructions that call nothing and write no variable, so their slots tell all that they did."""

    def __init__(self, instructions: Sequence[Instruction], used: set[int]) -> None:
        self.instructions = instructions
        self.actions = [_action(each, used) for each in instructions]
        self.frees = [slot for each in instructions for slot in each.frees]
        self._slots = list({slot for each in instructions for slot in (*each.inputs, *each.guards, *each.outputs)})
        self.gather = _gatherer(self._slots)
        self.computed = [slot for each in instructions if _computes(each) for slot in each.outputs]
        self.overhead = BYTES_PER_VALUE * sum(len(each.outputs) for each in instructions)

    def steps(self, values: Sequence[Any], clock: Sequence[float], frame: str, iteration: int) -> Iterator[Step]:
        slots: Any = dict(zip(self._slots, values, strict=True))
        for instruction, (started, ended) in zip(self.instructions, pairwise(clock), strict=True):
            task, inputs = instruction.task, [slots[slot] for slot in instruction.inputs]
            # A quick Merge leaves out the index that nothing reads.
            outputs = merge(*inputs) if task.op in kinds.MERGE else [slots[slot] for slot in instruction.outputs]
            dead = instruction.is_dead(slots)
            yield Step(
                task.instance, task.node, frame, iteration, inputs, outputs, 0 if dead else ended - started, dead
            )


@dataclass
class StretchedLoop:
    loop: Loop
    parts: "list[Part]"


Part = Stretch | StretchedLoop | Instruction


def stretched(items: Sequence[Instruction | Loop], used: set[int], references: set[int]) -> list[Part]:
    """`references` gathers the slots that may hold a variable, which has to be read at the time of the step."""
    parts: list[Part] = []
    waiting: list[Instruction] = []

    def end_stretch() -> None:
        if waiting:
            parts.append(Stretch(waiting.copy(), used))
            waiting.clear()

    for item in items:
        if isinstance(item, Loop):
            end_stretch()
            parts.append(StretchedLoop(item, stretched(item.items, used, references)))
            references.update(outer for inner, outer in item.exits if inner in references)
            continue
        passes_on = (slot in references for at, slot in enumerate(item.inputs) if at not in item.to_read)
        if any(passes_on) or item.task.op in kinds.REF_VARIABLE or _declares_reference(item):
            references.update(item.outputs)
        if references.isdisjoint((*item.inputs, *item.outputs)) and _is_plain(item):
            if _computes(item) and sum(map(_computes, waiting)) == _MOST_COMPUTED:
                end_stretch()
            waiting.append(item)
        else:
            end_stretch()
            parts.append(item)
    end_stretch()
    if parts and isinstance(parts[-1], Stretch):
        parts[-1].frees.clear()  # the slots are about to be dropped or filled again
    return parts


def _declares_reference(item: Instruction) -> bool:
    op_def = item.task.instance.body.op_def(item.task.node)
    return op_def is not None and any(arg.is_ref for arg in op_def.output_arg)


def _is_plain(item: Instruction) -> bool:
    task = item.task
    writes = task.op in kinds.WRITE or task.op in kinds.OPTIMIZER_STEP
    makes_strings = _computes(item) and any(dtype == np.dtype(object) for dtype in item.dtypes)  # of hidden sizes
    return not (writes or makes_strings or task.instance.body.callees(task.node))


def _computes(item: Instruction) -> bool:
    return bool(item.outputs) and item.task.op not in _NO_NEW_MEMORY


def _action(item: Instruction, used: set[int]) -> Action:
    op, is_simple = item.task.op, len(item.outputs) == 1 and not item.guards and item.mark is None
    if is_simple and len(item.inputs) == 1 and (op in FORWARDING_OPS or op == "Identity"):
        (source,), (target,) = item.inputs, item.outputs

        def hand_on(slots: Slots) -> None:
            slots[target] = slots[source]

        return hand_on
    if is_simple and op == "Const":
        return partial(_put, item.outputs[0], cache(lambda: conform(item.kernel([])[0], item.dtypes[0])))
    return action_for(item, used)


def _put(slot: int, value: Callable[[], Any], slots: Slots) -> None:
    slots[slot] = value()


def _gatherer(slots: list[int]) -> Callable[[Slots], Sequence[Any]]:
    """An itemgetter gives a tuple only for two or more."""
    return itemgetter(*slots) if len(slots) > 1 else lambda values: [values[slot] for slot in slots]


@dataclass
class Backlog:
    """Holds steps for its observers until `catch_up`. As a run's only observer, it is given whole stretches."""

    observers: Sequence[Observer]
    allowance: Callable[[], int]
    """How many bytes may wait. It is asked whenever the observers have had to catch up, and may stop the run."""
    room: int = 0
    entries: list[Step | tuple[Stretch, Sequence[Any], list[float], str, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.room = self.allowance()

    def __call__(self, step: Step) -> None:
        self.entries.append(step)
        values = (*step.outputs, *(after for _, _, after in step.assignments))
        self.room -= sum(BYTES_PER_VALUE + size_of(each) for each in values if isinstance(each, np.ndarray))
        if self.room < 0:
            self.make_room()

    def make_room(self) -> None:
        self.catch_up()
        self.room = self.allowance()

    def catch_up(self) -> None:
        entries, self.entries = self.entries, []
        for entry in entries:
            for step in [entry] if isinstance(entry, Step) else entry[0].steps(*entry[1:]):
                for observer in self.observers:
                    observer(step)
