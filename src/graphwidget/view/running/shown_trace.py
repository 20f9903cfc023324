"""A trace that was made in Python, in the place of the widget's last run."""

from typing import TypedDict

from graphwidget.analysis.traces.comparing import Outcome
from graphwidget.analysis.traces.run import TracedRun
from graphwidget.engines.runner import Runner
from graphwidget.runtime.recording import Sighting
from graphwidget.view.protocol import request
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.fields import spell
from graphwidget.view.running.job import Job, NonFinite, RunStatus
from graphwidget.view.view import View


class ShownTrace(Job):
    def __init__(self, number: int, runner: Runner, run: TracedRun, outcome: Outcome | None) -> None:
        fetches = [tensor.path for tensor in run.fetches]
        texts = {tensor.path: spell(value) for tensor, value in run.feeds.items()}
        super().__init__(number, runner, fetches, None, texts, 1, 0)
        self.state, self.recording, self.outcome = "done", run.recording, outcome
        self.results = {path: run.series[path].arrays[-1].copy() if path in run.series else None for path in fetches}
        self._run = run

    def status(self) -> RunStatus:
        def found(sighting: Sighting | None, text: str) -> NonFinite | None:
            return {"path": sighting.path, "text": text, "round": 1} if sighting else None

        status, finder = super().status(), self._run.nan_finder
        nan, infinity = found(finder.nan, "NaN"), found(finder.infinity, "an infinity")
        status["rounds_done"] = status["kept_round"] = status["progress"] = 1
        status["first_nan"], status["earlier_infinity"] = nan or infinity, infinity if nan else None
        status["seconds"] = self._run.seconds
        return status


def show_trace(view: View, run: TracedRun, outcome: Outcome | None) -> None:
    controller = view.part(RunController)
    controller.run_count += 1
    controller.job = ShownTrace(controller.run_count, view.host.runner, run, outcome)
    view.host.publish(results=controller.job.results)


class PartingQuery(TypedDict):
    run: int


class Parting(TypedDict):
    sentences: list[str]
    """The verdict of the comparison that the run belongs to, if any."""
    first: str | None
    agrees: bool


@request("parting", slow=True)
def parting(view: View, query: PartingQuery) -> Parting:
    job = view.part(RunController).job
    outcome = job.outcome if isinstance(job, ShownTrace) and job.number == query["run"] else None
    if outcome is None:
        return {"sentences": [], "first": None, "agrees": False}
    return {
        "sentences": outcome.sentences,
        "first": outcome.first.path if outcome.first else None,
        "agrees": outcome.agrees,
    }
