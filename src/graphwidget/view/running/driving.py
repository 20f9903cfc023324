"""The Run tab's buttons, pressed from Python."""

from collections.abc import Iterator
from dataclasses import dataclass

from graphwidget.errors import GraphError, RunError
from graphwidget.model.dtypes import Array
from graphwidget.runtime.recording import Held, Kept
from graphwidget.view.running.control import begin_run
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.job import Job
from graphwidget.view.running.results import RunStep, described_step
from graphwidget.view.view import View


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One op of a run. It prints as the Run tab shows it."""

    number: int
    """From 1."""
    count: int
    path: str
    op: str
    inputs: list[Array | None]
    """None for a handle, a dead tensor, or a value that was too large to keep."""
    outputs: list[Array | None]
    _shown: RunStep

    def __repr__(self) -> str:
        shown = self._shown
        turn = f", iteration {shown['iteration']}" if shown["frame"] else ""
        lines = [f"Step {self.number:,} of {self.count:,}: {self.path} ({self.op}{turn})"]
        if shown["dead"]:
            return f"{lines[0]}\n  Skipped: it is on a branch that was not taken."
        rows = [("in", each["name"], each["text"]) for each in shown["inputs"]]
        rows += [("out", each["name"], each["text"]) for each in shown["outputs"]]
        for each in shown["assignments"]:
            rows += [("before", each["name"], each["before"]), ("after", each["name"], each["after"])]
        for side, name, text in rows:
            start = f"  {side:<7}{name} = "
            lines.append(start + text.replace("\n", "\n" + " " * len(start)))
        return "\n".join(lines)


def start_here(view: View, node: str, times: int) -> tuple[Job, Iterator[None]]:
    """The run and its rounds, none of which has been taken."""
    started, rounds = begin_run(
        view,
        {"node": node, "fed": [], "repeats": times > 1, "signature": None, "plot": None, "texts": {}, "rounds": times},
    )
    job = view.part(RunController).job
    if rounds is None or job is None:
        reasons = [f'Cannot feed "{name}". {verdict["text"]}' for name, verdict in started["refusals"].items()]
        raise RunError(" ".join(reasons), next(iter(started["refusals"])))
    return job, rounds


def finish_here(view: View, job: Job, rounds: Iterator[None]) -> dict[str, Array | None]:
    """On the calling thread, so it needs neither a worker nor a browser that polls."""
    try:
        for _ in rounds:
            pass
    finally:
        job.cancel()  # if an interrupt came between two rounds, the next one ends the run
        for _ in rounds:
            pass
        view.scheduler.collect()
        view.host.emit("run", status := job.status())
    if status["failure"]:
        raise RunError(status["failure"]["text"], status["failure"]["path"])
    if job.state == "cancelled":
        raise GraphError(f"The run was cancelled after {status['rounds_done']:,} of {status['rounds']:,} rounds.")
    return dict(job.results)


def move_step(view: View, shown: list[int] | None, by: int) -> tuple[list[int], Step] | None:
    """`shown` is a run's number and a position in it. None if there is no step in that direction."""
    job = view.part(RunController).job
    if job is None:
        raise GraphError("There is no run to step through. Call `widget.run()` first.")
    view.part(RunController).refuse_if_running()
    if not job.status()["has_steps"]:
        raise GraphError("This session's engine does not report the steps of a run. The default engine does.")
    steps = job.recording.steps
    start = shown[1] if shown and shown[0] == job.number else len(steps) if by < 0 else -1
    position = max(0, min(len(steps) - 1, start + by))
    if not steps or (by and position == start):
        return None
    kept = steps[position]
    told = described_step(kept)
    values = (list(map(_array, kept.inputs)), list(map(_array, kept.outputs)))
    return [job.number, position], Step(position + 1, len(steps), told["path"], told["op"], *values, told)


def _array(held: Held) -> Array | None:
    return held.array.copy() if isinstance(held, Kept) and held.array is not None else None
