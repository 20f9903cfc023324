"""Activation functions, biases and their gradients."""

import math

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.neural.operands import is_channels_first, like, require_shape
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.blockwise import LARGE, by_channel, in_blocks
from graphwidget.ops.scalar.precision import widened
from graphwidget.ops.shapes import Site, merge_dims, merge_shapes, same_as_input

SELU_SCALE = 1.0507009873554805
SELU_FLOOR = 1.7580993408473766
"""How far below zero Selu levels off."""

unchanged = same_as_input(0)


def _shared_shape(site: Site) -> list[Shape]:
    return [merge_shapes(site.shape(0), site.shape(1))]


def _scaled(gradients: Array, slope: Array) -> Array:
    require_shape(slope.shape, gradients=gradients)
    return like(gradients * slope, gradients)


def sigmoid(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-values)), values.dtype)


@op("Relu", shape=unchanged)
def relu(features: Array, out: Array | None = None) -> Array:
    """Replaces negative numbers with zero."""
    if features.size >= LARGE and features.dtype == np.float32:  # NumPy's maximum is slow with a scalar
        return like(features.clip(np.float32(0), np.float32(np.inf), out), features)
    return like(np.maximum(features, features.dtype.type(0)), features)


@op("ReluGrad", shape=_shared_shape)
def relu_grad(gradients: Array, features: Array) -> Array:
    """Lets the gradient through only where Relu's input was positive."""
    return _scaled(gradients, features > 0)


@op("Relu6", shape=unchanged)
def relu6(features: Array, out: Array | None = None) -> Array:
    """Limits each number to the range from 0 to 6."""
    return like(features.clip(features.dtype.type(0), features.dtype.type(6), out), features)


@op("Relu6Grad", shape=_shared_shape)
def relu6_grad(gradients: Array, features: Array) -> Array:
    """Lets the gradient through only where Relu6's input was between 0 and 6."""
    return _scaled(gradients, (features > 0) & (features < 6))


@op("LeakyRelu", shape=unchanged)
def leaky_relu(features: Array, *, alpha: float) -> Array:
    """Multiplies negative numbers by alpha, and keeps the others."""
    leaked = like(features * alpha, features)
    return like(np.maximum(features, leaked) if 0 < alpha <= 1 else np.where(features > 0, features, leaked), features)


@op("LeakyReluGrad", shape=_shared_shape)
def leaky_relu_grad(gradients: Array, features: Array, *, alpha: float) -> Array:
    """Multiplies the gradient by alpha where LeakyRelu's input was not positive."""
    return _scaled(gradients, np.where(features > 0, features.dtype.type(1), features.dtype.type(alpha)))


@op("Elu", shape=unchanged)
def elu(features: Array) -> Array:
    """Keeps positive numbers, and bends negative ones smoothly towards -1."""
    return like(np.maximum(features, np.expm1(np.minimum(features, 0))), features)


@op("EluGrad", shape=_shared_shape)
def elu_grad(gradients: Array, outputs: Array) -> Array:
    """Carries a gradient back through Elu."""
    return _scaled(gradients, np.minimum(outputs, 0) + 1)


@op("Selu", shape=unchanged)
def selu(features: Array) -> Array:
    """Applies an Elu that is scaled to keep the mean near 0 and the variance near 1."""
    return like(SELU_SCALE * np.maximum(features, 0) + SELU_FLOOR * np.expm1(np.minimum(features, 0)), features)


@op("SeluGrad", shape=_shared_shape)
def selu_grad(gradients: Array, outputs: Array) -> Array:
    """Carries a gradient back through Selu."""
    return _scaled(gradients, np.where(outputs < 0, outputs + SELU_FLOOR, SELU_SCALE))


@op("Softplus", shape=unchanged)
def softplus(features: Array) -> Array:
    """Gives log(1 + exp(x)), a Relu with its corner rounded off."""
    return like(np.maximum(features, 0) + np.log1p(np.exp(-np.abs(widened(features)))), features)


@op("SoftplusGrad", shape=_shared_shape)
def softplus_grad(gradients: Array, features: Array) -> Array:
    """Carries a gradient back through Softplus."""
    return _scaled(gradients, sigmoid(widened(features)))


@op("Softsign", shape=unchanged)
def softsign(features: Array) -> Array:
    """Gives x / (1 + |x|), which squashes each number to between -1 and 1."""
    return like(features / (1 + np.abs(features)), features)


@op("SoftsignGrad", shape=_shared_shape)
def softsign_grad(gradients: Array, features: Array) -> Array:
    """Carries a gradient back through Softsign."""
    return _scaled(gradients, 1 / np.square(1 + np.abs(widened(features))))


def below_peak(logits: Array) -> Array:
    """Shifts each row so that its largest number is 0, and exp cannot overflow."""
    if not logits.ndim:
        raise ValueError("logits must have at least one dimension")
    logits = widened(logits)
    return np.asarray(logits - logits.max(axis=-1, keepdims=True, initial=-np.inf))


def _softmax_rows(logits: Array, out: Array) -> None:
    np.exp(below_peak(logits), out)
    out /= out.sum(axis=-1, keepdims=True)


@op("Softmax", shape=unchanged)
def softmax(logits: Array, out: Array | None = None) -> Array:
    """Turns each row of scores into probabilities that add up to 1."""
    return like(in_blocks(_softmax_rows, widened(logits), out, by_rows=True), logits)


@op("LogSoftmax", shape=unchanged)
def log_softmax(logits: Array) -> Array:
    """Turns each row of scores into the logarithms of probabilities."""
    shifted = below_peak(logits)
    return like(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)), logits)


def _channel_axis(rank: int, data_format: str) -> int:
    if rank < 2:
        raise ValueError(f"the input must have at least 2 dimensions, not {rank}")
    return 1 if is_channels_first(data_format) else rank - 1


def _bias_add_shape(site: Site) -> list[Shape]:
    dims = list(site.dims(0))
    axis = _channel_axis(len(dims), site.attrs.get("data_format", "NHWC"))
    dims[axis] = merge_dims(dims[axis], site.dims(1, 1)[0])
    return [tuple(dims)]


@op("BiasAdd", "BiasAddV1", shape=_bias_add_shape)
def bias_add(value: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    """Adds one number per channel."""
    if data_format == "NHWC" and value.ndim > 1 and bias.shape == value.shape[-1:]:
        return np.asarray(np.add(value, bias) if value.size < LARGE else by_channel(np.add, value, bias))
    require_shape((value.shape[_channel_axis(value.ndim, data_format)],), bias=bias)
    return like(value + bias.reshape(len(bias), *[1] * (value.ndim - 2)), value)


def _bias_grad_shape(site: Site) -> list[Shape]:
    shape = site.shape(0)
    return [(None if shape is None else shape[_channel_axis(len(shape), site.attrs.get("data_format", "NHWC"))],)]


def channel_sums(values: Array) -> Array:
    """Sums over all axes but the last. BLAS is several times faster at this than NumPy's reduction."""
    rows = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
    return np.asarray(np.ones(len(rows), rows.dtype) @ rows)


@op("BiasAddGrad", shape=_bias_grad_shape)
def bias_add_grad(gradients: Array, *, data_format: str) -> Array:
    """Adds up the gradient of each channel, which gives the gradient of its bias."""
    axis = _channel_axis(gradients.ndim, data_format)
    last = gradients if axis in (-1, gradients.ndim - 1) else np.moveaxis(gradients, axis, -1)
    return like(channel_sums(widened(last)), gradients)
