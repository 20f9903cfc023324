"""Activations, as layers and as the option of other layers."""

import math
from collections.abc import Callable
from typing import Any

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.opaque import add_opaque
from graphwidget.formats.keras.use import Unsupported, Use, layer

_OPS = {"relu": "Relu", "relu6": "Relu6", "elu": "Elu", "selu": "Selu", "tanh": "Tanh", "sigmoid": "Sigmoid"}
_OPS |= {
    "softplus": "Softplus",
    "softsign": "Softsign",
    "exponential": "Exp",
    "softmax": "Softmax",
    "logsoftmax": "LogSoftmax",
}
_VERY_NEGATIVE = -1e9


def clip(x: Tensor, low: Any, high: Any) -> Tensor:
    return x.tracer.op("Minimum", x.tracer.op("Maximum", x, low), high)


def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    if approximate:
        return x * 0.5 * (x.tracer.op("Tanh", (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * 0.5 * (x.tracer.op("Erf", x * math.sqrt(0.5)) + 1)


def hard_sigmoid(x: Tensor) -> Tensor:
    return x.tracer.op("Relu6", x + 3) / 6


def softmax(x: Tensor, axis: Any = -1, op: str = "Softmax") -> Tensor:
    g, axes = x.tracer, list(axis) if isinstance(axis, list | tuple) else [axis]
    if axes == [-1] or (axes != [None] and [each % x.rank for each in axes] == [x.rank - 1]):
        return g.op(op, x)
    axes = list(range(x.rank)) if axes == [None] else axes
    shifted = x - g.op("Max", x, axes, keep_dims=True)
    total = g.op("Sum", odds := g.op("Exp", shifted), axes, keep_dims=True)
    return odds / total if op == "Softmax" else shifted - g.op("Log", total)


def _where_large(x: Tensor, value: Tensor) -> Tensor:
    return x.tracer.op("SelectV2", x.tracer.op("Greater", x.tracer.op("Abs", x), 0.5), value, 0)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: lambda x, op=op: x.tracer.op(op, x) for name, op in _OPS.items()},
    "linear": lambda x: x,
    "gelu": gelu,
    "gelunew": lambda x: gelu(x, True),
    "celu": lambda x: x.tracer.op("Elu", x),
    "leakyrelu": lambda x: x.tracer.op("LeakyRelu", x, alpha=0.2),
    **dict.fromkeys(("silu", "swish"), lambda x: x * x.tracer.op("Sigmoid", x)),
    **dict.fromkeys(("hardsilu", "hardswish"), lambda x: x * hard_sigmoid(x)),
    "hardsigmoid": hard_sigmoid,
    "hardtanh": lambda x: clip(x, -1, 1),
    "hardshrink": lambda x: _where_large(x, x),
    "softshrink": lambda x: x - clip(x, -0.5, 0.5),
    "tanhshrink": lambda x: x - x.tracer.op("Tanh", x),
    "mish": lambda x: x * x.tracer.op("Tanh", x.tracer.op("Softplus", x)),
    "logsigmoid": lambda x: -x.tracer.op("Softplus", -x),
    "squareplus": lambda x: (x + x.tracer.op("Sqrt", x * x + 4)) / 2,
}


def activate(use: Use, x: Tensor, key: str = "activation", default: str = "linear") -> Tensor:
    given = use.get(key, default)
    if isinstance(given, dict) and given.get("class_name") == "function":
        is_built_in = str(given.get("module")).startswith(("keras", "tf_keras", "tensorflow"))
        if not is_built_in:
            return _custom(use, x, str(given["config"]), key)
        given = given["config"]
    if isinstance(given, dict):
        return use.part(given, key).apply(x)  # type: ignore[no-any-return]
    name = str(given).lower().replace("_", "")  # TensorFlow.js writes "hardSigmoid"
    if name == "hardsigmoid" and use.generation < 3:
        return clip(x * 0.2 + 0.5, 0, 1)
    # Before Keras had gelu, people wrote their own, in two forms that differ.
    if name not in ACTIVATIONS or (name == "gelu" and use.lowerer.predates_tensorflow_2):
        return _custom(use, x, str(given), key)
    return ACTIVATIONS[name](x)


def _custom(use: Use, x: Tensor, name: str, key: str) -> Tensor:
    """Only the activation is opaque, so that its function is all that the user must give."""
    reason = f"the activation {name} is custom, or not covered"
    if use.g.innermost is not use.g:
        raise Unsupported(reason)
    with use.g.builder.scope(key):
        return add_opaque(use.g, name, [x], [(x.dtype, x.shape)], name, reason)[1][0]


@layer("Activation", kind="activation", keeps_mask=True)
def activation(use: Use, x: Tensor) -> Tensor:
    result = activate(use, use.floats(x))
    return use.g.op("Identity", x) if result is x else result


@layer("ReLU", kind="activation", keeps_mask=True)
def relu(use: Use, x: Tensor) -> Tensor:
    g, x = use.g, use.floats(x)
    # Some versions wrote these as a serialized array.
    most, slope, threshold = (_number(use.get(key)) for key in ("max_value", "negative_slope", "threshold"))
    if threshold:
        y = x * g.op("Cast", g.op("Greater", x, threshold), DstT=x.dtype)
        y = y - g.op("Relu", threshold - x) * slope if slope else y
    elif most == 6 and not slope:
        return g.op("Relu6", x)
    else:
        y = g.op("LeakyRelu", x, alpha=slope) if slope else g.op("Relu", x)
    return y if most is None else g.op("Minimum", y, most)


def _number(value: Any) -> float | None:
    return None if value is None else float(value["value"] if isinstance(value, dict) else value)


@layer("LeakyReLU", kind="activation", keeps_mask=True)
def leaky_relu(use: Use, x: Tensor) -> Tensor:
    return use.g.op("LeakyRelu", use.floats(x), alpha=_number(use.get("negative_slope", use.get("alpha", 0.3))))


@layer("ELU", kind="activation", keeps_mask=True)
def elu(use: Use, x: Tensor) -> Tensor:
    g, alpha = use.g, _number(use.get("alpha", 1))
    y = g.op("Elu", x := use.floats(x))
    return y if alpha == 1 else g.op("SelectV2", g.op("Greater", x, 0), y, y * alpha)


@layer("ThresholdedReLU", kind="activation", keeps_mask=True)
def thresholded_relu(use: Use, x: Tensor) -> Tensor:
    x = use.floats(x)
    return x * use.g.op("Cast", use.g.op("Greater", x, _number(use.get("theta", 1))), DstT=x.dtype)


@layer("PReLU", kind="activation", keeps_mask=True)
def prelu(use: Use, x: Tensor) -> Tensor:
    x, shared = use.floats(x), use.get("shared_axes") or ()
    alpha = use.weight("alpha", *(1 if axis in shared else size for axis, size in enumerate(x.dims[1:], 1)))
    return use.g.op("Relu", x) - alpha * use.g.op("Relu", -x)


def masked_softmax(x: Tensor, mask: Tensor | None, axis: Any, zeroes_masked: bool) -> Tensor:
    if mask is None:
        return softmax(x, axis)
    y = softmax(x.tracer.op("SelectV2", mask, x, _VERY_NEGATIVE), axis)
    return x.tracer.op("SelectV2", mask, y, 0) if zeroes_masked else y


@layer("Softmax", kind="activation", keeps_mask=True)
def softmax_layer(use: Use, x: Tensor, mask: Tensor | None = None) -> Tensor:
    use.ignore("robust_masking")
    mask = mask or use.mask_of(x)
    mask = mask if mask is None or mask.dtype == "bool" else use.g.op("Cast", mask, DstT="bool")
    return masked_softmax(use.floats(x), mask, use.get("axis", -1), zeroes_masked=use.generation == 3)
