"""Shapes and constant tensors, from and to their protos."""

import math

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array, dtype_name, dtype_number, dtype_of, numpy_dtype
from graphwidget.schema import protos

Shape = tuple[int | None, ...] | None
"""None for an unknown dimension, or in place of the tuple for an unknown rank."""

MAX_CONSTANT_ELEMENTS = 2**30
_MOST_PADDING_EXAMINED = 2**22
_MAX_RANK = 32  # the most that NumPy 1 allows

# The list that holds each dtype's elements, and the type of its items. The rest are in int_val.
_VALUE_LISTS = {
    "float32": ("float_val", "f4"),
    "float64": ("double_val", "f8"),
    "int64": ("int64_val", "i8"),
    "uint32": ("uint32_val", "u4"),
    "uint64": ("uint64_val", "u8"),
    "bool": ("bool_val", "?"),
    "complex64": ("scomplex_val", "f4"),
    "complex128": ("dcomplex_val", "f8"),
    "string": ("string_val", "O"),
}


def decode_shape(proto: protos.TensorShapeProto) -> Shape:
    return None if proto.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def encode_shape(shape: Shape) -> protos.TensorShapeProto:
    if shape is None:
        return protos.TensorShapeProto(unknown_rank=True)
    return protos.TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in shape])


def shape_text(shape: Shape) -> str:
    """A shape as messages spell it: "[?, 784]", "scalar" or "any shape"."""
    if shape is None:
        return "any shape"
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]" if shape else "scalar"


def decode_tensor(proto: protos.TensorProto) -> Array:
    """The tensor's value, which may be read-only."""
    name = dtype_name(proto.dtype)
    dtype = numpy_dtype(name)
    shape = tuple(dim.size for dim in proto.tensor_shape.dim)
    if len(shape) > _MAX_RANK or any(size < 0 for size in shape):
        raise GraphError(f"A constant declares the impossible shape {shape_text(shape)}.")
    if math.prod(size or 1 for size in shape) > MAX_CONSTANT_ELEMENTS:
        raise GraphError(
            f"A constant declares the shape {shape_text(shape)}, past the limit of {MAX_CONSTANT_ELEMENTS:,} elements."
        )
    count = math.prod(shape)
    if content := proto.tensor_content:
        if name == "string":
            return _unpack_strings(content, count).reshape(shape)
        if len(content) != count * dtype.itemsize:
            raise GraphError(f"A {name} constant of shape {shape_text(shape)} holds {len(content):,} bytes.")
        return np.frombuffer(content, dtype).reshape(shape)
    values = listed_values(proto)[:count]
    if len(values) == count:
        return values.reshape(shape)
    if len(values) == 0:
        values = np.full(1, b"" if name == "string" else 0, dtype)
    if len(values) == 1:
        return np.broadcast_to(values.reshape(()), shape)
    return np.concatenate([values, np.broadcast_to(values[-1:], count - len(values))]).reshape(shape)


def is_mostly_padding(proto: protos.TensorProto) -> bool:
    """Whether a short list stands for so many elements that only a run should spell them out."""
    count = math.prod(dim.size for dim in proto.tensor_shape.dim)
    if count <= _MOST_PADDING_EXAMINED or proto.tensor_content:
        return False
    return count - len(listed_values(proto)) > _MOST_PADDING_EXAMINED


def decode_modest_tensor(proto: protos.TensorProto) -> Array:
    """For looking at a value, where a file of a few bytes must not cost gigabytes."""
    if is_mostly_padding(proto):
        shape, last = shape_text(decode_shape(proto.tensor_shape)), [0, *listed_values(proto)[-1:]][-1]
        raise GraphError(
            f"This constant repeats {last!s:.40} to fill {shape}, which is too large to examine. Run it for its value."
        )
    return decode_tensor(proto)


def listed_values(proto: protos.TensorProto) -> Array:
    name = dtype_name(proto.dtype)
    dtype = numpy_dtype(name)
    if name in ("float16", "bfloat16"):
        return np.array(proto.half_val[:], np.int32).astype(np.uint16).view(dtype)
    if name.startswith(("float8", "float4")):
        return np.frombuffer(proto.float8_val, dtype)
    field, item_type = _VALUE_LISTS.get(name, ("int_val", "i4"))
    values = np.array(getattr(proto, field)[:], item_type)
    return values[: len(values) // 2 * 2].view(dtype) if dtype.kind == "c" else values.astype(dtype, copy=False)


def _unpack_strings(content: bytes, count: int) -> Array:
    """All the lengths come first, as varints, and then the strings."""
    lengths: list[int] = []
    length = shift = position = 0
    while len(lengths) < count and position < len(content) and shift < 64:
        byte = content[position]
        position += 1
        length |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            lengths.append(length)
            length = shift = 0
    if len(lengths) < count or position + sum(lengths) != len(content):
        raise GraphError(f"A string constant does not hold the {count:,} strings that it declares.")
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        strings[index] = content[position : position + length]
        position += length
    return strings


def encode_tensor(value: Array, dtype: str | None = None) -> protos.TensorProto:
    name = dtype or dtype_of(value)
    proto = protos.TensorProto(dtype=dtype_number(name), tensor_shape=encode_shape(value.shape))
    if name == "string":
        proto.string_val.extend(value.ravel().tolist())
    else:
        proto.tensor_content = value.astype(numpy_dtype(name), copy=False).tobytes()
    return proto
