"""Keeps a result in its inputs' dtype, which NumPy's promotion rules would otherwise change."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array


def is_half(dtype: np.dtype[Any]) -> bool:
    """Whether it is float16 or bfloat16."""
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def is_integer(value: Array) -> bool:
    return value.dtype.kind in "iu"


def widened(value: Array) -> Array:
    """Half precision is for storage: sums in it lose too much, and BLAS and SciPy do not take it."""
    return value.astype(np.float32) if is_half(value.dtype) else value


def keeps_dtype(formula: Callable[..., Any]) -> Callable[..., Array]:
    """Computes in at least single precision, and gives the result the dtype of the first input."""

    @wraps(formula)
    def kernel(*inputs: Array, **attrs: Any) -> Array:
        dtype = inputs[0].dtype
        result = formula(*(map(widened, inputs) if is_half(dtype) else inputs), **attrs)
        return np.asarray(result, dtype)

    return kernel


def _float_limits(dtype: np.dtype[Any]) -> Any:
    if dtype.name != "bfloat16":
        return np.finfo(dtype)
    with needs_package("ml_dtypes", "bfloat16 values"):
        import ml_dtypes  # slow to import, and few models need it

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def fraction_bits(dtype: np.dtype[Any]) -> int:
    """How many binary digits a floating-point type stores after the point."""
    return int(_float_limits(dtype).nmant)


@cache
def extremes(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The lowest and the highest finite value."""
    limits = np.iinfo(dtype) if dtype.kind in "iu" else _float_limits(dtype)
    return limits.min, limits.max
