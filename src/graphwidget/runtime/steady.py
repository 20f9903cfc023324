"""Takes the work that depends only on variables out of a run, and does it again only when one of them has changed.

A variable's array is replaced and never altered, so comparing identities is enough. Each function has a plan of its
own, so this also takes such work out of a loop's body.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter, is_
from typing import Any

import numpy as np

from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.instructions import Instruction, Loop, Slots

MAX_KEPT_BYTES = 64 * 2**20  # a larger result is made again by each run, so that plans stay small

Memo = dict["Steady", tuple[list[Any], list[tuple[int, Any]]]]
"""The variables' values, and what each slot was given for them."""

_value_of = attrgetter("value")


@dataclass(eq=False)
class Steady:
    instructions: list[Instruction] = field(default_factory=list)
    variables: list[int] = field(default_factory=list)
    """The slots of those that the instructions read."""
    results: Sequence[int] = ()
    """The slots that the rest of the plan reads."""

    def fill(self, slots: Slots, memo: Memo) -> None:
        cells, known = [slots[slot] for slot in self.variables], memo.get(self)
        if known is not None and all(map(is_, map(_value_of, cells), known[0])):
            for slot, value in known[1]:
                slots[slot] = value
            return
        memo.pop(self, None)
        for instruction in self.instructions:
            instruction.perform(slots)
            for slot in instruction.frees:
                slots[slot] = None
        values, results = list(map(_value_of, cells)), [(slot, slots[slot]) for slot in self.results]
        held = set(map(id, values))
        if all(id(value) in held or getattr(value, "nbytes", 0) <= MAX_KEPT_BYTES for _, value in results):
            memo[self] = values, results


def split_steady(
    items: Sequence[Instruction | Loop], start: Slots, feeds: Sequence[int]
) -> tuple[Steady, list[Instruction | Loop], set[int]]:
    """For a plan that writes no variable. Returns the steady work, the rest, and all the slots that are steady."""
    cells = {slot for slot, value in enumerate(start) if type(value) is Cell}
    constants = {slot for slot, value in enumerate(start) if type(value) is np.ndarray}
    handles, slots = cells.union(feeds), cells | constants
    steady, rest = Steady(), list[Instruction | Loop]()
    for item in items:
        if isinstance(item, Loop) or item.guards or item.mark is not None:
            rest.append(item)
        elif item.is_read and item.inputs[0] in handles:
            steady.variables.append(item.inputs[0])
            steady.instructions.append(item)
            slots.update(item.outputs)
        elif item.is_pure and slots.issuperset(item.inputs) and not constants.issuperset(item.inputs):
            steady.variables += cells.intersection(item.inputs)
            steady.instructions.append(item)
            slots.update(item.outputs)
        else:
            rest.append(item)
    return steady, rest, slots
