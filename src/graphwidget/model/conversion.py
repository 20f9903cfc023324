"""Python values as tensors' values."""

from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array, numpy_dtype


def to_array(value: Any, dtype: str | None) -> Array:
    """A new array of that dtype. Floats may be rounded; for any other loss it raises ValueError with the reason."""
    if dtype in ("resource", "variant"):
        raise ValueError(f"it takes a {dtype} handle, not a value")
    if dtype is None:
        return natural_array(value)
    return _strings(value) if dtype == "string" else _numbers(value, dtype)


def natural_array(value: Any, keep_precision: bool = False) -> Array:
    """For a tensor of unknown dtype. Python's numbers become float32 and int32, as in TensorFlow."""
    array = _rectangular(value)
    if array.dtype.kind in "OSU":
        return _strings(value)
    if keep_precision or hasattr(value, "dtype"):
        return array.copy()
    is_small_integer = array.dtype.kind == "i" and np.array_equal(array, array.astype(np.int32))
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int32 if is_small_integer else array.dtype)


def _rectangular(value: Any) -> Array:
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError("its rows have different lengths") from None
    return array[array.dtype.names[0]] if array.dtype.names and len(array.dtype.names) == 1 else array


def _strings(value: Any) -> Array:
    # As objects from the start, since NumPy's own string types drop trailing zero bytes.
    items = np.array(value, object)
    if set(map(type, items.flat)) <= {bytes}:
        return items
    strings = np.empty(items.size, object)
    for position, item in enumerate(items.flat):
        if isinstance(item, list | tuple | np.ndarray):
            raise ValueError("its rows have different lengths")
        if not isinstance(item, str | bytes | bytearray):
            raise ValueError(f"it takes strings, but the value holds {type(item).__name__}")
        strings[position] = item.encode() if isinstance(item, str) else bytes(item)
    return strings.reshape(items.shape)


def _numbers(value: Any, dtype: str) -> Array:
    wanted = numpy_dtype(dtype)
    given = _rectangular(value)
    if given.dtype == wanted:
        return given.copy()
    if given.dtype.kind == "O":
        given = _rectangular(given.tolist())
    if given.dtype.kind in "OSUMm":
        raise ValueError(f"it takes {dtype}, but the value holds {_describe_item(given)}")
    if given.dtype.kind == "c" and wanted.kind != "c":
        if given.imag.any():
            raise ValueError(f"it takes {dtype}, but the value is complex")
        given = given.real
    if wanted.kind in "iu" and given.dtype.kind == "f" and not hasattr(value, "dtype"):
        given = np.array(value, object) if np.isfinite(given).all() else given  # keeps integers past 2**53 exact
    with np.errstate(all="ignore"):
        array = given.astype(wanted)
        lost = array != given if wanted.kind in "iub" else np.isfinite(given) & ~np.isfinite(array)
    if np.any(lost):
        raise ValueError(f"it takes {dtype}, which cannot hold {given[lost].flat[0]}")
    return array


def _describe_item(array: Array) -> str:
    odd = next((item for item in array.flat if not isinstance(item, int | float)), None)
    if isinstance(odd, str | bytes):
        return "text"
    if isinstance(odd, list | tuple | np.ndarray):
        return "rows of different lengths"
    return "an integer that is too large" if all(isinstance(item, int) for item in array.flat) else type(odd).__name__
