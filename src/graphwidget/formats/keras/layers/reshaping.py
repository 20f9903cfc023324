"""Layers that move values without computing."""

from typing import Any

from graphwidget.build.tracing import Size, Tensor
from graphwidget.formats.keras.layers.core import known_product
from graphwidget.formats.keras.layers.windows import channels_last, is_channels_first, rank_of, ranks
from graphwidget.formats.keras.use import Unsupported, Use, layer

_RESIZERS = {"nearest": "ResizeNearestNeighbor", "bilinear": "ResizeBilinear", "bicubic": "ResizeBicubic"}


@layer("Flatten", kind="reshaping")
def flatten(use: Use, x: Tensor) -> Tensor:
    if is_channels_first(use) and x.rank > 2:
        x = use.g.op("Transpose", x, [0, *range(2, x.rank), 1])
    width = None if x.shape is None else known_product(x.dims[1:])
    flat = use.g.reshape(x, [-1, width] if width else [use.g.size(x, 0), -1])
    return flat.shaped([x.shape[0] if x.shape else None, width])


@layer("Reshape", kind="reshaping")
def reshape(use: Use, x: Tensor) -> Tensor:
    wanted: list[Any] = [-1 if size is None else size for size in use["target_shape"]]
    total = None if x.shape is None else known_product(x.dims[1:])
    if total and -1 in wanted:
        wanted[wanted.index(-1)] = total // -(known_product(wanted) or -1)
    batch: Size = use.g.size(x, 0) if -1 in wanted else -1
    shape = [x.shape[0] if x.shape else None, *(size if size >= 0 else None for size in wanted)]
    return use.g.reshape(x, [batch, *wanted]).shaped(shape)


@layer("Permute", kind="reshaping")
def permute(use: Use, x: Tensor) -> Tensor:
    return use.g.op("Transpose", x, [0, *use["dims"]])


@layer("RepeatVector", kind="reshaping")
def repeat_vector(use: Use, x: Tensor) -> Tensor:
    return use.g.op("Tile", use.g.op("ExpandDims", x, 1), [1, use["n"], 1])


def _margins(use: Use, key: str) -> list[list[int]]:
    """Before and after, for every axis."""
    rank, given = rank_of(use), use[key]
    if rank == 1 or (use.generation == 1 and isinstance(given, list | tuple) and len(given) == 2 * rank):
        flat = (
            [given] * 2
            if isinstance(given, int)
            else [each for side in given for each in (side if isinstance(side, list | tuple) else [side])]
        )
        pairs = [flat[at : at + 2] for at in range(0, 2 * rank, 2)]
    else:
        pairs = [[each, each] if isinstance(each, int) else list(each) for each in use.each_axis(key, rank)]
    return [[0, 0], [0, 0], *pairs] if is_channels_first(use) else [[0, 0], *pairs, [0, 0]]


@layer(*ranks("ZeroPadding{}D"), kind="reshaping")
def zero_padding(use: Use, x: Tensor) -> Tensor:
    return use.g.op("Pad", x, _margins(use, "padding"))


@layer(*ranks("Cropping{}D"), kind="reshaping")
def cropping(use: Use, x: Tensor) -> Tensor:
    starts, ends = zip(*_margins(use, "cropping"), strict=True)
    open_ends = sum(1 << axis for axis, end in enumerate(ends) if not end)
    return use.g.op("StridedSlice", x, list(starts), [-end for end in ends], [1] * len(ends), end_mask=open_ends)


def resize(x: Tensor, sizes: list[Size], method: str) -> Tensor:
    if method not in _RESIZERS:
        raise Unsupported(f"{method} interpolation is not covered")
    y = x.tracer.op(_RESIZERS[method], x, x.tracer.vector(sizes), half_pixel_centers=True)
    return y.shaped([x.dims[0], *(size if isinstance(size, int) else None for size in sizes), x.dims[-1]])


@layer(*ranks("UpSampling{}D"), kind="resizing")
def upsampling(use: Use, x: Tensor) -> Tensor:
    g, factors, method = use.g, use.each_axis("size", rank_of(use), 2), use.get("interpolation", "nearest")

    def compute(x: Tensor) -> Tensor:
        if x.rank == 4:
            sizes = [g.size(x, axis) * factor for axis, factor in enumerate(factors, 1)]
            if method == "bilinear" and (use.lowerer.predates_tensorflow_2 or use.lowerer.is_tfjs):
                return g.op("ResizeBilinear", x, g.vector(sizes))
            return resize(x, sizes, method)
        for axis, factor in enumerate(factors, 1):
            sizes = g.sizes(x)
            shape = [size and size * (factor if at == axis else 1) for at, size in enumerate(x.dims)]
            copies = g.op(
                "Tile", g.op("ExpandDims", x, axis + 1), [factor if at == axis + 1 else 1 for at in range(x.rank + 1)]
            )
            x = g.reshape(copies, [*sizes[:axis], sizes[axis] * factor, *sizes[axis + 1 :]]).shaped(shape)
        return x

    return channels_last(use, x, compute)
