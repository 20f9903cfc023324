"""Folds batch norm, and any other scaling and shifting of channels, into the layer before it."""

from dataclasses import dataclass

import numpy as np

from graphwidget.build import Output
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.rewrite.inference.draft import Draft

_FLOATS = ("float32", "float64")


@dataclass(frozen=True)
class _Channels:
    """Where they lie in a layer's result."""

    count: int
    rank: int
    are_first: bool

    def vector(self, value: Array) -> Array | None:
        """None unless it broadcasts to one number for each channel."""
        shape = (1,) * (self.rank - value.ndim) + value.shape
        fits = value.size == 1 or value.size == shape[1 if self.are_first else -1] == self.count
        return value.astype(np.float64).ravel() if fits and value.ndim <= self.rank else None


def fold_into_layers(draft: Draft) -> int:
    return sum(_fold(draft, core) for core in draft.body.nodes_with_op(kinds.OUTPUT_CHANNEL_AXES))


def expand_batch_norms(draft: Draft) -> int:
    """Those that no layer took become a product and a sum."""
    count = 0
    for node in draft.body.nodes_with_op(kinds.BATCH_NORM):
        if (step := _batch_norm(draft, node)) is not None:
            layout, name = draft.body.current_attrs(node)["data_format"], draft.body.names[node]
            shape = (-1, *[1] * (len(layout) - 2)) if layout.startswith("NC") else (-1,)
            data = draft.tensor(draft.body.edges.data_inputs(node)[0])
            scale, shift = (each.reshape(shape) for each in step)
            # Only an input holds a constant in a loop or a branch.
            after = [] if draft.unconditional[node] else [draft.builder.add("Identity", [data], name=f"{name}/x").name]
            scaled = draft.builder.add("Mul", [data, scale], name=f"{name}/scaled", after=after)[0]
            draft.define(node, "Add", [scaled, shift], [*after, *draft.awaited(node)])
            count += 1
    return count


def _batch_norm(draft: Draft, node: int) -> tuple[Array, Array] | None:
    body, attrs = draft.body, draft.body.current_attrs(node)
    if attrs["is_training"] or any(port > 0 for port, _ in body.edges.out_of(node)):
        return None
    values = [value for each in body.edges.data_inputs(node)[1:] if (value := draft.value(each)) is not None]
    if len(values) != 4 or len({value.shape for value in values}) > 1:
        return None
    gamma, beta, mean, variance = (value.astype(np.float64) for value in values)
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + attrs["epsilon"])
        return scale, beta - mean * scale


def _step(draft: Draft, node: int, source: int, channels: _Channels) -> tuple[Array, Array] | None:
    """The scale and the shift that the node applies to what `source` gives."""
    body, op, inputs = draft.body, draft.body.ops[node], draft.body.edges.data_inputs(node)
    if (source, 0) not in inputs:
        return None
    position, one, zero = inputs.index((source, 0)), np.ones(1), np.zeros(1)
    if op in kinds.BATCH_NORM or op == "BiasAdd":
        if position or body.current_attrs(node)["data_format"].startswith("NC") != channels.are_first:
            return None
        if op in kinds.BATCH_NORM:
            return _batch_norm(draft, node)
        return None if (bias := draft.value(inputs[1])) is None else (one, bias)
    operand = draft.value(inputs[1 - position]) if op in kinds.ARITHMETIC else None
    if operand is None or (vector := channels.vector(operand)) is None:
        return None
    if op in kinds.ADD:
        return one, vector
    if op == "Sub":
        return (-one, vector) if position else (one, -vector)
    if op == "Mul":
        return vector, zero
    return None if position or not vector.all() else (1 / vector, zero)


def _moved(draft: Draft, node: int, channels: _Channels) -> _Channels | None:
    """One-dimensional and dilated convolutions rearrange their result, and leave its channels last."""
    op = draft.body.ops[node]
    if channels.are_first:
        return None
    if op == "BatchToSpaceND":
        blocks = draft.value(draft.body.edges.data_inputs(node)[1])
        crops = draft.value(draft.body.edges.data_inputs(node)[2])
        return channels if blocks is not None and crops is not None and blocks.size < channels.rank - 1 else None
    axes = {axis % channels.rank for axis in draft.body.current_attrs(node)["squeeze_dims"]} if op == "Squeeze" else ()
    fits = axes and channels.rank - 1 not in axes and channels.rank - len(axes) >= 2
    return _Channels(channels.count, channels.rank - len(axes), False) if fits else None


def _fold(draft: Draft, core: int) -> bool:
    body, attrs = draft.body, draft.body.current_attrs(core)
    holder = body.edges.data_inputs(core)[1][0]
    is_own = body.ops[holder] in kinds.CONSTANT and len(body.edges.consumers[holder]) == 1
    if not (is_own and draft.unconditional[core] and attrs["T"] in _FLOATS):
        return False
    weights = draft.value((holder, 0))
    assert weights is not None
    axes = (0,) if attrs.get("transpose_b") else kinds.OUTPUT_CHANNEL_AXES[body.ops[core]]
    shape = [size if axis in axes else 1 for axis, size in enumerate(weights.shape)]
    channels = _Channels(int(np.prod(shape)), weights.ndim, attrs.get("data_format", "").startswith("NC"))
    scale, shift = np.ones(channels.count), np.zeros(channels.count)
    node, last, copied, movers = core, None, [core], list[int]()
    while len(users := body.edges.consumers[node]) == 1 and not draft.is_kept(node):
        user = users[0]
        if draft.awaited(user) or not draft.unconditional[user] or body.node_def(user).op != body.ops[user]:
            break
        if (step := _step(draft, user, node, channels)) is not None and step[1].size in (1, channels.count):
            scale, shift, last = scale * step[0], shift * step[0] + step[1], user
            copied, movers = [*copied, *movers], []
        elif (moved := _moved(draft, user, channels)) is not None:
            channels, movers = moved, [*movers, user]
        else:
            break
        node = user
    if last is None or (scale == 1).all() or not np.isfinite([scale, shift]).all():
        return False
    result = _copy_with_weights(draft, copied, holder, (weights * scale.reshape(shape)).astype(weights.dtype))
    layout = {"data_format": "NCHW"} if channels.are_first else {}
    draft.define(last, "BiasAdd", [result, shift.astype(weights.dtype)], [], **layout)
    return True


def _copy_with_weights(draft: Draft, nodes: list[int], holder: int, weights: Array) -> Output:
    """Under new names, since the old ones stand for other values."""
    body, builder = draft.body, draft.builder
    folded = builder.constant(weights, draft.tensor((holder, 0)).dtype, name=f"{body.names[holder]}/folded")
    position, name = 1, folded.name
    for node_def in map(body.node_def, nodes):
        inputs = node_def.input[:]
        inputs[position] = name
        position, name = 0, builder.unique_name(f"{node_def.name}/folded")
        builder.copy(name, node_def.op, inputs, node_def.attr)
    return Output(name, folded.dtype)
