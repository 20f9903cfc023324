"""What a run computes: multiply-adds, and the bytes of the tensors that it makes."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphwidget.analysis.costs.parameters import Amounts, item_size
from graphwidget.analysis.shapes import dtype_of
from graphwidget.analysis.shapes.frames import Frame
from graphwidget.analysis.shapes.inference import Inference
from graphwidget.analysis.shapes.knowledge import filled_in
from graphwidget.model import kinds
from graphwidget.model.library import all_nodes
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.ops.registry import all_ops
from graphwidget.ops.shapes import CostRule, Known, Site, element_count

COUNTING_NOTE = (
    "Multiply-adds are those of matrix products and convolutions. An input's unknown first dimension counts as 1, "
    "a loop's body counts once, and every branch of a condition counts."
)
UNKNOWN_SHAPE, UNKNOWN_OP, OTHER_ARITHMETIC = "unknown shape", "unknown op", "other arithmetic"

_ARITHMETIC_FAMILIES = ("scalar", "matrix", "neural")
_LARGEST_AMOUNT = 2**63


@dataclass(frozen=True)
class Work:
    """Each array has one item per node of a body. A call's item is the sum over its functions."""

    multiply_adds: Amounts
    output_bytes: Amounts
    """Of the new tensors whose size is known."""
    loops: Amounts
    """How many loops were counted as one iteration."""
    skipped: dict[int, Counter[tuple[str, str]]] = field(default_factory=dict)
    """By node, how many ops were not counted, for each reason and op type."""

    def uncounted(self, nodes: list[int] | None = None) -> dict[str, dict[str, int]]:
        """For each reason, the op types that were not counted among those nodes, commonest first."""
        total: Counter[tuple[str, str]] = Counter()
        for node in self.skipped if nodes is None else nodes:
            total.update(self.skipped.get(node, ()))
        found: dict[str, dict[str, int]] = {}
        for (reason, op), count in total.most_common():
            found.setdefault(reason, {})[op] = count
        return {reason: found[reason] for reason in (UNKNOWN_SHAPE, UNKNOWN_OP, OTHER_ARITHMETIC) if reason in found}


def node_work(model: Model, instance: BodyInstance) -> Work:
    """Infers every shape of the instance, on the first call."""
    return model.derive(_Counting).work(instance)


def node_multiply_adds(model: Model, instance: BodyInstance, node: int) -> int | None:
    """Those of one op, without any function that it calls. None if its shapes are unknown."""
    return model.derive(_Counting).multiply_adds(instance, node)


class _Counting:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._per_example = Inference(model, batch=1)
        self._done: dict[Frame, Work] = {}

    def work(self, instance: BodyInstance) -> Work:
        top = self._per_example.frame(instance)
        stack, entered = [(instance, top)], set()
        while stack:
            instance, frame = stack[-1]
            if frame in self._done:
                stack.pop()
            elif frame in entered:
                self._done[frame] = self._count(*stack.pop())
            else:
                entered.add(frame)
                self._per_example.solve(frame, range(len(frame.body)))
                for (node, attr), callee in list(frame.callees.items()):
                    if callee not in entered and (inner := instance.enter(self._model, node, attr)):
                        stack.append((inner, callee))
        return self._done[top]

    def multiply_adds(self, instance: BodyInstance, node: int) -> int | None:
        entry = all_ops().get(instance.body.ops[node])
        if entry is None or entry.cost is None:
            return 0
        amount = _apply(entry.cost, self._per_example.frame(instance, [node]), node)
        if amount is None:  # a batch of 1 can contradict a size that the graph fixes elsewhere
            amount = _apply(entry.cost, self._model.derive(Inference).frame(instance, [node]), node)
        if amount is None and self._only_batch_is_open:  # as after a reshape to [-1, 28, 28, 1]
            amount = _apply(entry.cost, self._per_example.frame(instance), node, batch=1)
        return amount

    @cached_property
    def _only_batch_is_open(self) -> bool:
        """If so, an unknown first dimension is not a batch of sequences that was laid end to end."""
        body, main = self._model.body, BodyInstance(self._model.body)
        inputs = body.nodes_with_op(kinds.INPUT)
        frame = self._per_example.frame(main, inputs)
        shapes = [known.shape for node in inputs for known in frame.outputs[node]]
        has_loop = any(node_def.op in kinds.LOOP for node_def in all_nodes(self._model.graph_def))
        return not has_loop and not any(None in shape for shape in shapes if shape)

    def _count(self, instance: BodyInstance, frame: Frame) -> Work:
        body, ops = instance.body, all_ops()
        work = Work(
            np.zeros(len(body)), np.zeros(len(body)), body.has_op({"LoopCond", *kinds.WHILE}).astype(np.float64)
        )
        for node, op in enumerate(body.ops[: body.size]):
            entry, reason = ops.get(op), None
            if entry is None:
                reason = None if op in self._model.functions else UNKNOWN_OP
            elif entry.cost is not None:
                amount = self.multiply_adds(instance, node)
                work.multiply_adds[node], reason = (0, UNKNOWN_SHAPE) if amount is None else (amount, None)
            elif entry.family in _ARITHMETIC_FAMILIES:
                reason = OTHER_ARITHMETIC
            if reason:
                work.skipped[node] = Counter({(reason, op): 1})
            if entry is not None and entry.family != "control" and op not in kinds.SHARES_MEMORY:
                work.output_bytes[node] = self._output_bytes(instance, frame, node)
        if body.function is not None:
            # A function runs only what its results need. Keras traces a cell once more, just to learn its shapes.
            awaited = (body.index[name] for name in body.function.control_ret.values() if name in body.index)
            work.multiply_adds[~body.edges.producers.reach([*body.results, *awaited])] = 0
        for (node, _), callee in frame.callees.items():
            if inner := self._done.get(callee):  # a function that calls itself is counted once
                _add_callee(work, node, inner)
        return work

    def _output_bytes(self, instance: BodyInstance, frame: Frame, node: int) -> int:
        counts = enumerate(element_count(known.shape) for known in frame.outputs[node])
        total = sum(count * item_size(dtype_of(self._model, instance, node, port)) for port, count in counts if count)
        return min(total, _LARGEST_AMOUNT)


def _apply(rule: CostRule, frame: Frame, node: int, batch: int | None = None) -> int | None:
    def batched(known: Known) -> Known:
        return filled_in(known, (batch, *known.shape[1:])) if batch and known.shape else known

    count = len(frame.body.output_dtypes(node))
    site = Site(list(map(batched, frame.inputs(node))), frame.body.current_attrs(node), count)
    try:
        amount = rule(site, [batched(frame.known((node, port))).shape for port in range(count)])
    except Exception:  # a file can hold any attrs and inputs
        return None
    return None if amount is None else min(amount, _LARGEST_AMOUNT)


def _add_callee(work: Work, node: int, inner: Work) -> None:
    work.multiply_adds[node] += inner.multiply_adds.sum()
    work.output_bytes[node] += inner.output_bytes.sum()
    work.loops[node] += inner.loops.sum()
    for skipped in inner.skipped.values():
        work.skipped.setdefault(node, Counter()).update(skipped)
