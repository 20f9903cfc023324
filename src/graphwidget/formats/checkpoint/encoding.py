"""The small encodings that checkpoints are made of: checksums, varints and the keys of slices."""

from graphwidget.formats.checkpoint.crc32c import extend_crc
from graphwidget.model.dtypes import Array
from graphwidget.schema import protos

_CHECKSUM_OFFSET = 0xA282EAD8
_MAX_VARINT_BYTES = 10
_ESCAPES = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}

SLICE_KEY_START = b"\x00"


class DamageError(Exception):
    """Stored bytes are unusable. The message is a clause, which the catcher puts in a GraphError."""


def checksum(*chunks: bytes | Array) -> int:
    """The masked CRC-32C of the chunks, one after another."""
    crc: int = 0
    for chunk in chunks:
        crc = extend_crc(crc, chunk)
    return ((crc >> 15 | crc << 17) + _CHECKSUM_OFFSET) & 0xFFFFFFFF


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """The numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for length, byte in enumerate(data[position : position + _MAX_VARINT_BYTES]):
            number |= (byte & 0x7F) << 7 * length
            if byte < 0x80:
                break
        else:
            raise DamageError("a number in it has no end")
        numbers.append(number)
        position += length + 1
    return numbers, position


def varints(*numbers: int) -> bytes:
    encoded = bytearray()
    for number in numbers:
        while number >= 0x80:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)


def slice_key(name: str, box: protos.TensorSliceProto) -> bytes:
    """The table key of one slice of a tensor, in OrderedCode."""
    escaped = b"".join(_ESCAPES.get(byte) or bytes([byte]) for byte in name.encode())
    rank = bytes([1, len(box.extent)]) if box.extent else b"\x00"
    spans = [
        _ordered_integer(extent.start) + _ordered_integer(extent.length if extent.HasField("length") else -1)
        for extent in box.extent
    ]
    return b"".join([SLICE_KEY_START, escaped, b"\x00\x01", rank, *spans])


def _ordered_integer(number: int) -> bytes:
    """Two's complement in n bytes, with the top n bits flipped to give the length."""
    size = max(number, ~number).bit_length() // 7 + 1
    length_bits = (2**size - 1) << 7 * size
    return int(number % 256**size ^ length_bits).to_bytes(size, "big")
