"""erf and erfc in single precision, which GELU spends its time in. SciPy's take four times as long.

The coefficients are fitted to SciPy's values by reweighted least squares, for the least relative error.
"""

from collections.abc import Sequence

import numpy as np

from graphwidget.model.dtypes import Array

_SATURATED = np.float32(4)
_ERF_ABOVE = (1.98674196e-06, 0.000284554915, 0.00388310514, 0.0531009673, 0.19354024, 1.12837914)
_ERF_BELOW = (3.7419189e-05, 0.00118550325, 0.0152067692, 0.11534788, 0.504853129, 1.0)
"""erf(x) / x is a ratio of these polynomials in x²."""
_ERFC = (77.1866673, -176.61104, 119.557914, -17.5365959, 11.5591017, 2.77673779, 1.43466951, 0.563670532)
"""erfc(x) exp(x²) / t is this polynomial in t = 1 / (x + 2.5), for x from 0."""


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    result = np.multiply(x, np.float32(coefficients[0]), np.empty_like(x))
    for coefficient in coefficients[1:-1]:
        result += np.float32(coefficient)
        result *= x
    result += np.float32(coefficients[-1])
    return np.asarray(result)


def erf(x: Array, out: Array) -> None:
    x.clip(-_SATURATED, _SATURATED, out)
    squares = np.asarray(out * out)
    ratio = _polynomial(_ERF_ABOVE, squares)
    ratio /= _polynomial(_ERF_BELOW, squares)
    out *= ratio
    out.clip(np.float32(-1), np.float32(1), out)


def erfc(x: Array, out: Array) -> None:
    sign, t = np.asarray(np.sign(x)), np.abs(x, np.empty_like(x))
    np.multiply(t, t, out)
    np.exp(np.negative(out, out), out)
    t += np.float32(2.5)
    out /= t
    out *= _polynomial(_ERFC, np.divide(np.float32(1), t, t))
    out *= sign
    out += np.subtract(np.float32(1), sign, sign)  # erfc(-x) is 2 - erfc(x)
