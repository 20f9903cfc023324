"""Says what a graph does to each input before its first layer."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np

from graphwidget.analysis.layers.approach import fixed_operand, way_to_first_layer
from graphwidget.analysis.layers.network import Network, fixed_ancestors
from graphwidget.analysis.layers.steps import Step, reach
from graphwidget.analysis.shapes import shape_of
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import is_plain_call

_MOST_NUMBERS_SHOWN = 4
_SILENT = kinds.UNCHANGED | kinds.RESHAPE | kinds.CONTAINER | kinds.PAD | {"SpaceToBatchND"}
"""They leave the numbers as they are, or belong to the first convolution."""
_CHANNEL_MOVES = {(0, 3, 1, 2): "its channels are moved first", (0, 2, 3, 1): "its channels are moved last"}
_REVERSED = "its channels are reversed (RGB ↔ BGR)"
_OWN_VALUES = "a value computed from it"


def describe_preprocessing(model: Model) -> Mapping[str, str]:
    """A sentence for each input that the graph decodes, resizes, scales or reorders, by the input's name."""
    return model.derive(_describe)


def _describe(model: Model) -> dict[str, str]:
    network, lines = model.derive(Network), {}
    for source in network.sources:
        name = network.names.get(source, f"{source.instance.path(source.node)}:0")
        if phrases := _phrases(model, way_to_first_layer(source)[:-1]):
            lines[name] = _sentence(name, phrases)
    return lines


def _sentence(name: str, phrases: Sequence[str]) -> str:
    """A phrase is a whole clause, or else starts with "is" and is about the input."""
    clauses = [f"{name} {phrases[0]}" if phrases[0].startswith("is ") else f"For {name}, {phrases[0]}"]
    for earlier, phrase in pairwise(phrases):
        if phrase.startswith("is "):
            phrase = phrase.removeprefix("is ") if earlier.startswith("is ") else f"it {phrase}"
        clauses.append(phrase)
    return f"{', then '.join(clauses)}."


def _phrases(model: Model, way: list[Step]) -> list[str]:
    phrases: list[str] = []
    conditions, place = 0, 1
    while place < len(way):
        step = way[place]
        if not step.loop_depth:
            conditions = max(conditions + (step.op in kinds.SWITCH) - (step.op in kinds.MERGE), 0)
        joined = next((later for later in way[place:] if later.op in kinds.CONCAT), None)
        if step.op in kinds.SPLIT and joined:
            said, place = _by_channel(model, step, joined), way.index(joined)
        else:
            said = _phrase(model, step, way[place - 1], way[0])
        if said is None:
            return [*phrases, f"it goes on to {step.op}"] if phrases and not _is_trained(model, step) else phrases
        is_optional = (conditions or _is_in_branch(step)) and step.op not in kinds.PARSER
        phrases += [f"{each} in one branch of a condition" if is_optional else each for each in said]
        place += 1
    return [phrase for phrase, _ in groupby(phrases)] if any(each.op in kinds.PARSER for each in way) else phrases


def _is_in_branch(step: Step) -> bool:
    callers = (each for each in step.instance.with_callers() if each.caller and not is_plain_call(each))
    return any(each.caller and each.caller[2] != "body" for each in callers)


def _is_trained(model: Model, step: Step) -> bool:
    stored = (each.instance.body.names[each.node] for each in fixed_ancestors(step) if each.op in kinds.VARIABLE)
    return any(name in model.variables and model.variables[name].trainable for name in stored)


def _phrase(model: Model, step: Step, before: Step, source: Step) -> list[str] | None:
    """None for an op that cannot be put in words."""
    op = step.op
    if op in _SILENT or (_whole_strides(model, step) or [0])[-1] == 1:
        return []
    if op in kinds.IMAGE_FORMAT:
        return ["is decoded as an image"]
    if op in kinds.PARSER:
        return ["is decoded as WAV audio" if op == "DecodeWav" else f"is decoded ({op})"]
    if op in kinds.RESIZE:
        sides = (shape_of(model, step.instance, step.node, 0) or ())[1:3]
        return [f"is resized to {sides[0]}×{sides[1]}" if len(sides) == 2 and all(sides) else "is resized"]
    if op in kinds.ARITHMETIC or op in kinds.SUM:
        return None if _is_trained(model, step) else _arithmetic(model, step, before, source)
    if op == "Transpose":
        order = fixed_operand(model, step, 1)
        moved = None if order is None else _CHANNEL_MOVES.get(tuple(order.ravel().tolist()))
        return [moved] if moved else []
    if op == "RGBToHSV":
        return ["is converted to HSV"]
    return [_REVERSED] if _reverses_channels(model, step) else None


def _arithmetic(model: Model, step: Step, before: Step, source: Step) -> list[str] | None:
    if len(step.inputs) != 2:
        return None
    slot = int(step.inputs[0] is before)
    other, value = step.inputs[slot], fixed_operand(model, step, slot)
    if other.is_data:
        earlier = reach([other], upstream=True)
        if any(not each.data_inputs and each is not source for each in earlier):
            return None
        text = "its own mean" if other.op == "Mean" else _OWN_VALUES
    else:
        text = "a stored value" if value is None else _numbers(value)
    if (
        value is not None
        and (value == (step.op in kinds.SCALE)).all()
        and (slot or step.op == "Mul" or step.op in kinds.SUM)
    ):
        return []
    if step.op == "Mul":
        # People write x / 255, and Keras stores 0.003921569.
        if value is not None and value.size == 1 and 0 < value.item() < 1 / 2:
            inverse = 1 / value.item()
            if np.isclose(inverse * 2, np.round(inverse * 2), rtol=1e-6):
                return [f"is divided by {inverse:.6g}"]
        return [f"is multiplied by {text}"]
    if step.op in kinds.SCALE:
        return [f"is divided by {text}"] if slot else None
    if step.op == "Sub":
        return [f"{text} is subtracted" if slot else f"is subtracted from {text}"]
    if value is not None and (value < 0).all():
        return [f"{_numbers(-value)} is subtracted"]
    return [f"{text} is added"]


def _numbers(value: Array) -> str:
    flat = value.ravel().astype(float)
    if (flat == flat[0]).all():
        return f"{flat[0]:.6g}"
    if flat.size > _MOST_NUMBERS_SHOWN:
        return f"an array of {flat.size:,} values"
    return f"[{', '.join(f'{each:.6g}' for each in flat)}]"


def _is_channel_axis(model: Model, step: Step, axis: Array | None) -> bool:
    """Whether it is the last axis of the step's data, and could hold three colours."""
    shape = shape_of(model, *step.tensor(step.inputs.index(step.data_inputs[0])))
    if axis is None or axis.size != 1 or (shape and (len(shape) < 3 or shape[-1] not in (3, None))):
        return False
    return axis.item() in (-1, len(shape) - 1 if shape else 3)


def _reverses_channels(model: Model, step: Step) -> bool:
    if step.op == "ReverseV2":
        return _is_channel_axis(model, step, fixed_operand(model, step, 1))
    if step.op in kinds.GATHER:
        order = fixed_operand(model, step, 1)
        is_reversed = order is not None and order.tolist() == [2, 1, 0]
        return is_reversed and _is_channel_axis(model, step, fixed_operand(model, step, 2))
    strides = _whole_strides(model, step)
    if not strides or strides[-1] != -1:
        return False
    has_ellipsis = step.instance.body.current_attrs(step.node)["ellipsis_mask"]
    return _is_channel_axis(model, step, np.array(-1 if has_ellipsis else len(strides) - 1))


def _whole_strides(model: Model, step: Step) -> list[int]:
    """Those of a slice that has no bounds, and steps only along its last axis, as x[None] and x[..., ::-1] do."""
    strides = fixed_operand(model, step, 3) if step.op == "StridedSlice" else None
    if strides is None or strides.ndim != 1 or (strides[:-1] != 1).any():
        return []
    attrs = step.instance.body.node_def(step.node).attr
    masks = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask")
    begin, end, ellipsis, new = (attrs[key].i if key in attrs else 0 for key in masks)
    return list(map(int, strides)) if (begin & end) | ellipsis | new == 2**strides.size - 1 else []


def _by_channel(model: Model, split: Step, joined: Step) -> list[str] | None:
    """The channels are taken apart, perhaps each has its mean subtracted, and they are put together again."""
    order, means = [], []
    for part, port in zip(joined.inputs, joined.ports, strict=True):
        if not part.is_data:
            continue
        mean = fixed_operand(model, part, 1) if part.op == "Sub" else None
        if mean is not None and mean.size == 1:
            means.append(mean.item())
            part, port = part.inputs[0], part.ports[0]
        order.append(port if part is split else -1)
    if order not in ([0, 1, 2], [2, 1, 0]) or len(means) not in (0, 3):
        return None
    if split.op == "Split" and not _is_channel_axis(model, split, fixed_operand(model, split, 0)):
        return None
    return [_REVERSED] * (order[0] == 2) + ([f"{_numbers(np.array(means))} is subtracted"] if means else [])
