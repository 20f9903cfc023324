"""Requests that start, cancel and undo runs. None is slow, so they take effect in the order that they were sent."""

from collections.abc import Callable, Iterator, Mapping

from graphwidget.errors import GraphError, RunError
from graphwidget.model.dtypes import Array
from graphwidget.scheduler import Urgency
from graphwidget.view.protocol import Empty, request
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.fields import Field
from graphwidget.view.running.job import Job
from graphwidget.view.running.messages import (
    FeedText,
    FeedVerdict,
    LastRun,
    Started,
    StartQuery,
)
from graphwidget.view.running.preparing import field_named, judge
from graphwidget.view.view import View

MOST_ROUNDS = 1_000_000


@request("start_run")
def start_run(view: View, query: StartQuery) -> Started:
    started, rounds = begin_run(view, query)
    if rounds is None:
        view.part(RunController).forget()
    else:
        view.scheduler.submit(Urgency.RUN, rounds)
    return started


def begin_run(view: View, query: StartQuery) -> tuple[Started, Iterator[None] | None]:
    """Also gives the rounds, none of which has been taken, unless a feed is refused."""
    controller, host, rounds = view.part(RunController), view.host, int(query["rounds"])
    if not 1 <= rounds <= MOST_ROUNDS:
        raise GraphError(f"A run can repeat from 1 to {MOST_ROUNDS:,} times.")
    controller.refuse_if_running()
    typed = {name: text for name, text in query["texts"].items() if text.strip()}
    # A blank field returns a placeholder to its default, although an earlier run fed it.
    defaults = {field.name for field in controller.plan(query).required if field.has_default}
    if blank := defaults.intersection(query["texts"]).difference(typed):
        host.publish(feeds={name: value for name, value in host.feeds.items() if name not in blank})
    plan = controller.plan(query)
    fields = [*plan.required, *(field for field in plan.optional if field.name in typed)]
    texts = {field.name: query["texts"].get(field.name, field.starting_text(host.feeds)) for field in fields}
    verdicts = {field.name: judge(field, texts[field.name], controller.sources) for field in fields}
    values = {name: value for name, (value, _) in verdicts.items() if value is not None}
    if len(values) < len(fields):
        return {"status": None, "refusals": {name: verdicts[name][1] for name in verdicts if name not in values}}, None
    host.publish(feeds={**host.feeds, **values}, results={})
    job = Job(
        controller.run_count + 1,
        host.runner,
        [plan.fetch, *plan.outputs],
        plan.plot,
        texts,
        rounds,
        len(plan.requirements.all_tasks),
    )
    started = job.status()
    steps = controller.start(job, _following(view, fields, values))
    host.emit("run", started)
    return {"status": started, "refusals": {}}, steps


def _following(view: View, fields: list[Field], values: dict[str, Array]) -> Callable[[], Mapping[str, Array]]:
    """Gives the feeds anew, with whatever Python has changed meanwhile."""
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


@request("steer_run")
def steer_run(view: View, query: FeedText) -> FeedVerdict:
    """Changes a feed of the run in progress, from its next round on."""
    controller, name = view.part(RunController), query["name"]
    value, verdict = judge(field_named(view, name), query["text"], controller.sources)
    job = controller.job
    if value is None or job is None or job.state != "running":
        return verdict
    if name not in job.texts:
        return {**verdict, "text": f"{verdict['text']}. This run does not feed it; the next one will."}
    job.texts = {**job.texts, name: query["text"]}
    view.host.publish(feeds={**view.host.feeds, name: value})
    return {**verdict, "text": f"{verdict['text']}, from round {job.status()['rounds_done'] + 2:,} on"}


@request("cancel_run")
def cancel_run(view: View, query: Empty) -> Empty:
    view.part(RunController).cancel()
    return {}


@request("reset_session")
def reset_session(view: View, query: Empty) -> Empty:
    view.part(RunController).cancel()
    view.host.runner.reset()
    view.part(RunController).forget()
    return {}


@request("last_run")
def last_run(view: View, query: Empty) -> LastRun:
    job = view.part(RunController).job
    return {"status": job.status() if job else None}
