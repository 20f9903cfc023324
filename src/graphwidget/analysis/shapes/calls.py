"""Inference through functions: calls, If, Case and While."""

from collections import Counter
from collections.abc import Hashable, Sequence

from graphwidget.analysis.shapes.frames import Frame, Steps
from graphwidget.analysis.shapes.knowledge import UNKNOWN, common, filled_in, fingerprint
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_shape
from graphwidget.ops.shapes import Known

_MAX_FRAMES_PER_FUNCTION = 512
"""Nested calls can multiply without end. Past this many different calls, a function's arguments count as unknown."""


class Calls:
    """Keeps the frames of one model's functions."""

    def __init__(self, model: Model) -> None:
        self._functions = model.functions
        self._frames: dict[Hashable, Frame] = {}
        self._frame_counts: Counter[Body] = Counter()
        self._running: set[Body] = set()
        self.ops = kinds.FUNCTIONAL | set(model.functions)
        """The op types that `infer` is for."""

    def frame(
        self, body: Body, arguments: Sequence[Known] = (), caller: Frame | None = None, prefix: str = ""
    ) -> Frame:
        outer_pins = caller.pins.items() if caller else ()
        pins = {path.removeprefix(prefix): shape for path, shape in outer_pins if path.startswith(prefix)}
        if self._frame_counts[body] >= _MAX_FRAMES_PER_FUNCTION:
            arguments = ()
        key = body, tuple(map(fingerprint, arguments)), tuple(pins.items())
        if key not in self._frames:
            self._frames[key] = Frame(body, arguments, pins)
            self._frame_counts[body] += 1
        return self._frames[key]

    def infer(self, frame: Frame, node: int, inputs: list[Known]) -> Steps[list[Known]]:
        op, callees = frame.body.ops[node], frame.body.callees(node)
        if op in kinds.WHILE:
            outputs = yield from self._loop(frame, node, inputs)
        elif op in kinds.BRANCH:
            branches = []
            for attr in callees:
                branches.append((yield from self._call(frame, node, attr, inputs[1:])))
            outputs = [common(alternatives) for alternatives in zip(*branches, strict=False)]
        else:
            outputs = yield from self._call(frame, node, "f" if op in kinds.CALL else "op", inputs)
        declared = frame.body.node_def(node).attr.get("output_shapes")
        for port, shape in enumerate(declared.list.shape if declared is not None else ()):
            outputs += [UNKNOWN] * (port + 1 - len(outputs))
            outputs[port] = filled_in(outputs[port], decode_shape(shape))
        return outputs

    def _enter(self, frame: Frame, node: int, attr: str, arguments: Sequence[Known]) -> Frame | None:
        name = frame.body.callees(node).get(attr)
        if name is None or name not in self._functions or self._functions[name] in self._running:
            return None
        callee = self.frame(self._functions[name], arguments, frame, f"{frame.body.names[node]}:{attr}/")
        frame.callees[node, attr] = callee
        return callee

    def _call(self, frame: Frame, node: int, attr: str, arguments: Sequence[Known]) -> Steps[list[Known]]:
        callee = self._enter(frame, node, attr, arguments)
        if callee is None:
            return []
        self._running.add(callee.body)
        try:
            yield callee, callee.body.results
        finally:
            self._running.discard(callee.body)
        return [callee.known((result, 0)) for result in callee.body.results]

    def _loop(self, frame: Frame, node: int, state: list[Known]) -> Steps[list[Known]]:
        """Forgets what an iteration changes, until what is left holds for every iteration."""
        while True:
            results = yield from self._call(frame, node, "body", state)
            if len(results) != len(state):
                return []
            widened = [common(pair) for pair in zip(state, results, strict=True)]
            if list(map(fingerprint, widened)) == list(map(fingerprint, state)):
                self._enter(frame, node, "cond", state)
                return widened
            state = widened


def argument(frame: Frame, node: int) -> Known:
    position = node - frame.body.arguments[0]
    known = frame.arguments[position] if position < len(frame.arguments) else UNKNOWN
    traced = frame.body.function.attr.get("_input_shapes") if frame.body.function is not None else None
    if traced is None or position >= len(traced.list.shape) or known.holds is not None:
        return known
    return filled_in(known, decode_shape(traced.list.shape[position]))
