"""Runs a plan one node at a time, and tells the observers about each."""

import itertools
import time
from collections.abc import Sequence
from typing import Any

from graphwidget.errors import RunError
from graphwidget.ops.state.cell import Assignment, Cell, Journal
from graphwidget.runtime.instructions import Instruction, Loop, Slots, failure
from graphwidget.runtime.observer import Observer, Step


class ObserverError(BaseException):
    """Carries an observer's own exception past the handlers that would blame it on a node."""


class Tracer:
    def __init__(self, observers: Sequence[Observer], journal: Journal) -> None:
        self._observers = observers
        self._journal = journal
        self.frame = ""
        self.iteration = 0

    def run(self, items: Sequence[Instruction | Loop], slots: Slots) -> None:
        for item in items:
            if isinstance(item, Loop):
                self._turn(item, slots)
            else:
                self._report(self._step(item, slots))
            for slot in item.frees:
                slots[slot] = None

    def _turn(self, loop: Loop, slots: Slots) -> None:
        outer, iterations = (self.frame, self.iteration), itertools.count()

        def run_iteration(slots: Slots) -> None:
            self.frame, self.iteration = loop.name, next(iterations)
            self.run(loop.items, slots)

        loop.turn(slots, run_iteration)
        self.frame, self.iteration = outer

    def _step(self, instruction: Instruction, slots: Slots) -> Step:
        task, frame, iteration = instruction.task, self.frame, self.iteration
        inputs = _peek([slots[slot] for slot in instruction.inputs])
        if instruction.is_dead(slots):
            instruction.skip(slots)
            outputs: list[Any] = [None] * len(instruction.outputs)
            return Step(task.instance, task.node, frame, iteration, inputs, outputs, 0.0, dead=True)
        assignments: list[Assignment] = []
        outer_entries, self._journal.entries = self._journal.entries, assignments
        started = time.perf_counter()
        try:
            instruction.perform(slots)
            if instruction.shows_variable and (cell := slots[instruction.outputs[0]]).initialized:
                cell.read()
        except RunError:
            raise
        except Exception as error:
            raise failure(task, error) from error
        finally:
            self._journal.entries = outer_entries
        seconds = time.perf_counter() - started
        self.frame, self.iteration = frame, iteration  # a While op moves them
        outputs = [slots[slot] for slot in instruction.outputs]
        return Step(task.instance, task.node, frame, iteration, inputs, _peek(outputs), seconds, False, assignments)

    def _report(self, step: Step) -> None:
        try:
            for observer in self._observers:
                observer(step)
        except Exception as error:
            raise ObserverError from error


def _peek(values: Sequence[Any]) -> list[Any]:
    """Reads references. One that has no value yet stays as it is, since None would mean dead."""
    return [
        each.value if type(each) is Cell and not each.is_resource and each.value is not None else each
        for each in values
    ]
