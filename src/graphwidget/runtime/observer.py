"""How a run reports what it does. Stepping, timing, the NaN finder, progress and cancel are all observers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from graphwidget.errors import RunError
from graphwidget.model.paths import BodyInstance


class Cancelled(RunError):
    """Raised by an observer to stop the run."""


@dataclass(slots=True)
class Step:
    """One node has run, or was skipped. Its arrays are never changed afterwards, and must not be."""

    instance: BodyInstance
    node: int
    frame: str
    """The innermost loop around the node; empty outside loops."""
    iteration: int
    inputs: Sequence[Any]
    """Arrays, with reference tensors read; other objects for handles; None for a dead tensor."""
    outputs: Sequence[Any]
    seconds: float
    dead: bool = False
    """The node is on a branch that was not taken."""
    assignments: Sequence[tuple[str, Any, Any]] = ()
    """(variable name, value before or None, value after) for each variable that the node wrote."""
    waiting: bool = False
    """No node has run. The TensorFlow engine reports only these, so that an observer can cancel."""


Observer = Callable[[Step], None]


@dataclass(frozen=True)
class Pulse:
    """As a run's only observer it hears of no step, so the run takes every shortcut, and can still be stopped."""

    beat: Callable[[], None]
    """Called at each function call and each turn of a loop."""

    def __call__(self, _step: Step) -> None:
        self.beat()
