"""The last run's activations: as pictures in a panel, and as colours over the graph."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypedDict
from weakref import WeakKeyDictionary

import numpy as np

from graphwidget.analysis.layers.steps import Step, reach
from graphwidget.analysis.traces.kept import KeptValues
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.runtime.pruning import GraphElement, element_named
from graphwidget.scheduler import Lock, checkpoint
from graphwidget.view.panels.gallery import Gallery, GalleryPlace, GalleryReply, maps, sequence
from graphwidget.view.picture.interior import BoxInterior
from graphwidget.view.picture.messages import Mark, Marks
from graphwidget.view.picture.picture import interior_of
from graphwidget.view.protocol import request
from graphwidget.view.running.job import Job
from graphwidget.view.running.results import RunScopeQuery, ended_run
from graphwidget.view.running.shown_trace import ShownTrace
from graphwidget.view.settings import RunColouring
from graphwidget.view.view import View

_SHORTEST_SEQUENCE = 4
_SHORTEST_SIGNAL = 32
_SMALLEST_ERROR = 1e-7


class Activations:
    """What is worked out once for a run."""

    def __init__(self, view: View, job: Job) -> None:
        self.outcome = job.outcome if isinstance(job, ShownTrace) else None
        self.values = KeptValues(view.model, job.recording, job.texts)
        self._ranges: dict[str, tuple[float, float] | None] = {}

    @cached_property
    def _by_node(self) -> dict[tuple[str, int], list[GraphElement]]:
        """The tensors that carry data. A call has those of its function too."""
        found = defaultdict(list)
        for tensor in self.values.tensors:
            if self.values.flow.is_data(tensor.path) and (not tensor.port or tensor.op not in kinds.ONE_RESULT):
                calls = (each.caller[:2] for each in tensor.instance.with_callers() if each.caller)
                for instance, node in (tensor[:2], *calls):
                    found[instance.prefix, node].append(tensor)
        return found

    def in_boxes(self, interior: BoxInterior) -> list[list[GraphElement]]:
        prefix = interior.filtered.instance.prefix
        return [
            [tensor for node in box.members for tensor in self._by_node.get((prefix, node), ())]
            for box in interior.boxes
        ]

    def floats(self, tensor: GraphElement) -> Array | None:
        checkpoint()
        array = self.values.real(tensor)
        return array if array is not None and array.size and "float" in array.dtype.name else None

    def range_of(self, tensor: GraphElement) -> tuple[float, float] | None:
        if tensor.path not in self._ranges:
            array = self.floats(tensor)
            self._ranges[tensor.path] = None if array is None else (float(array.min()), float(array.max()))
        return self._ranges[tensor.path]

    def dead_units(self, tensor: GraphElement) -> tuple[int, int]:
        """The channels of an activation that are zero at every position and for every item, and all its channels."""
        step = self.values.flow.step_of[tensor.path]
        fused = step.instance.body.attrs(step.node).get("fused_activation_function", "NONE")
        is_own = (step.instance.prefix, step.node) == (tensor.instance.prefix, tensor.node)
        array = self.floats(tensor) if is_own and (step.op in kinds.ACTIVATION or fused != "NONE") else None
        if array is None or not array.ndim:
            return 0, 0
        units = np.moveaxis(array, self.values.channel_axis(tensor), -1)
        return int(np.count_nonzero(~units.any(tuple(range(units.ndim - 1))))), units.shape[-1]


class _LastActivations:
    def __init__(self, view: View) -> None:
        self._view, self._lock = view, Lock()
        self._found: WeakKeyDictionary[Job, Activations] = WeakKeyDictionary()

    def of(self, run: int) -> Activations:
        job = ended_run(self._view, run)
        with self._lock:
            if job not in self._found:
                self._found[job] = Activations(self._view, job)
            return self._found[job]


def activations_of(view: View, run: int) -> Activations:
    return view.part(_LastActivations).of(run)


class RunColourQuery(RunScopeQuery):
    by: RunColouring


@request("run_colours", slow=True)
def run_colours(view: View, query: RunColourQuery) -> Marks:
    found, interior = activations_of(view, query["run"]), interior_of(view, query)
    if interior is None:
        return {}
    ways: dict[RunColouring, Callable[[Activations, Sequence[Sequence[GraphElement]]], list[Mark | None]]]
    ways = {"range": _by_range, "dead": _by_dead_units, "error": _by_error}
    return {"items": ways[query["by"]](found, found.in_boxes(interior))}


def _by_range(found: Activations, boxes: Sequence[Sequence[GraphElement]]) -> list[Mark | None]:
    """The heat is the largest magnitude, on a log scale between the least and the most of the scope."""
    ranges = [np.array([each for each in map(found.range_of, own) if each]) for own in boxes]
    sizes = [float(np.abs(each).max(initial=0)) for each in ranges]
    logs = [math.log(size) for size in sizes if 0 < size < math.inf]
    least, span = min(logs, default=0), max(logs, default=0) - min(logs, default=0)

    def mark(own: Array, size: float) -> Mark:
        if not math.isfinite(size):
            return {"tone": "warning", "badge": "NaN" if math.isnan(size) else "infinity"}
        heat = 0.05 + 0.95 * (math.log(size) - least) / max(span, 1) if size else 0
        return {"heat": heat, "badge": f"{own.min() + 0:.3g} … {own.max() + 0:.3g}"}

    return [mark(own, size) if own.size else None for own, size in zip(ranges, sizes, strict=True)]


def _by_dead_units(found: Activations, boxes: Sequence[Sequence[GraphElement]]) -> list[Mark | None]:
    counts = [np.sum([(0, 0), *map(found.dead_units, own)], 0).tolist() for own in boxes]
    return [
        {"heat": math.sqrt(dead / units), "badge": f"{dead:,} of {units:,} dead"} if units else None
        for dead, units in counts
    ]


def _by_error(found: Activations, boxes: Sequence[Sequence[GraphElement]]) -> list[Mark | None]:
    outcome = found.outcome
    pairs = {pair.path: pair for pair in sorted(outcome.pairs, key=lambda pair: pair.error)} if outcome else {}

    def mark(tensors: Sequence[GraphElement]) -> Mark | None:
        own = [pairs[tensor.path] for tensor in tensors if tensor.path in pairs]
        if not outcome or not own:
            return None
        if outcome.first and any(pair.path == outcome.first.path for pair in own):
            return {"tone": "error", "badge": "first to differ"}
        error = max(pair.error for pair in own)
        if not any(pair.differs for pair in own):
            return {"category": 2, "badge": "agrees"}
        heat = 1 - math.log(min(max(error, _SMALLEST_ERROR), 1)) / math.log(_SMALLEST_ERROR)
        return {"heat": max(heat, 0.05), "badge": f"error {error:.2g}" if math.isfinite(error) else "differs"}

    return list(map(mark, boxes))


class ScopeResult(TypedDict):
    tensor: str | None


@request("scope_result", slow=True)
def scope_result(view: View, query: RunScopeQuery) -> ScopeResult:
    """The tensor that stands for a scope: its last layer's output, or else the last data that it computed."""
    found, interior = activations_of(view, query["run"]), interior_of(view, query)
    flow = found.values.flow
    tensors = [tensor for own in found.in_boxes(interior) for tensor in own] if interior else []
    outputs = set(flow.outputs.values())
    last = max(tensors, key=lambda each: (each.path in outputs, flow.step_of[each.path].rank), default=None)
    return {"tensor": last.path if last else None}


class ActivationQuery(GalleryPlace):
    run: int
    tensor: str


@request("activation", slow=True)
def activation(view: View, query: ActivationQuery) -> GalleryReply:
    found, tensor = activations_of(view, query["run"]), element_named(view.model, query["tensor"])
    array = found.floats(tensor)
    is_data = array is not None and found.values.flow.is_data(tensor.path)
    return {"gallery": _gallery(found.values, tensor, array, query) if array is not None and is_data else None}


def _gallery(values: KeptValues, tensor: GraphElement, array: Array, place: GalleryPlace) -> Gallery | None:
    is_fed = tensor in values.fed
    if array.ndim in (3, 4) and min(array.shape[-2:]) > 1 and _is_attention(values.flow.step_of[tensor.path]):
        return maps(array if array.ndim == 4 else array[:, None], place, is_attention=True)
    if array.ndim >= 4:
        array = np.moveaxis(array, values.channel_axis(tensor), -1)
        while array.ndim > 4:  # a volume shows its middle slice
            array = array[:, array.shape[1] // 2]
        before = reach([values.flow.step_of[tensor.path]], upstream=True)
        is_square = array.shape[1] == array.shape[2]
        is_spatial = is_fed or is_square or array.shape[-1] <= 4 or any(step.op in kinds.WINDOW for step in before)
        if is_spatial and min(array.shape[1:3]) > 1:
            is_photo = is_fed and array.shape[-1] == 3  # the preview shows it in colour
            return None if is_photo else maps(np.moveaxis(array, -1, 1), place, is_attention=False)
        array = array.reshape(len(array), array.shape[1] if array.shape[1] > 1 else array.shape[2], -1)
    if array.ndim == 2 and is_fed and array.shape[1] >= _SHORTEST_SIGNAL:
        array = array[..., None]
    if array.ndim == 3 and array.shape[1] == 1 < array.shape[0]:  # time comes first in a recurrent layer
        array = array.swapaxes(0, 1)
    return sequence(array, place) if array.ndim == 3 and array.shape[1] >= _SHORTEST_SEQUENCE else None


def _is_attention(step: Step) -> bool:
    """A softmax whose result weighs other data in a product."""
    while step.op in kinds.UNCHANGED and step.data_inputs and not step.loop_depth:
        step = step.data_inputs[0]
    users = list(step.users) if step.op == "Softmax" else []
    for user in users:
        if user.op in kinds.PRODUCT and len(user.data_inputs) > 1:
            return True
        if user.op in kinds.UNCHANGED | kinds.LAYOUT | kinds.SCALE | kinds.SELECT:
            users += [each for each in user.users if each not in users]
    return False
