"""Runs a plan that nobody observes, with as little work per node as Python allows.

`Instruction.run` can do anything. The common forms get a closure that does the same without its lists and loops.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Protocol

import numpy as np

from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.ops.binding import as_value
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.instructions import Instruction, Loop, Slots, conform, failure
from graphwidget.runtime.kernels import switch
from graphwidget.runtime.observer import Pulse

Action = Callable[[Slots], None]


class Paced(Protocol):
    pulse: Pulse | None


def compile_items(items: Sequence[Instruction | Loop], wanted: set[int], owner: Paced) -> Action:
    """`wanted` are the slots that something reads."""
    steps = [
        (
            partial(item.turn, run_iteration=compile_items(item.items, wanted, owner))
            if isinstance(item, Loop)
            else action_for(item, wanted),
            item.frees,
            item,
        )
        for item in items
    ]

    def run(slots: Slots) -> None:
        if owner.pulse:
            owner.pulse.beat()
        for action, frees, item in steps:
            try:
                action(slots)
            except Exception as error:
                if isinstance(error, RunError) or isinstance(item, Loop):
                    raise
                raise failure(item.task, error) from error
            for slot in frees:
                slots[slot] = None

    return run


def action_for(item: Instruction, wanted: set[int]) -> Action:
    if item.mark is not None:
        return item.run
    if item.task.op in kinds.MERGE and len(item.inputs) == 2 and not item.to_read and item.outputs[1] not in wanted:
        return _merge(item.inputs[0], item.inputs[1], item.outputs[0])
    if item.ignores_dead:
        return item.run
    if item.task.op == "Const" and len(item.guards) == 1 and item.kernel.output_is_list == (False,):
        return _constant(conform(item.kernel.call(), item.dtypes[0]), item.guards[0], item.outputs[0])
    if item.task.op in kinds.SWITCH and not item.to_read:
        action = _switch(*item.inputs, *item.outputs)
    elif item.kernel.output_is_list == (False,) and len(item.outputs) == 1 and item.inputs:
        action = {1: _unary, 2: _binary}.get(len(item.inputs), _n_ary)(_flat_call(item), item)
    elif item.kernel.output_is_list == (True,) and item.task.op in kinds.SPLIT and item.is_pure:
        action = _splitting(_flat_call(item), item)
    else:
        action = _general(item)
    return _guarded(action, item) if item.guards else action


def _guarded(action: Action, item: Instruction) -> Action:
    guards = item.guards

    def run(slots: Slots) -> None:
        for guard in guards:
            if slots[guard] is None:
                return item.skip(slots)
        return action(slots)

    return run


def _merge(first: int, second: int, output: int) -> Action:
    def run(slots: Slots) -> None:
        value = slots[first]
        slots[output] = slots[second] if value is None else value

    return run


def _switch(data: int, predicate: int, if_false: int, if_true: int) -> Action:
    def run(slots: Slots) -> None:
        value, choice = slots[data], slots[predicate]
        slots[if_false], slots[if_true] = (None, None) if value is None or choice is None else switch(value, choice)

    return run


def _constant(value: Any, guard: int, output: int) -> Action:
    """Each constant of a branch or a loop's body has a control edge that tells whether it is taken."""

    def run(slots: Slots) -> None:
        slots[output] = None if slots[guard] is None else value

    return run


def _flat_call(item: Instruction) -> Callable[..., Any]:
    """The kernel as a function of one argument per input slot."""
    call, pickers, positions = item.kernel.call, item.kernel.pickers, item.to_read

    def prepare_and_call(*values: Any) -> Any:
        arguments = list(values)
        for position in positions:
            if type(cell := arguments[position]) is Cell:
                arguments[position] = cell.read()
        return call(*(arguments if pickers is None else [arguments[picker] for picker in pickers]))

    return call if pickers is None and not positions else prepare_and_call


def _unary(call: Callable[..., Any], item: Instruction) -> Action:
    (source,), (output,), (dtype,) = item.inputs, item.outputs, item.dtypes

    def run(slots: Slots) -> None:
        value = slots[source]
        if value is not None:
            value = call(value)
            if type(value) is not np.ndarray or value.dtype is not dtype:
                value = conform(value, dtype)
        slots[output] = value

    return run


def _binary(call: Callable[..., Any], item: Instruction) -> Action:
    (first, second), (output,), (dtype,) = item.inputs, item.outputs, item.dtypes

    def run(slots: Slots) -> None:
        left, right = slots[first], slots[second]
        if left is None or right is None:
            slots[output] = None
        else:
            value = call(left, right)
            slots[output] = value if type(value) is np.ndarray and value.dtype is dtype else conform(value, dtype)

    return run


def _n_ary(call: Callable[..., Any], item: Instruction) -> Action:
    gather, (output,), (dtype,) = itemgetter(*item.inputs), item.outputs, item.dtypes

    def run(slots: Slots) -> None:
        arguments = gather(slots)
        for argument in arguments:
            if argument is None:
                slots[output] = None
                return
        value = call(*arguments)
        slots[output] = value if type(value) is np.ndarray and value.dtype is dtype else conform(value, dtype)

    return run


def _splitting(call: Callable[..., Any], item: Instruction) -> Action:
    """The pieces have their input's dtype."""
    inputs, outputs = item.inputs, item.outputs

    def run(slots: Slots) -> None:
        arguments = [slots[slot] for slot in inputs]
        for argument in arguments:
            if argument is None:
                return item.skip(slots)
        for slot, piece in zip(outputs, call(*arguments), strict=True):
            slots[slot] = piece if type(piece) is np.ndarray else as_value(piece)
        return None

    return run


def _general(item: Instruction) -> Action:
    inputs = item.inputs

    def run(slots: Slots) -> None:
        for slot in inputs:
            if slots[slot] is None:
                return item.skip(slots)
        return item.perform(slots)

    return run
