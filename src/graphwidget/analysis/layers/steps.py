"""The ops that some tensors need, as one flat graph in which calls, branches and loops are opened."""

import heapq
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from graphwidget.model import kinds
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, is_plain_call
from graphwidget.scheduler import checkpoint

_MOST_STEPS_OPENED = 200_000
"""Nested calls can multiply without end. Past this many steps, a call stays one step."""

TensorAt = tuple[BodyInstance, int, int]


@dataclass(eq=False)
class Step:
    """An op at one call site. A functional loop or branch is spelled as in TF1, with Merge and Exit steps."""

    instance: BodyInstance
    node: int
    op: str
    inputs: "list[Step]" = field(default_factory=list, repr=False)
    ports: list[int] = field(default_factory=list)
    """Of each input."""
    users: "list[Step]" = field(default_factory=list, repr=False)
    rank: int = -1
    """Its place in flow order."""
    loop_depth: int = 0
    is_data: bool = False
    """Whether its values depend on what the model is fed, unlike weights, flags and shapes."""

    @property
    def data_inputs(self) -> "list[Step]":
        return [each for each in dict.fromkeys(self.inputs) if each.is_data]

    @property
    def label(self) -> str:
        """Its name under the scopes of the calls that lead to it."""
        calls = [each.caller for each in self.instance.with_callers() if each.caller]
        names = [outer.body.names[call] for outer, call, _ in reversed(calls)]
        return "".join(name[: name.rfind("/") + 1] for name in names) + self.instance.body.names[self.node]

    def tensor(self, slot: int) -> TensorAt:
        """One of its inputs."""
        return self.inputs[slot].instance, self.inputs[slot].node, self.ports[slot]


def reach(seeds: Iterable[Step], *, upstream: bool, within: Container[Step] | None = None) -> list[Step]:
    """The seeds and the data steps that they lead to or come from, nearest first."""
    found = list(dict.fromkeys(seeds))
    seen = set(found)
    for step in found:
        for other in step.inputs if upstream else step.users:
            if other.is_data and other not in seen and (within is None or other in within):
                seen.add(other)
                found.append(other)
    return found


class Steps:
    """Grows with each call of `add`. The walk stops at the `inputs` of the main graph and at reads of a shape."""

    def __init__(self, model: Model, inputs: Container[Endpoint]) -> None:
        self._model = model
        self._inputs = inputs
        self._steps: dict[tuple[str, int, int], Step] = {}
        self._entered: dict[tuple[str, int, str], BodyInstance | None] = {}
        self._waiting: list[tuple[Step, int]] = []
        self.fed: dict[Step, Endpoint] = {}

    def add(self, tensor: TensorAt) -> tuple[Step, int]:
        """The step and port that compute a tensor."""
        found = self._step(tensor)
        while self._waiting:
            checkpoint()
            step, port = self._waiting.pop()
            for source, source_port in map(self._step, self._sources(step, port)):
                step.inputs.append(source)
                step.ports.append(source_port)
        return found

    def _step(self, tensor: TensorAt) -> tuple[Step, int]:
        instance, node, port = self._through_calls(tensor)
        op = instance.body.ops[node]
        is_fed = not instance.prefix and (node, port) in self._inputs
        key = instance.prefix, node, port if is_fed or op in kinds.FUNCTIONAL or op == "IdentityN" else 0
        if (step := self._steps.get(key)) is None:
            step = self._steps[key] = Step(instance, node, kinds.TFLITE_TWINS.get(op, op))
            if is_fed:
                self.fed[step] = node, port
            elif op not in kinds.SIZE_READ:
                self._waiting.append((step, port))
        return step, port

    def _enter(self, instance: BodyInstance, node: int, attr: str) -> BodyInstance | None:
        key = instance.prefix, node, attr
        if key not in self._entered:
            inner = instance.enter(self._model, node, attr) if len(self._steps) < _MOST_STEPS_OPENED else None
            is_recursive = inner and any(each.body is inner.body for each in instance.with_callers())
            self._entered[key] = None if is_recursive else inner
        return self._entered[key]

    def _through_calls(self, tensor: TensorAt) -> TensorAt:
        for _ in range(_MOST_STEPS_OPENED):  # a damaged file may feed a call its own result
            instance, node, port = tensor
            body, op = instance.body, instance.body.ops[node]
            if op in kinds.CALL or op in self._model.functions:
                inner = self._enter(instance, node, "f" if op in kinds.CALL else "op")
                if inner is None or port >= len(inner.body.results):
                    break
                tensor = inner, *inner.body.edges.into(inner.body.results[port])[0]
            elif op in kinds.ARGUMENT and node >= body.size and instance.caller and instance.caller[2] != "body":
                if not (given := _given(instance, node)):
                    break
                tensor = given[0]
            else:
                break
        return tensor

    def _sources(self, step: Step, port: int) -> list[TensorAt]:
        instance, node, body = step.instance, step.node, step.instance.body
        if step.op in kinds.ARGUMENT and node >= body.size and instance.caller and not is_plain_call(instance):
            step.op = "Merge"
            return [*_given(instance, node), *((instance, each, 0) for each in body.results[node - body.size :][:1])]
        if step.op in kinds.WHILE or step.op in kinds.BRANCH:
            attrs = ["body"] if step.op in kinds.WHILE else body.callees(node)
            inners = filter(None, (self._enter(instance, node, attr) for attr in attrs))
            if results := [(inner, each, 0) for inner in inners for each in inner.body.results[port:][:1]]:
                step.op = "Exit" if step.op in kinds.WHILE else "Merge"
                return results
        sources = body.edges.data_inputs(node)
        if step.op == "IdentityN":
            sources = sources[port:][:1]
        return [(instance, *source) for source in (sources[:1] if step.op in kinds.SWITCH else sources)]


def _given(instance: BodyInstance, argument: int) -> list[TensorAt]:
    """What the caller passes, unless the file lacks it."""
    assert instance.caller
    outer, call, _ = instance.caller
    given = outer.body.edges.data_inputs(call)[kinds.PASSED_INPUTS.get(outer.body.ops[call], slice(None))]
    return [(outer, *each) for each in given[argument - instance.body.size :][:1]]


def ancestors(steps: Iterable[Step], known: Container[Step] = ()) -> list[Step]:
    """The steps and all that they need, other than what is `known`."""
    found = [step for step in dict.fromkeys(steps) if step not in known]
    seen = set(found)
    for step in found:
        for source in step.inputs:
            if source not in seen and source not in known:
                seen.add(source)
                found.append(source)
    return found


def in_flow_order(steps: list[Step]) -> list[Step]:
    """Fills in their users, ranks and loop depths. Keeps the file's order where the flow allows it."""
    waiting = {step: len(set(_forward_inputs(step))) for step in steps}
    for step in steps:
        for source in dict.fromkeys(step.inputs):
            source.users.append(step)
    places = {step: (_file_position(step), place) for place, step in enumerate(steps)}
    ready = sorted(places[step] for step in steps if not waiting[step])
    ordered: list[Step] = []
    while ready:
        step = steps[heapq.heappop(ready)[1]]
        step.rank, step.loop_depth = len(ordered), _loop_depth(step)
        ordered.append(step)
        for user in step.users:
            if not _goes_back(step, user):
                waiting[user] -= 1
                if not waiting[user]:
                    heapq.heappush(ready, places[user])
    return ordered


def _goes_back(source: Step, user: Step) -> bool:
    return user.op in kinds.MERGE and (
        source.op in kinds.NEXT_ITERATION or (source.op in kinds.RESULT and source.instance is user.instance)
    )


def _forward_inputs(step: Step) -> Iterator[Step]:
    return (source for source in step.inputs if not _goes_back(source, step))


def _loop_depth(step: Step) -> int:
    depth = max((source.loop_depth for source in _forward_inputs(step)), default=0)
    enters = step.op in kinds.ENTER or (step.op in kinds.MERGE and step.instance.body.ops[step.node] in kinds.ARGUMENT)
    return max(depth + enters - (step.op in kinds.EXIT), 0)


def _file_position(step: Step) -> list[int]:
    # An argument is numbered last in its function, and comes first.
    own = -1 if step.instance.body.ops[step.node] in kinds.ARGUMENT else step.node
    return [*reversed([each.caller[1] for each in step.instance.with_callers() if each.caller]), own]
