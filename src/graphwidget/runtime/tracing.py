"""Runs a plan one node at a time, and tells the observers about each."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from graphwidget.errors import RunError
from graphwidget.ops.state.cell import Assignment, Cell, Journal
from graphwidget.runtime.backlog import Backlog, Part, Stretch, StretchedLoop
from graphwidget.runtime.instructions import Instruction, Loop, Slots, failure
from graphwidget.runtime.observer import Observer, Step


class ObserverError(BaseException):
    """Carries an observer's own exception past the handlers that would blame it on a node."""


class Tracer:
    def __init__(self, observers: Sequence[Observer], journal: Journal) -> None:
        self._observers = observers
        self._journal = journal
        self.backlog = observers[0] if len(observers) == 1 and isinstance(observers[0], Backlog) else None
        self.frame = ""
        self.iteration = 0

    def run(self, items: Sequence[Instruction | Loop], slots: Slots) -> None:
        for item in items:
            if isinstance(item, Loop):
                self._turn(item, slots, partial(self.run, item.items))
            else:
                self._report(self._step(item, slots))
            for slot in item.frees:
                slots[slot] = None

    def run_ahead(self, parts: Sequence[Part], slots: Slots) -> None:
        """Leaves in the backlog what the observers will be told. Each line here counts in a loop of small ops."""
        backlog = self.backlog
        assert backlog
        for part in parts:
            if type(part) is Stretch:
                clock = [perf_counter()]
                try:
                    for action in part.actions:
                        action(slots)
                        clock.append(perf_counter())
                except RunError:
                    raise
                except Exception as error:
                    raise failure(part.instructions[len(clock) - 1].task, error) from error
                backlog.entries.append((part, part.gather(slots), clock, self.frame, self.iteration))
                room = backlog.room - part.overhead
                for slot in part.computed:
                    room -= getattr(slots[slot], "nbytes", 0)
                backlog.room = room
                if room < 0:
                    backlog.make_room()
                frees: Sequence[int] = part.frees
            elif isinstance(part, StretchedLoop):
                self._turn(part.loop, slots, partial(self.run_ahead, part.parts))
                frees = part.loop.frees
            else:
                assert isinstance(part, Instruction)
                backlog(self._step(part, slots))
                frees = part.frees
            for slot in frees:
                slots[slot] = None

    def _turn(self, loop: Loop, slots: Slots, run_items: Callable[[Slots], None]) -> None:
        outer, iterations = (self.frame, self.iteration), itertools.count()

        def run_iteration(slots: Slots) -> None:
            self.frame, self.iteration = loop.name, next(iterations)
            run_items(slots)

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
        started = perf_counter()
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
        seconds = perf_counter() - started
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
