"""Fused recurrent cells, written out."""

from graphwidget.onnx.rules.registry import RULES, Rule, rule
from graphwidget.onnx.writer import Value, Writer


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
