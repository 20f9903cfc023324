"""Gradients of activations, losses, normalization and recurrent cells."""

from typing import Any

from graphwidget.ops.array.gathering_gradients import ungathered
from graphwidget.ops.backward import Gradients, Step, Term, gradient


@gradient("Relu", "Relu6", "Elu", "Selu")
def activation_from_result(s: Step, dy: Term, x: Term) -> Term:
    return s.op(f"{s.kind}Grad", dy, s.y)


@gradient("LeakyRelu", "Softplus", "Softsign")
def activation_from_input(s: Step, dy: Term, x: Term) -> Term:
    return s.alike(f"{s.kind}Grad", dy, x)[0]


def _through_softmax(s: Step, dy: Term, probabilities: Term) -> Term:
    return (dy - s.op("Sum", dy * probabilities, -1, keep_dims=True)) * probabilities


@gradient("Softmax")
def softmax(s: Step, dy: Term, x: Term) -> Term:
    return _through_softmax(s, dy, s.y)


@gradient("LogSoftmax")
def log_softmax(s: Step, dy: Term, x: Term) -> Term:
    return dy - s.op("Sum", dy, -1, keep_dims=True) * s.op("Exp", s.y)


@gradient("BiasAdd", "BiasAddV1", takes_complex=True)
def bias_add(s: Step, dy: Term, x: Term, bias: Term) -> Gradients:
    return dy, lambda: s.alike("BiasAddGrad", dy)[0]


@gradient("L2Loss")
def l2_loss(s: Step, dy: Term, x: Term) -> Term:
    return x * dy


@gradient("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
def cross_entropy(s: Step, dy: Term, logits: Term, labels: Term) -> Gradients:
    """The op gives the slope as its second output."""
    scale = s.op("ExpandDims", dy, -1)
    if s.kind.startswith("Sparse"):
        return [scale * s.outputs[1]]
    return (
        lambda: s.unbroadcast(scale * s.outputs[1], logits, labels),
        lambda: s.unbroadcast(scale * -s.op("LogSoftmax", logits), labels, logits),
    )


@gradient("CTCLoss")
def ctc_loss(s: Step, dy: Term, *inputs: Term) -> Term:
    return s.op("ExpandDims", dy, -1) * s.outputs[1]


@gradient("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(s: Step, dy: Term, x: Term, scale: Term, offset: Term, mean: Term, variance: Term) -> Gradients:
    backward = s.kind.replace("Norm", "NormGrad")
    if s.attrs["is_training"]:
        return [*s.alike(backward, dy, x, scale, *s.outputs[3:])[:3], None, None]
    layout = s.attrs["data_format"]
    inverse = s.op("Rsqrt", variance + s.attrs["epsilon"])
    factor = scale * inverse
    along = factor if layout.endswith("C") else s.op("Reshape", factor, [-1, *[1] * (len(layout) - 2)])
    for_x = s.cast(s.cast(dy, factor.dtype) * along, dy.dtype) if s.wanted[0] else None
    if not any(s.wanted[1:]):
        return [for_x]
    _, for_scale, for_offset, *_ = s.alike(backward, dy, x, scale, mean, variance, *s.outputs[5:])
    return for_x, for_scale, for_offset, lambda: -(for_offset * factor), lambda: for_scale * factor * inverse * -0.5


@gradient("BatchNormWithGlobalNormalization")
def old_batch_norm(s: Step, dy: Term, x: Term, mean: Term, variance: Term, offset: Term, scale: Term) -> Gradients:
    """Spelled out, since TensorFlow no longer accepts its own op for this."""
    inverse, is_scaled = s.op("Rsqrt", variance + s.attrs["variance_epsilon"]), s.attrs["scale_after_normalization"]
    factor = inverse * scale if is_scaled else inverse

    def for_scale() -> Term:
        return s.op("BiasAddGrad", dy * (x - mean)) * inverse

    return (
        lambda: dy * factor,
        lambda: -(s.op("BiasAddGrad", dy) * factor),
        lambda: for_scale() * factor * inverse * -0.5,
        lambda: s.op("BiasAddGrad", dy),
        for_scale if is_scaled else lambda: s.zeros(scale),
    )


@gradient("LRN")
def local_response(s: Step, dy: Term, x: Term) -> Term:
    return s.alike("LRNGrad", dy, x, s.y)[0]


@gradient("TopK", "TopKV2")
def top(s: Step, dy: Term, x: Term, *count: Term) -> Term:
    last = s.axis(-1, x)
    return ungathered(s, dy, s.shape(x), s.outputs[1], last, last)


@gradient("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quantization(s: Step, dy: Term, *inputs: Term) -> Gradients:
    """As in training, the rounding counts as no change."""
    return list(s.alike(f"{s.kind}Gradient", dy, *inputs))


@gradient("LSTMBlockCell", every_output=True)
def lstm_cell(s: Step, dy: list[Term | None], *inputs: Term) -> Gradients:
    x, _, h_before, weights, *_ = inputs
    for_state, for_gates, *for_peepholes = s.alike("LSTMBlockCellGrad", *inputs, *s.outputs[:6], *_of_states(s, dy))
    sizes = s.vector(s.size(x, 1), -1)
    for_x, for_h = s.ops("SplitV", s.op("MatMul", for_gates, weights, transpose_b=True), sizes, 1, num_split=2)
    return (
        for_x,
        for_state,
        for_h,
        lambda: s.op("MatMul", s.op("ConcatV2", [x, h_before], 1), for_gates, transpose_a=True),
        *for_peepholes,
        lambda: s.op("BiasAddGrad", for_gates),
    )


def _of_states(s: Step, dy: list[Term | None]) -> list[Term]:
    """The gradients of an LSTM's cell state and output. Its other outputs are there for the backward op."""
    if any(each is not None for port, each in enumerate(dy) if port not in (1, 6)):
        raise NotImplementedError("through its gates")
    return [dy[port] or s.zeros(s.outputs[port]) for port in (1, 6)]


@gradient("BlockLSTM", "BlockLSTMV2", every_output=True)
def lstm_block(s: Step, dy: list[Term | None], *inputs: Term) -> Gradients:
    return [None, *s.alike(s.kind.replace("LSTM", "LSTMGrad"), *inputs, *s.outputs, *_of_states(s, dy))]


@gradient("GRUBlockCell", every_output=True)
def gru_cell(s: Step, dy: list[Any], x: Term, h_before: Term, *weights: Term) -> Gradients:
    if any(each is not None for each in dy[:3]):
        raise NotImplementedError("through its gates")
    for_x, for_h, for_candidate, for_gates = s.ops("GRUBlockCellGrad", x, h_before, *weights, *s.outputs[:3], dy[3])
    return (
        for_x,
        for_h,
        lambda: s.op("MatMul", s.op("ConcatV2", [x, h_before], 1), for_gates, transpose_a=True),
        lambda: s.op("MatMul", s.op("ConcatV2", [x, h_before * s.y], 1), for_candidate, transpose_a=True),
        lambda: s.op("BiasAddGrad", for_gates),
        lambda: s.op("BiasAddGrad", for_candidate),
    )


@gradient("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3")
def rounding(s: Step, dy: Term, *inputs: Term) -> Gradients:
    """As in training, it counts as no change."""
    return [dy]


@gradient("ReluGrad", "Relu6Grad", "LeakyReluGrad")
def of_rectifier_gradient(s: Step, dy: Term, given: Term, x: Term) -> Gradients:
    return lambda: s.alike(s.kind, dy, x)[0], lambda: s.zeros(x)


@gradient("BiasAddGrad")
def of_bias_gradient(s: Step, dy: Term, given: Term) -> Term:
    return s.alike("BiasAdd", s.zeros(given), dy)[0]
