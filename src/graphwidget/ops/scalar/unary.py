"""Functions of one number, applied to each element, and their gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.ops.array.axes import require_shape
from graphwidget.ops.array.partial import all_alike
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.blockwise import LARGE, in_blocks
from graphwidget.ops.scalar.precision import is_integer, keeps_dtype, widened
from graphwidget.ops.shapes import same_as_input

_SAME_SHAPE = same_as_input(0)
_ONES = {one.dtype: one for one in (np.ones((), np.float32), np.ones((), np.float64))}
"""A ufunc takes twice as long over a small array if it must first convert a Python number."""

_UFUNCS: dict[str, tuple[np.ufunc, str]] = {
    "Abs": (np.absolute, "Drops the sign of each element."),
    "Neg": (np.negative, "Flips the sign of each element."),
    "Square": (np.square, "Multiplies each element by itself."),
    "Sqrt": (np.sqrt, "Takes the square root of each element."),
    "Expm1": (np.expm1, "Computes exp(x) - 1 for each element, accurately even near 0."),
    "Log": (np.log, "Takes the natural logarithm of each element."),
    "Log1p": (np.log1p, "Computes log(1 + x) for each element, accurately even near 0."),
    "Floor": (np.floor, "Rounds each element down to a whole number."),
    "Ceil": (np.ceil, "Rounds each element up to a whole number."),
    "Sin": (np.sin, "Takes the sine of each element, in radians."),
    "Cos": (np.cos, "Takes the cosine of each element, in radians."),
    "Tan": (np.tan, "Takes the tangent of each element, in radians."),
    "Asin": (np.arcsin, "Finds the angle whose sine is each element."),
    "Acos": (np.arccos, "Finds the angle whose cosine is each element."),
    "Atan": (np.arctan, "Finds the angle whose tangent is each element."),
    "Sinh": (np.sinh, "Takes the hyperbolic sine of each element."),
    "Cosh": (np.cosh, "Takes the hyperbolic cosine of each element."),
    "Asinh": (np.arcsinh, "Takes the inverse hyperbolic sine of each element."),
    "Acosh": (np.arccosh, "Takes the inverse hyperbolic cosine of each element."),
    "Atanh": (np.arctanh, "Takes the inverse hyperbolic tangent of each element."),
    "IsNan": (np.isnan, "Says which elements are NaN (not a number)."),
    "IsInf": (np.isinf, "Says which elements are infinite."),
    "IsFinite": (np.isfinite, "Says which elements are neither infinite nor NaN."),
    "LogicalNot": (np.logical_not, "Turns true into false and false into true."),
    "Invert": (np.invert, "Flips every bit of each integer."),
    "Conj": (np.conjugate, "Negates the imaginary part of each element."),
}


def _applying(ufunc: np.ufunc) -> Callable[[Array], Any]:
    return lambda x: ufunc(x)  # a ufunc has no signature to bind attrs to


for _name, (_ufunc, _summary) in _UFUNCS.items():
    op(_name, shape=_SAME_SHAPE, summary=_summary)(_applying(_ufunc))


@op("Exp", shape=_SAME_SHAPE)
def exp(x: Array, out: Array | None = None) -> Any:
    """Raises e to the power of each element."""
    return np.exp(x) if x.size < LARGE else in_blocks(np.exp, x, out)


@op("Tanh", shape=_SAME_SHAPE)
def tanh(x: Array, out: Array | None = None) -> Any:
    """Squashes each element smoothly into the range from -1 to 1."""
    return np.tanh(x) if x.size < LARGE else in_blocks(np.tanh, x, out)


def _logistic(x: Array, out: Array) -> None:
    one = _ONES[out.dtype]
    np.exp(np.negative(x, out), out)
    np.divide(one, np.add(out, one, out), out)


@op("Sigmoid", shape=_SAME_SHAPE)
def sigmoid(x: Array, out: Array | None = None) -> Any:
    """Squashes each element smoothly into the range from 0 to 1."""
    if (one := _ONES.get(x.dtype)) is None:
        return np.reciprocal(1 + np.exp(-widened(x))).astype(x.dtype)
    return np.divide(one, np.add(np.exp(np.negative(x)), one)) if x.size < LARGE else in_blocks(_logistic, x, out)


@op("Rsqrt", shape=_SAME_SHAPE)
def rsqrt(x: Array) -> Any:
    """Computes 1 / sqrt(x) for each element."""
    return np.reciprocal(np.sqrt(x))


@op("Reciprocal", "Inv", shape=_SAME_SHAPE)
def reciprocal(x: Array) -> Any:
    """Computes 1 / x for each element."""
    return np.reciprocal(x)


@op("Round", "Rint", shape=_SAME_SHAPE)
def round_(x: Array) -> Any:
    """Rounds each element to the nearest whole number; halves go to the even one."""
    return x if is_integer(x) else np.rint(x)


@op("Sign", shape=_SAME_SHAPE)
@keeps_dtype
def sign(x: Array) -> Any:
    """Gives -1, 0 or 1 for each element, by its sign."""
    return np.where(x == 0, 0, x / np.abs(x)) if x.dtype.kind == "c" else np.sign(x)


@op("PopulationCount", shape=_SAME_SHAPE)
def population_count(x: Array) -> Array:
    """Counts the bits that are set in each integer."""
    bits = np.unpackbits(x.ravel().view(np.uint8))
    return np.asarray(bits.reshape(*x.shape, 8 * x.itemsize).sum(-1, np.uint8))


@op("CheckNumerics", "CheckNumericsV2", shape=_SAME_SHAPE)
def check_numerics(x: Array, *, message: str) -> Array:
    """Hands its input on, and fails if it holds a NaN or an infinity."""
    if not np.isfinite(x).all():
        found = [name for name, test in (("NaN", np.isnan), ("infinity", np.isinf)) if test(x).any()]
        raise ValueError(f"{message}: the tensor holds {' and '.join(found)}")
    return x


_SLOPES: dict[tuple[str, ...], Callable[[Array], Any]] = {
    ("SigmoidGrad",): lambda y: y * (1 - y),
    ("TanhGrad",): lambda y: 1 - y * y,
    ("SqrtGrad",): lambda y: 0.5 / y.conj(),
    ("RsqrtGrad",): lambda y: -0.5 * (y * y * y).conj(),
    ("ReciprocalGrad", "InvGrad"): lambda y: -(y * y).conj(),
}
"""The derivative of each function, in terms of its output. TensorFlow conjugates only the last three."""


def _chain_rule(slope: Callable[[Array], Any]) -> Callable[..., Array]:
    @keeps_dtype
    def kernel(y: Array, gradient: Array) -> Any:
        require_shape(gradient, y.shape, "the gradient")
        return gradient * slope(y)

    return kernel


for _names, _slope in _SLOPES.items():
    _summary = f"Carries a gradient back through {_names[0].removesuffix('Grad')}, given that op's output."
    op(*_names, shape=all_alike, summary=_summary)(_chain_rule(_slope))
