"""A model's layers, with their shapes and costs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from graphwidget.analysis.costs import node_multiply_adds
from graphwidget.analysis.layers.groups import Group
from graphwidget.analysis.layers.naming import join_minor_steps, kind_of, names_of
from graphwidget.analysis.layers.network import Network, Weight, fixed_ancestors
from graphwidget.analysis.layers.scopes import gather_by_scope
from graphwidget.analysis.layers.steps import Step, TensorAt
from graphwidget.analysis.layers.structure import find_cores
from graphwidget.analysis.shapes import shape_of
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.paths import find_node
from graphwidget.model.tensors import Shape

T = TypeVar("T")


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    output: str
    """The path of the tensor that it gives."""
    shape: Shape
    parameters: int
    """All that it stores, with moving averages and the weights that it shares."""
    multiply_adds: int | None
    """An unknown batch counts as 1, and a loop as one step. None if they depend on a size that is unknown."""


@dataclass(frozen=True)
class LayerTable:
    layers: Sequence[Layer]
    parameters: int
    """Weights that several layers share count once."""
    multiply_adds: int
    """Of the layers for which they are known."""
    notes: Sequence[str]
    nodes: Sequence[Sequence[tuple[str, int]]]
    """For each layer, the prefix and the number of each node that works on its data."""


_Found = tuple[str, str, TensorAt, list[Step]]


def find_layers(model: Model) -> LayerTable:
    return model.derive(_find_layers)


def _find_layers(model: Model) -> LayerTable:
    network = model.derive(Network)
    layers, looping, stored = [], False, dict[Weight, int]()
    counted: set[Step] = set()
    nodes = []
    for name, kind, (instance, node, port), steps in (_declared if model.declared_layers else _found)(model, network):
        weights = (
            _as_keras_counts(model, name, network.weights(steps)) if model.layer_configs else network.weights(steps)
        )
        stored |= weights
        # Not every product takes data: that of a cell's first, empty state does not.
        own = [*steps, *(step for step in fixed_ancestors(*steps) if step not in counted)]
        counted.update(own)
        nodes.append(list(dict.fromkeys((step.instance.prefix, step.node) for step in steps)))
        amounts = [node_multiply_adds(model, step.instance, step.node) for step in own]
        looping |= any(amount and step.loop_depth for amount, step in zip(amounts, own, strict=True))
        work = None if None in amounts else sum(filter(None, amounts))
        path, shape = f"{instance.path(node)}:{port}", shape_of(model, instance, node, port)
        layers.append(Layer(name, kind, path, shape, sum(weights.values()), work))
    variables = {(model.body, variable.node) for variable in model.variables.values() if variable.trainable}
    total, unknown = sum(stored.values()), sum(layer.multiply_adds is None for layer in layers)
    trainable = sum(size for weight, size in stored.items() if weight in variables)
    notes = {
        f"{trainable:,} parameters are trainable, and {total - trainable:,} are not.": 0 < trainable < total,
        "Weights that layers share count once in the total.": total < sum(layer.parameters for layer in layers),
        "A loop's multiply-adds are those of one step.": looping,
        "Multiply-adds marked ? depend on a size that the inputs leave open, and are not in the total.": unknown,
    }
    return LayerTable(
        layers,
        total,
        sum(layer.multiply_adds or 0 for layer in layers),
        [note for note, applies in notes.items() if applies],
        nodes,
    )


def _as_keras_counts(model: Model, scope: str, read: Mapping[Weight, int]) -> dict[Weight, int]:
    """The saved variables that a layer reads or holds, and no constants."""
    sizes, by_prefix = model.derive(_saved_variables)
    return {weight: sizes[weight] for weight in (*read, *by_prefix.get(f"{scope}/", ())) if weight in sizes}


def _saved_variables(model: Model) -> tuple[dict[Weight, int], dict[str, list[Weight]]]:
    unsaved = {each.variable_name.removesuffix(":0") for each in model.collection("local_variables")}
    saved = {(model.body, each.node): each for each in model.variables.values() if each.name not in unsaved}
    sizes = {weight: math.prod(size or 0 for size in each.shape or ()) for weight, each in saved.items()}
    return sizes, _by_prefix({weight: each.name for weight, each in saved.items()})


def _by_prefix(paths: Mapping[T, str]) -> dict[str, list[T]]:
    """Lists each item under its whole path, and under each start of it that ends in "/" or ":"."""
    found = defaultdict(list)
    for item, path in paths.items():
        for end in (*(at + 1 for at, letter in enumerate(path) if letter in "/:"), len(path)):
            found[path[:end]].append(item)
    return found


def _declared(model: Model, network: Network) -> Iterable[_Found]:
    paths = {step: step.instance.path(step.node) for step in network.steps if step.is_data}
    by_prefix, order = _by_prefix(paths), {step: position for position, step in enumerate(paths)}
    for layer in model.declared_layers:
        instance, node, port = find_node(model, layer.output)
        own = {instance.path(node), *layer.nodes}
        # What a node calls is inside it.
        prefixes = (*(f"{path}:" for path in own), *([f"{layer.scope}/", f"{layer.scope}:"] if layer.scope else []))
        steps = sorted({step for key in (*own, *prefixes) for step in by_prefix.get(key, ())}, key=order.__getitem__)
        yield layer.name, layer.kind, (instance, node, port or 0), steps


def _found(model: Model, network: Network) -> Iterable[_Found]:
    groups = find_cores(network)
    gather_by_scope(network, groups)
    join_minor_steps(groups)
    listed = [group for group in groups.all() if kind_of(group)]
    if not any(group.kind or network.weights(group.steps) for group in listed):
        return []
    ends = {group: _end(model, network, group) for group in listed}
    listed.sort(key=lambda group: ends[group][0].rank)
    # Keras puts the whole model in a scope of its name.
    is_keras = model.origin.kind == "Keras model" or all(group.steps[0].instance.prefix for group in listed)
    return [
        (name, kind_of(group), (ends[group][0].instance, ends[group][0].node, ends[group][1]), group.steps)
        for name, group in zip(names_of(listed, without_root=is_keras), listed, strict=True)
    ]


def _end(model: Model, network: Network, group: Group) -> tuple[Step, int]:
    """Of the tensors that leave the group, the last that has the most axes: a sequence rather than its final state."""
    own = set(group.steps)
    leaving = [(step, network.outputs[step]) for step in group.steps if step in network.outputs]
    leaving += [each for user in group.users for each in zip(user.inputs, user.ports, strict=True) if each[0] in own]

    def merit(tensor: tuple[Step, int]) -> tuple[bool, int, int, int]:
        step, port = tensor
        axes = len(shape_of(model, step.instance, step.node, port) or ())
        return not step.loop_depth and step.op not in kinds.SWITCH, axes, step.rank, -port

    return max(leaving, key=merit, default=(group.steps[-1], 0))
