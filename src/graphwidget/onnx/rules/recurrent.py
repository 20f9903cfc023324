"""Fused recurrent cells, written out, and cuDNN's networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.onnx.rules.registry import RULES, Rule, rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer
from graphwidget.ops.neural.cudnn import Network


@rule("LSTMBlockCell")
def lstm_cell(
    w: Writer, *inputs: Value, forget_bias: float, cell_clip: float, use_peephole: bool, order: str = "icfo"
) -> list[Value]:
    x, cell, hidden, weights, input_peep, forget_peep, output_peep, bias = inputs
    sums = w.Add(w.MatMul(w.Concat(x, hidden, axis=1), weights), bias)
    parts = dict(zip(order, w.several("Split", 4, sums, axis=1, num_outputs=4), strict=True))

    def gate(total: Value, state: Value, peep: Value) -> Value:
        return w.Sigmoid(w.Add(total, w.Mul(state, peep)) if use_peephole else total)

    admit, keep = gate(parts["i"], cell, input_peep), gate(w.Add(parts["f"], forget_bias), cell, forget_peep)
    candidate = w.Tanh(parts["c"])
    cell = w.Add(w.Mul(candidate, admit), w.Mul(cell, keep))
    cell = w.Clip(cell, -cell_clip, cell_clip) if cell_clip > 0 else cell
    emit, squashed = gate(parts["o"], cell, output_peep), w.Tanh(cell)
    return [admit, cell, keep, emit, candidate, squashed, w.Mul(squashed, emit)]


def _block_lstm(order: str) -> Rule:
    def write(
        w: Writer, steps: Value, x: Value, *rest: Value, cell_clip: float, use_peephole: bool, forget_bias: float = 0
    ) -> list[Value]:
        def step(at: Value, state: list[Value]) -> list[Value]:
            inputs = w.Gather(x, at), *state, *rest[2:]
            results = lstm_cell(
                w, *inputs, forget_bias=forget_bias, cell_clip=cell_clip, use_peephole=use_peephole, order=order
            )
            return [results[1], results[6], *(w.Reshape(each, [-1]) for each in results)]

        done = w.Concat(w.vector(steps), w.Shape(rest[0]), axis=0)
        pads = w.Concat([0], w.Sub(w.Shape(x, end=1), w.vector(steps)), axis=0)
        stacks = w.loop(steps, None, rest[:2], step)[2:]
        return [w.Pad(w.Reshape(each, done, allowzero=1), pads, None, [0]) for each in stacks]

    return write


RULES.update(BlockLSTM=_block_lstm("icfo"), BlockLSTMV2=_block_lstm("ifco"))


@rule("GRUBlockCell")
def gru_cell(
    w: Writer, x: Value, hidden: Value, gate_weights: Value, weights: Value, gate_bias: Value, bias: Value
) -> list[Value]:
    gates = w.Sigmoid(w.Add(w.MatMul(w.Concat(x, hidden, axis=1), gate_weights), gate_bias))
    reset, update = w.several("Split", 2, gates, axis=1, num_outputs=2)
    candidate = w.Tanh(w.Add(w.MatMul(w.Concat(x, w.Mul(hidden, reset), axis=1), weights), bias))
    return [reset, update, candidate, w.Add(w.Mul(update, w.Sub(hidden, candidate)), candidate)]


_CUDNN_CELLS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "rnn_tanh": ("RNN", [0], {}),
    "rnn_relu": ("RNN", [0], {}),
}
"""ONNX's op, where cuDNN keeps each of its gates, and its attrs."""


@rule("CudnnRNN CudnnRNNV2 CudnnRNNV3")
def cudnn_rnn(
    w: Writer,
    *inputs: Value,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    dropout: float,
    is_training: bool,
    num_proj: int = 0,
    time_major: bool = True,
) -> list[Value]:
    (op, gates, attrs), ways, swap = _CUDNN_CELLS[rnn_mode], 1 + (direction == "bidirectional"), [1, 0, 2]
    x, *starts = (each if time_major else w.transpose(each, swap) for each in inputs[: 3 if op == "LSTM" else 2])
    (stacked, _, units), size, params = starts[0].dims, x.dims[2], inputs[3].constant
    if not (stacked and units and size) or params is None:
        raise UnwritableError("with sizes or parameters that are computed during the run")
    if num_proj or input_mode == "skip_input" or (input_mode == "auto_select" and size == units):
        raise UnwritableError("with a projection, or no weights for its input")
    if is_training and dropout and stacked > ways:
        raise UnwritableError("with dropout")
    matrices, biases = Network(rnn_mode, ways, stacked // ways, units, size, 0).unpack(params)
    attrs = {**attrs, "hidden_size": units, "direction": "bidirectional" if ways == 2 else "forward"}
    attrs |= {"activations": ["Relu"] * ways} if rnn_mode == "rnn_relu" else {}
    lengths, ends = next(iter(inputs[4:]), None), []
    for first in range(0, stacked, ways):

        def joined(parts: Sequence[Array], side: int, first: int = first) -> Array:
            offsets = ((2 * at + side) * len(gates) for at in range(first, first + ways))
            return np.stack([np.concatenate([parts[offset + gate] for gate in gates]) for offset in offsets])

        weights = joined(matrices, 0), joined(matrices, 1), np.hstack([joined(biases, 0), joined(biases, 1)])
        own = [w.Slice(each, [first], [first + ways], [0]) for each in starts]
        sequence, *last = w.several(op, 1 + len(own), x, *weights, lengths, *own, **attrs)
        x = w.Reshape(w.transpose(sequence, [0, 2, 1, 3]), [0, 0, ways * units])
        ends.append(last)
    states = [w.Concat(*each, axis=0) for each in zip(*ends, strict=True)]
    if lengths:  # an empty sequence keeps its state
        has_steps = w.Unsqueeze(w.Greater(lengths, 0), [1])
        states = [w.Where(has_steps, end, start) for end, start in zip(states, starts, strict=True)]
    return [each if time_major else w.transpose(each, swap) for each in (x, *states)]
