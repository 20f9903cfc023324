"""Takes the weights out of the record of a run.

A value is withheld if it is a variable's or a large constant's, a rearrangement or part of one, or something just as
large that was computed from one with no feed involved. What a model computes from its feeds stays, unless it
only repeats a weight's numbers.
"""

import math
from dataclasses import replace

from graphwidget.model import kinds
from graphwidget.ops.registry import all_ops
from graphwidget.runtime.recording import Held, Kept, KeptStep, Recording
from graphwidget.view.panels.raw_text import MOST_ELEMENTS_PRINTED

_COMPUTING_FAMILIES = ("scalar", "matrix", "neural")
_STORING_FAMILIES = ("state", "checkpoint")
_SAMPLE_SIZE = 16

NodeKey = tuple[str, int]


def _size(held: Held) -> int:
    return math.prod(held.shape) if isinstance(held, Kept) else 0


def _repeats(output: Held, weight: Held) -> bool:
    """Whether a result is made of a weight's own numbers, as after multiplying by one or adding to zeros."""
    if not isinstance(output, Kept) or not isinstance(weight, Kept) or output.array is None or weight.array is None:
        return False
    sample = output.array.flat[:_SAMPLE_SIZE]
    numbers = sample[sample != 0] if output.dtype == weight.dtype else []
    return len(numbers) > 0 and all((weight.array == number).any() for number in numbers)


class _Marks:
    """A set of nodes and of the values that they gave. Values keep their identity across calls, and nodes do not."""

    def __init__(self) -> None:
        self.nodes: set[NodeKey] = set()
        self._values: set[int] = set()

    def add(self, node: NodeKey | None, values: list[Held]) -> None:
        self.nodes.update([node] if node else [])
        self._values.update(id(held) for held in values if isinstance(held, Kept))

    def has(self, node: NodeKey | None, held: Held) -> bool:
        return node in self.nodes or id(held) in self._values


def _key(step: KeptStep) -> NodeKey:
    return step.instance.prefix, step.node


def _inputs(step: KeptStep) -> list[tuple[NodeKey | None, Held]]:
    sources = [(step.instance.prefix, node) for node, _ in step.instance.body.edges.data_inputs(step.node)]
    return [(sources[slot] if slot < len(sources) else None, held) for slot, held in enumerate(step.inputs)]


class Withholding:
    def __init__(self, recording: Recording, fed: set[NodeKey]) -> None:
        self._recording = recording
        self._weights, self._from_feeds = _Marks(), _Marks()
        self._from_feeds.nodes |= fed
        self._seen = fed | {_key(step) for step in recording.steps}
        for step in recording.steps:
            self._mark_assigned(step)
        for step in recording.steps:
            is_fed = any(self._from_feeds.has(*each) for each in _inputs(step))
            if self._gives_weights(step, is_fed):
                self._weights.add(_key(step), step.outputs)
            if is_fed:
                self._from_feeds.add(_key(step), step.outputs)

    def _mark_assigned(self, step: KeptStep) -> None:
        for _, before, after in step.assignments:
            self._weights.add(None, [before, after])
            if step.instance.body.ops[step.node] in kinds.ASSIGN:
                for source, held in _inputs(step)[1:]:
                    self._weights.add(source, [held])

    def _gives_weights(self, step: KeptStep, is_fed: bool) -> bool:
        op = step.instance.body.ops[step.node]
        family = known.family if (known := all_ops().get(op)) else None
        if op in kinds.SHAPE_READ or op in kinds.INITIALIZED_CHECK:
            return False
        if op in kinds.VARIABLE or family in _STORING_FAMILIES or step.assignments:
            return True
        largest = max(map(_size, step.outputs), default=0)
        if op in kinds.CONSTANT:
            return largest > MOST_ELEMENTS_PRINTED
        if step.instance.body.callees(step.node):  # its results were judged inside it
            return any(self._weights.has(None, held) for held in step.outputs)
        weights = [held for source, held in _inputs(step) if self._is_weight(source, held)]
        if family not in _COMPUTING_FAMILIES or op in kinds.COPY:
            return bool(weights)
        if not is_fed and any(_size(held) <= largest for held in weights):
            return True
        return any(_repeats(output, held) for output in step.outputs for held in weights)

    def _is_weight(self, source: NodeKey | None, held: Held) -> bool:
        # A value that was too large to keep has no identity to follow.
        is_lost = isinstance(held, Kept) and held.array is None and not self._from_feeds.has(source, held)
        return is_lost or self._weights.has(source, held)

    def hides(self, node: NodeKey | None, held: Held) -> bool:
        """Of a node that ran only after the last kept step, too little is known to show it."""
        return isinstance(held, Kept) and (self._weights.has(node, held) or (bool(node) and node not in self._seen))

    def _shown(self, node: NodeKey | None, held: Held) -> Held:
        return replace(held, array=None) if isinstance(held, Kept) and self.hides(node, held) else held

    def recording(self) -> Recording:
        """A copy in which each withheld value has only its dtype and shape."""
        copy = Recording()
        copy.step_count, copy.writers = self._recording.step_count, self._recording.writers
        copy.steps = [self._shown_step(step) for step in self._recording.steps]
        for prefix, visits in self._recording.visits.items():
            copy.visits[prefix] = {
                node: replace(visit, outputs=[self._shown((prefix, node), held) for held in visit.outputs])
                for node, visit in visits.items()
            }
        return copy

    def _shown_step(self, step: KeptStep) -> KeptStep:
        return replace(
            step,
            inputs=[self._shown(*each) for each in _inputs(step)],
            outputs=[self._shown(_key(step), held) for held in step.outputs],
            assignments=[(name, self._shown(None, old), self._shown(None, new)) for name, old, new in step.assignments],
        )
