"""The Overview tab's table of layers, and its account of what the graph does to the inputs."""

from typing import TypedDict

from graphwidget.analysis.layers import Layer, describe_preprocessing, find_layers
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.paths import find_node
from graphwidget.model.tensors import shape_text
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

_MOST_LAYERS = 2000
_MOST_LINES = 8


class LayerRow(TypedDict):
    name: str
    kind: str
    output: str
    scope: str | None
    """The path of the scope that it is named after, if that holds its output."""
    shape: str
    parameters: float
    multiply_adds: float | None


class LayerList(TypedDict):
    rows: list[LayerRow]
    """The first of them."""
    count: int
    parameters: float
    multiply_adds: float
    notes: list[str]


class Preprocessing(TypedDict):
    lines: list[str]


@request("layers", slow=True)
def layer_list(view: View, query: Empty) -> LayerList:
    table = find_layers(view.model)
    rows: list[LayerRow] = [
        {
            "name": layer.name,
            "kind": layer.kind,
            "output": layer.output,
            "scope": _scope(view.model, layer),
            "shape": shape_text(layer.shape),
            "parameters": float(layer.parameters),
            "multiply_adds": None if layer.multiply_adds is None else float(layer.multiply_adds),
        }
        for layer in table.layers[:_MOST_LAYERS]
    ]
    return {
        "rows": rows,
        "count": len(table.layers),
        "parameters": float(table.parameters),
        "multiply_adds": float(table.multiply_adds),
        "notes": list(table.notes),
    }


def _scope(model: Model, layer: Layer) -> str | None:
    if (start := f"/{layer.output}".find(f"/{layer.name}/")) < 0:
        return None
    scope = layer.output[: start + len(layer.name)]
    # A scope with one op and its weights is drawn as that op.
    instance, node, _ = find_node(model, layer.output)
    body = instance.body
    ops = (each for each in body.edges.producers[node] if body.ops[each] not in kinds.CONSTANT | kinds.READ)
    return scope if any(instance.path(each).startswith(f"{scope}/") for each in ops) else None


@request("preprocessing", slow=True)
def preprocessing(view: View, query: Empty) -> Preprocessing:
    return {"lines": list(describe_preprocessing(view.model).values())[:_MOST_LINES]}
