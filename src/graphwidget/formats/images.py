"""Turns a picture file into the array that a network takes."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape, shape_text

if TYPE_CHECKING:
    from PIL.Image import Image

Scale = Literal["0..1", "0..255", "-1..1", "ImageNet means", "ImageNet means and deviations"]

_MOST_PIXELS = 50_000_000
_MOST_ELEMENTS = 200_000_000
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_IMAGENET_MEANS, _IMAGENET_DEVIATIONS = (123.68, 116.779, 103.939), (58.395, 57.12, 57.375)
_OFFSET_AND_DIVISOR: dict[Scale, tuple[float | tuple[float, ...], float | tuple[float, ...]]] = {
    "0..1": (0, 255),
    "0..255": (0, 1),
    "-1..1": (127.5, 127.5),
    "ImageNet means": (_IMAGENET_MEANS, 1),
    "ImageNet means and deviations": (_IMAGENET_MEANS, _IMAGENET_DEVIATIONS),
}


@dataclass(frozen=True)
class Recipe:
    """What a graph does not say about the pictures that it was trained on."""

    scale: Scale
    bgr: bool = False
    inverted: bool = False


@dataclass(frozen=True)
class PreparedImage:
    value: Array
    pixels: Array
    """Height by width by channels, as bytes: the picture as it is fed, before it is scaled."""
    notes: list[str]
    recipe: Recipe
    is_batch: bool


@dataclass(frozen=True)
class _Layout:
    height: int | None
    width: int | None
    channels: int
    channels_first: bool = False


def prepare_image(content: bytes, recipe: Recipe, dtype: str | None, shape: Shape, seen_as: Shape) -> PreparedImage:
    """`seen_as` is the shape that the graph gives a tensor of `shape` before it looks at it. Raises ValueError."""
    layout = _layout(seen_as)
    image, notes = _decode(content, keep_opacity=layout.channels == 4)
    size = (layout.width or image.width, layout.height or image.height)
    batch = (seen_as[0] or 1) if seen_as and _has_batch_axis(seen_as) else 1
    if batch * math.prod(size) * layout.channels > _MOST_ELEMENTS:
        raise ValueError(f"its shape {shape_text(seen_as)} has more than {_MOST_ELEMENTS:,} elements")
    notes += [f"resized from {image.width}×{image.height}"] * (size != image.size)
    pixels = np.array(image.convert(_MODES[layout.channels]).resize(size)).reshape(size[1], size[0], -1)
    if recipe.inverted:
        pixels[..., :3] = 255 - pixels[..., :3]
    value = _scaled(pixels, recipe.scale, dtype)
    if recipe.bgr and layout.channels > 1:
        order = [2, 1, 0, 3][: layout.channels]
        pixels, value = pixels[..., order], value[..., order]
    value = np.stack([value.transpose(2, 0, 1) if layout.channels_first else value] * batch)
    notes += [f"repeated to fill the batch of {batch:,}"] * (batch > 1)
    return PreparedImage(_in_shape(value, shape), pixels, notes, recipe, shape is None or _has_batch_axis(shape))


def _decode(content: bytes, keep_opacity: bool) -> "tuple[Image, list[str]]":
    with needs_package("pillow", "reading an image"):
        from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content)) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                raise ValueError(f"the image has more than {_MOST_PIXELS:,} pixels")
            image = (ImageOps.exif_transpose(opened) or opened).copy()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("the file is neither a .npy array nor an image that can be read") from None
    if image.mode.startswith("I"):  # converting 16-bit grey would clip it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA")
    opacity = np.asarray(image.getchannel("A"))
    if keep_opacity or opacity.min() == 255:
        return image, []
    # A drawing must stand out from what is put behind it.
    is_light = opacity.any() and np.average(np.asarray(image.convert("L")), weights=opacity) > 200
    background = "black" if is_light else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image), [f"laid on {background}"]


def _scaled(pixels: Array, scale: Scale, dtype: str | None) -> Array:
    if "int" in (dtype or ""):
        return pixels
    offset, divisor = (_per_channel(each, pixels.shape[-1]) for each in _OFFSET_AND_DIVISOR[scale])
    return np.asarray((pixels - offset) / divisor, np.float32)


def scale_with(means: Sequence[float], deviations: Sequence[float]) -> Scale | None:
    """The one that subtracts and divides by these, to within a level."""
    for scale, known in _OFFSET_AND_DIVISOR.items():
        pairs = zip((means, deviations), known, strict=True)
        if all(len(given) in (1, 3) and np.allclose(given, own, atol=0.6) for given, own in pairs):
            return scale
    return None


def _per_channel(numbers: float | tuple[float, ...], channels: int) -> Array:
    """Grey and opacity take the mean of the colours'."""
    colours = np.broadcast_to(numbers, 3)
    return np.array([colours.mean()] if channels == 1 else [*colours, colours.mean()][:channels])


def _has_batch_axis(shape: tuple[int | None, ...]) -> bool:
    return len(shape) in (2, 4) or (len(shape) == 3 and shape[-1] not in _MODES and not _is_planar(shape))


def _is_planar(shape: tuple[int | None, ...]) -> bool:
    return len(shape) == 3 and shape[0] == 3


def _layout(shape: Shape) -> _Layout:
    if shape is None:
        return _Layout(None, None, 3)
    if len(shape) in (3, 4) and shape[-1] in _MODES:
        return _Layout(shape[-3], shape[-2], shape[-1] or 0)
    if (len(shape) == 4 and shape[1] in _MODES) or _is_planar(shape):
        return _Layout(shape[-2], shape[-1], shape[-3] or 0, channels_first=True)
    if len(shape) == 4 and shape[-1] is None:
        return _Layout(shape[1], shape[2], 3)
    if len(shape) == 3:
        return _Layout(shape[1], shape[2], 1)
    for channels in (1, 3):
        side = math.isqrt((shape[-1] or 0) // channels) if len(shape) in (1, 2) else 0
        if side > 1 and side * side * channels == shape[-1]:
            return _Layout(side, side, channels)
    raise ValueError(f"it takes the shape {shape_text(shape)}, which is not that of an image")


def _in_shape(batch: Array, shape: Shape) -> Array:
    if shape is None or len(shape) == 4:
        return batch
    if len(shape) == 3:
        return batch[..., 0] if _has_batch_axis(shape) else batch[0]
    return batch.reshape([len(batch), -1][-len(shape) :])
