"""Keeps a widget's snapshot up to date, recording only the parts that a change has outdated."""

from collections.abc import Callable
from dataclasses import dataclass

from graphwidget.scheduler import Scheduler, Steps, Task, Urgency, finish
from graphwidget.view.picture.messages import Options
from graphwidget.view.running.controller import RunController
from graphwidget.view.settings import Colouring, Packed
from graphwidget.view.snapshot.last_run import ended_job
from graphwidget.view.snapshot.recorder import RECORDED_COLOURINGS, Recorder
from graphwidget.view.view import View

MOST_SAVED_NODES = 10_000
_MOST_RUN_BYTES = 1_000_000
"""Before compression."""


@dataclass(frozen=True)
class Subject:
    """What the widget shows."""

    view: View
    generation: int
    options: Options
    colouring: Colouring


class SnapshotUpdater:
    def __init__(self, scheduler: Scheduler, publish: Callable[[str, Packed], None]) -> None:
        """`publish` takes a trait's name and value."""
        self._scheduler = scheduler
        self._publish = publish
        self._recorders: dict[int, Recorder] = {}
        self._parts: dict[str, tuple[object, Task]] = {}
        """By trait, what it is recorded from, and the task that records it."""

    def record_soon(self, subject: Subject, seconds: float) -> None:
        """A later call postpones or hastens an earlier one, so a burst of changes is recorded once."""
        for trait, basis, steps in self._outdated(subject):
            self._parts[trait] = basis, self._scheduler.submit(Urgency.SNAPSHOT, steps, seconds)
        for _, task in self._parts.values():
            self._scheduler.reschedule(task, seconds)

    def record_now(self, subject: Subject) -> None:
        """For a kernel with no browser, which hears only what is sent before a cell ends."""
        for trait, basis, steps in self._outdated(subject):
            self._parts[trait] = basis, Task(Urgency.SNAPSHOT, steps, 0)
            finish(steps)
        self._scheduler.collect()

    def _outdated(self, subject: Subject) -> list[tuple[str, object, Steps[None]]]:
        generation, job = subject.generation, ended_job(subject.view)
        recorder = self._recorders.get(generation) or Recorder(subject.view)
        self._recorders = {generation: recorder}
        colourings = [subject.colouring] if subject.colouring in RECORDED_COLOURINGS else []
        class_names = subject.view.part(RunController).class_names
        parts = {
            "_snapshot_scopes": (generation, recorder.scopes()),
            "_snapshot_details": (generation, recorder.details()),
            "_snapshot_latest": (
                (generation, subject.options, colourings, job and job.number, class_names),
                recorder.latest(subject.options, colourings, job, _MOST_RUN_BYTES),
            ),
        }
        outdated: list[tuple[str, object, Steps[None]]] = []
        for trait, (basis, recording) in parts.items():
            known, task = self._parts.get(trait, (None, None))
            if known != basis:
                if task:
                    self._scheduler.cancel(task)
                outdated.append((trait, basis, self._record(trait, generation, recording)))
        return outdated

    def _record(self, trait: str, generation: int, recording: Steps[str]) -> Steps[None]:
        packed: Packed = {"generation": generation, "data": (yield from recording)}
        self._scheduler.deliver(trait, lambda: self._publish(trait, packed))
