"""Python values as checked attrs. Each function raises ValueError or TypeError with a clause for the user."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from graphwidget.model.attrs import decode_attr
from graphwidget.model.conversion import to_array
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.op_defs import AttrDef
from graphwidget.model.tensors import encode_shape, encode_tensor
from graphwidget.schema import protos


def _type(value: Any) -> int:
    try:
        return dtype_number(value if isinstance(value, str) else np.dtype(value).name)
    except KeyError:
        raise ValueError(f"there is no dtype {value!r}") from None


def _tensor(value: Any) -> protos.TensorProto:
    return value if isinstance(value, protos.TensorProto) else encode_tensor(to_array(value, None))


# For each type of attr: its field in an AttrValue, the Python types that it takes, and how they are stored.
_TYPES: dict[str, tuple[str, Any, Callable[[Any], Any]]] = {
    "string": ("s", (str, bytes), lambda value: value.encode() if isinstance(value, str) else value),
    "int": ("i", Integral, int),
    "float": ("f", Real, float),
    "bool": ("b", (bool, np.bool_), bool),
    "type": ("type", (str, type, np.dtype), _type),
    "shape": ("shape", (tuple, list, type(None)), encode_shape),
    "tensor": ("tensor", object, _tensor),
    "func": ("func", str, lambda name: protos.NameAttrList(name=name)),
}


def encode_attr(attr: AttrDef, value: Any) -> protos.AttrValue:
    """The opposite of `decode_attr`. A function is given by its name."""
    is_list = attr.type.startswith("list(")
    field, taken, encode = _TYPES[attr.type[5:-1] if is_list else attr.type]
    items = list(value) if is_list and isinstance(value, list | tuple | np.ndarray) else [value]
    if (is_list and items and items[0] is value) or not all(isinstance(item, taken) for item in items):
        raise TypeError(f'"{attr.name}" is of the type {attr.type}, which {value!r} is not')
    stored = [encode(item) for item in items]
    if attr.type == "tensor":  # a constructor would serialize it, which is slow for weights
        proto = protos.AttrValue()
        proto.tensor.CopyFrom(stored[0])
        return proto
    proto = protos.AttrValue(list={field: stored}) if is_list else protos.AttrValue(**{field: stored[0]})
    if attr.minimum is not None and (size := len(items) if is_list else value) < attr.minimum:
        subject = f'the length of "{attr.name}"' if is_list else f'"{attr.name}"'
        raise ValueError(f"{subject} must be at least {attr.minimum}, not {size}")
    if (allowed := attr.allowed_values) is not None:
        for item in decode_attr(proto) if is_list else [decode_attr(proto)]:
            if item not in allowed:
                raise ValueError(f'"{attr.name}" cannot be {item}. Choose from {", ".join(map(str, allowed))}')
    return proto
