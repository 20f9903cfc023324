"""Reading image files through Pillow. As in TensorFlow, the bytes decide the format, whatever the op is called."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape
from graphwidget.ops.neural.operands import require_rank
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import Site, fixed

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("JPEG", "PNG", "BMP", "GIF")
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
PNG_DEPTH_OFFSET = 24
"""Where a PNG file gives its bits per channel."""


@contextmanager
def _opened(contents: Array) -> Iterator["Image"]:
    with needs_package("pillow"):
        from PIL import Image, UnidentifiedImageError

    require_rank(0, contents=contents)
    try:
        with Image.open(io.BytesIO(contents.item()), formats=FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise ValueError("the input is not the bytes of a JPEG, PNG, BMP or GIF file") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"the image cannot be read: {error}") from None


def _pixels(contents: Array, channels: int, dtype: str) -> Array:
    with _opened(contents) as image:
        is_jpeg = image.format in ("JPEG", "MPO")
        if channels not in (0, 1, 3, 4) or (is_jpeg and channels == 4):
            raise ValueError(f"a {image.format} image cannot be read with {channels} channels")
        deep = image.format == "PNG" and contents.item()[PNG_DEPTH_OFFSET] > 8
        if deep or image.format == "GIF" or image.mode == "CMYK":
            raise NotImplementedError("GIF, CMYK and 16-bit images are not decoded; feed the pixels")
        grey = image.mode in ("1", "L", "LA")
        if channels == 1 and not (grey or is_jpeg):
            raise NotImplementedError(f"a colour {image.format} image is not turned grey; feed the pixels")
        if channels == 1:
            image.draft("L", image.size)  # a JPEG stores its brightness apart from its colour
        own_channels = (1 if grey else 3) + (image.mode.endswith("A") or "transparency" in image.info)
        pixels = np.atleast_3d(np.array(image.convert(MODES[channels or own_channels])))
    if dtype == "float32":
        return pixels.astype(np.float32) / 255
    return pixels if dtype == "uint8" else pixels.astype(np.uint16) * np.uint16(257)


def _image_shape(site: Site) -> list[Shape]:
    return [(None, None, site.attrs.get("channels") or None)]


@op("DecodePng", "DecodeBmp", shape=_image_shape)
def decode_lossless(contents: Array, *, channels: int, dtype: str = "uint8") -> Array:
    """Reads the bytes of an image file as rows of pixels."""
    return _pixels(contents, channels, dtype)


@op("DecodeImage", shape=lambda site: [None] if site.attrs.get("expand_animations") else _image_shape(site))
def decode_image(contents: Array, *, channels: int, dtype: str, expand_animations: bool) -> Array:
    """Reads the bytes of a JPEG, PNG or BMP file as rows of pixels."""
    return _pixels(contents, channels, dtype)


@op("DecodeJpeg", shape=_image_shape, ignores=("try_recover_truncated", "acceptable_fraction"))
def decode_jpeg(contents: Array, *, channels: int, ratio: int, fancy_upscaling: bool, dct_method: str) -> Array:
    """Reads a JPEG file as rows of pixels, which can be a few levels in 255 from TensorFlow's fast decoder."""
    # Pillow always uses the accurate transform. TensorFlow's default, the fast one, strays from it by a few levels.
    if ratio != 1 or not fancy_upscaling:
        raise NotImplementedError("only ratio=1 with fancy_upscaling is supported")
    return _pixels(contents, channels, "uint8")


@op("ExtractJpegShape", shape=fixed((3,)))
def jpeg_shape(contents: Array, *, output_type: str) -> Array:
    """Reads a JPEG file's height, width and number of channels, without decoding it."""
    with _opened(contents) as image:
        if image.format not in ("JPEG", "MPO"):
            raise ValueError(f"the input is a {image.format} file, not a JPEG")
        return np.array([image.height, image.width, len(image.getbands())], numpy_dtype(output_type))
