"""The special functions of statistics. SciPy is imported on use, since that takes a while."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import require_shape
from graphwidget.ops.array.partial import merged
from graphwidget.ops.registry import op
from graphwidget.ops.scalar import error_function
from graphwidget.ops.scalar.blockwise import in_blocks
from graphwidget.ops.scalar.precision import keeps_dtype
from graphwidget.ops.shapes import Site, broadcast, same_as_input

_SAME_SHAPE = same_as_input(0)

_SCIPY_NAMES = {
    "Erfinv": ("erfinv", "Applies the inverse of the error function."),
    "Ndtri": ("ndtri", "Finds the value below which a given share of a standard normal distribution lies."),
    "Digamma": ("digamma", "Gives the slope of the logarithm of the gamma function."),
    "Dawsn": ("dawsn", "Applies Dawson's integral to each element."),
    "Spence": ("spence", "Applies Spence's integral, a form of the dilogarithm, to each element."),
    "BesselI0": ("i0", "Applies the modified Bessel function of the first kind and order 0."),
    "BesselI1": ("i1", "Applies the modified Bessel function of the first kind and order 1."),
    "BesselI0e": ("i0e", "Applies the Bessel function I0, scaled by exp(-|x|) so that it does not overflow."),
    "BesselI1e": ("i1e", "Applies the Bessel function I1, scaled by exp(-|x|) so that it does not overflow."),
    "BesselJ0": ("j0", "Applies the Bessel function of the first kind and order 0."),
    "BesselJ1": ("j1", "Applies the Bessel function of the first kind and order 1."),
}
_POSITIVE_ONLY = {
    "Expint": ("expi", np.nan, "Applies the exponential integral to each positive element."),
    "BesselK0": ("k0", np.inf, "Applies the modified Bessel function of the second kind and order 0."),
    "BesselK1": ("k1", np.inf, "Applies the modified Bessel function of the second kind and order 1."),
    "BesselK0e": ("k0e", np.inf, "Applies the Bessel function K0, scaled by exp(x) so that it does not vanish."),
    "BesselK1e": ("k1e", np.inf, "Applies the Bessel function K1, scaled by exp(x) so that it does not vanish."),
    "BesselY0": ("y0", -np.inf, "Applies the Bessel function of the second kind and order 0."),
    "BesselY1": ("y1", -np.inf, "Applies the Bessel function of the second kind and order 1."),
}
"""Each with what TensorFlow gives for a negative input."""


def _special() -> Any:
    with needs_package("scipy"):
        import scipy.special

    return scipy.special


def _from_scipy(name: str) -> Callable[..., Array]:
    return keeps_dtype(lambda x: getattr(_special(), name)(x))


def _from_scipy_if_positive(name: str, below_zero: float) -> Callable[..., Array]:
    return keeps_dtype(lambda x: np.where(x < 0, below_zero, getattr(_special(), name)(x)))


for _name, (_function, _summary) in _SCIPY_NAMES.items():
    op(_name, shape=_SAME_SHAPE, summary=_summary)(_from_scipy(_function))


for _name, (_function, _below_zero, _summary) in _POSITIVE_ONLY.items():
    op(_name, shape=_SAME_SHAPE, summary=_summary)(_from_scipy_if_positive(_function, _below_zero))


@op("Erf", shape=_SAME_SHAPE)
def erf(x: Array, out: Array | None = None) -> Array:
    """Applies the error function, the S-shaped integral of the bell curve."""
    return in_blocks(error_function.erf, x, out) if x.dtype == np.float32 else _from_scipy("erf")(x)


@op("Erfc", shape=_SAME_SHAPE)
def erfc(x: Array, out: Array | None = None) -> Array:
    """Computes 1 - erf(x) for each element, accurately even for large x."""
    return in_blocks(error_function.erfc, x, out) if x.dtype == np.float32 else _from_scipy("erfc")(x)


@op("Lgamma", shape=_SAME_SHAPE)
@keeps_dtype
def log_gamma(x: Array) -> Any:
    """Takes the logarithm of the size of the gamma function, which extends the factorial."""
    return np.where(np.isinf(x), np.inf, _special().gammaln(x))


@op("FresnelSin", shape=_SAME_SHAPE)
@keeps_dtype
def fresnel_sin(x: Array) -> Any:
    """Applies Fresnel's sine integral to each element."""
    return _special().fresnel(x)[0]


@op("FresnelCos", shape=_SAME_SHAPE)
@keeps_dtype
def fresnel_cos(x: Array) -> Any:
    """Applies Fresnel's cosine integral to each element."""
    return _special().fresnel(x)[1]


@op("Igamma", shape=broadcast)
@keeps_dtype
def igamma(a: Array, x: Array) -> Any:
    """Gives the share of a gamma distribution of shape a that lies below x."""
    return np.where(x == 0, 0, np.where(a > 0, _special().gammainc(a, x), np.nan))


@op("Igammac", shape=broadcast)
@keeps_dtype
def igammac(a: Array, x: Array) -> Any:
    """Gives the share of a gamma distribution of shape a that lies above x."""
    return np.where(a > 0, _special().gammaincc(a, x), np.nan)


_RELATIVE_STEP = 1e-3  # of the distribution's width; the differences below are then right to about ten digits


def _slope_in_shape(a: Array, x: Array) -> Any:
    """The derivative of Igamma in a. It is taken on the smaller tail, where rounding costs least."""
    a, x = a.astype(np.float64), x.astype(np.float64)
    step = _RELATIVE_STEP * np.minimum(a, 1 / (1e-2 + np.abs(np.log(x / a)) + 1 / np.sqrt(a)))

    def tail(steps: int) -> Any:
        return np.where(x < a, _special().gammainc(a + steps * step, x), -_special().gammaincc(a + steps * step, x))

    return np.where(x == 0, 0, (8 * (tail(1) - tail(-1)) - (tail(2) - tail(-2))) / (12 * step))


@op("IgammaGradA", shape=broadcast)
@keeps_dtype
def igamma_grad_a(a: Array, x: Array) -> Any:
    """Gives the slope of Igamma with respect to its shape parameter."""
    return _slope_in_shape(a, x)


@op("RandomGammaGrad", shape=broadcast)
@keeps_dtype
def random_gamma_grad(a: Array, sample: Array) -> Any:
    """Says how a gamma sample would move if the distribution's shape parameter grew."""
    a, sample = a.astype(np.float64), sample.astype(np.float64)
    density = np.exp((a - 1) * np.log(sample) - sample - _special().gammaln(a))
    return np.where(sample == 0, 0, -_slope_in_shape(a, sample) / density)


@op("Zeta", shape=broadcast)
@keeps_dtype
def zeta(x: Array, q: Array) -> Any:
    """Computes the Hurwitz zeta function, the sum of (q + n) to the power -x over all n from 0."""
    is_odd_pole = (q <= 0) & (q == np.floor(q)) & (x % 2 != 0) & (x != 1)
    return np.where(is_odd_pole, np.nan, _special().zeta(x, q))


@op("Polygamma", shape=broadcast)
@keeps_dtype
def polygamma(n: Array, x: Array) -> Any:
    """Gives the n-th derivative of the digamma function."""
    n, x = n.astype(np.float64), x.astype(np.float64)
    derivative = (-1.0) ** (n + 1) * _special().gamma(n + 1) * zeta(n + 1, x)
    return np.where((n < 0) | (n != np.floor(n)), np.nan, np.where(n == 0, _special().digamma(x), derivative))


def _beta_shape(site: Site) -> list[Shape]:
    shapes = [known.shape for known in site.inputs if known.shape != ()]
    return [merged(shapes) if shapes else ()]


@op("Betainc", shape=_beta_shape)
@keeps_dtype
def betainc(a: Array, b: Array, x: Array) -> Any:
    """Gives the share of a beta distribution with parameters a and b that lies below x."""
    tensors = [each for each in (a, b, x) if each.ndim]
    for each in tensors:
        require_shape(each, tensors[0].shape, "each input that is not a scalar")
    return np.where((a > 0) & (b > 0), _special().betainc(a, b, x), np.nan)
