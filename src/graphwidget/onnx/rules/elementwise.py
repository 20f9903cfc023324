"""Arithmetic, comparisons and activations."""

import math
from functools import reduce

from graphwidget.onnx.rules.registry import RULES, Rule, rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer

_QUIET_NAN = 0x7FC00000
_SAME_NAME = """
    Abs Acos Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Div Elu Equal Erf Exp Floor
    Greater Less Log Mul Neg Pow Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh
"""
_ONE_TO_ONE = {op: op for op in _SAME_NAME.split()} | {
    "AddV2": "Add",
    "BiasAddV1": "Add",
    "GreaterEqual": "GreaterOrEqual",
    "Inv": "Reciprocal",
    "Invert": "BitwiseNot",
    "IsInf": "IsInf",
    "IsNan": "IsNaN",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "Maximum": "Max",
    "Minimum": "Min",
    "RealDiv": "Div",
    "Rint": "Round",
}


def _written_as(op: str) -> Rule:
    return lambda w, *inputs: w.several(op, 1, *inputs)


RULES.update({op: _written_as(twin) for op, twin in _ONE_TO_ONE.items()})


@rule("Cast")
def cast(w: Writer, x: Value, *, DstT: str) -> Value:
    return w.cast(x, DstT)


@rule("AddN AccumulateNV2")
def add_n(w: Writer, *inputs: Value) -> Value:
    return reduce(w.Add, inputs)


@rule("NotEqual")
def not_equal(w: Writer, x: Value, y: Value) -> Value:
    return w.Not(w.Equal(x, y))


@rule("IsFinite")
def is_finite(w: Writer, x: Value) -> Value:
    return w.Not(w.Or(w.IsNaN(x), w.IsInf(x)))


@rule("Square")
def square(w: Writer, x: Value) -> Value:
    return w.Mul(x, x)


@rule("SquaredDifference")
def squared_difference(w: Writer, x: Value, y: Value) -> Value:
    return square(w, w.Sub(x, y))


@rule("Rsqrt")
def rsqrt(w: Writer, x: Value) -> Value:
    return w.Reciprocal(w.Sqrt(x))


@rule("Erfc")
def erfc(w: Writer, x: Value) -> Value:
    return w.Sub(1, w.Erf(x))


@rule("Log1p")
def log1p(w: Writer, x: Value) -> Value:
    return w.Log(w.Add(x, 1))


@rule("Expm1")
def expm1(w: Writer, x: Value) -> Value:
    return w.Sub(w.Exp(x), 1)


@rule("DivNoNan")
def div_no_nan(w: Writer, x: Value, y: Value) -> Value:
    return w.Where(w.Equal(y, 0), 0, w.Div(x, y))


@rule("MulNoNan")
def mul_no_nan(w: Writer, x: Value, y: Value) -> Value:
    return w.Where(w.Equal(y, 0), 0, w.Mul(x, y))


@rule("FloorMod")
def floor_mod(w: Writer, x: Value, y: Value) -> Value:
    if not x.is_float:
        return w.Mod(x, y)
    rest = w.Mod(x, y, fmod=1)
    return w.Where(w.Less(w.Mul(w.Sign(rest), y), 0), w.Add(rest, y), rest)


@rule("FloorDiv")
def floor_div(w: Writer, x: Value, y: Value) -> Value:
    return w.Floor(w.Div(x, y)) if x.is_float else w.Div(w.Sub(x, w.Mod(x, y)), y)


@rule("ClipByValue")
def clip_by_value(w: Writer, x: Value, low: Value, high: Value) -> Value:
    return w.Max(w.Min(x, high), low)


@rule("Relu6")
def relu6(w: Writer, x: Value) -> Value:
    return w.Clip(x, 0, 6)


@rule("LeakyRelu")
def leaky_relu(w: Writer, x: Value, *, alpha: float) -> Value:
    return w.LeakyRelu(x, alpha=alpha)


@rule("SelectV2")
def select_v2(w: Writer, condition: Value, x: Value, y: Value) -> Value:
    return w.where(condition, x, y)


@rule("Select")
def select(w: Writer, condition: Value, x: Value, y: Value) -> Value:
    """A vector chooses whole rows, so its shape is filled up with ones at the end."""
    if condition.shape is None or (condition.rank == 1 and (x.shape is None or x.rank > 1)):
        ones = w.filled(w.Sub(w.Shape(w.Shape(x)), w.Shape(w.Shape(condition))), 1, "int64")
        condition = w.Reshape(condition, w.Concat(w.Shape(condition), ones, axis=0), allowzero=1)
    return w.where(condition, x, y)


@rule("Mod TruncateMod")
def truncated_mod(w: Writer, x: Value, y: Value) -> Value:
    return w.Mod(x, y, fmod=1) if x.is_float else w.Sub(x, w.Mul(w.Div(x, y), y))


@rule("TruncateDiv")
def truncated_div(w: Writer, x: Value, y: Value) -> Value:
    quotient = w.Div(x, y)
    return w.Mul(w.Sign(quotient), w.Floor(w.Abs(quotient))) if x.is_float else quotient


@rule("Xdivy")
def x_div_y(w: Writer, x: Value, y: Value) -> Value:
    return w.Where(w.Equal(x, 0), 0, w.Div(x, y))


@rule("Xlogy")
def x_log_y(w: Writer, x: Value, y: Value) -> Value:
    return mul_no_nan(w, w.Log(y), x)


@rule("Atan2")
def atan2(w: Writer, y: Value, x: Value) -> Value:
    is_left, is_below = _has_sign(w, x), _has_sign(w, y)
    turn = w.Where(is_below, w.constant(-math.pi, y.dtype), math.pi)
    return w.Add(w.Atan(w.Where(w.Equal(y, 0), 0, w.Div(y, x))), w.Where(is_left, turn, 0))


@rule("Bucketize")
def bucketize(w: Writer, x: Value, *, boundaries: list[float]) -> Value:
    wide = x if x.is_float else w.cast(x, "float32")
    return w.ReduceSum(w.cast(w.Not(w.Less(w.Unsqueeze(wide, [-1]), boundaries)), "int32"), [-1], keepdims=0)


@rule("AsString")
def as_string(w: Writer, x: Value, *, width: int) -> Value:
    if "int" not in x.dtype or width > 0:
        raise UnwritableError("of other than plain integers")
    return w.cast(x, "string")


@rule("Bitcast")
def bitcast(w: Writer, x: Value, *, type: str) -> Value:
    """By arithmetic. Keras reads a float's sign this way, as in its argmax."""
    if (x.dtype, type) != ("float32", "int32"):
        raise UnwritableError("other than from float32 to int32")
    size = w.Min(w.Abs(w.cast(x, "float64")), 2.0**128)
    exponent = w.Min(w.Max(w.Floor(w.Div(w.Log(size), math.log(2))), -126), 127)
    bits = w.Add(w.Mul(w.Add(exponent, 126), 2**23), w.Mul(size, w.Pow(w.constant(2.0), w.Sub(23, exponent))))
    signed = w.Where(_has_sign(w, x), w.Sub(bits, 2**31), bits)
    return w.cast(w.Where(w.IsNaN(x), _QUIET_NAN, signed), "int32")


def _has_sign(w: Writer, x: Value) -> Value:
    """A reciprocal tells the sign of a zero."""
    return w.Less(w.Add(x, w.Reciprocal(x)), 0)


@rule("ToBool")
def to_bool(w: Writer, x: Value) -> Value:
    return w.Greater(w.Size(x), 0) if x.rank else w.cast(x, "bool")
