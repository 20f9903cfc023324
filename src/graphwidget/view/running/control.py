"""Requests that start, cancel and undo runs. None is slow, so they take effect in the order that they were sent."""

from collections.abc import Callable, Mapping

from graphwidget.errors import GraphError, RunError
from graphwidget.model.dtypes import Array
from graphwidget.view.protocol import Empty, request
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.fields import Field
from graphwidget.view.running.job import Job
from graphwidget.view.running.messages import (
    LastRun,
    Started,
    StartQuery,
)
from graphwidget.view.running.preparing import judge
from graphwidget.view.view import View

MOST_ROUNDS = 1_000_000


@request("start_run")
def start_run(view: View, query: StartQuery) -> Started:
    controller, host, rounds = view.part(RunController), view.host, int(query["rounds"])
    if not 1 <= rounds <= MOST_ROUNDS:
        raise GraphError(f"A run can repeat from 1 to {MOST_ROUNDS:,} times.")
    if controller.job and controller.job.state == "running":
        raise GraphError("A run is in progress. Cancel it, or wait for it to end.")
    plot = query["plot"] if rounds > 1 else None
    typed = {name: text for name, text in query["texts"].items() if text.strip()}
    plan = controller.plan(query, plot)
    fields = [*plan.required, *(field for field in plan.optional if field.name in typed)]
    texts = {field.name: query["texts"].get(field.name, field.starting_text(host.feeds)) for field in fields}
    verdicts = {field.name: judge(field, texts[field.name], controller.sources) for field in fields}
    values = {name: value for name, (value, _) in verdicts.items() if value is not None}
    if len(values) < len(fields):
        return {"status": None, "refusals": {name: verdicts[name][1] for name in verdicts if name not in values}}
    host.publish(feeds={**host.feeds, **values}, results={})
    fetches = [plan.fetch, *([plot] if plot else [])]
    job = Job(controller.run_count + 1, host.runner, fetches, texts, rounds, len(plan.requirements.all_tasks))
    started = job.status()
    controller.start(job, _following(view, fields, values))
    host.emit("run", started)
    return {"status": started, "refusals": {}}


def _following(view: View, fields: list[Field], values: dict[str, Array]) -> Callable[[], Mapping[str, Array]]:
    """Gives the feeds anew for each round, with whatever Python has changed meanwhile."""
    seen: dict[str, object] = dict(values)

    def current() -> Mapping[str, Array]:
        for field in fields:
            latest = view.host.feeds.get(field.name, seen[field.name])
            if latest is not seen[field.name]:
                try:
                    seen[field.name], values[field.name] = latest, field.fit(latest)
                except ValueError as error:
                    raise RunError(f'Cannot feed "{field.name}": {error}.', field.name) from None
        return values

    return current


@request("cancel_run")
def cancel_run(view: View, query: Empty) -> Empty:
    view.part(RunController).cancel()
    return {}


@request("reset_session")
def reset_session(view: View, query: Empty) -> Empty:
    view.part(RunController).close()
    view.host.runner.reset()
    view.host.publish(results={})
    view.host.emit("reset", {})
    view.host.run_changed()
    return {}


@request("last_run")
def last_run(view: View, query: Empty) -> LastRun:
    job = view.part(RunController).job
    return {"status": job.status() if job else None}
