"""Layers that join several tensors."""

from collections.abc import Sequence
from functools import reduce
from string import ascii_lowercase

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.layers.normalization import unit_length
from graphwidget.formats.keras.use import Unsupported, Use, layer

_OPS = {
    "Add": "AddV2",
    "Average": "AddV2",
    "Subtract": "Sub",
    "Multiply": "Mul",
    "Maximum": "Maximum",
    "Minimum": "Minimum",
}


def _same_type(use: Use, inputs: Sequence[Tensor]) -> list[Tensor]:
    dtypes = {each.dtype if isinstance(each, Tensor) else "float" for each in inputs}
    return list(inputs) if len(dtypes) == 1 and "float" not in dtypes.pop() else list(map(use.floats, inputs))


def _joint_mask(use: Use, masks: Sequence[Tensor | None]) -> Tensor | None:
    """Keras 2 keeps a step that all inputs have, and Keras 3 one that any has."""
    given = [mask for mask in masks if mask is not None]
    if not given or (use.generation == 3 and len(given) < len(masks)):
        return None
    return reduce(lambda a, b: use.g.op("LogicalOr" if use.generation == 3 else "LogicalAnd", a, b), given)


@layer(*_OPS, kind="merging")
def elementwise(use: Use, inputs: Sequence[Tensor]) -> Tensor:
    g, kind, masks = use.g, use.layer.kind, list(map(use.mask_of, inputs))
    if use.generation == 3 and any(masks) and kind in ("Multiply", "Maximum", "Minimum"):
        raise Unsupported("its inputs are masked, which the versions of Keras 3 treat differently")
    tensors = _same_type(use, inputs)
    if all(each.shape is not None for each in tensors):  # Keras lines up the batch, and then the last axes
        for at in range(len(tensors)):
            while 0 < tensors[at].rank < max(each.rank for each in tensors) and isinstance(inputs[at], Tensor):
                tensors[at] = g.op("ExpandDims", tensors[at], 1)
    y = reduce(lambda a, b: g.op(_OPS[kind], a, b), tensors) if len(tensors) > 1 else g.op("Identity", tensors[0])
    return use.masked(y / len(tensors) if kind == "Average" else y, _joint_mask(use, masks))


@layer("Concatenate", kind="merging")
def concatenate(use: Use, inputs: Sequence[Tensor]) -> Tensor:
    inputs = [inputs] if isinstance(inputs, Tensor) else inputs
    g, axis, masks = use.g, use.get("axis", -1), list(map(use.mask_of, inputs))
    y = g.op("ConcatV2", _same_type(use, inputs), axis) if len(inputs) > 1 else g.op("Identity", inputs[0])
    if not any(masks) or axis % y.rank == y.rank - 1:
        return use.masked(y, _joint_mask(use, masks))
    whole = [mask or g.op("Fill", g.vector(g.sizes(each)[:-1]), True) for mask, each in zip(masks, inputs, strict=True)]
    return use.masked(y, g.op("ConcatV2", whole, axis % y.rank))


@layer("Dot", kind="merging")
def dot(use: Use, inputs: Sequence[Tensor]) -> Tensor:
    pair = list(map(use.floats, inputs))
    axes = [axis % each.rank for axis, each in zip(use.each_axis("axes", 2), pair, strict=True)]
    if use.get("normalize"):
        pair = [unit_length(each, [axis]) for each, axis in zip(pair, axes, strict=True)]
    spare = iter(ascii_lowercase[2:])
    left, right = (
        "".join("b" if at == axis else next(spare) if at else "a" for at in range(each.rank))
        for each, axis in zip(pair, axes, strict=True)
    )
    y = use.g.op("Einsum", pair, equation=f"{left},{right}->{(left + right[1:]).replace('b', '')}")
    for _ in range((y.rank == 1) + bool(use.get("adds_axis"))):
        y = use.g.op("ExpandDims", y, 1)
    return y
