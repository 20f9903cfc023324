"""Reading numbers and tensors out of strings."""

import base64
import re
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array, dtype_name, numpy_dtype
from graphwidget.model.tensors import Shape, decode_tensor, encode_tensor
from graphwidget.ops.data.text import Text, as_bytes, map_items, only_item, quoted
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import Site, fixed, same_as_input, scalars
from graphwidget.schema import PARSE_ERRORS, protos

_INTEGER = re.compile(rb"\s*[+-]?\d+\s*")
_HEXADECIMAL = re.compile(rb"\s*-?0[xX][0-9a-fA-F]+\s*")
_BASE64 = re.compile(rb"[\w-]*={0,2}")


def parse_number(text: bytes, dtype: np.dtype[Any]) -> int | float:
    try:
        if dtype.kind in "iu":
            if _INTEGER.fullmatch(text) and np.iinfo(dtype).min <= int(text) <= np.iinfo(dtype).max:
                return int(text)
        elif b"_" not in text:
            return float.fromhex(text.decode()) if _HEXADECIMAL.fullmatch(text) else float(text)
    except ValueError:
        pass
    raise ValueError(f"{quoted(text)} is not a valid {dtype}")


@op("StringToNumber", shape=same_as_input(0))
def string_to_number(strings: Array, *, out_type: str) -> Array:
    """Reads each string as a number."""
    dtype = numpy_dtype(out_type)
    return map_items(lambda text: parse_number(text, dtype), strings, dtype)


def _from_bytes(records: list[bytes], shape: tuple[int, ...], size: int, out_type: str, little_endian: bool) -> Array:
    dtype = numpy_dtype(out_type)
    if size % dtype.itemsize:
        raise ValueError(f"{size} bytes are not a whole number of {out_type} values")
    values = np.frombuffer(b"".join(records), dtype).reshape(*shape, size // dtype.itemsize)
    return values if little_endian else values.byteswap()


@op("DecodeRaw", shape=lambda site: [(*site.dims(0), None)])
def decode_raw(strings: Array, *, out_type: str, little_endian: bool) -> Array:
    """Reads the bytes of each string as a vector of numbers."""
    sizes = set(map(len, strings.flat))
    if len(sizes) > 1:
        raise ValueError(f"the strings must be equally long, but have from {min(sizes)} to {max(sizes)} bytes")
    return _from_bytes(list(strings.flat), strings.shape, max(sizes, default=0), out_type, little_endian)


def _padded_shape(site: Site) -> list[Shape]:
    size = site.integer(1)
    return [(*site.dims(0), None if size is None else size // numpy_dtype(site.attrs["out_type"]).itemsize)]


@op("DecodePaddedRaw", shape=_padded_shape)
def decode_padded_raw(strings: Array, fixed_length: Array, *, out_type: str, little_endian: bool) -> Array:
    """Pads or cuts each string to a length, and reads its bytes as numbers."""
    size = only_item(fixed_length, "the length")
    if size < 1:
        raise ValueError("the length must be positive")
    records = [text[:size].ljust(size, b"\0") for text in strings.flat]
    return _from_bytes(records, strings.shape, size, out_type, little_endian)


def _csv_fields(record: bytes, delimiter: bytes, use_quotes: bool) -> list[bytes]:
    escaped = re.escape(delimiter)
    plain = rb'()([^"\r\n%s]*)' if use_quotes else rb"()([^\r\n%s]*)"
    choices = (rb'"((?:[^"]|"")*)"|' if use_quotes else b"()(?!)|") + plain % escaped
    field = re.compile(rb"(?:%s)(%s|\Z)" % (choices, escaped))
    fields: list[bytes] = []
    position, more = 0, bool(record)
    while more:
        match = field.match(record, position)
        if match is None:
            raise ValueError(f"field {len(fields)} of {quoted(record)} has a stray quote or line break")
        fields.append(match[3] if match[1] is None else match[1].replace(b'""', b'"'))
        position, more = match.end(), bool(match[4])
    return fields


@op("DecodeCSV", shape=lambda site: [site.shape(0)] * site.output_count)
def decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    field_delim: Text,
    use_quote_delim: bool,
    na_value: Text,
    select_cols: list[int],
) -> list[Array]:
    """Splits lines of comma-separated values into one tensor per column."""
    if len(as_bytes(field_delim)) != 1 or any(default.size > 1 for default in defaults):
        raise ValueError("the delimiter must be one byte, and each column can have at most one default")
    if select_cols and (select_cols != sorted(set(select_cols)) or select_cols[0] < 0):
        raise ValueError("select_cols must be rising column numbers")
    columns: list[list[Any]] = [[] for _ in defaults]
    for record in records.flat:
        fields = _csv_fields(record, as_bytes(field_delim), use_quote_delim)
        if select_cols:
            fields = [fields[column] for column in select_cols if column < len(fields)]
        if len(fields) != len(defaults):
            raise ValueError(f"{quoted(record)} has {len(fields)} fields where {len(defaults)} are expected")
        for number, (field, default) in enumerate(zip(fields, defaults, strict=True)):
            if field not in (b"", as_bytes(na_value)):
                columns[number].append(field if default.dtype == object else parse_number(field, default.dtype))
            elif default.size:
                columns[number].append(default.item())
            else:
                raise ValueError(f"field {number} of {quoted(record)} is empty and has no default")
    pairs = zip(columns, defaults, strict=True)
    return [np.array(column, default.dtype).reshape(records.shape) for column, default in pairs]


@op("EncodeBase64", shape=same_as_input(0))
def encode_base64(strings: Array, *, pad: bool) -> Array:
    """Encodes each string in web-safe base64."""
    return map_items(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if pad else b"="), strings)


@op("DecodeBase64", shape=same_as_input(0))
def decode_base64(strings: Array) -> Array:
    """Decodes each string from web-safe base64."""

    def decode(text: bytes) -> bytes:
        if not _BASE64.fullmatch(text) or (text.endswith(b"=") and len(text) % 4):
            raise ValueError(f"{quoted(text)} is not web-safe base64, which has - and _ in place of + and /")
        return base64.urlsafe_b64decode(text + b"=" * (-len(text) % 4))

    return map_items(decode, strings)


@op("SerializeTensor", shape=scalars)
def serialize_tensor(tensor: Array, *, T: str) -> bytes:
    """Packs a tensor into a TensorProto string."""
    return encode_tensor(tensor, T).SerializeToString()


@op("ParseTensor", shape=fixed(None))
def parse_tensor(serialized: Array, *, out_type: str) -> Array:
    """Unpacks a tensor from a TensorProto string."""
    try:
        proto = protos.TensorProto.FromString(only_item(serialized, "the input"))
    except PARSE_ERRORS:
        raise ValueError("the input is not a serialized tensor") from None
    if dtype_name(proto.dtype) != out_type:
        raise ValueError(f"the serialized tensor is {dtype_name(proto.dtype)}, not {out_type}")
    return decode_tensor(proto)
