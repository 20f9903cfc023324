"""Layers that prepare images, and those that augment them in training."""

from collections.abc import Callable

import numpy as np

from graphwidget.build.tracing import Size, Tensor, Tracer
from graphwidget.formats.keras.layers.activations import clip
from graphwidget.formats.keras.layers.reshaping import resize
from graphwidget.formats.keras.use import Unsupported, Use, layer

_KERNELS = {name: name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")}
_ANTIALIASED_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"}
_AUGMENTATIONS = """
    Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip GaussianBlur Grayscale Height Hue
    Invert Perspective Posterization Rotation Saturation Sharpness Shear Translation Width Zoom
"""


@layer("Rescaling", kind="preprocessing", keeps_mask=True)
def rescaling(use: Use, x: Tensor) -> Tensor:
    y = use.floats(x) * np.asarray(use["scale"], use.dtype)
    return y + offset if (offset := np.asarray(use.get("offset", 0), use.dtype)).any() else y


@layer(*(f"Random{name}" for name in _AUGMENTATIONS.split()), kind="augmentation")
@layer("AugMix", "CutMix", "MixUp", "Mosaic", "RandAugment", "Solarization", kind="augmentation")
def augmentation(use: Use, x: Tensor) -> Tensor:
    """They act only in training, so no option matters."""
    use.ignore(*use.layer.config)
    return use.g.op("Identity", use.floats(x))


@layer("Pipeline", kind="preprocessing")
def pipeline(use: Use, x: Tensor) -> Tensor:
    classes = [stored["class_name"] for stored in use["layers"]]
    for at, stored in enumerate(use["layers"]):
        same = classes[:at].count(classes[at])
        x = use.part(stored, f"layers/{classes[at]}{f'_{same}' * bool(same)}", stored["config"]["name"].lower()).apply(
            x
        )
    return x


@layer("RandomCrop", kind="augmentation")
def random_crop(use: Use, x: Tensor) -> Tensor:
    use.ignore("force_generator", "rng_type")
    if use.generation < 3:
        return _on_images(use, use.floats(x), lambda x, size: _resized(_middle(x, _fitted(x, size, "Minimum")), size))
    # Keras 3 passes the image through, but builds the layers after it for the crop.
    y, first = augmentation(use, x), x.rank - (2 if use.get("data_format") == "channels_first" else 3)
    sizes = {first: use["height"], first + 1: use["width"]}
    return y.shaped([size if sizes.get(axis, size) == size else None for axis, size in enumerate(x.dims)])


@layer("CenterCrop", kind="preprocessing")
def center_crop(use: Use, x: Tensor) -> Tensor:
    """An image that is too small is cropped to the same proportions, and enlarged."""
    g = use.g

    def compute(x: Tensor, size: list[int]) -> Tensor:
        height, width = x.dims[1:3]
        if height is not None and width is not None:
            is_large = height >= size[0] and width >= size[1]
            return _middle(x, list(size)) if is_large else _resized(_middle(x, _fitted(x, size, "Minimum")), size)
        fits = g.op("All", g.op("GreaterEqual", g.vector(_sides(x)), size), 0)
        pairs = zip(size, _fitted(x, size, "Minimum"), strict=True)
        return _resized(_middle(x, [g.op("SelectV2", fits, *pair) for pair in pairs]), size)

    return _on_images(use, use.floats(x), compute)


@layer("Resizing", kind="preprocessing")
def resizing(use: Use, x: Tensor) -> Tensor:
    g, method, antialias = use.g, use.get("interpolation", "bilinear"), bool(use.get("antialias"))
    crops, pads, fill = use.get("crop_to_aspect_ratio"), use.get("pad_to_aspect_ratio"), use.get("fill_value", 0)
    use.require(fill_mode="constant")

    def compute(x: Tensor, size: list[int]) -> Tensor:
        if crops:
            x = _middle(x, _fitted(x, size, "Minimum"))
        elif pads:
            margins = [g.vector([each] * 2) for each in [0, *_margins(g, _fitted(x, size, "Maximum"), _sides(x)), 0]]
            padded = g.op("PadV2", x, g.op("Pack", margins), float(fill))
            x = padded if padded.shape else padded.shaped([x.dims[0], None, None, x.dims[3]])
        return _resized(x, size, method, antialias)

    y = _on_images(use, use.floats(x), compute)
    if use.generation < 3 or "int" not in x.dtype:
        return y
    limits = np.iinfo(x.dtype)
    return g.op("Cast", clip(g.op("Round", y), float(limits.min), float(limits.max)), DstT=x.dtype)


def _on_images(use: Use, x: Tensor, compute: Callable[[Tensor, list[int]], Tensor]) -> Tensor:
    """Gives `compute` a batch with its channels last, and the wanted height and width."""
    if use.lowerer.is_tfjs:
        raise Unsupported("TF.js and Keras give it different values")
    g, is_first = use.g, use.choice("data_format", {"channels_last": False, "channels_first": True}, "channels_last")
    x = x.shaped([None] * 4) if x.shape is None else x
    y = g.op("ExpandDims", x, 0) if x.rank == 3 else x
    y = compute(g.op("Transpose", y, [0, 2, 3, 1]) if is_first else y, [int(use["height"]), int(use["width"])])
    y = use.floats(g.op("Transpose", y, [0, 3, 1, 2]) if is_first else y)
    return g.op("Squeeze", y, squeeze_dims=[0]) if x.rank == 3 else y


def _resized(x: Tensor, size: list[int], method: str = "bilinear", antialias: bool = False) -> Tensor:
    g = x.tracer
    if kernel := (_KERNELS | _ANTIALIASED_KERNELS if antialias else _KERNELS).get(method):
        scale = g.op("RealDiv", np.array(size, "float32"), g.op("Cast", g.vector(_sides(x)), DstT="float32"))
        y = g.op("ScaleAndTranslate", x, size, scale, [0.0, 0.0], kernel_type=kernel, antialias=antialias)
    else:
        y = g.op("ResizeArea", x, size) if method == "area" else resize(x, list(size), method)
    return y.shaped([x.dims[0], *size, x.dims[3]])


def _sides(x: Tensor) -> list[Size]:
    return [x.tracer.size(x, axis) for axis in (1, 2)]


def _sized(g: Tracer, op: str, a: Size, b: Size) -> Size:
    """Sizes that are known need no node."""
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return g.op(op, a, b)
    return {"Minimum": min(a, b), "Maximum": max(a, b), "Sub": a - b, "FloorDiv": a // (b or 1)}[op]


def _fitted(x: Tensor, size: list[int], bound: str) -> list[Size]:
    """The sides of a box of the proportions of `size`: inside the image for "Minimum", or around it for "Maximum"."""
    g, sides = x.tracer, _sides(x)
    wanted = (_sized(g, "FloorDiv", sides[1 - axis] * size[axis], size[1 - axis]) for axis in (0, 1))
    return [_sized(g, "Maximum", _sized(g, bound, *pair), 1) for pair in zip(sides, wanted, strict=True)]


def _margins(g: Tracer, outer: list[Size], inner: list[Size]) -> list[Size]:
    return [_sized(g, "FloorDiv", _sized(g, "Sub", *pair), 2) for pair in zip(outer, inner, strict=True)]


def _middle(x: Tensor, sides: list[Size]) -> Tensor:
    g = x.tracer
    y = g.op("Slice", x, g.vector([0, *_margins(g, _sides(x), sides), 0]), g.vector([-1, *sides, -1]))
    return y.shaped([x.dims[0], *(side if isinstance(side, int) else None for side in sides), x.dims[3]])
