"""The TFRecord container, which holds both data and TensorBoard's events."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

from graphwidget.formats.checkpoint.encoding import checksum
from graphwidget.formats.disk import MAX_GRAPH_BYTES

# A record is a length, the length's checksum, the content and the content's checksum.
_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4


def is_record_file(head: bytes) -> bool:
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == checksum(head[:8])


def read_records(file: BinaryIO, offset: int = 0) -> Iterator[tuple[int, bytes | None]]:
    """Each with its offset. A damaged or cut one is None, and is the last unless its length can be trusted."""
    size = file.seek(0, io.SEEK_END)
    file.seek(offset)
    while offset < size:
        header = file.read(_HEADER.size)
        length = int.from_bytes(header[:8], "little")
        end = offset + _HEADER.size + length + _CHECKSUM_BYTES
        if not is_record_file(header) or length > MAX_GRAPH_BYTES or end > size:
            yield offset, None
            return
        record = file.read(length)
        yield offset, record if checksum(record) == int.from_bytes(file.read(_CHECKSUM_BYTES), "little") else None
        offset = end
