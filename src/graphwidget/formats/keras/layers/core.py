"""Dense layers, embeddings, masks, dropout and TimeDistributed."""

import math
from collections.abc import Sequence

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.layers.activations import activate
from graphwidget.formats.keras.use import Unsupported, Use, layer


def last_size(x: Tensor) -> int | None:
    return x.shape[-1] if x.shape else None


def biased(use: Use, y: Tensor, size: int | None) -> Tensor:
    return use.g.op("BiasAdd", y, use.weight("bias", size)) if use.get("use_bias", True) else y


@layer("Dense", kind="dense", keeps_mask=True)
def dense(use: Use, x: Tensor) -> Tensor:
    x, units = use.floats(x), use["units"]
    return activate(use, biased(use, x @ use.weight("kernel", last_size(x), units), units))


@layer("EinsumDense", kind="dense", keeps_mask=True)
def einsum_dense(use: Use, x: Tensor) -> Tensor:
    x, equation, given = use.floats(x), use["equation"].replace(" ", ""), use["output_shape"]
    (inputs, kernel), outputs = equation.partition("->")[0].split(","), equation.partition("->")[2]
    wanted = [given] if isinstance(given, int) else list(given)
    sizes = _sizes_by_letter(outputs, [None, *wanted]) | {
        key: size for key, size in _sizes_by_letter(inputs, x.dims).items() if size
    }
    y = use.g.op("Einsum", [x, use.weight("kernel", *map(sizes.get, kernel))], equation=equation)
    if axes := use.get("bias_axes"):
        letters = outputs.replace(".", "")
        shape = [sizes.get(letter) if letter in axes else 1 for letter in letters[min(map(letters.index, axes)) :]]
        y = y + use.weight("bias", *shape, *[1] * (y.rank - len(letters)) * outputs.endswith("..."))
    return activate(use, y)


def _sizes_by_letter(letters: str, sizes: Sequence[int | None]) -> dict[str, int | None]:
    before, _, after = letters.partition("...")
    return dict(zip(before, sizes, strict=False)) | dict(zip(reversed(after), reversed(sizes), strict=False))


@layer("Embedding", kind="embedding")
def embedding(use: Use, ids: Tensor) -> Tensor:
    g, table = use.g, use.weight("embeddings", use["input_dim"], use["output_dim"])
    whole = ids if ids.dtype in ("int32", "int64") else g.op("Cast", ids, DstT="int32")
    return use.masked(g.op("GatherV2", table, whole, 0), g.op("NotEqual", ids, 0) if use.get("mask_zero") else None)


@layer("Masking", kind="masking")
def masking(use: Use, x: Tensor) -> Tensor:
    g, x = use.g, use.floats(x)
    mask = g.op("Any", g.op("NotEqual", x, float(use.get("mask_value", 0))), -1)
    return use.masked(x * g.op("Cast", g.op("ExpandDims", mask, -1), DstT=x.dtype), mask)


@layer(*(f"SpatialDropout{rank}D" for rank in (1, 2, 3)), kind="dropout", keeps_mask=True)
@layer("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", kind="dropout", keeps_mask=True)
@layer("Identity", "ActivityRegularization", "Layer", kind="identity", keeps_mask=True)
def unchanged(use: Use, x: Tensor) -> Tensor:
    """They act only in training."""
    use.ignore("rate", "noise_shape", "stddev", "data_format", "l1", "l2")
    return use.g.op("Identity", use.floats(x) if x.dtype.startswith("float") else x)


@layer("TimeDistributed", kind="time distributed", keeps_mask=True)
def time_distributed(use: Use, x: Tensor) -> Tensor:
    g, inner = use.g, use.part(use["layer"], "layer")
    if inner.layer.kind in ("Dense", "Activation", "Dropout"):  # they take any number of leading axes
        result: Tensor = inner.apply(x)
        return result
    y = inner.apply(g.reshape(x, [-1, *(g.size(x, axis) for axis in range(2, x.rank))]))
    if not isinstance(y, Tensor):
        raise Unsupported("the layer that it wraps has several outputs")
    steps, rest = g.size(x, 1), [g.size(y, axis) for axis in range(1, y.rank)]
    restored = g.reshape(y, [-1, steps, *rest]).shaped([*x.dims[:2], *y.dims[1:]])
    return use.masked(
        restored, None if use.mask_of(y) is None else g.reshape(use.lowerer.masks[y], [-1, steps, *rest[:-1]])
    )


def known_product(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else math.prod(size or 0 for size in sizes)
