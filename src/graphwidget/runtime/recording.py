"""Observers that keep what a run did: values, steps, times, and the first NaN."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.runtime.observer import Step
from graphwidget.runtime.pruning import GraphElement

MOST_KEPT_BYTES = 256_000_000
MOST_STEPS = 20_000
_BYTES_PER_STRING = 50
BYTES_PER_VALUE = 200
"""Roughly what Python needs to hold an array, however small."""
_WEIGHT_READS = kinds.CONSTANT | kinds.VARIABLE | {"ReadVariableOp"}


@dataclass(frozen=True, slots=True)
class Kept:
    dtype: str
    shape: tuple[int, ...]
    array: Array | None
    """None if keeping it would have passed the budget."""


Held = Kept | str | None
"""A tensor; what kind of handle it is; or None for a dead tensor."""


@dataclass(frozen=True, slots=True)
class KeptStep:
    instance: BodyInstance
    node: int
    frame: str
    iteration: int
    dead: bool
    inputs: list[Held]
    outputs: list[Held]
    assignments: list[tuple[str, Held, Held]]


@dataclass(slots=True)
class Visit:
    """All that one node did in a run."""

    instance: BodyInstance
    first_step: int
    outputs: list[Held] = field(default_factory=list)
    """From the last time that it ran."""
    runs: int = 0
    """Zero if it was only ever dead."""
    seconds: float = 0
    own_bytes: int = 0
    """Of outputs that no step holds, which the next ones may replace."""


def size_of(array: Array) -> int:
    if array.dtype.kind == "O":
        return sum(len(item) + _BYTES_PER_STRING for item in array.flat)
    # A slice keeps all of its base alive.
    return int(max(array.nbytes, getattr(array.base, "nbytes", 0)))


class Recording:
    def __init__(self) -> None:
        self.steps: list[KeptStep] = []
        self.step_count = 0
        self.visits: dict[str, dict[int, Visit]] = {}
        """By the prefix of the instance, and then by node."""
        self.writers: set[int] = set()
        """The nodes of the main graph that changed a variable, or whose functions did."""
        self._kept: dict[int, Kept] = {}
        self._bytes = 0

    def __call__(self, step: Step) -> None:
        if step.waiting:
            return
        visit = self._visit(step.instance, step.node)
        self.step_count += 1
        visit.seconds += step.seconds
        visit.runs += not step.dead
        if step.assignments:
            self.writers.add(outermost_node(step.instance, step.node))
        if len(self.steps) < MOST_STEPS:
            inputs, outputs = ([self._hold(value) for value in side] for side in (step.inputs, step.outputs))
            changes = [(name, self._hold(before), self._hold(after)) for name, before, after in step.assignments]
            kept = KeptStep(step.instance, step.node, step.frame, step.iteration, step.dead, inputs, outputs, changes)
            self.steps.append(kept)
            visit.outputs = _latest(visit.outputs, outputs)
        elif not step.dead:
            self._bytes -= visit.own_bytes
            before = self._bytes
            visit.outputs = _latest(visit.outputs, [self._hold(value, shared=False) for value in step.outputs])
            visit.own_bytes = self._bytes - before

    def note(self, instance: BodyInstance, node: int, port: int, value: Array) -> None:
        """Keeps a feed or a result, whatever its size."""
        visit = self._visit(instance, node)
        visit.runs = visit.runs or 1
        visit.outputs = [*visit.outputs, *[None] * (port + 1 - len(visit.outputs))]
        visit.outputs[port] = Kept(dtype_of(value), value.shape, value)

    def note_variables(self, model: Model, values: Mapping[str, Array], fed: Container[int]) -> None:
        """A variable's node shows its value after the run, whether it gives a handle or a reference."""
        for name, value in values.items():
            if (node := model.variables[name].node) in self.visits.get("", {}) and node not in fed:
                self.note(BodyInstance(model.body), node, 0, value)

    def output(self, instance: BodyInstance, node: int, port: int) -> Held:
        visit = self.visits.get(instance.prefix, {}).get(node)
        return visit.outputs[port] if visit and 0 <= port < len(visit.outputs) else None

    def _visit(self, instance: BodyInstance, node: int) -> Visit:
        visits = self.visits.setdefault(instance.prefix, {})
        if node not in visits:
            visits[node] = Visit(instance, self.step_count)
        return visits[node]

    def _hold(self, value: Any, shared: bool = True) -> Held:
        if not isinstance(value, np.ndarray):
            return None if value is None else "handle"
        if id(value) in self._kept:
            return self._kept[id(value)]
        size = size_of(value)
        if self._bytes + size > MOST_KEPT_BYTES:
            return Kept(dtype_of(value), value.shape, None)
        self._bytes += size
        kept = Kept(dtype_of(value), value.shape, value)
        if shared:
            self._kept[id(value)] = kept
        return kept


@dataclass(slots=True)
class Series:
    """The values that one tensor had, each with the number of the step that gave it."""

    tensor: GraphElement
    arrays: list[Array] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)


class FullRecording(Recording):
    """Also keeps every iteration of the wanted tensors. It drops none of them, so its owner must watch `size`."""

    def __init__(self, is_wanted: Callable[[GraphElement], bool] | None = None) -> None:
        super().__init__()
        self.series: dict[str, Series] = {}
        """By path, in the order of the run."""
        self.size = 0
        """In bytes, without the weights, which the session holds anyway."""
        self._is_wanted = is_wanted
        self._by_place: dict[tuple[str, int, int], Series | None] = {}
        self._counted: set[int] = set()

    def __call__(self, step: Step) -> None:
        for port, value in enumerate(step.outputs):
            if isinstance(value, np.ndarray) and (series := self._series_of(step.instance, step.node, port)):
                self._extend(series, value, self.step_count)
        super().__call__(step)

    def add(self, tensor: GraphElement, value: Array, step: int) -> None:
        """Keeps a feed or a result, wanted or not, unless a step has given it."""
        if tensor.path not in self.series:
            self.series[tensor.path] = Series(tensor)
            self._extend(self.series[tensor.path], value, step)
            self.note(tensor.instance, tensor.node, tensor.port or 0, value)

    def _series_of(self, instance: BodyInstance, node: int, port: int) -> Series | None:
        place = instance.prefix, node, port
        if place not in self._by_place:
            tensor = GraphElement(instance, node, port)
            # A function's result is no tensor, and a fed tensor stays as it was fed although its node may run.
            is_kept = tensor.op not in kinds.RESULT and tensor.path not in self.series
            is_kept = is_kept and (self._is_wanted is None or self._is_wanted(tensor))
            self._by_place[place] = self.series.setdefault(tensor.path, Series(tensor)) if is_kept else None
        return self._by_place[place]

    def _extend(self, series: Series, value: Array, step: int) -> None:
        self._retain(value, is_weight=not series.arrays and series.tensor.op in _WEIGHT_READS)
        self.size += BYTES_PER_VALUE
        series.arrays.append(value)
        series.steps.append(step)

    def _retain(self, value: Array, is_weight: bool = False) -> None:
        if id(value) not in self._kept:
            self._kept[id(value)] = Kept(dtype_of(value), value.shape, value)
            owner = value.base if isinstance(value.base, np.ndarray) else value
            if id(owner) not in self._counted:
                self._counted.add(id(owner))
                self.size += 0 if is_weight else size_of(owner)

    def _hold(self, value: Any, shared: bool = True) -> Held:
        if not isinstance(value, np.ndarray):
            return super()._hold(value)
        if self._is_wanted is None:
            self._retain(value)
        return self._kept.get(id(value)) or Kept(dtype_of(value), value.shape, None)


def outermost_node(instance: BodyInstance, node: int) -> int:
    while instance.caller:
        instance, node, _ = instance.caller
    return node


def _latest(earlier: list[Held], later: list[Held]) -> list[Held]:
    """A loop ends with a dead pass through its body, which must not erase the last real values."""
    if len(earlier) != len(later):
        return later or earlier
    return [old if new is None else new for old, new in zip(earlier, later, strict=True)]


def _fault_of(value: Any) -> int:
    """2 for a NaN, 1 for an infinity, and 0 for neither."""
    if not isinstance(value, np.ndarray) or value.dtype.kind in "biuOSU" or np.isfinite(value).all():
        return 0
    return 2 if np.isnan(value).any() else 1


@dataclass(frozen=True)
class Sighting:
    path: str
    round: int
    tensor: str
    """The output or the variable that holds it."""


class NanFinder:
    """Finds the first node that makes a NaN, and the first before it that makes an infinity, which may be harmless."""

    def __init__(self) -> None:
        self.round = 1
        self.nan: Sighting | None = None
        self.infinity: Sighting | None = None

    def __call__(self, step: Step) -> None:
        if self.nan is None and not step.waiting:
            fault = max(map(_fault_of, [*step.outputs, *(after for _, _, after in step.assignments)]), default=0)
            # A constant infinity is a bound or a mask, and meant.
            is_meant = step.instance.body.ops[step.node] == "Const"
            if fault > is_meant and fault > max(map(_fault_of, step.inputs), default=0):
                path = step.instance.path(step.node)
                values = {f"{path}:{port}": value for port, value in enumerate(step.outputs)}
                values |= {f"{name}:0": after for name, _, after in step.assignments}
                self._found(path, next(name for name in values if _fault_of(values[name]) == fault), fault)

    def would_find(self, values: Iterable[Any]) -> bool:
        """Whether they hold something worse than what has been found."""
        return self.nan is None and any(_fault_of(value) > (self.infinity is not None) for value in values)

    def check(self, name: str, value: Array | None) -> None:
        """For a feed, and for a result of an engine that reports no steps."""
        if self.nan is None and (fault := _fault_of(value)):
            self._found(name, name, fault)

    def _found(self, path: str, tensor: str, fault: int) -> None:
        if fault == 2:
            self.nan = Sighting(path, self.round, tensor)
        elif self.infinity is None:
            self.infinity = Sighting(path, self.round, tensor)
