"""The parts of a plan, and how each is carried out on the slots of one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from graphwidget.errors import GraphError, RunError
from graphwidget.ops.binding import Binding, as_value
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.pruning import Task

Slots = list[Any]


def failure(task: Task, error: BaseException) -> RunError:
    """The error for a task that raised `error`."""
    if isinstance(error, RecursionError):
        reason = "its function calls are nested too deeply"
    elif isinstance(error, MemoryError):
        reason = f"there is not enough memory. {error}"
    elif isinstance(error, NotImplementedError):
        reason = (
            f'{str(error).rstrip(".")}. The built-in engine cannot do this; feed the output or use engine="tensorflow"'
        )
    elif isinstance(error, ValueError | IndexError | GraphError):
        reason = str(error)
    else:
        reason = f"{type(error).__name__}: {error}"
    op = task.instance.body.ops[task.node]
    return RunError(f'"{task.path}" ({op}) failed: {reason.rstrip(". ")}.', task.path)


def conform(result: Any, dtype: np.dtype[Any] | None) -> Any:
    """Gives a kernel's result the dtype that the graph declares, which NumPy's promotion rules may have changed."""
    result = as_value(result)
    if dtype is not None and isinstance(result, np.ndarray) and result.dtype != dtype:
        return result.astype(dtype)
    return result


def read(value: Any) -> Any:
    return value.read() if type(value) is Cell else value


@dataclass(eq=False, slots=True)
class Instruction:
    task: Task
    kernel: Binding
    inputs: Sequence[int]
    outputs: Sequence[int]
    dtypes: Sequence[np.dtype[Any] | None]
    to_read: Sequence[int]
    """Positions of inputs that may be variables, to be read first."""
    guards: Sequence[int]
    """The slots of control inputs that may be dead."""
    mark: int | None
    """A slot that shows whether it ran, if its outputs do not."""
    ignores_dead: bool
    shows_variable: bool
    """It declares a variable that the run reads, so observers are shown the value from the start."""
    is_pure: bool
    """Its outputs depend on nothing but its inputs, and its kernel is the built-in one."""
    is_read: bool
    """It only gives the value of the variable whose handle it takes."""
    frees: tuple[int, ...] = ()

    def is_dead(self, slots: Slots) -> bool:
        if self.ignores_dead:
            return bool(self.inputs) and all(slots[slot] is None for slot in self.inputs)
        return any(slots[slot] is None for slot in (*self.inputs, *self.guards))

    def skip(self, slots: Slots) -> None:
        for slot in self.outputs:
            slots[slot] = None
        if self.mark is not None:
            slots[self.mark] = None

    def perform(self, slots: Slots) -> None:
        arguments = [slots[slot] for slot in self.inputs]
        for position in self.to_read:
            arguments[position] = read(arguments[position])
        results = self.kernel(arguments)
        if len(results) != len(self.outputs):
            raise ValueError(f"it gave {len(results)} outputs where the graph declares {len(self.outputs)}")
        for slot, result, dtype in zip(self.outputs, results, self.dtypes, strict=True):
            slots[slot] = result if type(result) is np.ndarray and result.dtype is dtype else conform(result, dtype)
        if self.mark is not None:
            slots[self.mark] = True

    def run(self, slots: Slots) -> None:
        if self.is_dead(slots):
            self.skip(slots)
        else:
            self.perform(slots)


@dataclass(eq=False)
class Loop:
    """The nodes between a loop's Enter and Exit nodes. Iterations run one after another."""

    name: str
    items: list["Instruction | Loop"] = field(default_factory=list)
    entries: Sequence[int] = ()
    """Slots that are alive in the first iteration only."""
    carries: list[tuple[int, int]] = field(default_factory=list)
    """For each NextIteration, the slot that one iteration fills and the slot that the next one reads."""
    exits: list[tuple[int, int]] = field(default_factory=list)
    """For each Exit, its slot inside the loop and its slot outside."""
    frees: tuple[int, ...] = ()

    @cached_property
    def outputs(self) -> list[int]:
        return [outside for _, outside in self.exits]

    def turn(self, slots: Slots, run_iteration: Callable[[Slots], None]) -> None:
        for slot in self.outputs:
            slots[slot] = None
        goes_on = True
        while goes_on:
            run_iteration(slots)
            for inside, outside in self.exits:
                if slots[inside] is not None:
                    slots[outside] = slots[inside]
            goes_on = False
            for (_, target), value in zip(self.carries, [slots[source] for source, _ in self.carries], strict=True):
                slots[target] = value
                goes_on = goes_on or value is not None
            for slot in self.entries:
                slots[slot] = None


def slots_read(item: Instruction | Loop) -> Iterator[int]:
    if isinstance(item, Loop):
        yield from (slot for slot, _ in (*item.carries, *item.exits))
        yield from (slot for inner in item.items for slot in slots_read(inner))
    else:
        yield from (*item.inputs, *item.guards)
