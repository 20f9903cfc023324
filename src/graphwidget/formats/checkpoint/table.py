"""LevelDB's sorted table, which is the container of both a V2 index and a V1 checkpoint."""

import bisect
import io
import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from graphwidget.errors import needs_package
from graphwidget.formats.checkpoint.encoding import DamageError, checksum, read_varints, varints

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_TRAILER = struct.Struct("<BI")  # compression and checksum
_PLAIN, _SNAPPY = 0, 1
_MOST_SNAPPY_GROWTH = 22  # its densest element turns 3 bytes into 64
_BLOCK_SIZE = 2**18
_LFS_POINTER_START = b"version https://git-lfs"


def is_table(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-len(_MAGIC), os.SEEK_END)
            return file.read() == _MAGIC
    except OSError:
        return False


def is_lfs_pointer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_LFS_POINTER_START)) == _LFS_POINTER_START


class Table:
    """Reads blocks when they are needed, and keeps no file open. Raises DamageError or OSError."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """`content` is for a table that lies inside another file."""
        self.path, self._content = path, content
        self._trailers: dict[bytes, bytes] = {}
        with self._open() as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _FOOTER_SIZE))
            footer = file.read()
        if len(footer) < _FOOTER_SIZE or not footer.endswith(_MAGIC):
            raise DamageError("it is cut short, or is not a checkpoint")
        _, index_handle = read_varints(footer, 0, 2)
        index = list(self._block(footer[index_handle:]))
        self._last_keys = [key for key, _ in index]
        self._handles = [handle for _, handle in index]
        # A file that is written anew can have other values at the same places, each with its right checksum.
        with self._open() as file:
            self._trailers = {handle: _trailer(file, handle) for handle in self._handles}

    def _open(self) -> BinaryIO:
        return self.path.open("rb") if self._content is None else io.BytesIO(self._content)

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        for handle in self._handles:
            yield from self._block(handle)

    def get(self, key: bytes) -> bytes:
        block = bisect.bisect_left(self._last_keys, key)
        if block < len(self._handles):
            for stored_key, value in self._block(self._handles[block]):
                if stored_key == key:
                    return value
        raise DamageError("it lacks an entry that it must have")

    def _block(self, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
        (offset, size), _ = read_varints(handle, 0, 2)
        with self._open() as file:
            trailer = _trailer(file, handle)
            if self._trailers.get(handle, trailer) != trailer:
                raise DamageError(f"{self.path.name} has changed since it was opened. Load the model again")
            if not trailer:
                raise DamageError("a block lies past its end")
            file.seek(offset)
            content = file.read(size)
        compression, expected = _TRAILER.unpack(trailer)
        if checksum(content, bytes([compression])) != expected:
            raise DamageError("a block does not match its checksum")
        return _block_items(content if compression == _PLAIN else _decompress(content, compression))


def _trailer(file: BinaryIO, handle: bytes) -> bytes:
    """Empty if it lies past the end of the file."""
    (offset, size), _ = read_varints(handle, 0, 2)
    if offset + size + _TRAILER.size > file.seek(0, os.SEEK_END):
        return b""
    file.seek(offset + size)
    return file.read(_TRAILER.size)


def _decompress(content: bytes, compression: int) -> bytes:
    (size,), _ = read_varints(content, 0, 1)
    if compression != _SNAPPY or size > _MOST_SNAPPY_GROWTH * len(content):
        raise DamageError("a block is compressed in an unknown way")
    with needs_package("cramjam", "a compressed checkpoint"):
        import cramjam

    try:
        return bytes(cramjam.snappy.decompress_raw(content))
    except cramjam.DecompressionError:
        raise DamageError("a block cannot be decompressed") from None


def _block_items(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    restart_count = int.from_bytes(block[-4:], "little")
    end = len(block) - 4 * (restart_count + 1)
    key, position = b"", 0
    while position < end:
        (shared, unshared, size), position = read_varints(block, position, 3)
        if shared > len(key) or position + unshared + size > end:
            raise DamageError("an entry does not fit its block")
        key = key[:shared] + block[position : position + unshared]
        position += unshared + size
        yield key, block[position - size : position]


def encode_table(items: Mapping[bytes, bytes]) -> bytes:
    table = bytearray()
    index: list[tuple[bytes, bytes]] = []
    pending: list[tuple[bytes, bytes]] = []
    pending_size = 0
    for count, (key, value) in enumerate(sorted(items.items()), start=1):
        pending.append((key, value))
        pending_size += len(key) + len(value)
        if pending_size >= _BLOCK_SIZE or count == len(items):
            index.append((key, _append_block(table, pending)))
            pending, pending_size = [], 0
    handles = _append_block(table, []) + _append_block(table, index)
    return bytes(table) + handles.ljust(_FOOTER_SIZE - len(_MAGIC), b"\x00") + _MAGIC


def _append_block(table: bytearray, items: list[tuple[bytes, bytes]]) -> bytes:
    """Returns the block's handle. No key shares a prefix, so each is a restart point."""
    block = bytearray()
    restarts = []
    for key, value in items:
        restarts.append(len(block))
        block += varints(0, len(key), len(value)) + key + value
    restarts = restarts or [0]
    block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
    handle = varints(len(table), len(block))
    table += block + _TRAILER.pack(_PLAIN, checksum(bytes(block), bytes([_PLAIN])))
    return handle
