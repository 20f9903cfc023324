"""Which kernels give arrays that nothing else holds, and which can write their result over such an input."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.ops.neural.activations import relu, relu6, softmax
from graphwidget.ops.scalar.blockwise import by_channel
from graphwidget.ops.scalar.special import erf, erfc
from graphwidget.ops.scalar.unary import exp, sigmoid, tanh


def _combine(ufunc: np.ufunc, x: Array, y: Array, out: Array) -> Any:
    if x.shape == y.shape:
        return ufunc(x, y, out)
    if out is x and 1 < y.size == y.shape[-1] == x.shape[-1] and y.ndim <= x.ndim:
        return by_channel(ufunc, x, y.ravel(), out)
    fits = all(
        size in (1, room) for each in (x, y) for size, room in zip(each.shape[::-1], out.shape[::-1], strict=False)
    )
    return ufunc(x, y, out) if fits and max(x.ndim, y.ndim) == out.ndim else None


def _add_bias(x: Array, bias: Array, out: Array) -> Any:
    return by_channel(np.add, x, bias, out) if x.ndim > 1 and bias.shape == x.shape[-1:] and out is x else None


def _pass_where_positive(gradients: Array, features: Array, out: Array) -> Any:
    return np.multiply(gradients, features > 0, out) if gradients.shape == features.shape else None


_PAIRWISE = {"Add": np.add, "AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "RealDiv": np.divide}

IN_PLACE: Mapping[str, Callable[..., Any]] = {
    **{name: partial(_combine, ufunc) for name, ufunc in _PAIRWISE.items()},
    "Neg": np.negative,
    "Square": np.square,
    "Sqrt": np.sqrt,
    "Exp": exp,
    "Tanh": tanh,
    "Sigmoid": sigmoid,
    "Erf": erf,
    "Erfc": erfc,
    "Relu": relu,
    "Relu6": relu6,
    "ReluGrad": _pass_where_positive,
    "Softmax": softmax,
    "BiasAdd": _add_bias,
}
"""For float32 and channels last. Each takes the inputs and then the one to overwrite, and gives None if it cannot."""
ELEMENTWISE = frozenset(IN_PLACE) - {"Softmax", "BiasAdd", "ReluGrad"}

_OTHERS = """
    Conv2D Conv3D DepthwiseConv2dNative Conv2DBackpropInput Conv2DBackpropFilter MatMul BatchMatMul BatchMatMulV2
    Maximum Minimum LeakyRelu Elu Rsqrt SquaredDifference Relu6Grad SigmoidGrad TanhGrad
"""
NEW_MEMORY = frozenset({*IN_PLACE, *_OTHERS.split()})
"""Their result shares no memory with an input."""
