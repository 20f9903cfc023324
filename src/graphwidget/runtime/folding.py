"""Makes one step of a convolution, its bias and batch norm, which become a scale and a shift, and its activation."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.ops.binding import Binding
from graphwidget.ops.memory import ELEMENTWISE, IN_PLACE
from graphwidget.ops.neural.operands import CHANNELS_LAST
from graphwidget.ops.scalar.blockwise import by_channel
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.instructions import Instruction, Loop, Slots, failure, slots_read
from graphwidget.runtime.steady import Steady

_CONVOLUTIONS = kinds.TAKES_IMAGES - kinds.BATCH_NORM
_AFFINE = kinds.ARITHMETIC | kinds.BATCH_NORM | {"BiasAdd"}
_LONGEST_ACTIVATION = 12
_MOST_SCALED_WEIGHTS = 1 << 18
"""Larger filters come with small images, so scaling the result costs little and spares a copy of the weights."""


def fold_convolutions(
    items: list[Instruction | Loop], steady: Steady, fixed: set[int], start: Slots, fetched: set[int]
) -> list[Instruction | Loop]:
    """`fixed` are the steady slots. The folding joins the steady work, and its result gets a slot in `start`."""
    heads = [item for item in items if isinstance(item, Instruction) and item.task.op in _CONVOLUTIONS]
    if not heads:
        return items
    follower = _Follower(items, fixed, start, fetched)
    replacements: dict[Instruction | Loop, Instruction | None] = {}
    for head in heads:
        if _is_plain(head) and head.inputs[1] in fixed:
            affine = list(follower.affine_steps(head.outputs[0]))
            activation = follower.activation([head, *affine][-1].outputs[0])
            if affine or activation:
                replacements |= dict.fromkeys([*affine, *activation])
                replacements[head] = _folded(_Steps(head, affine, activation), steady, fixed, start)
    return [each for item in items if (each := replacements.get(item, item))]


class _Follower:
    """Finds the steps that a tensor goes through while nothing else looks at it."""

    def __init__(self, items: list[Instruction | Loop], fixed: set[int], start: Slots, fetched: set[int]) -> None:
        self._fixed, self._start = fixed, start
        self._readers: dict[int, list[Instruction | Loop | None]] = defaultdict(
            list, {slot: [None] for slot in fetched}
        )
        for item in items:
            for slot in slots_read(item):
                self._readers[slot].append(item)

    def affine_steps(self, source: int) -> Iterator[Instruction]:
        while len(self._readers[source]) == 1:
            (step,) = self._readers[source]
            if not isinstance(step, Instruction) or step.task.op not in _AFFINE or not _is_plain(step):
                return
            may_swap = step.task.op in kinds.ADD or step.task.op == "Mul"
            if not self._fixed.issuperset(set(step.inputs) - {source}) or not (may_swap or step.inputs[0] == source):
                return
            if any(self._readers[slot] for slot in step.outputs[1:]):
                return
            yield step
            source = step.outputs[0]

    def activation(self, source: int) -> list[Instruction]:
        """The most steps that make one function of each number alone, such as x * sigmoid(x)."""
        known, waiting, steps, whole = {source}, list(self._readers[source]), list[Instruction](), 0
        while len(steps) < _LONGEST_ACTIVATION and (ready := [each for each in waiting if self._is_ready(each, known)]):
            step = ready[0]
            assert isinstance(step, Instruction)
            steps.append(step)
            known.add(step.outputs[0])
            waiting = [each for each in waiting if each is not step]
            whole = whole if waiting else len(steps)
            waiting += self._readers[step.outputs[0]]
        return steps[:whole]

    def _is_ready(self, step: Instruction | Loop | None, known: set[int]) -> bool:
        if not isinstance(step, Instruction) or step.task.op not in ELEMENTWISE or not _is_plain(step):
            return False
        others = [self._start[slot] for slot in step.inputs if slot not in known]
        return all(type(each) is np.ndarray and not each.ndim for each in others)


@dataclass(frozen=True)
class _Steps:
    convolution: Instruction
    affine: Sequence[Instruction]
    activation: Sequence[Instruction]

    @property
    def all(self) -> list[Instruction]:
        return [self.convolution, *self.affine, *self.activation]


def _is_plain(item: Instruction) -> bool:
    attrs = item.task.instance.body.current_attrs(item.task.node)
    if not item.is_pure or item.guards or item.mark is not None or attrs.get("is_training"):
        return False
    return item.dtypes[0] == np.float32 and attrs.get("data_format", "NHWC") in CHANNELS_LAST


def _folded(steps: _Steps, steady: Steady, fixed: set[int], start: Slots) -> Instruction:
    head, layer_slot = steps.convolution, len(start)
    start.append(None)
    operands = [head.inputs[1], *(slot for each in steps.all[1:] for slot in each.inputs if slot in fixed)]
    steady.variables += [slot for slot in operands if type(start[slot]) is Cell]
    prepare = Binding(lambda *values: _layer(steps, dict(zip(operands, values, strict=True))))
    every = range(len(operands))
    steady.instructions.append(
        replace(head, kernel=prepare, inputs=operands, outputs=[layer_slot], dtypes=[None], to_read=every)
    )
    return replace(
        head,
        kernel=Binding(lambda images, layer: layer(images)),
        inputs=[head.inputs[0], layer_slot],
        outputs=steps.all[-1].outputs[:1],
        to_read=[0] if 0 in head.to_read else [],
    )


def _layer(steps: _Steps, values: dict[int, Array]) -> Callable[[Array], Any]:
    head, filters = steps.convolution, values[steps.convolution.inputs[1]]
    channel_dims = [filters.shape[axis] for axis in kinds.OUTPUT_CHANNEL_AXES[head.task.op]]
    if not (found := _scale_and_shift(steps.affine, values, math.prod(channel_dims), filters.ndim)):
        return partial(_one_by_one, steps.all, values)
    scale, shift = found
    scales = bool((scale != 1).any())
    if scales and filters.size <= _MOST_SCALED_WEIGHTS:
        filters, scales = filters * scale.reshape(channel_dims), False
    source = [head, *steps.affine][-1].outputs[0]

    def finish(part: Array) -> None:
        if scales:
            by_channel(np.multiply, part, scale, part)
        if steps.affine:
            by_channel(np.add, part, shift, part)
        if steps.activation:
            _activate(steps.activation, {**values, source: part}, part)

    return lambda images: head.kernel.call(images, filters, finish)


def _activate(steps: Sequence[Instruction], slots: dict[int, Array], part: Array) -> None:
    for step in steps[:-1]:
        slots[step.outputs[0]] = step.kernel.call(*[slots[slot] for slot in step.inputs])
    result = IN_PLACE[steps[-1].task.op](*[slots[slot] for slot in steps[-1].inputs], part)
    if result is not part:
        part[...] = result


def _scale_and_shift(
    steps: Sequence[Instruction], values: dict[int, Array], channels: int, rank: int
) -> tuple[Array, Array] | None:
    """None unless each step treats all pixels alike, with finite numbers."""
    scale, shift = np.ones(channels), np.zeros(channels)
    for step in steps:
        op, operands = step.task.op, [values[slot] for slot in step.inputs if slot in values]
        for each in operands:
            broadcasts = each.ndim <= rank and each.size in (1, channels) and each.shape[-1:] in ((), (each.size,))
            if not (broadcasts if op in kinds.ARITHMETIC else each.shape == (channels,)):
                return None
        first, *others = (each.ravel().astype(np.float64) for each in operands)
        if op in kinds.BATCH_NORM:
            offset, mean, variance = others
            factor = first / np.sqrt(variance + step.task.instance.body.current_attrs(step.task.node)["epsilon"])
            scale, shift = scale * factor, (shift - mean) * factor + offset
        elif op in kinds.SCALE:
            factor = first if op == "Mul" else 1 / first
            scale, shift = scale * factor, shift * factor
        else:
            shift = shift - first if op == "Sub" else shift + first
    found = scale.astype(np.float32), shift.astype(np.float32)
    return found if np.isfinite(found).all() else None


def _one_by_one(chain: Sequence[Instruction], values: dict[int, Array], images: Array) -> Any:
    slots: Any = {**values, chain[0].inputs[0]: images}
    for step in chain:
        try:
            step.perform(slots)
        except Exception as error:
            raise failure(step.task, error) from error
    return slots[chain[-1].outputs[0]]
