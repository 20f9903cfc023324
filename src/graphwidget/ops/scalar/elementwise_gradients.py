"""Gradients of the ops that work on each number by itself."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from graphwidget.ops.backward import Gradient, Gradients, Step, Term, gradient, no_gradient

no_gradient("Floor", "Ceil", "Round", "Rint", "FloorDiv", "TruncateDiv", "Bitcast", "HistogramFixedWidth")

_ROOT_PI = math.sqrt(math.pi)

# Each gives the slope at the input x, whose result is y.
_SLOPES: Mapping[str, Callable[[Step, Term, Term], Term]] = {
    "Square": lambda s, x, y: x * 2,
    "Abs": lambda s, x, y: s.op("Sign", x),
    "Exp": lambda s, x, y: y,
    "Expm1": lambda s, x, y: s.op("Exp", x),
    "Log": lambda s, x, y: s.op("Reciprocal", x),
    "Log1p": lambda s, x, y: s.op("Reciprocal", x + 1),
    "Sin": lambda s, x, y: s.op("Cos", x),
    "Cos": lambda s, x, y: -s.op("Sin", x),
    "Tan": lambda s, x, y: y * y + 1,
    "Asin": lambda s, x, y: s.op("Rsqrt", 1 - x * x),
    "Acos": lambda s, x, y: -s.op("Rsqrt", 1 - x * x),
    "Atan": lambda s, x, y: s.op("Reciprocal", x * x + 1),
    "Sinh": lambda s, x, y: s.op("Cosh", x),
    "Cosh": lambda s, x, y: s.op("Sinh", x),
    "Asinh": lambda s, x, y: s.op("Reciprocal", s.op("Cosh", y)),
    "Acosh": lambda s, x, y: s.op("Reciprocal", s.op("Sinh", y)),
    "Atanh": lambda s, x, y: s.op("Reciprocal", 1 - x * x),
    "Erf": lambda s, x, y: s.op("Exp", -(x * x)) * (2 / _ROOT_PI),
    "Erfc": lambda s, x, y: s.op("Exp", -(x * x)) * (-2 / _ROOT_PI),
    "Erfinv": lambda s, x, y: s.op("Exp", y * y) * (_ROOT_PI / 2),
    "Ndtri": lambda s, x, y: s.op("Exp", y * y * 0.5) * math.sqrt(2 * math.pi),
    "Lgamma": lambda s, x, y: s.op("Digamma", x),
    "Digamma": lambda s, x, y: s.op("Polygamma", s.number(1, x), x),
    "BesselI0": lambda s, x, y: s.op("BesselI1", x),
    "BesselI0e": lambda s, x, y: s.op("BesselI1e", x) - s.op("Sign", x) * y,
}


@gradient(*_SLOPES)
def by_slope(s: Step, dy: Term, x: Term) -> Term:
    return dy * _SLOPES[s.kind](s, x, s.y)


@gradient("Tanh", "Sigmoid", "Sqrt", "Rsqrt", "Reciprocal", "Inv")
def from_result(s: Step, dy: Term, x: Term) -> Term:
    return s.op(f"{s.kind}Grad", s.y, dy)


@gradient("Neg", "Conj", takes_complex=True)
def same_op(s: Step, dy: Term, x: Term) -> Term:
    return s.op(s.kind, dy)


@gradient("Sign")
def sign(s: Step, dy: Term, x: Term) -> Term:
    return s.op("ZerosLike", dy)


@gradient("CheckNumerics", "CheckNumericsV2")
def check_numerics(s: Step, dy: Term, x: Term) -> Term:
    return s.alike(s.kind, dy)[0]


def _each(s: Step, x: Term, y: Term, for_x: Callable[[], Term], for_y: Callable[[], Term]) -> Gradients:
    return lambda: s.unbroadcast(for_x(), x, y), lambda: s.unbroadcast(for_y(), y, x)


@gradient("Add", "AddV2", takes_complex=True)
def add(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    return _each(s, a, b, lambda: dy, lambda: dy)


@gradient("Sub", takes_complex=True)
def subtract(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    return _each(s, a, b, lambda: dy, lambda: -dy)


@gradient("Mul", takes_complex=True)
def multiply(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    return _each(s, a, b, lambda: dy * s.conj(b), lambda: dy * s.conj(a))


@gradient("MulNoNan")
def multiply_no_nan(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    return _each(s, a, b, lambda: s.op("MulNoNan", dy, b), lambda: s.op("MulNoNan", a, dy))


@gradient("Div", "RealDiv", "DivNoNan", takes_complex=True)
def divide(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    over = partial(s.op, s.kind)
    return _each(s, a, b, lambda: over(dy, s.conj(b)), lambda: dy * s.conj(-over(s.y, b)))


@gradient("FloorMod")
def floor_mod(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    return _each(s, a, b, lambda: dy, lambda: dy * -s.op("FloorDiv", a, b))


@gradient("Maximum", "Minimum")
def extreme(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    """A tie goes to the first."""
    first = s.op("GreaterEqual" if s.kind == "Maximum" else "LessEqual", a, b)
    return _each(s, a, b, lambda: s.where(first, dy), lambda: s.op("SelectV2", first, s.number(0, dy), dy))


@gradient("Pow")
def power(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    return _each(
        s,
        a,
        b,
        lambda: dy * (b * s.op("Pow", a, b - 1)),
        lambda: dy * s.y * s.where(s.op("Greater", a, 0), s.op("Log", a)),
    )


@gradient("SquaredDifference")
def squared_difference(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    scaled = dy * 2 * (a - b)
    return _each(s, a, b, lambda: scaled, lambda: -scaled)


@gradient("Atan2")
def atan2(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    scaled = dy / (a * a + b * b)
    return _each(s, a, b, lambda: scaled * b, lambda: -(scaled * a))


@gradient("Xlogy", "Xlog1py", "Xdivy")
def unless_zero(s: Step, dy: Term, a: Term, b: Term) -> Gradients:
    def divisor() -> Term:
        return -(b * b) if s.kind == "Xdivy" else b + 1 if s.kind == "Xlog1py" else b

    return _each(
        s,
        a,
        b,
        lambda: dy * s.op(s.kind, s.cast(s.op("NotEqual", a, 0), a.dtype), b),
        lambda: dy * s.op("Xdivy", a, divisor()),
    )


@gradient("AddN", "AccumulateNV2", takes_complex=True)
def add_all(s: Step, dy: Term, terms: list[Term]) -> Gradients:
    return [dy] * len(terms)


@gradient("ClipByValue")
def clip(s: Step, dy: Term, x: Term, low: Term, high: Term) -> Gradients:
    below, above = s.op("Less", x, low), s.op("Greater", x, high)
    return (
        lambda: s.op("SelectV2", s.op("LogicalOr", below, above), s.number(0, dy), dy),
        lambda: s.unbroadcast(s.where(below, dy), low, x),
        lambda: s.unbroadcast(s.where(above, dy), high, x),
    )


@gradient("Select", takes_complex=True)
def select(s: Step, dy: Term, condition: Term, a: Term, b: Term) -> Gradients:
    zeros = s.zeros(s.y) if s.y.shape and None not in s.y.shape else s.op("ZerosLike", dy)
    return None, lambda: s.op("Select", condition, dy, zeros), lambda: s.op("Select", condition, zeros, dy)


@gradient("SelectV2", takes_complex=True)
def select_broadcasting(s: Step, dy: Term, condition: Term, a: Term, b: Term) -> Gradients:
    return (
        None,
        lambda: s.unbroadcast(s.where(condition, dy), a, b, condition),
        lambda: s.unbroadcast(s.op("SelectV2", condition, s.number(0, dy), dy), b, a, condition),
    )


@gradient("Cast", takes_complex=True)
def cast(s: Step, dy: Term, x: Term) -> Term:
    return s.cast(dy, x.dtype)


@gradient("Complex", takes_complex=True)
def make_complex(s: Step, dy: Term, real: Term, imaginary: Term) -> Gradients:
    part = partial(s.op, Tout=real.dtype)
    return _each(s, real, imaginary, lambda: part("Real", dy), lambda: part("Imag", dy))


@gradient("Real", "Imag", takes_complex=True)
def complex_part(s: Step, dy: Term, x: Term) -> Gradient:
    parts = [dy, s.number(0, dy)]
    return s.op("Complex", *(parts if s.kind == "Real" else parts[::-1]), Tout=x.dtype)


@gradient("ComplexAbs", takes_complex=True)
def magnitude(s: Step, dy: Term, x: Term) -> Term:
    return s.cast(s.op("DivNoNan", dy, s.y), x.dtype) * x


# The slope of each backward op's factor, at the forward result y.
_BENDS: Mapping[str, Callable[[Term], Term]] = {
    "TanhGrad": lambda y: y * -2,
    "SigmoidGrad": lambda y: 1 - y * 2,
    "SqrtGrad": lambda y: -0.5 / (y * y),
    "RsqrtGrad": lambda y: y * y * -1.5,
    "ReciprocalGrad": lambda y: y * -2,
    "InvGrad": lambda y: y * -2,
}


@gradient(*_BENDS)
def of_backward_op(s: Step, dy: Term, y: Term, given: Term) -> Gradients:
    return lambda: dy * given * _BENDS[s.kind](y), lambda: s.op(s.kind, y, dy)
