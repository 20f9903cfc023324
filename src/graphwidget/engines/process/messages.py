"""What crosses the pipe: a JSON header, and then the protobuf messages that it counts."""

import json
import struct
from collections.abc import Sequence
from typing import IO, Any

_LENGTH = struct.Struct("<Q")

Message = tuple[dict[str, Any], list[bytes]]
STILL_WORKING: Message = ({"working": True}, [])
"""The child repeats this until its reply is ready, so the parent can block on the pipe and still cancel."""


def send(pipe: IO[bytes], header: dict[str, Any], parts: Sequence[bytes] = ()) -> None:
    pipe.write(_LENGTH.pack(len(parts) + 1))
    for part in (json.dumps(header).encode(), *parts):
        pipe.write(_LENGTH.pack(len(part)))
        pipe.write(part)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    """Raises EOFError once the other side has gone."""
    header, *parts = [_read(pipe, _read_length(pipe)) for _ in range(_read_length(pipe))]
    return json.loads(header), parts


def _read_length(pipe: IO[bytes]) -> int:
    return int(_LENGTH.unpack(_read(pipe, _LENGTH.size))[0])


def _read(pipe: IO[bytes], count: int) -> bytes:
    data = pipe.read(count)
    if len(data) < count:
        raise EOFError
    return data
