"""Works out what is known about a tensor from its ancestors alone, and remembers it."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence

from graphwidget.analysis.shapes.calls import Calls, argument
from graphwidget.analysis.shapes.frames import Frame, Steps, pending_ancestors
from graphwidget.analysis.shapes.knowledge import UNKNOWN, common, compatible, filled_in, fingerprint
from graphwidget.analysis.shapes.rules import infer_node
from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, split_port
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import Shape
from graphwidget.ops.shapes import Known
from graphwidget.scheduler import Lock, checkpoint

_FORWARDING_OPS = kinds.ENTER | kinds.EXIT | kinds.NEXT_ITERATION | kinds.RESULT


class Inference:
    """`batch`, if given, stands in for the unknown first dimension of each input."""

    def __init__(self, model: Model, batch: int | None = None) -> None:
        self._batch = batch
        self._calls = Calls(model)
        self._main = Frame(model.body, (), model.pinned_shapes)
        self._lock = Lock()

    def frame(self, instance: BodyInstance, nodes: Iterable[int] = ()) -> Frame:
        """The frame of an instance, with those nodes inferred."""
        route = []
        while instance.caller is not None:
            route.append((instance.body, *instance.caller[1:]))
            instance = instance.caller[0]
        with self._lock:
            frame = self._main if instance.body.function is None else self._calls.frame(instance.body)
            for body, node, attr in reversed(route):
                self.solve(frame, [node])
                prefix = f"{frame.body.names[node]}:{attr}/"
                frame = frame.callees.get((node, attr)) or self._calls.frame(body, (), frame, prefix)
            self.solve(frame, nodes)
        return frame

    def solve(self, frame: Frame, nodes: Iterable[int]) -> None:
        with self._lock:
            missing = [node for node in nodes if node not in frame.outputs]
            stack = [self._infer_ancestors(frame, missing)] if missing else []
            try:
                while stack:
                    if request := next(stack[-1], None):
                        stack.append(self._infer_ancestors(*request))
                    else:
                        stack.pop()
            finally:
                for interrupted in reversed(stack):
                    interrupted.close()

    def _infer_ancestors(self, frame: Frame, targets: Sequence[int]) -> Steps[None]:
        order, has_loop = pending_ancestors(frame, targets)
        if has_loop:
            yield from self._infer_until_stable(frame, order)
        else:
            for node, sources in order.items():
                frame.outputs[node] = yield from self._infer(frame, node, sources)

    def _infer_until_stable(self, frame: Frame, order: dict[int, list[Endpoint]]) -> Steps[None]:
        """Starts each loop from its first iteration, and goes round again wherever a Merge had to forget something."""
        # What holds only for the iterations so far must not be seen, or be left behind by an interruption.
        draft = Frame(frame.body, frame.arguments, frame.pins, {}, frame.callees)
        nodes = list(order)
        users = defaultdict(list)
        for position, sources in enumerate(order.values()):
            for source, _ in sources:
                users[source].append(position)
                if source not in order:
                    draft.outputs[source] = frame.outputs[source]
        queue = [(0, position) for position in range(len(nodes))]
        queued = set(range(len(nodes)))
        while queue:
            sweep, position = heapq.heappop(queue)
            queued.remove(position)
            node = nodes[position]
            before = draft.outputs.get(node)
            after = draft.outputs[node] = yield from self._infer(draft, node, order[node])
            if before is None or list(map(fingerprint, before)) != list(map(fingerprint, after)):
                for user in users[node]:
                    goes_back = user <= position
                    if user not in queued and (not goes_back or frame.body.ops[nodes[user]] in kinds.MERGE):
                        queued.add(user)
                        heapq.heappush(queue, (sweep + goes_back, user))
        frame.outputs.update(draft.outputs)

    def _infer(self, frame: Frame, node: int, sources: list[Endpoint]) -> Steps[list[Known]]:
        checkpoint()
        body, op = frame.body, frame.body.ops[node]
        inputs = [frame.known(source) for source in sources]
        if op in self._calls.ops:
            outputs = yield from self._calls.infer(frame, node, inputs)
        elif op in kinds.MERGE:
            arrived = [
                known
                for known, (source, _) in zip(inputs, sources, strict=True)
                if source in frame.outputs or body.ops[source] not in kinds.NEXT_ITERATION
            ]
            outputs = [common(frame.outputs.get(node, [])[:1] + arrived), Known(())]
        elif op in kinds.SWITCH:
            outputs = inputs[:1] * 2
        elif op in _FORWARDING_OPS:
            outputs = inputs[:1]
        elif op == ARGUMENT and body.arguments and node >= body.size:
            outputs = [argument(frame, node)]
        else:
            outputs = infer_node(body, node, inputs)
        _add_stored_shapes(frame, node, outputs)
        if frame.pins:
            _add_pins(frame, node, outputs)
        if self._batch is not None and op in kinds.INPUT:
            return [filled_in(known, (self._batch, *known.shape[1:])) if known.shape else known for known in outputs]
        return outputs


def _add_stored_shapes(frame: Frame, node: int, outputs: list[Known]) -> None:
    if outputs and all(known.shape is not None and None not in known.shape for known in outputs):
        return
    stored = frame.body.stored_shapes(node)
    outputs += [UNKNOWN] * (len(stored) - len(outputs))
    for port, shape in enumerate(stored):
        outputs[port] = filled_in(outputs[port], shape)


def _add_pins(frame: Frame, node: int, outputs: list[Known]) -> None:
    name = frame.body.names[node]
    for path, shape in frame.pins.items():
        if path.startswith(name) and (pinned := split_port(path))[0] == name:
            port = pinned[1] or 0
            outputs += [UNKNOWN] * (port + 1 - len(outputs))
            outputs[port] = filled_in(outputs[port], shape) if compatible(outputs[port].shape, shape) else Known(shape)


def shape_of(model: Model, instance: BodyInstance, node: int, port: int) -> Shape:
    """The shape of one output; for a function's result node, that of what it returns."""
    return model.derive(Inference).frame(instance, [node]).known((node, port)).shape
