"""Scalar values of the text format, as wire bytes. Each function raises ValueError with a clause for the user."""

import math
import re
import struct

from google.protobuf.descriptor import FieldDescriptor as Field

from graphwidget.formats.wire import DELIMITED, FIXED32, FIXED64, VARINT, encode_varint

_RANGES = {
    Field.TYPE_INT32: range(-(2**31), 2**31),
    Field.TYPE_ENUM: range(-(2**31), 2**31),
    Field.TYPE_INT64: range(-(2**63), 2**63),
    Field.TYPE_UINT32: range(2**32),
    Field.TYPE_FIXED32: range(2**32),
    Field.TYPE_UINT64: range(2**64),
    Field.TYPE_FIXED64: range(2**64),
    Field.TYPE_SINT64: range(-(2**63), 2**63),
}
_WIRE_TYPES = {
    **dict.fromkeys((Field.TYPE_MESSAGE, Field.TYPE_STRING, Field.TYPE_BYTES), DELIMITED),
    **dict.fromkeys((Field.TYPE_FLOAT, Field.TYPE_FIXED32), FIXED32),
    **dict.fromkeys((Field.TYPE_DOUBLE, Field.TYPE_FIXED64), FIXED64),
}
_BOOLEANS = dict.fromkeys(b"true True t 1".split(), b"\1") | dict.fromkeys(b"false False f 0".split(), b"\0")
_OCTAL = re.compile(rb"-?0[0-9]+")
_UNUSUAL_ESCAPE = re.compile(rb"""\\[^0-3nrt"']""")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.DOTALL)
_CHARACTERS = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))


def field_key(field: Field) -> bytes:
    return encode_varint(field.number << 3 | _WIRE_TYPES.get(field.type, VARINT))


def encode_word(field: Field, word: bytes) -> bytes:
    """A number or a boolean."""
    if field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
        return _encode_float(word, "<f" if field.type == Field.TYPE_FLOAT else "<d")
    if field.type == Field.TYPE_BOOL:
        if word not in _BOOLEANS:
            raise ValueError("takes true or false")
        return _BOOLEANS[word]
    if field.type not in _RANGES:
        raise ValueError("takes a string in quotes")
    try:
        number = int(word, 8 if _OCTAL.fullmatch(word) else 0)
    except ValueError:
        raise ValueError("takes a whole number") from None
    if number not in _RANGES[field.type]:
        raise ValueError("cannot hold this number")
    if field.type in _WIRE_TYPES:
        return struct.pack("<I" if field.type == Field.TYPE_FIXED32 else "<Q", number)
    return encode_varint((number << 1) ^ (number >> 63) if field.type == Field.TYPE_SINT64 else number % 2**64)


def _encode_float(word: bytes, layout: str) -> bytes:
    try:
        number = float(word[:-1] if word[-1:] in b"fF" and word[-3:].lower() != b"inf" else word)
    except ValueError:
        raise ValueError("takes a number") from None
    try:
        return struct.pack(layout, number)
    except OverflowError:
        return struct.pack(layout, math.copysign(math.inf, number))


def encode_string(field: Field, value: bytes) -> bytes:
    if field.type == Field.TYPE_STRING:
        try:
            value.decode()
        except UnicodeDecodeError:
            raise ValueError("holds text that is not UTF-8") from None
    elif field.type != Field.TYPE_BYTES:
        raise ValueError("takes a value without quotes")
    return encode_varint(len(value)) + value


def unescape(quoted: bytes) -> bytes:
    if b"\\" not in quoted:
        return quoted
    if _UNUSUAL_ESCAPE.search(quoted.replace(b"\\\\", b" ")):
        return _ESCAPE.sub(_unescape_one, quoted)
    # Python spells the escapes that TensorFlow writes the same way, and decodes megabytes of them at C speed.
    return quoted.decode("unicode_escape").encode("latin-1")


def _unescape_one(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, short, long, character = match.groups()
    try:
        if character is not None:
            return bytes([_CHARACTERS[character[0]]]) if character[0] in _CHARACTERS else match[0]
        if short or long:
            return chr(int(short or long, 16)).encode()
        return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])
    except (ValueError, OverflowError):
        raise ValueError(f"has the impossible escape {match[0].decode()}") from None
