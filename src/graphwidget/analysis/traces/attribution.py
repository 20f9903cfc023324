"""Chooses the tensors whose gradients explain a score: the logit, the inputs as floats, and the last feature map."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from graphwidget.analysis.endpoints.records import parsed_features
from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.analysis.layers.steps import Step, reach
from graphwidget.analysis.traces.kept import KeptValues
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.runtime.pruning import GraphElement

_SMALLEST_PICTURE = 8
_SMALLEST_FEATURE_MAP = 4
_KEEPS_ORDER = kinds.UNCHANGED | kinds.RESHAPE


@dataclass(frozen=True, eq=False)
class Source:
    """The first tensor on an input's way that has a gradient."""

    tensor: GraphElement
    label: str
    is_picture: bool
    tokens: Array | None
    """What an embedding looked up: the words if the graph has them, and otherwise the ids."""


def logit_of(values: KeptValues, score: GraphElement) -> GraphElement:
    """The score before a softmax or sigmoid, whose gradient vanishes just when the model is sure."""
    step = values.flow.step_of[score.path]
    while step.op in _KEEPS_ORDER and len(step.data_inputs) == 1 and not step.loop_depth:
        step = step.data_inputs[0]
    is_squashed = step.op in kinds.PROBABILITY and step.inputs and _runs_once(step)
    return GraphElement(*step.tensor(0)) if is_squashed else score


def sources_of(values: KeptValues, logit: GraphElement) -> list[Source]:
    """Found from the logit backwards, as far as floats go: to a feed, a cast, a parser or an embedding."""
    waiting = [(values.flow.step_of[logit.path], logit)]
    seen, found = {logit.path}, []
    for step, _ in waiting:
        for source, operand in _operands(step):
            if operand.path not in seen and _carries_gradient(operand):
                seen.add(operand.path)
                waiting.append((source, operand))
    for step, tensor in sorted(waiting, key=lambda each: (each[0].rank, each[1].port or 0)):
        operands, held = [operand for _, operand in _operands(step)], values.held(tensor)
        is_mask = bool(operands) and all(_dtype(each) == "bool" for each in operands)
        if held and held.shape and _runs_once(step) and not is_mask and not any(map(_carries_gradient, operands)):
            picture = _picture_after(values, step, tensor)
            found.append(Source(picture or tensor, _label(values, step, tensor), bool(picture), _tokens(values, step)))
    counts = Counter(each.label for each in found)
    return [
        replace(each, label=f"{each.label} ({values.flow.layer_of(each.tensor.path) or each.tensor.path})")
        if counts[each.label] > 1
        else each
        for each in found
    ]


def feature_map_of(values: KeptValues, picture: GraphElement, logit: GraphElement) -> GraphElement | None:
    """The last tensor between them that still has a height and a width, after a convolution."""
    after = reach([values.flow.step_of[picture.path]], upstream=False)
    convolved = set(reach((step for step in after if step.op in kinds.CONVOLUTION), upstream=False))
    sides: dict[GraphElement, int] = {}
    for step in sorted(reach([values.flow.step_of[logit.path]], upstream=True), key=lambda each: -each.rank):
        tensor = GraphElement(step.instance, step.node, 0)
        held = values.held(tensor)
        if step in convolved and held and len(held.shape) == 4 and step.op not in kinds.LAYOUT and _runs_once(step):
            sides[tensor] = min(held.shape[2:] if values.channel_axis(tensor) == 1 else held.shape[1:3])
    usable = (each for least in (_SMALLEST_FEATURE_MAP, 2) for each in sides if sides[each] >= least)
    return next(filter(_carries_gradient, usable), None)


def _operands(step: Step) -> Iterator[tuple[Step, GraphElement]]:
    return ((source, GraphElement(*step.tensor(slot))) for slot, source in enumerate(step.inputs) if source.is_data)


def _dtype(tensor: GraphElement) -> str:
    dtypes = tensor.instance.body.output_dtypes(tensor.node)
    return next(iter(dtypes[tensor.port or 0 :]), None) or "float32"


def _carries_gradient(tensor: GraphElement) -> bool:
    return "float" in _dtype(tensor) or _dtype(tensor) == "variant"


def _runs_once(step: Step) -> bool:
    calls = (each.caller for each in step.instance.with_callers() if each.caller)
    return not step.loop_depth and all(attr in ("f", "op") for _, _, attr in calls)


def _picture_after(values: KeptValues, step: Step, tensor: GraphElement) -> GraphElement | None:
    """The tensor itself, or what the graph first reshapes or resizes it into."""
    found = None
    while True:
        held = values.held(tensor)
        if held and len(held.shape) == 4 and (found is None or step.op in kinds.RESIZE):
            channels, *sides = held.shape[1:] if values.channel_axis(tensor) == 1 else held.shape[:0:-1]
            found = tensor if channels <= 4 and min(sides) >= _SMALLEST_PICTURE else found
        users = [user for user in step.users if user.is_data]
        if len(users) != 1 or not _runs_once(step := users[0]):
            return found
        if step.op not in _KEEPS_ORDER | kinds.PREPROCESSING and step.op not in kinds.RESIZE:
            return found
        tensor = GraphElement(step.instance, step.node, 0)


def _tokens(values: KeptValues, step: Step) -> Array | None:
    if step.op not in kinds.LOOKUP and step.op != "OneHot":
        return None
    made = values.held(GraphElement(step.instance, step.node, 0))
    before = (values.real(each) for own in reach([step], upstream=True) for _, each in _operands(own))
    fitting = [array for array in before if array is not None and made and array.shape == made.shape[:-1]]
    return next((array for array in fitting if array.dtype == object), next(iter(fitting), None))


def _label(values: KeptValues, step: Step, tensor: GraphElement) -> str:
    """The key of the record's feature or of the signature's input that it comes from."""
    way = [(step, tensor), *(each for own in reach([step], upstream=True) for each in _operands(own))]
    keys = [
        feature.name
        for source, each in way
        if source.op in kinds.RECORD_PARSER
        for feature in parsed_features(values.model, each)
        if feature.port == each.port
    ]
    model, fed = values.model, [each for _, each in way if each in values.fed]
    named = {
        info.name: key
        for signature in find_signatures(model)[:1]
        for key, info in model.meta.signature_def[signature.key].inputs.items()
    }
    names = keys or [named.get(each.path, each.path.removesuffix(":0")) for each in fed or [tensor]]
    return " × ".join(dict.fromkeys(names))
