"""Normalization layers."""

from collections.abc import Sequence

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.use import Unsupported, Use, layer


def axes_of(use: Use, x: Tensor, default: int | None = -1) -> list[int]:
    """Counted from the end, which needs no rank for the usual -1."""
    given = use.get("axis", default)
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return sorted(axis if axis < 0 else axis - x.rank for axis in listed)


def sizes_at(x: Tensor, axes: Sequence[int]) -> list[int | None]:
    return [None if x.shape is None else x.shape[axis] for axis in axes]


def spread(weight: Tensor, axes: Sequence[int]) -> Tensor:
    """Gives a weight that has those axes a size of 1 on the others after the first."""
    for position, axis in enumerate(range(min(axes, default=0), 0)):
        weight = weight if axis in axes else weight.tracer.op("ExpandDims", weight, position)
    return weight


def _affine(use: Use, y: Tensor, axes: list[int], scales: bool, centres: bool) -> Tensor:
    sizes = sizes_at(y, axes)
    y = y * spread(use.weight("gamma", *sizes), axes) if scales else y
    return y + spread(use.weight("beta", *sizes), axes) if centres else y


def _standardized(x: Tensor, axes: list[int], epsilon: float) -> Tensor:
    g = x.tracer
    centred = x - g.op("Mean", x, axes, keep_dims=True)
    return centred * g.op("Rsqrt", g.op("Mean", g.op("Square", centred), axes, keep_dims=True) + epsilon)


@layer(
    "BatchNormalization",
    "BatchNormalizationV1",
    "BatchNormalizationV2",
    "SyncBatchNormalization",
    kind="normalization",
    keeps_mask=True,
)
def batch_normalization(use: Use, x: Tensor) -> Tensor:
    g, x, epsilon = use.g, use.floats(x), float(use.get("epsilon", 1e-3))
    use.ignore("momentum", "synchronized", "fused", "renorm_clipping", "renorm_momentum")
    use.require(renorm=False)
    axes = axes_of(use, x)
    if len(axes) > 1:
        raise Unsupported("it normalizes over several axes")
    (size,) = sizes_at(x, axes)
    gamma = use.weight("gamma", size) if use.get("scale", True) else None
    beta = use.weight("beta", size) if use.get("center", True) else None
    mean, variance = (use.weight(role, size, trainable=False) for role in ("moving_mean", "moving_variance"))
    if x.shape is not None and x.rank == 4 and axes == [-1] and x.dtype == "float32" and epsilon >= 1.001e-5:
        scale, offset = gamma or g.op("OnesLike", mean), beta or g.op("ZerosLike", mean)
        return g.op("FusedBatchNormV3", x, scale, offset, mean, variance, epsilon=epsilon, is_training=False)
    factor = g.op("Rsqrt", variance + epsilon)
    factor = factor * gamma if gamma else factor
    return x * spread(factor, axes) + spread(beta - mean * factor if beta else -mean * factor, axes)


@layer("LayerNormalization", kind="normalization", keeps_mask=True)
def layer_normalization(use: Use, x: Tensor) -> Tensor:
    g, x, epsilon = use.g, use.floats(x), float(use.get("epsilon", 1e-3))
    axes, scales, centres = axes_of(use, x), use.get("scale", True), use.get("center", True)
    if not use.get("rms_scaling"):
        return _affine(use, _standardized(x, axes, epsilon), axes, scales, centres)
    variance = g.op("Mean", g.op("Square", x - g.op("Mean", x, axes, keep_dims=True)), axes, keep_dims=True)
    return _affine(use, x * g.op("Rsqrt", variance + epsilon), axes, True, False)


@layer("RMSNormalization", kind="normalization", keeps_mask=True)
def rms_normalization(use: Use, x: Tensor) -> Tensor:
    g, x = use.g, use.floats(x)
    axes = axes_of(use, x)
    y = x * g.op("Rsqrt", g.op("Mean", g.op("Square", x), axes, keep_dims=True) + float(use.get("epsilon", 1e-6)))
    return y * spread(use.weight("scale", *sizes_at(x, axes)), axes)


@layer("GroupNormalization", kind="normalization", keeps_mask=True)
def group_normalization(use: Use, x: Tensor) -> Tensor:
    if use.mask_of(x):
        raise Unsupported("its input is masked")
    g, x = use.g, use.floats(x)
    (axis,) = axes = axes_of(use, x)
    at, sizes, channels = axis + x.rank, g.sizes(x), x.dims[axis]
    if channels is None:
        raise Unsupported("the number of its channels is not known")
    groups = channels if use.get("groups", 32) == -1 else use.get("groups", 32)
    grouped = g.reshape(x, [*sizes[:at], groups, channels // groups, *sizes[at + 1 :]])
    y = _standardized(grouped, [each for each in range(1, x.rank + 1) if each != at], float(use.get("epsilon", 1e-3)))
    return _affine(use, g.reshape(y, sizes).shaped(x.shape), axes, use.get("scale", True), use.get("center", True))


def unit_length(x: Tensor, axes: list[int]) -> Tensor:
    g = x.tracer
    return x * g.op("Rsqrt", g.op("Maximum", g.op("Sum", g.op("Square", x), axes, keep_dims=True), 1e-12))


@layer("UnitNormalization", kind="normalization", keeps_mask=True)
def unit_normalization(use: Use, x: Tensor) -> Tensor:
    return unit_length(use.floats(x), axes_of(use, x))


@layer("Normalization", kind="preprocessing", keeps_mask=True)
def normalization(use: Use, x: Tensor) -> Tensor:
    g, x = use.g, use.floats(x)
    axes = axes_of(use, x, None if "axis" in use.layer.config else -1)
    if use.get("mean") is not None:
        given = (g.constant(use[key], x.dtype, key) for key in ("mean", "variance"))
        mean, variance = (spread(each, axes) if each.rank == len(axes) else each for each in given)
    else:
        mean, variance = (
            spread(use.weight(role, *sizes_at(x, axes), trainable=False), axes) for role in ("mean", "variance")
        )
        use.weight("count", trainable=False, dtype="int64")
    deviation = g.op("Maximum", g.op("Sqrt", variance), 1e-7)
    return x * deviation + mean if use.get("invert") else (x - mean) / deviation
