"""Reads V2 checkpoints: an index that locates each tensor's bytes in one of the data files."""

import math
import os
from pathlib import Path

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.checkpoint.encoding import SLICE_KEY_START, DamageError, checksum, read_varints, slice_key
from graphwidget.formats.checkpoint.files import data_file, index_file
from graphwidget.formats.checkpoint.reader import (
    LFS_ADVICE,
    Checkpoint,
    Piece,
    opened_table,
    slice_region,
    stored_tensor,
)
from graphwidget.formats.checkpoint.table import Table, is_lfs_pointer
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.weights import Region, StoredTensor
from graphwidget.schema import protos

Entry = protos.BundleEntryProto
BUNDLE_VERSION = 1
_CHECKSUM_SIZE = 4


def read_index(table: Table) -> tuple[protos.BundleHeaderProto, dict[bytes, Entry]]:
    items = dict(table.items())
    header = protos.BundleHeaderProto.FromString(items.pop(b"", b""))
    if header.num_shards < 1 and items:
        raise DamageError("it has no header")
    if header.endianness:
        raise GraphError(f"{table.path.name} was written on a big-endian machine. Save it again on another.")
    if header.version.min_consumer > BUNDLE_VERSION:
        raise GraphError(f"{table.path.name} is in a newer checkpoint format. Try a newer graphwidget.")
    return header, {key: Entry.FromString(value) for key, value in items.items()}


class Bundle(Checkpoint[Entry]):
    def __init__(self, prefix: Path) -> None:
        super().__init__(prefix)
        with opened_table(index_file(prefix)) as table:
            header, index = read_index(table)
            for key, entry in index.items():
                if not key.startswith(SLICE_KEY_START):
                    self._add(key.decode(errors="backslashreplace"), entry, index)
        used = {entry.shard_id for entry in index.values()}
        self._shards = {shard: data_file(self.prefix, shard, header.num_shards) for shard in used}
        self.files += self._shards.values()
        # Taken now, so that a file which goes later is an error, and not a reason to run the initializers.
        self._sizes = {shard: path.stat().st_size for shard, path in self._shards.items() if os.path.exists(path)}

    def _add(self, key: str, entry: Entry, index: dict[bytes, Entry]) -> None:
        stored = self.entries[key] = stored_tensor(entry.dtype, entry.shape)
        self._pieces[key] = [] if entry.slices else [Piece(Region.whole(stored.shape), entry)]
        for box in entry.slices:
            region = slice_region(box, stored.shape)
            if (own_entry := index.get(slice_key(key, box))) is not None:
                self._pieces[key].append(Piece(region, own_entry))

    def _check_piece(self, stored: StoredTensor, piece: Piece[Entry]) -> None:
        entry, count = piece.address, math.prod(piece.region.shape)
        if stored.dtype == "string":
            size_is_right = entry.size >= count + _CHECKSUM_SIZE
        else:
            size_is_right = entry.size == count * numpy_dtype(stored.dtype).itemsize
        if not size_is_right or entry.offset < 0:
            raise DamageError(f"the index gives its {count:,} elements {entry.size:,} bytes at offset {entry.offset:,}")
        path, size = self._shards[entry.shard_id], self._sizes.get(entry.shard_id)
        if size is None:
            raise DamageError(f"the data file {path.name} is missing. Put it beside the index")
        if size < entry.offset + entry.size:
            if is_lfs_pointer(path):
                raise DamageError(f"{path.name} {LFS_ADVICE}")
            raise DamageError(
                f"the data file {path.name} is too short ({size:,} bytes, where this value ends at "
                f"{entry.offset + entry.size:,}). Copy it again"
            )

    def _read_piece(self, stored: StoredTensor, piece: Piece[Entry]) -> Array:
        entry, shape = piece.address, piece.region.shape
        path = self._shards[entry.shard_id]
        content = np.fromfile(path, np.uint8, entry.size, offset=entry.offset)
        if stored.dtype == "string":
            strings = _decode_strings(content.tobytes(), math.prod(shape), entry.crc32c)
            if strings is not None:
                return np.array(strings, object).reshape(shape)
        elif len(content) == entry.size and checksum(content) == entry.crc32c:
            return content.view(numpy_dtype(stored.dtype)).reshape(shape)
        if is_lfs_pointer(path):
            raise DamageError(f"{path.name} {LFS_ADVICE}")
        raise DamageError(
            f"its bytes in {path.name} do not match their checksum, so that file is damaged, belongs to another "
            "checkpoint, or has changed since it was opened. Load the model again, or copy the file again"
        )


def _decode_strings(content: bytes, count: int, expected_checksum: int) -> list[bytes] | None:
    """Varint lengths, their checksum, and the strings. The entry's checksum takes the lengths at a fixed width."""
    try:
        lengths, position = read_varints(content, 0, count)
    except DamageError:
        return None
    if position + _CHECKSUM_SIZE + sum(lengths) != len(content):
        return None
    if checksum(fixed_width(lengths), content[position:]) != expected_checksum:
        return None
    position += _CHECKSUM_SIZE
    strings = []
    for length in lengths:
        strings.append(content[position : position + length])
        position += length
    return strings


def fixed_width(lengths: list[int]) -> bytes:
    return b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths)
