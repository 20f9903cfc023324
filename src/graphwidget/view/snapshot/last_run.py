"""The replies about the last run, with or without the weights that it touched."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from graphwidget.errors import UnknownNameError
from graphwidget.model.paths import find_node
from graphwidget.view.dispatch import outcome_of
from graphwidget.view.picture.messages import ScopeQuery
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.job import Job
from graphwidget.view.running.results import recordable_queries
from graphwidget.view.snapshot.withholding import Withholding
from graphwidget.view.view import View

Answer = tuple[str, Mapping[str, Any], dict[str, Any]]

_WITHHELD = "This value comes from the weights, which are left out here. `to_html(path, weights=True)` includes them."
_FIRST_QUERIES = 12
"""The status, the result and the first feeds or steps matter more than any scope's marks."""


def ended_job(view: View) -> Job | None:
    job = view.part(RunController).job
    return job if job and job.state != "running" else None


def run_answers(
    view: View, job: Job, scopes: list[ScopeQuery], colourings: Sequence[str], *, weights: bool
) -> Iterator[Answer]:
    """The most useful first. `view` must be the snapshot's own, since it is given a copy of the job."""
    controller = view.part(RunController)
    controller.job = copy.copy(job)
    withholding = None
    if not weights:
        fed = (find_node(view.model, name) for name in job.status()["feeds"])
        withholding = Withholding(job.recording, {(instance.prefix, node) for instance, node, _ in fed})
        controller.job.recording = withholding.recording()

    def is_withheld(tensor: str | None) -> bool:
        if withholding is None or tensor is None:
            return False
        try:
            instance, node, port = find_node(view.model, tensor)
        except UnknownNameError:  # a function's result has a step with a value, but is no tensor
            return False
        return withholding.hides((instance.prefix, node), job.recording.output(instance, node, port or 0))

    queries = recordable_queries(view)
    marks = (("run_scope", {**scope, "run": job.number}) for scope in scopes)
    colours = (("run_colours", {**scope, "run": job.number, "by": by}) for scope in scopes for by in colourings)
    try:
        for name, query in chain(islice(queries, _FIRST_QUERIES), marks, colours, queries):
            if name == "run_value" and is_withheld(str(query["tensor"])):
                yield name, query, {"reply": {"preview": None, "note": _WITHHELD, "classes": None}, "partial": True}
            elif name == "last_run" and is_withheld(job.status()["plot"]):
                yield name, query, {"reply": {"status": {**job.status(), "plot": None, "curve": []}}, "partial": True}
            else:
                is_partial = not weights and name in ("run_steps", "run_scope")
                yield name, query, outcome_of(view, name, query) | {"partial": is_partial}
    finally:
        controller.job = None
