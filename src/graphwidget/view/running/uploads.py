"""Turns an uploaded file into a feed."""

import io
import math

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape, shape_text

MOST_UPLOAD_BYTES = 8_000_000  # hosts drop a message of more than 10 MiB
_MOST_PIXELS = 50_000_000
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_upload(content: bytes, dtype: str | None, shape: Shape) -> tuple[Array, str]:
    """The value, and a note of what was done to make it fit. Raises ValueError with the reason if it cannot."""
    if content.startswith(b"\x93NUMPY"):
        try:
            return np.load(io.BytesIO(content), allow_pickle=False), ""
        except (ValueError, EOFError, MemoryError, SyntaxError) as error:
            raise ValueError(f"the .npy file cannot be read ({error})") from None
    if dtype == "string":
        return np.array(content, object).reshape([1] * len(shape or ())), "the file's bytes"
    return _read_image(content, dtype, shape)


def _read_image(content: bytes, dtype: str | None, shape: Shape) -> tuple[Array, str]:
    with needs_package("pillow", "reading an image"):
        from PIL import Image, ImageOps

    height, width, channels, channels_first = _image_layout(shape)
    try:
        with Image.open(io.BytesIO(content)) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                raise ValueError(f"the image has more than {_MOST_PIXELS:,} pixels")
            image = (ImageOps.exif_transpose(opened) or opened).copy()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("the file is neither a .npy array nor an image that can be read") from None
    if image.mode.startswith("I"):  # converting 16-bit grey would clip it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    size = (width or image.width, height or image.height)
    notes = [f"resized from {image.width}×{image.height}"] if size != image.size else []
    pixels = np.asarray(image.convert(_MODES[channels]).resize(size)).reshape(size[1], size[0], channels)
    if channels_first:
        pixels = pixels.transpose(2, 0, 1)
    if "int" not in (dtype or ""):
        pixels = pixels / np.float32(255)
        notes.append("scaled to 0..1")
    if shape is None or len(shape) == 4:
        return pixels[None], ", ".join(notes)
    if len(shape) == 3:
        return pixels if shape[-1] in _MODES else pixels.transpose(2, 0, 1), ", ".join(notes)
    return pixels.reshape([1, -1][-len(shape) :]), ", ".join(notes)


def _image_layout(shape: Shape) -> tuple[int | None, int | None, int, bool]:
    """Height, width, channels, and whether the channels come first."""
    if shape is None:
        return None, None, 3, False
    if len(shape) in (3, 4) and (channels := shape[-1] or (3 if len(shape) == 4 else 0)) in _MODES:
        return shape[-3], shape[-2], channels, False
    if len(shape) == 4 and (channels := shape[1] or 0) in _MODES:
        return shape[2], shape[3], channels, True
    if len(shape) == 3 and shape[0] in (None, 1):
        return shape[1], shape[2], 1, False
    for channels in (1, 3):
        side = math.isqrt((shape[-1] or 0) // channels) if len(shape) in (1, 2) else 0
        if side > 1 and side * side * channels == shape[-1]:
            return side, side, channels, False
    raise ValueError(f"it takes the shape {shape_text(shape)}, which is not that of an image")
