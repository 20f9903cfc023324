"""Reads the tables of a FlatBuffer that may be damaged, which the `flatbuffers` package does not check for."""

import mmap
import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from graphwidget.schema.tflite import Field

Data = bytes | mmap.mmap

MAX_STRUCTURE_BYTES = 2**27
"""Offsets can share their targets, so a small file could spell out without end. Weights do not count."""
_MOST_SHARING = 32
_TABLE_BYTES = 128  # so that the limit is a million tables


class Damage(Exception):
    """Its text is a clause that names the cause."""


class Span(NamedTuple):
    offset: int = 0
    size: int = 0


class FlatBuffer:
    def __init__(self, data: Data, tables: Mapping[str, Mapping[str, Field]]) -> None:
        self.data = data
        self.tables = tables
        self._size = len(data)
        self._allowance = self._left = min(MAX_STRUCTURE_BYTES, _MOST_SHARING * len(data) + 2**16)

    def root(self, kind: str) -> "Table":
        return Table(self, self.follow(0, "its root"), kind)

    def span(self, offset: int, size: int, what: str) -> Span:
        if offset < 0 or offset + size > self._size:
            where = f"would end at byte {offset + size:,}, and there are {self._size:,}"
            raise Damage(f"{what} {where if offset >= 0 else 'would lie before its start'}")
        return Span(offset, size)

    def number(self, code: str, offset: int, what: str) -> Any:
        self.span(offset, struct.calcsize(code), what)
        return struct.unpack_from(code, self.data, offset)[0]

    def follow(self, offset: int, what: str) -> int:
        return offset + int(self.number("<I", offset, what))

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Damage(f"its tables and names unfold past the limit of {self._allowance:,} bytes for its size")


class Table:
    def __init__(self, buffer: FlatBuffer, offset: int, kind: str) -> None:
        buffer.spend(_TABLE_BYTES)
        self.kind = kind
        self.fields = buffer.tables[kind]
        self._buffer = buffer
        self._offset = offset
        what = f"a table of the type {kind}"
        layout = offset - buffer.number("<i", offset, what)
        count = min(max(buffer.number("<H", layout, what) // 2 - 2, 0), 2 * len(self.fields) + 2)
        buffer.span(layout + 4, 2 * count, what)
        self._slots = struct.unpack_from(f"<{count}H", buffer.data, layout + 4)

    def _position(self, name: str) -> int:
        slot = self.fields[name].slot
        return self._offset + self._slots[slot] if slot < len(self._slots) and self._slots[slot] else 0

    def has(self, name: str) -> bool:
        return bool(self._position(name))

    def __getitem__(self, name: str) -> Any:
        """A number, a string, or a tuple of numbers or strings."""
        field, buffer = self.fields[name], self._buffer
        if field.type == "string":
            return self._text(self.span(name))
        if field.type == "[string]":
            return tuple(self._text(self._vector(each, 1, name)) for each in self._targets(name))
        if field.type[0] != "[":
            position = self._position(name)
            return buffer.number(f"<{field.type}", position, self._what(name)) if position else field.default
        width = struct.calcsize(f"<{field.type[1]}")
        offset, size = self.span(name, width)
        buffer.spend(size)
        return struct.unpack_from(f"<{size // width}{field.type[1]}", buffer.data, offset)

    def span(self, name: str, width: int = 1) -> Span:
        """Where a vector's items lie. They are not read."""
        position = self._position(name)
        return self._vector(self._buffer.follow(position, self._what(name)), width, name) if position else Span()

    def table(self, name: str, kind: str) -> "Table | None":
        position = self._position(name)
        return Table(self._buffer, self._buffer.follow(position, self._what(name)), kind) if position else None

    def tables(self, name: str, kind: str) -> "Iterator[Table]":
        return (Table(self._buffer, offset, kind) for offset in self._targets(name))

    def _targets(self, name: str) -> Iterator[int]:
        (offset, size), what = self.span(name, 4), self._what(name)
        self._buffer.spend(size)
        return (self._buffer.follow(each, what) for each in range(offset, offset + size, 4))

    def _vector(self, start: int, width: int, name: str) -> Span:
        what = self._what(name)
        return self._buffer.span(start + 4, self._buffer.number("<I", start, what) * width, what)

    def _text(self, span: Span) -> str:
        self._buffer.spend(span.size)
        return self._buffer.data[span.offset : span.offset + span.size].decode(errors="replace")

    def _what(self, name: str) -> str:
        return f"the field {self.kind}.{name}"
