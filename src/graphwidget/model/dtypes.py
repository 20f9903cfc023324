"""Element types. A dtype is its name: NumPy's where it has one, otherwise TensorFlow's, never with `_ref`."""

import re
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import GraphError, needs_package
from graphwidget.schema import protos

Array = NDArray[Any]
"""A tensor's value. Strings are `bytes` in an array of objects; quantized types are plain integers."""

_RENAMED = {"float": "float32", "double": "float64", "half": "float16"}
_BEYOND_NUMPY = re.compile(r"bfloat16|float[468]_|u?int[24]$")
_STORED_AS = {"string": "O", "qint8": "i1", "quint8": "u1", "qint16": "i2", "quint16": "u2", "qint32": "i4"}


def _name_of(enum_name: str) -> str:
    name = enum_name.removeprefix("DT_").removesuffix("_REF").lower()
    return _RENAMED.get(name, name)


_ENUM = protos.POOL.FindEnumTypeByName("tensorflow.DataType")
_NAMES = {value.number: _name_of(value.name) for value in _ENUM.values}
_NUMBERS = {_NAMES[value.number]: value.number for value in _ENUM.values if not value.name.endswith("_REF")}


def dtype_name(number: int) -> str:
    return _NAMES.get(number) or f"unknown_{number}"


def dtype_number(name: str) -> int:
    return int(_NUMBERS[name])


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    try:
        if _BEYOND_NUMPY.match(name):
            with needs_package("ml_dtypes", f"{name} values"):
                import ml_dtypes  # slow to import, and few models need it

            return np.dtype(getattr(ml_dtypes, name, name))
        return np.dtype(_STORED_AS.get(name, name))
    except TypeError:
        raise GraphError(f"A tensor of type {name} has no value that NumPy can hold.") from None


def dtype_of(array: Array) -> str:
    return "string" if array.dtype.kind in "OSU" else str(array.dtype.name)
