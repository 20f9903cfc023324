"""Fits a picture to an input, by what the graph first does with that input."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from graphwidget.analysis.endpoints.sizes import needed_shape
from graphwidget.analysis.layers.approach import fixed_operand, way_to_first_layer
from graphwidget.analysis.layers.network import Network
from graphwidget.analysis.layers.steps import Step
from graphwidget.analysis.shapes import shape_of
from graphwidget.formats.images import PreparedImage, Recipe, Scale, prepare_image, scale_with
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.quantization import Quantization, quantization_of
from graphwidget.model.tensors import Shape
from graphwidget.runtime.feeds import declared_shape, fed_dtype
from graphwidget.runtime.pruning import GraphElement

_LARGE = 50
"""Nothing of this size is subtracted from, or divides, values in 0..1."""
_BIAS_TO_KERNEL = 2.5
"""An input in 0..1 moves a layer by about a quarter of its kernel's norm, which such a bias would drown."""


def fit_image(
    model: Model, element: GraphElement, content: bytes, scale: Scale | None, bgr: bool, inverted: bool
) -> PreparedImage:
    """Guesses the scale if none is given. Raises ValueError with the reason if it cannot be made to fit."""
    instance, node, port = element
    dtype, shape = fed_dtype(element), shape_of(model, instance, node, port or 0)
    is_integer = "int" in (dtype or "")
    reason = None if scale or is_integer else _reason_for_bytes(model, element)
    quantization = quantization_of(model, instance.body, node, port or 0)
    stated, remark = (None, "") if scale else _stated_scale(model, element, quantization, dtype)
    reason, scale = None if stated else reason, scale or stated
    recipe = Recipe(scale or ("0..255" if reason or is_integer else "0..1"), bgr, inverted)
    shape = needed_shape(model, element, declared_shape(element) if shape is None else shape)
    is_real = quantization is not None and scale is not None
    image = prepare_image(content, recipe, None if is_real else dtype, shape, _unflattened(model, element, shape))
    if quantization and dtype and is_integer:
        # The converter fits the range of the integers to that of its sample pictures.
        spread = image.value.astype(np.int64) + np.iinfo(dtype).min
        image = replace(image, value=quantization.raw(image.value, dtype) if is_real else spread.astype(dtype))
        remark = remark or ("quantized" if is_real else "shifted to -128..127" * (dtype == "int8"))
    image.notes.extend([remark] if remark else [])
    image.notes.extend([f"{recipe.scale} is a guess: {reason}"] if reason else [])
    return image


def _stated_scale(
    model: Model, element: GraphElement, quantization: Quantization | None, dtype: str | None
) -> tuple[Scale | None, str]:
    """What a TFLite file's metadata, or else the range of an input that is wider than a byte, says."""
    if model.tflite and (asked := model.tflite.normalizations.get(element.path)):
        if scale := scale_with(*asked):
            return scale, f"{scale} as the metadata says"
        means, deviations = (", ".join(f"{each:.5g}" for each in numbers[:4]) for numbers in asked)
        return None, f"the metadata asks for (x - [{means}]) / [{deviations}], which was not applied"
    if quantization and dtype == "int16":
        return "0..255" if quantization.scale.max() * np.iinfo(dtype).max > _LARGE else "0..1", ""
    return None, ""


def _unflattened(model: Model, element: GraphElement, shape: Shape) -> Shape:
    """A flat input that the graph reshapes into pictures has their layout."""
    instance, node, _ = element
    for user in instance.body.edges.consumers[node] if shape and len(shape) <= 2 else ():
        reshaped = shape_of(model, instance, user, 0) if instance.body.ops[user] == "Reshape" else None
        if shape and reshaped and len(reshaped) == 4 and None not in reshaped[1:]:
            return reshaped[0] or (shape[0] if len(shape) == 2 else 1), *reshaped[1:]
    return shape


def _reason_for_bytes(model: Model, element: GraphElement) -> str | None:
    """Why the tensor is likely to range over 0..255, or None if nothing suggests so."""
    steps = model.derive(Network).steps
    own = (step for step in steps if (step.instance.prefix, step.node) == (element.instance.prefix, element.node))
    way = next(map(way_to_first_layer, own), [])
    gain = 1.0
    for before, step in pairwise(way[:-1]):
        if step.op in kinds.ARITHMETIC | kinds.SUM and (size := _size(model, step, int(step.inputs[0] is before))):
            if step.op in kinds.SCALE:
                gain *= size if step.op == "Mul" else 1 / size
            if (1 if step.op in kinds.SCALE else size) > _LARGE * gain:
                return "the graph scales or centres it"
    kernel = fixed_operand(model, way[-1], 1) if way else None
    if kernel is None or kernel.ndim < 2:
        return None
    norm = gain * np.sqrt(np.square(kernel, dtype=float).sum() / kernel.shape[-1])
    biases = [_size(model, user, 1) for user in way[-1].users if user.op in kinds.SUM]
    return (
        "the first layer's bias would drown 0..1" if norm and max(biases, default=0) > _BIAS_TO_KERNEL * norm else None
    )


def _size(model: Model, step: Step, slot: int) -> float:
    operand = fixed_operand(model, step, slot)
    return 0.0 if operand is None else float(np.abs(operand).mean())
