"""The state of a widget's Run tab."""

from threading import RLock

from graphwidget.view.running.fields import Sources
from graphwidget.view.running.job import Job
from graphwidget.view.running.messages import PlanQuery
from graphwidget.view.running.planning import Plan, make_plan
from graphwidget.view.view import View


class RunController:
    def __init__(self, view: View) -> None:
        self._view = view
        self.lock = RLock()
        self.job: Job | None = None
        self.run_count = 0
        self.uploads: dict[str, bytes] = {}
        self._last_plan: tuple[object, Plan] | None = None

    @property
    def sources(self) -> Sources:
        return Sources(self._view.host.feeds, self.uploads, self._view.host.namespace)

    def plan(self, query: PlanQuery, also: str | None = None) -> Plan:
        """Each open scope asks about the same plan, so the last one is kept."""
        view = self._view
        fed = [*view.host.feeds, *query["fed"]]
        key = (query["node"], sorted(fed), also, view.model, self.run_count, self.job and self.job.state)
        with self.lock:
            if self._last_plan is None or self._last_plan[0] != key:
                self._last_plan = key, make_plan(view, query["node"], fed, also)
            return self._last_plan[1]

    def close(self) -> None:
        if self.job:
            self.job.cancel()
