"""The state of a widget's Run tab."""

from collections.abc import Callable, Iterator, Mapping

from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array
from graphwidget.view.running.fields import Sources
from graphwidget.view.running.job import Job
from graphwidget.view.running.messages import PlanQuery
from graphwidget.view.running.planning import Plan, make_plan, plotting_plan
from graphwidget.view.running.uploads import Uploads
from graphwidget.view.view import View


class RunController:
    def __init__(self, view: View) -> None:
        self._view = view
        self.job: Job | None = None
        self.run_count = 0
        self.uploads = Uploads()
        labels = view.model.tflite.labels.values() if view.model.tflite else ()
        self.class_names: list[str] = next((list(each.names) for each in labels if not each.are_values), [])
        self._published: object = None
        self._last_plan: tuple[object, Plan] | None = None

    @property
    def sources(self) -> Sources:
        return Sources(self._view.host.feeds, self.uploads, self._view.host.namespace)

    def plan(self, query: PlanQuery) -> Plan:
        """Each open scope asks about the same plan, so the last one is kept."""
        view = self._view
        fed = [*view.host.feeds, *query["fed"]]
        signature = query.get("signature")
        plot = query["plot"] if query["repeats"] else ""
        key = (query["node"], sorted(fed), plot, signature, view.model, self.run_count, self.job and self.job.state)
        last = self._last_plan
        if last is None or last[0] != key:
            node = query["node"]
            plan = (
                plotting_plan(view, node, fed, signature)
                if plot is None
                else make_plan(view, node, fed, signature, plot or None)
            )
            last = self._last_plan = key, plan
        return last[1]

    def refuse_if_running(self) -> None:
        if self.job and self.job.state == "running":
            raise GraphError("A run is in progress. Cancel it, or wait for it to end.")

    def start(self, job: Job, feeds: Callable[[], Mapping[str, Array]]) -> Iterator[None]:
        """Makes it the current job, and returns its rounds for the caller to take."""
        self.job, self.run_count, scheduler = job, job.number, self._view.scheduler
        return job.rounds(feeds, lambda: scheduler.deliver("results", self.publish_results))

    def publish_results(self) -> None:
        """Always those of the current job, so one that was reset or replaced cannot show its own."""
        job, host = self.job, self._view.host
        if job is None:
            return
        if job.results and job.results is not self._published:
            self._published = job.results
            host.publish(results=job.results)
        if job.state != "running":
            host.run_changed()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def forget(self) -> None:
        self.close()
        self._view.host.publish(results={})
        self._view.host.emit("run_forgotten", {})
        self._view.host.run_changed()

    def close(self) -> None:
        self.cancel()
        self.job = None
