"""Chooses the inputs, the outputs and the flags of a graph for inference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.endpoints.flags import flag_kind
from graphwidget.analysis.endpoints.needs import needed_feeds
from graphwidget.analysis.endpoints.signatures import component_names, in_order, signature_keys
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import tensor_path
from graphwidget.rewrite.inference.flags import inference_value
from graphwidget.schema import protos


def signed_tensors(model: Model) -> tuple[dict[str, str], dict[str, str]]:
    """The inputs and the outputs of the default signature, by key."""
    keys = signature_keys(model)
    stored = model.meta.signature_def[keys[0]] if keys else protos.SignatureDef()
    sides: tuple[dict[str, str], dict[str, str]] = ({}, {})
    for side, infos in zip(sides, (stored.inputs, stored.outputs), strict=True):
        for key, info in in_order(model, infos):
            names = list(component_names(info))
            side |= {
                key if len(names) == 1 else f"{key}_{at}": tensor_path(model, name) for at, name in enumerate(names)
            }
    return sides


def default_outputs(model: Model) -> dict[str, str]:
    """By key."""
    if signed := signed_tensors(model)[1]:
        return signed
    if not (outputs := find_endpoints(model).outputs):
        raise GraphError(f"{model.origin.label} has no clear output. Name one.")
    return {own_key(outputs[0].name): outputs[0].name}


def own_key(tensor: str) -> str:
    """For a tensor that no signature names."""
    return tensor.removesuffix(":0")


@dataclass
class Feeds:
    inputs: list[Endpoint]
    """They become placeholders."""
    fixed: dict[Endpoint, Any]
    optional: list[Endpoint] = field(default_factory=list)
    """Placeholders that keep their defaults."""
    defaulted: list[Endpoint] = field(default_factory=list)
    """Placeholders that give way to their defaults."""
    may_train: bool = False
    """Whether the user kept a flag from its inference value."""


def choose_feeds(
    model: Model,
    outputs: Sequence[Endpoint],
    given: Sequence[Endpoint],
    signed: Sequence[Endpoint],
    fix: Mapping[Endpoint, Any],
) -> Feeds:
    body = model.body
    if both := [tensor for tensor in given if tensor in fix]:
        raise GraphError(f'"{body.tensor_name(both[0])}" is in both `inputs` and `fix`. Leave it out of one.')
    feeds = Feeds(list(given), dict(fix))
    for tensor in (*given, *fix):
        usual = inference_value(model, tensor[0]) if body.ops[tensor[0]] in kinds.PLACEHOLDER | kinds.VARIABLE else None
        feeds.may_train |= usual is not None and (tensor not in fix or bool((fix[tensor] != usual).any()))
    offered = [*given, *fix, *(each for each in signed if body.ops[each[0]] != "PlaceholderWithDefault")]
    needed, running = _needs(model, outputs, offered)
    pipelines = body.edges.consumers.reach(body.nodes_with_op(kinds.PIPELINE_END))
    required = body.edges.consumers.reach(body.nodes_with_op(kinds.REQUIRED_PLACEHOLDER))
    for node in sorted(node for node in running if body.ops[node] in kinds.PLACEHOLDER | kinds.VARIABLE):
        if (value := inference_value(model, node)) is not None:
            feeds.fixed[node, 0] = value
        elif body.ops[node] in kinds.VARIABLE:
            continue
        elif pipelines[node] or (required[node] and (node, 0) in signed):
            offered.append((node, 0))
        elif (node, 0) in signed or not (required[node] or flag_kind(model, (node, 0))):
            feeds.optional.append((node, 0))
        else:
            feeds.defaulted.append((node, 0))
    needed = _needs(model, outputs, [*offered, *feeds.fixed])[0]
    for tensor in (each for each in needed if each not in given and each not in feeds.fixed):
        value = inference_value(model, tensor[0]) if body.ops[tensor[0]] in kinds.PLACEHOLDER else None
        if value is None:
            feeds.inputs.append(tensor)
        else:
            feeds.fixed[tensor] = value
    return feeds


def _needs(model: Model, outputs: Sequence[Endpoint], offered: Sequence[Endpoint]) -> tuple[list[Endpoint], set[int]]:
    found = [needed_feeds(model, *output, offered) for output in outputs]
    return sorted({tensor for feeds, _ in found for tensor in feeds}), {node for _, nodes in found for node in nodes}
