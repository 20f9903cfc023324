"""A run from the widget. Its first and last rounds are watched op by op, and most others run at full speed."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypedDict

from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError, RunError
from graphwidget.model.dtypes import Array
from graphwidget.model.paths import find_node
from graphwidget.runtime.observer import Cancelled, Observer, Pulse, Step
from graphwidget.runtime.recording import NanFinder, Recording, Sighting
from graphwidget.scheduler import checkpoint
from graphwidget.view.protocol import event

_RECORDING_SECONDS = 0.1
"""Recording slows a round, so only some are recorded, for a run that ends early to have something to show."""
_RECORDING_SPACING = 30
"""Between two recordings pass at least this many times what the last one added to a round."""
_BURST_SECONDS = 0.02
"""Unwatched rounds follow each other for this long, with one look for NaNs at the end."""
_SLOWEST_UNWATCHED_SECONDS = 0.5
"""A longer round stops for a cancel between any two ops."""
_MOST_CURVE_POINTS = 300
_MOST_VARIABLES_NAMED = 12

JobState = Literal["running", "done", "failed", "cancelled"]


class RunFault(TypedDict):
    path: str | None
    text: str


class NonFinite(RunFault):
    round: int


@event("run")
class RunStatus(TypedDict):
    run: int
    """Counts the widget's runs. Zero means that there is none to show."""
    state: JobState
    fetch: str
    feeds: dict[str, str]
    """The text of each feed."""
    rounds: int
    rounds_done: int
    progress: float
    seconds: float
    step_count: int
    steps_kept: int
    plot: str | None
    curve: list[tuple[int, float | None]]
    """Round and value; None where the value is not finite."""
    failure: RunFault | None
    first_nan: NonFinite | None
    """The first infinity if there was no NaN."""
    earlier_infinity: NonFinite | None
    kept_round: int
    """The round that the values and steps are from."""
    has_steps: bool
    """Whether the engine reports what happens on the way to the result."""
    kernels: str
    """Which ran, if the engine has a choice. Such an engine reports no times."""
    initialized: list[str]
    """The first of the variables that did not come from a checkpoint."""
    initialized_count: int


class Job:
    def __init__(
        self,
        number: int,
        runner: Runner,
        fetches: list[str],
        plot: str | None,
        texts: dict[str, str],
        rounds: int,
        node_count: int,
    ) -> None:
        self.number = number
        self.state: JobState = "running"
        self.recording = Recording()
        self.results: dict[str, Array | None] = {}
        self._runner = runner
        self._fetches = list(dict.fromkeys([*fetches, *([plot] if plot else [])]))
        self._plot = plot
        self.texts = texts
        self._rounds = rounds
        self._node_count = node_count
        self._rounds_done = self._steps_done = 0
        self._curve: list[tuple[int, float | None]] = []
        self._curve_stride = 1
        self._failure: RunFault | None = None
        self._nan_finder = NanFinder()
        self._is_cancelled = False
        self._resets = runner.resets
        self._started = time.perf_counter()
        self._seconds = 0.0
        self._kept_round = 0
        self._next_recording = 0.0
        self._round_seconds = math.inf
        self._can_replay: bool | None = None

    def cancel(self) -> None:
        self._is_cancelled = True

    def status(self) -> RunStatus:
        initialized, finder = self._runner.uninitialized, self._nan_finder
        nan, infinity = _non_finite(finder.nan, "NaN"), _non_finite(finder.infinity, "an infinity")
        within_round = min(1, self._steps_done / max(1, self._node_count))
        return {
            "run": self.number,
            "state": self.state,
            "fetch": self._fetches[0],
            "feeds": self.texts,
            "rounds": self._rounds,
            "rounds_done": self._rounds_done,
            "progress": min(1, (self._rounds_done + within_round) / self._rounds),
            "seconds": time.perf_counter() - self._started if self.state == "running" else self._seconds,
            "step_count": self.recording.step_count,
            "steps_kept": len(self.recording.steps),
            "plot": self._plot if self._curve else None,
            "curve": list(self._curve),
            "failure": self._failure,
            "first_nan": nan or infinity,
            "earlier_infinity": infinity if nan else None,
            "kept_round": self._kept_round,
            "has_steps": self._runner.abilities.steps,
            "kernels": self._runner.kernels,
            "initialized": initialized[:_MOST_VARIABLES_NAMED],
            "initialized_count": len(initialized),
        }

    def rounds(self, feeds: Callable[[], Mapping[str, Array]], report: Callable[[], None]) -> Iterator[None]:
        """`feeds` is asked before each round or burst, so a slider can steer a run. `report` hears of each result."""
        outcome: JobState = "failed"
        try:
            while True:
                given = feeds()
                if self._is_recorded(self._rounds_done + 1) or not self._may_replay(given):
                    self._run_round(given)
                else:
                    self._run_burst(given)
                report()
                if self._rounds_done == self._rounds:
                    break
                yield
            outcome = "done"
        except (Cancelled, KeyboardInterrupt):
            outcome = "cancelled"
        except GraphError as error:
            self._failure = {"path": error.node if isinstance(error, RunError) else None, "text": self._in_round(error)}
        except Exception as error:  # nothing else would tell the user
            self._failure = {"path": None, "text": f"The run failed with {type(error).__name__}: {error}"}
        finally:
            self._seconds = time.perf_counter() - self._started
            self.state = outcome
        report()

    def _pace(self, _step: Step | None = None) -> None:
        if self._is_cancelled or self._runner.resets != self._resets:
            raise Cancelled("The run was cancelled.")
        self._steps_done += 1
        checkpoint()

    def _in_round(self, error: GraphError) -> str:
        return f"Round {self._rounds_done + 1:,} failed. {error}" if self._rounds_done else str(error)

    def _is_recorded(self, number: int) -> bool:
        return number == self._rounds or time.perf_counter() >= self._next_recording

    def _may_replay(self, feeds: Mapping[str, Array]) -> bool:
        if self._can_replay is None:
            self._can_replay = self._runner.can_replay(self._fetches, list(feeds))
        return self._can_replay

    def _run_burst(self, feeds: Mapping[str, Array]) -> None:
        """Runs rounds unwatched. If they end in a NaN or a failure, goes back and watches them, to find where."""
        runner, finder = self._runner, self._nan_finder
        observers: list[Observer] = [
            Pulse(self._pace) if self._round_seconds < _SLOWEST_UNWATCHED_SECONDS else self._pace
        ]
        outcomes, failed = list[list[Array | None]](), False
        with runner.lock:
            self._pace()
            go_back, started = runner.bookmark(), time.perf_counter()
            try:
                while True:
                    outcomes.append(runner.run(self._fetches, feeds, observers, warn=False))
                    seconds = time.perf_counter() - started
                    if seconds > _BURST_SECONDS or self._rounds_done + len(outcomes) + 1 == self._rounds:
                        break
                self._round_seconds = seconds / len(outcomes)
            except Cancelled:
                go_back()
                raise
            except GraphError:
                failed = True
            results = (value for outcome in outcomes for value in outcome)
            if failed or finder.would_find([*results, *runner.held_variables().values()]):
                go_back()
                for _ in range(len(outcomes) + failed):
                    self._run_round(feeds)
                return
        for outcome in outcomes:
            self._end_round(dict(zip(self._fetches, outcome, strict=True)))

    def _run_round(self, feeds: Mapping[str, Array]) -> None:
        number = self._nan_finder.round = self._rounds_done + 1
        recording, started = Recording() if self._is_recorded(number) else None, time.perf_counter()
        if recording and number == 1:  # even a part of it is better than nothing
            self.recording, self._kept_round = recording, number
        for name, value in feeds.items():
            self._nan_finder.check(name, value)
            if recording:
                self._keep(recording, name, value)
        observers: list[Observer] = [self._pace, self._nan_finder, *([recording] if recording else [])]
        with self._runner.lock:  # no reset may come between the check and the first op
            self._pace()
            values = self._runner.run(self._fetches, feeds, observers, warn=False)
            results = dict(zip(self._fetches, values, strict=True))
            if recording:
                self._keep_outcome(recording, results)
                self.recording, self._kept_round = recording, number
                seconds = time.perf_counter() - started
                self._round_seconds = min(self._round_seconds, seconds)
                pause = _RECORDING_SPACING * (seconds - self._round_seconds) if number > 1 else 0
                self._next_recording = time.perf_counter() + max(_RECORDING_SECONDS, seconds, pause)
        if not self._runner.abilities.steps:
            for name, result in results.items():
                self._nan_finder.check(name, result)
        self._end_round(results)

    def _end_round(self, results: dict[str, Array | None]) -> None:
        self.results, self._rounds_done, self._steps_done = results, self._rounds_done + 1, 0
        if self._plot:
            self._extend_curve(results[self._plot], is_last=self._rounds_done == self._rounds)

    def _keep(self, recording: Recording, name: str, value: Array) -> None:
        instance, node, port = find_node(self._runner.model, name)
        recording.note(instance, node, port or 0, value)

    def _keep_outcome(self, recording: Recording, results: Mapping[str, Array | None]) -> None:
        model = self._runner.model
        for name, result in results.items():
            if result is None and name in model.variables:
                result = self._runner.read_variable(name, warn=False)
            if result is not None:
                self._keep(recording, name, result.copy())
        fed = {find_node(model, name)[1] for name in self.texts}
        recording.note_variables(model, self._runner.held_variables(), fed)

    def _extend_curve(self, value: Array | None, is_last: bool) -> None:
        is_due = is_last or (self._rounds_done - 1) % self._curve_stride == 0
        if value is None or value.size != 1 or value.dtype.kind in "Oc" or not is_due:
            return
        number = float(value.reshape(()))
        self._curve.append((self._rounds_done, number if math.isfinite(number) else None))
        if len(self._curve) > _MOST_CURVE_POINTS:
            self._curve, self._curve_stride = self._curve[::2], self._curve_stride * 2


def _non_finite(sighting: Sighting | None, text: str) -> NonFinite | None:
    return {"path": sighting.path, "text": text, "round": sighting.round} if sighting else None
