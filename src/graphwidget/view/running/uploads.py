"""Keeps uploaded files, and reads the text that names one: "file:cat.png | 0..255 | BGR | inverted"."""

import io
from itertools import count
from pathlib import PurePath
from typing import get_args

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.images import Scale
from graphwidget.model.dtypes import Array

UPLOADED = "file:"
MOST_UPLOAD_BYTES = 8_000_000  # hosts drop a message of more than 10 MiB
_MOST_UPLOADS = 16
_SCALES: dict[str, Scale] = {scale.lower(): scale for scale in get_args(Scale)}


class Uploads:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    def add(self, filename: str, content: bytes) -> str:
        """Gives the text that stands for the file. Another file of the same name gets a number."""
        if len(content) > MOST_UPLOAD_BYTES:
            raise GraphError(
                f"An upload can have {MOST_UPLOAD_BYTES:,} bytes. Load the file in Python and name it here."
            )
        path = PurePath(filename.replace("|", "_").strip())
        names = (f"{path.stem} ({number}){path.suffix}" if number > 1 else path.name for number in count(1))
        name = next(name for name in names if self._files.get(name, content) == content)
        self._files[name] = self._files.pop(name, content)
        while len(self._files) > _MOST_UPLOADS:
            del self._files[next(iter(self._files))]
        return UPLOADED + name

    def content(self, text: str) -> bytes:
        name = text.removeprefix(UPLOADED).partition("|")[0].strip()
        if name not in self._files:
            raise ValueError(f'"{name}" is not among the {_MOST_UPLOADS} uploads used last. Upload it')
        self._files[name] = self._files.pop(name)
        return self._files[name]


def read_npy(content: bytes) -> Array | None:
    """None if it is another kind of file."""
    if not content.startswith(b"\x93NUMPY"):
        return None
    try:
        array: Array = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, SyntaxError) as error:
        raise ValueError(f"the .npy file cannot be read ({error})") from None
    return array


def image_options(text: str) -> tuple[Scale | None, bool, bool]:
    """The scale, whether blue comes first, and whether to invert."""
    words = [word.strip().lower() for word in text.split("|")[1:]]
    if unknown := [word for word in words if word not in (*_SCALES, "rgb", "bgr", "inverted", "")]:
        raise ValueError(f'"{unknown[0]}" is none of {", ".join(_SCALES.values())}, BGR and inverted')
    scales = [_SCALES[word] for word in words if word in _SCALES]
    return scales[-1] if scales else None, "bgr" in words, "inverted" in words
