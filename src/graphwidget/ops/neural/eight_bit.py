"""Layers that compute on quantized tensors, each of which comes with the two ends of its range.

The rounding follows TensorFlow's step by step, since one level's difference grows from layer to layer.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.joining import concat
from graphwidget.ops.array.reshaping import reshape
from graphwidget.ops.matrix.products import multiply
from graphwidget.ops.neural.convolution import DENSE, Convolution
from graphwidget.ops.neural.operands import require_rank, require_shape, round_half_away
from graphwidget.ops.neural.pooling import avg_pool, max_pool
from graphwidget.ops.neural.resizing import linear_taps
from graphwidget.ops.neural.windows import sliding
from graphwidget.ops.registry import all_ops, op
from graphwidget.ops.shapes import CostRule, Known, ShapeRule, Site, scalars

Ints = Sequence[int]
SUM_HEADROOM, BIAS_HEADROOM, NORMALIZED_LIMIT = 2**14, 2**17, 2**20
REQUANTIZE_BITS, RESIZE_BITS = 16, 7
"""Of the fractions in fixed-point arithmetic."""


class Quantized(NamedTuple):
    """Also the three outputs of most of these ops."""

    levels: Array
    low: np.float32
    high: np.float32

    @property
    def step(self) -> np.float32:
        return np.float32(float(self.high - self.low) / _step_count(self.levels.dtype))

    def real(self, levels: Any) -> Any:
        """What those levels stand for."""
        if self.low == self.high:
            return np.full(np.shape(levels), self.low)
        exact_step = float(self.high - self.low) / _step_count(self.levels.dtype)
        above_lowest = np.asarray(levels, np.float64) - np.iinfo(self.levels.dtype).min
        return np.float32(round_half_away(np.asarray(self.low / self.step)) * self.step + above_lowest * exact_step)

    def level(self, real: Any, *, clipped: bool = True) -> Array:
        """The levels nearest to those numbers."""
        limits = np.iinfo(self.levels.dtype)
        scale = _step_count(self.levels.dtype) / float(self.high - self.low) if self.low != self.high else 0.0
        own, lowest = (round_half_away(np.asarray(each, np.float64) * scale) for each in (real, self.low))
        levels = own - lowest + limits.min
        return np.asarray(levels.clip(limits.min, limits.max) if clipped else levels, np.int64)

    def centred(self) -> Array:
        """Levels counted from that of zero, as floats that are wide enough to keep sums of products exact."""
        return np.asarray(self.levels.astype(np.float64) - self.level(0, clipped=False))

    def in_range(self, low: np.float32, high: np.float32, dtype: Any) -> Array:
        """The same numbers as levels of another range, worked out in float32."""
        start = self.low if self.low == self.high else round_half_away(np.asarray(self.low / self.step)) * self.step
        real = start - np.float32(np.iinfo(self.levels.dtype).min) * self.step + np.float32(self.levels) * self.step
        limits = np.iinfo(dtype)
        scale = np.float32(_step_count(dtype) / float(high - low) if low != high else 0)
        levels = round_half_away(np.asarray(real * scale)) - (
            round_half_away(np.asarray(low * scale)) - np.float32(limits.min)
        )
        return np.asarray(np.float64(levels).clip(limits.min, limits.max), dtype)


def _step_count(dtype: Any) -> int:
    return int(np.iinfo(dtype).max) - int(np.iinfo(dtype).min)


def _quantized(levels: Array, low: Array, high: Array) -> Quantized:
    if low.size != 1 or high.size != 1:
        raise ValueError(f"a range's ends must be scalars, not of shapes {list(low.shape)} and {list(high.shape)}")
    return Quantized(levels, np.float32(low.item()), np.float32(high.item()))


def _pair(operands: Sequence[Array]) -> tuple[Quantized, Quantized]:
    first, second, *ends = operands
    if first.dtype != np.uint8 or second.dtype != np.uint8:
        raise NotImplementedError("only quint8 operands are supported")
    return _quantized(first, *ends[:2]), _quantized(second, *ends[2:])


def _symmetric(limit: Any) -> Quantized:
    """A 32-bit range that has no levels yet."""
    return Quantized(np.zeros((), np.int32), np.float32(-limit), np.float32(limit))


def _filled(result: Quantized, levels: Any) -> Quantized:
    return result._replace(levels=np.asarray(levels).astype(np.int64).astype(result.levels.dtype))


def _product(levels: Array, first: Quantized, second: Quantized) -> Quantized:
    return _filled(_symmetric(first.step * second.step * np.float32(2**31)), levels)


def _reach(*tensors: Quantized) -> np.float32:
    return max(max(abs(each.low), abs(each.high)) for each in tensors)


def _plain(site: Site, inputs: slice) -> Site:
    return replace(site, inputs=site.inputs[inputs], output_count=1)


def _shape_of(plain_op: str, input_count: int) -> ShapeRule:
    """That op's shape on the first inputs, and the two ends of a range."""

    def rule(site: Site) -> list[Shape | Known]:
        plain_rule = all_ops()[plain_op].shape
        assert plain_rule is not None
        count = 1 + site.attrs["N"] if "N" in site.attrs else input_count
        (result,) = plain_rule(_plain(site, slice(count)))
        return [result.shape if isinstance(result, Known) else result, (), ()]

    return rule


def _cost_of(plain_op: str) -> CostRule:
    def rule(site: Site, outputs: Sequence[Shape]) -> int | None:
        plain_rule = all_ops()[plain_op].cost
        assert plain_rule is not None
        return plain_rule(_plain(site, slice(2)), outputs[:1])

    return rule


def _same_shape(site: Site) -> list[Shape]:
    return [site.shape(0), (), ()]


@op("QuantizedConv2D", shape=_shape_of("Conv2D", 2), cost=_cost_of("Conv2D"))
def quantized_conv(*operands: Array, strides: Ints, padding: str, dilations: Ints = ()) -> Quantized:
    """Slides eight-bit filters over eight-bit images, and gives 32-bit sums."""
    images, filters = _pair(operands)
    convolution = Convolution(DENSE, sliding(strides, padding, "NHWC", dilations, ()), "NHWC")
    return _product(convolution.forward(images.centred(), filters.centred()), images, filters)


@op("QuantizedMatMul", shape=_shape_of("MatMul", 2), cost=_cost_of("MatMul"))
def quantized_mat_mul(*operands: Array, transpose_a: bool, transpose_b: bool) -> Quantized:
    """Multiplies two eight-bit matrices, and gives 32-bit sums."""
    first, second = _pair(operands)
    require_rank(2, a=first.levels, b=second.levels)
    left, right = first.centred(), second.centred()
    return _product(multiply(left.T if transpose_a else left, right.T if transpose_b else right), first, second)


@op("QuantizedMul", shape=_shape_of("Mul", 2))
def quantized_mul(*operands: Array) -> Quantized:
    """Multiplies eight-bit tensors element by element, and gives 32-bit products."""
    first, second = _pair(operands)
    return _product(first.centred() * second.centred(), first, second)


@op("QuantizedAdd", shape=_shape_of("Add", 2))
def quantized_add(*operands: Array) -> Quantized:
    """Adds eight-bit tensors element by element, and gives 32-bit sums."""
    first, second = _pair(operands)
    result = _symmetric(_reach(first, second) * np.float32(SUM_HEADROOM))

    scalar = next((term for term in (first, second) if term.levels.size == 1), None)

    def widened(term: Quantized) -> Any:
        if term is scalar:
            return result.level(term.real(term.levels))
        start, following = result.level(term.real([0, 1]), clipped=False)
        return start + term.levels.astype(np.int64) * (following - start)

    return _filled(result, widened(first) + widened(second))


@op("QuantizedBiasAdd", shape=_same_shape)
def quantized_bias_add(values: Array, bias: Array, *ends: Array) -> Quantized:
    """Adds one eight-bit number per channel, and gives 32-bit sums."""
    if values.ndim < 2:
        raise ValueError(f"the input must have rank 2 or more, but its shape is {list(values.shape)}")
    require_shape(values.shape[-1:], bias=bias)
    terms = _quantized(values, *ends[:2]), _quantized(bias, *ends[2:])
    result = _symmetric(_reach(*terms) * np.float32(BIAS_HEADROOM))
    return _filled(result, sum((term.in_range(result.low, result.high, np.int32) for term in terms), result.level(0)))


@op("QuantizedBatchNormWithGlobalNormalization", shape=_same_shape)
def quantized_batch_norm(*operands: Array, variance_epsilon: float, scale_after_normalization: bool) -> Quantized:
    """Shifts and scales each eight-bit channel by its stored mean and variance, and gives 32-bit results."""
    tensors = [_quantized(*operands[start : start + 3]) for start in range(0, len(operands), 3)]
    values, mean, variance, beta, gamma = (np.asarray(each.real(each.levels)) for each in tensors)
    require_rank(4, t=values)
    require_shape(values.shape[-1:], m=mean, v=variance, beta=beta, gamma=gamma)
    scale = 1 / np.sqrt(variance + np.float32(variance_epsilon)) * (gamma if scale_after_normalization else 1)
    result = _symmetric(NORMALIZED_LIMIT)
    scaled = (result.level(values) * result.level(scale)).astype(np.int32)
    return _filled(result, np.trunc(scaled / result.level(1)) + result.level(beta - mean * scale))


@op("QuantizedRelu", shape=_same_shape)
def quantized_relu(levels: Array, low: Array, high: Array) -> Quantized:
    """Raises each level that stands for a negative number to the level of zero."""
    features = _quantized(levels, low, high)
    return _filled(features, np.maximum(levels, features.level(0)))


@op("QuantizedRelu6", shape=_same_shape)
def quantized_relu6(levels: Array, low: Array, high: Array) -> Quantized:
    """Keeps each level between those that stand for 0 and 6."""
    features = _quantized(levels, low, high)
    return _filled(features, levels.clip(*features.level([0, 6]).astype(levels.dtype)))


@op("QuantizedMaxPool", shape=_shape_of("MaxPool", 1))
def quantized_max_pool(
    levels: Array, low: Array, high: Array, *, ksize: Ints, strides: Ints, padding: str
) -> Quantized:
    """Keeps the highest level in each window."""
    return _quantized(max_pool(levels, ksize=ksize, strides=strides, padding=padding, data_format="NHWC"), low, high)


@op("QuantizedAvgPool", shape=_shape_of("AvgPool", 1))
def quantized_avg_pool(
    levels: Array, low: Array, high: Array, *, ksize: Ints, strides: Ints, padding: str
) -> Quantized:
    """Averages the levels in each window, and drops the fraction."""
    means = avg_pool(levels.astype(np.float64), ksize=ksize, strides=strides, padding=padding, data_format="NHWC")
    return _filled(_quantized(levels, low, high), means.round(9))  # a whole mean must not fall just short


@op("QuantizedReshape", shape=_shape_of("Reshape", 2))
def quantized_reshape(levels: Array, new_shape: Array, low: Array, high: Array) -> Quantized:
    """Gives a quantized tensor a new shape, and keeps its range."""
    return _quantized(reshape(levels, new_shape), low, high)


@op("QuantizedConcat", shape=_shape_of("Concat", 0))
def quantized_concat(axis: Array, values: list[Array], lows: list[Array], highs: list[Array]) -> Quantized:
    """Joins quantized tensors end to end, in one range that covers all of theirs."""
    parts = list(map(_quantized, values, lows, highs))
    low, high = min(np.float32(0), *(part.low for part in parts)), max(part.high for part in parts)
    if values[0].dtype.kind == "i":
        low, high = -_reach(*parts), _reach(*parts)
    levels = [part.levels if part[1:] == (low, high) else part.in_range(low, high, values[0].dtype) for part in parts]
    return Quantized(concat(levels, axis), low, high)


@op("QuantizedResizeBilinear", shape=_shape_of("ResizeBilinear", 2))
def quantized_resize(
    levels: Array, size: Array, low: Array, high: Array, *, align_corners: bool, half_pixel_centers: bool = False
) -> Quantized:
    """Resizes eight-bit images by blending the four nearest pixels."""
    if levels.dtype != np.uint8:
        raise NotImplementedError("only quint8 images are supported")
    (rows, row_weights), (columns, column_weights) = linear_taps(levels, size, align_corners, half_pixel_centers)
    one = 1 << RESIZE_BITS
    down, across = ((weights[1] * one).astype(np.int32) for weights in (row_weights, column_weights))
    left, right = (levels.take(each, axis=2).astype(np.int32) for each in columns)
    blended = left * one + (right - left) * across[:, None]
    top, bottom = (blended.take(each, axis=1) for each in rows)
    result = top + np.trunc((bottom - top) / one) * down[:, None, None]
    return _filled(_quantized(levels, low, high), (result + one // 2) / one)


@op("RequantizationRange", shape=scalars)
def requantization_range(levels: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Finds the part of its range that a 32-bit tensor really uses."""
    limits = np.iinfo(levels.dtype)
    used = _quantized(levels, low, high).real([levels.min(initial=limits.max), levels.max(initial=limits.min)])
    return np.asarray(min(used[0], np.float32(0))), np.asarray(used[1])


@op("Requantize", shape=_same_shape)
def requantize(levels: Array, low: Array, high: Array, new_low: Array, new_high: Array, *, out_type: str) -> Quantized:
    """Turns a 32-bit tensor into an eight-bit one with the given range."""
    if levels.dtype != np.int32 or out_type != "quint8":
        raise NotImplementedError("only qint32 to quint8 is supported")
    old, new = _quantized(levels, low, high), _quantized(np.zeros((), np.uint8), new_low, new_high)
    if new.low > 0 or new.high < new.low:
        raise ValueError(f"the new range must start at 0 or below and not end before that: {new.low} to {new.high}")
    if not (width := float(new.high - new.low)):
        return _filled(new, np.zeros(levels.shape))
    one, top = 1 << REQUANTIZE_BITS, _step_count(np.uint8)
    scale = int(top * one * float(old.high - old.low) / width)
    middle = int((old.low + old.high) / np.float32(2) * np.float32(top / width) * np.float32(one))
    offset = middle - int(one * float(new.low) * top / width) + one // 2
    return _filled(new, ((((levels.astype(np.int64) * scale) >> 32) + offset) >> REQUANTIZE_BITS).clip(0, top))


@op("QuantizeDownAndShrinkRange", shape=_same_shape)
def quantize_down(levels: Array, low: Array, high: Array, *, out_type: str) -> Quantized:
    """Turns a 32-bit tensor into an eight-bit one, whose range is the part that was really used."""
    return requantize(levels, low, high, *requantization_range(levels, low, high), out_type=out_type)
