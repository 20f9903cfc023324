"""Requests about a run that has ended. Each names the run, so its replies never change."""

from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np

from graphwidget.analysis.flow import Flow
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.edges import Mask
from graphwidget.model.paths import BodyInstance, find_node
from graphwidget.model.quantization import real_numbers
from graphwidget.runtime.pruning import GraphElement
from graphwidget.runtime.recording import (
    MOST_KEPT_BYTES,
    FullRecording,
    Held,
    Kept,
    KeptStep,
    Recording,
    Visit,
    outermost_node,
)
from graphwidget.view.panels.spelling import element_text
from graphwidget.view.panels.values import Preview, tensor_preview
from graphwidget.view.picture.interior import BoxInterior
from graphwidget.view.picture.labels import compact_shape
from graphwidget.view.picture.marks import edge_label, is_labelled
from graphwidget.view.picture.messages import ScopeQuery
from graphwidget.view.picture.picture import interior_of
from graphwidget.view.protocol import request
from graphwidget.view.running.classes import Classes, best_classes
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.job import Job
from graphwidget.view.view import View

STEPS_PER_PAGE = 100
_MOST_ELEMENTS_SPELLED = 12
_MOST_CHARACTERS = 40
_MOST_TENSORS_IN_STEP = 12


class RunValueQuery(TypedDict):
    run: int
    tensor: str
    slice: list[int | None] | None


class RunValue(TypedDict):
    preview: Preview | None
    note: str
    classes: Classes | None


class RunScopeQuery(ScopeQuery):
    run: int


class RunScope(TypedDict):
    """Lists line up with the scope's own."""

    edge_labels: list[str | None]
    seconds: list[float]
    first_steps: list[int | None]
    dead: list[bool]


class StepsQuery(TypedDict):
    run: int
    page: int


class StepTensor(TypedDict):
    name: str
    text: str


class StepAssignment(TypedDict):
    name: str
    before: str
    after: str


class RunStep(TypedDict):
    path: str
    op: str
    frame: str
    iteration: int
    dead: bool
    inputs: list[StepTensor]
    outputs: list[StepTensor]
    assignments: list[StepAssignment]


class RunSteps(TypedDict):
    steps: list[RunStep]


def ended_run(view: View, run: int) -> Job:
    job = view.part(RunController).job
    if job is None or job.number != run or job.state == "running":
        raise GraphError("That run is no longer kept.")
    return job


def _recording(view: View, run: int) -> Recording:
    return ended_run(view, run).recording


def recordable_queries(view: View) -> Iterator[tuple[str, dict[str, Any]]]:
    """What a snapshot needs of the last run, beside a "run_scope" for each scope. The result comes first."""
    yield "last_run", {}
    job = view.part(RunController).job
    if job is None or job.state == "running":
        return
    steps, run = job.recording.steps, job.number
    status = job.status()
    yield from (
        ("run_value", {"run": run, "tensor": name, "slice": None}) for name in (status["fetch"], *status["feeds"])
    )
    yield "class_names", {}
    yield "parting", {"run": run}
    yield from (("run_steps", {"run": run, "page": page}) for page in range(-(-len(steps) // STEPS_PER_PAGE)))
    tensors = (f"{step.instance.path(step.node)}:{port}" for step in steps for port in range(len(step.outputs)))
    yield from (("run_value", {"run": run, "tensor": name, "slice": None}) for name in dict.fromkeys(tensors))


@request("run_value")
def run_value(view: View, query: RunValueQuery) -> RunValue:
    recording = _recording(view, query["run"])
    instance, node, port = find_node(view.model, query["tensor"])
    visit, held = recording.visits.get(instance.prefix, {}).get(node), recording.output(instance, node, port or 0)
    if not isinstance(held, Kept) or held.array is None or visit is None:
        return {"preview": None, "note": _why_no_value(recording, visit, held), "classes": None}
    repeated = f"The last of {visit.runs:,} values in this run. " if visit.runs > 1 else ""
    return {
        "preview": tensor_preview(view.model, query["tensor"], held.array, query["slice"]),
        "note": (repeated + _timing(view, recording, instance, node)).strip(),
        "classes": _classes(view, recording, instance, node, port or 0),
    }


def scores_behind(tensor: GraphElement) -> GraphElement:
    """An op that picks a class shows the scores that it picked from."""
    picks = tensor.op in kinds.DECISION & kinds.CLASS_READER
    operands = tensor.instance.body.edges.data_inputs(tensor.node) if picks else ()
    return GraphElement(tensor.instance, *operands[0]) if operands else tensor


def _classes(view: View, recording: Recording, instance: BodyInstance, node: int, port: int) -> Classes | None:
    scored = scores_behind(GraphElement(instance, node, port))
    node, port = scored.node, scored.port or 0
    held = recording.output(instance, node, port)
    scores = held.array if isinstance(held, Kept) else None
    if scores is None:
        return None
    labels = view.model.tflite.labels.get(f"{instance.path(node)}:{port}") if view.model.tflite else None
    if labels and labels.are_values:
        return None
    return best_classes(view.model, instance, node, real_numbers(view.model, instance.body, node, port, scores))


def _why_no_value(recording: Recording, visit: Visit | None, held: Held) -> str:
    if visit is None:
        return ""
    if isinstance(held, Kept) and isinstance(recording, FullRecording):
        return "The trace's `keep` left this value out. Run it to see it."
    if isinstance(held, Kept):
        return f"This value was past the {MOST_KEPT_BYTES // 10**6} MB that a run keeps. Run it to see it."
    if visit.runs and (held or not visit.outputs):
        return "It ran. It gives no value to show."
    return "It is on a branch that this run did not take."


def _timing(view: View, recording: Recording, instance: BodyInstance, node: int) -> str:
    """Says which side of the run's changes to variables a value is on."""
    if not recording.writers:
        return ""
    if instance.body.ops[node] in kinds.VARIABLE:
        return "Its value after the step."
    is_before = view.part(_Outdated).of(recording)[outermost_node(instance, node)]
    return "From before the step: it used the variables as they were before this run changed them." * bool(is_before)


class _Outdated:
    """The nodes that read variables without waiting for any change to them, for the last recording."""

    def __init__(self, view: View) -> None:
        self._flow = Flow(view.model.body)
        self._last: tuple[set[int], Mask] | None = None

    def of(self, recording: Recording) -> Mask:
        flow, last = self._flow, self._last
        if last is None or last[0] != recording.writers:
            writers = flow.mask(recording.writers)
            changed = flow.producers(flow.upstream(writers, flow.body.has_op(kinds.PASS_THROUGH)))
            readers = flow.downstream(changed & flow.body.has_op(kinds.VARIABLE))
            last = self._last = recording.writers, readers & ~flow.downstream(writers)
        return last[1]


@request("run_scope")
def run_scope(view: View, query: RunScopeQuery) -> RunScope:
    recording, interior = _recording(view, query["run"]), interior_of(view, query)
    if interior is None:
        return {"edge_labels": [], "seconds": [], "first_steps": [], "dead": []}
    instance = interior.filtered.instance
    by_node = _visits_by_node(recording, instance)
    visits = [
        [visit for node in _nodes_of(interior, box.members) for visit in by_node.get(node, [])]
        for box in interior.boxes
    ]
    held = [
        recording.output(instance, *link.tensor) if is_labelled(interior, link) else None for link in interior.links
    ]
    return {
        "edge_labels": [_real_label(each) if isinstance(each, Kept) else None for each in held],
        "seconds": [sum(visit.seconds for visit in own) for own in visits],
        "first_steps": [min((visit.first_step for visit in own), default=None) for own in visits],
        "dead": [_is_dead(interior, box.members, by_node) for box in interior.boxes],
    }


def _is_dead(interior: BoxInterior, members: list[int], by_node: dict[int, list[Visit]]) -> bool:
    """A Switch runs whichever way it goes, so the one at the head of a branch says nothing."""
    telling = [node for node in members if not interior.filtered.body.ops[node].endswith("Switch")] or members
    visits = [visit for node in telling for visit in by_node.get(node, [])]
    return bool(visits) and not any(visit.runs for visit in visits)


def _nodes_of(interior: BoxInterior, members: list[int]) -> Iterator[int]:
    for node in members:
        yield node
        yield from interior.filtered.attached[node]


def _visits_by_node(recording: Recording, instance: BodyInstance) -> dict[int, list[Visit]]:
    """A call stands for all that ran inside it, unless it has a visit of its own, whose time includes that."""
    own = recording.visits.get(instance.prefix, {})
    found = {node: [visit] for node, visit in own.items()}
    for prefix, visits in recording.visits.items():
        call = instance.body.index.get(prefix.removeprefix(instance.prefix).partition(":")[0])
        if prefix != instance.prefix and prefix.startswith(instance.prefix) and call is not None:
            has_time = call in own and own[call].seconds > 0
            found.setdefault(call, []).extend([] if has_time else visits.values())
    return found


def _real_label(kept: Kept) -> str | None:
    if kept.array is not None and kept.shape == () and kept.dtype != "string":
        return f"= {element_text(kept.array[()])}"
    return edge_label(compact_shape(kept.shape), kept.dtype)


@request("run_steps")
def run_steps(view: View, query: StepsQuery) -> RunSteps:
    first = query["page"] * STEPS_PER_PAGE
    return {
        "steps": [described_step(step) for step in _recording(view, query["run"]).steps[first : first + STEPS_PER_PAGE]]
    }


def described_step(step: KeptStep) -> RunStep:
    instance, path = step.instance, step.instance.path(step.node)
    names = [
        instance.prefix + instance.body.tensor_name(source) for source in instance.body.edges.data_inputs(step.node)
    ]
    inputs = list(zip(names, step.inputs, strict=False))[:_MOST_TENSORS_IN_STEP]
    outputs = list(enumerate(step.outputs))[:_MOST_TENSORS_IN_STEP]
    return {
        "path": path,
        "op": instance.body.ops[step.node],
        "frame": step.frame,
        "iteration": step.iteration,
        "dead": step.dead,
        "inputs": [{"name": name, "text": _brief(held)} for name, held in inputs],
        "outputs": [{"name": f"{path}:{port}", "text": _brief(held)} for port, held in outputs],
        "assignments": [
            {"name": name, "before": "no value" if before is None else _brief(before), "after": _brief(after)}
            for name, before, after in step.assignments[:_MOST_TENSORS_IN_STEP]
        ],
    }


def _brief(held: Held) -> str:
    if not isinstance(held, Kept):
        return held or "dead"
    summary = f"{held.dtype} {compact_shape(held.shape)}"
    if held.array is None or held.array.size == 0:
        return summary
    if held.array.size > _MOST_ELEMENTS_SPELLED:
        first, last = held.array.flat[:3], held.array.flat[-2:]
        return f"{summary}: {', '.join(map(_element, first))} … {', '.join(map(_element, last))}"
    if held.array.ndim == 0:
        return _element(held.array[()])
    return np.array2string(held.array, separator=", ", formatter={"all": _element}, max_line_width=200)


def _element(value: Any) -> str:
    return element_text(value, _MOST_CHARACTERS)
