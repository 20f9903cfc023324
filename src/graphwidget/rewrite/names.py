"""Gives nodes other names."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from graphwidget.build.names import check_name
from graphwidget.errors import GraphError
from graphwidget.model.body import split_port
from graphwidget.model.model import Model
from graphwidget.model.paths import find_node
from graphwidget.model.variables import rebind_weights
from graphwidget.rewrite.meta_graph import MetaGraphCut
from graphwidget.rewrite.scopes import Renaming
from graphwidget.schema import protos


def with_names(model: Model, names: Mapping[str, Any]) -> Model:
    """Signatures keep their keys, and variables their keys in the checkpoint."""
    model.refuse_tflite("edited")
    renaming = Renaming(model.body.names, chosen=_by_node(model, names))
    meta_graph = None if model.meta_graph is None else protos.MetaGraphDef(graph_def=model.graph_def)
    graph_def = deepcopy(model.graph_def) if meta_graph is None else meta_graph.graph_def
    renaming.apply(graph_def)
    if meta_graph is not None:
        MetaGraphCut(model, renaming, model.variables, new_inputs=False).fill(meta_graph)
    rename = renaming.rename
    layers = [
        replace(
            layer,
            output=rename(layer.output),
            nodes=[
                *map(rename, layer.nodes),
                *(new for old, new in renaming.chosen.items() if layer.scope and old.startswith(f"{layer.scope}/")),
            ],
        )
        for layer in model.declared_layers
    ]
    return replace(
        model,
        graph_def=graph_def,
        meta_graph=meta_graph,
        origin=replace(model.origin, choices=(), index=0, reopen=None),
        weights=rebind_weights(model.weights, {rename(name): each for name, each in model.variables.items()}),
        pinned_shapes={rename(path): shape for path, shape in model.pinned_shapes.items()},
        declared_layers=layers,
    )


def _by_node(model: Model, names: Mapping[str, Any]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for path, wanted in names.items():
        instance, node, port = find_node(model, path)
        if instance.prefix:
            raise GraphError(f'Cannot rename "{path}", which is inside a function. `for_inference` writes calls out.')
        if not isinstance(wanted, str):
            raise GraphError(f'The new name for "{path}" must be a string, but got {type(wanted).__name__}.')
        old, (new, new_port) = model.body.names[node], split_port(wanted)
        if (new_port or 0) != (port or 0):
            raise GraphError(f'A tensor is named after its node, so "{path}" cannot become "{wanted}". Rename "{old}".')
        check_name(new)
        if chosen.setdefault(old, new) != new:
            raise GraphError(f'"{old}" is given two names, "{chosen[old]}" and "{new}". Choose one.')
    return chosen
