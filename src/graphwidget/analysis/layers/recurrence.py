"""Tells an LSTM from a GRU by how its gates are wired."""

from collections.abc import Sequence

from graphwidget.analysis.layers.steps import Step
from graphwidget.model import kinds

RECURRENT_KINDS = ("LSTM", "GRU", "RNN")
_FUSED_MODES = {b"": "LSTM", b"lstm": "LSTM", b"gru": "GRU"}


def recurrent_kind(steps: Sequence[Step]) -> str:
    """That of a cell's data steps. A loop whose products have no activation is only a "loop"."""
    for step in steps:
        if step.op in kinds.FUSED_RECURRENCE:
            if step.op.endswith("_RNN") or step.op == "RNN":  # TFLite's
                return "RNN"
            mode = step.instance.body.node_def(step.node).attr.get("rnn_mode")
            return "GRU" if "GRU" in step.op else _FUSED_MODES.get(mode.s if mode else b"", "RNN")
    # An LSTM's new state is the sum of two gated values, and is squashed. A GRU weighs one of them by 1 - gate.
    states = [step for step in steps if step.op in kinds.ADD and sum(map(_is_gated, step.inputs)) == 2]
    if any(user.op in kinds.ACTIVATION | kinds.CLIP for state in states for user in state.users):
        return "LSTM"
    if states and any(step.op == "Sub" and not step.inputs[0].is_data for step in steps if step.inputs):
        return "GRU"
    if states:
        return "LSTM"
    is_cell = any(step.op in kinds.ACTIVATION for step in steps) and not any(step.op == "Softmax" for step in steps)
    return "RNN" if is_cell or not steps[0].loop_depth else "loop"


def _is_gated(step: Step) -> bool:
    return step.op == "Mul" and len(step.data_inputs) == 2
