"""CRC-32C. PyPI has no google-crc32c for Pyodide, so NumPy does the work where that is missing."""

from collections.abc import Callable
from functools import cache

import numpy as np

from graphwidget.model.dtypes import Array

_POLYNOMIAL = np.uint32(0x82F63B78)
_ALL_BITS = 0xFFFFFFFF
_ROW_BYTES = 256
_ROWS_AT_ONCE = 1024


@cache
def _effects() -> Array:
    """What each byte, at each position of a row, contributes to the state after that row."""
    last = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        last = last >> 1 ^ (last & 1) * _POLYNOMIAL
    effects = [last]
    while len(effects) < _ROW_BYTES:
        effects.append(effects[-1] >> 8 ^ last[effects[-1] & 0xFF])
    return np.array(effects[::-1])


@cache
def _listed_effects(position: int) -> list[int]:
    return list(_effects()[position].tolist())


def extend_with_numpy(crc: int, chunk: bytes | Array) -> int:
    """A CRC is linear, so whole rows are summed at once, and the state acts as part of a row's first four bytes."""
    content = np.frombuffer(chunk, np.uint8)
    odd = len(content) % _ROW_BYTES
    first, second, third, fourth, last = map(_listed_effects, (0, 1, 2, 3, -1))
    state = crc ^ _ALL_BITS
    for byte in content[:odd].tolist():
        state = state >> 8 ^ last[state & 0xFF ^ byte]
    rows = content[odd:].reshape(-1, _ROW_BYTES)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        effects = _effects()[np.arange(_ROW_BYTES), rows[start : start + _ROWS_AT_ONCE]]
        for row in np.bitwise_xor.reduce(effects, axis=1).tolist():
            a, b, c, d = state.to_bytes(4, "little")
            state = row ^ first[a] ^ second[b] ^ third[c] ^ fourth[d]
    return state ^ _ALL_BITS


extend_crc: Callable[[int, bytes | Array], int]
try:
    import google_crc32c

    extend_crc = google_crc32c.extend
except ImportError:
    extend_crc = extend_with_numpy
