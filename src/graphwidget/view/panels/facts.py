"""What takes a look at the whole graph to say about one node, and pinning its shape."""

from typing import TypedDict

from graphwidget.analysis.problems import node_problems
from graphwidget.analysis.shapes import dtype_of, pin_shapes, shape_of
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, find_node
from graphwidget.model.quantization import quantization_of
from graphwidget.model.tensors import shape_text
from graphwidget.view.panels.changes import NodeChange, node_change
from graphwidget.view.panels.collection_pages import collections_by_node
from graphwidget.view.panels.links import list_limit
from graphwidget.view.panels.node import NodeQuery, output_count
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

_OPEN_SIZES = ("?", "None", "-1")


class PinChoice(TypedDict):
    tensor: str
    shape: str
    is_pinned: bool


class NodeFacts(TypedDict):
    inputs: list[str]
    """The dtype and shape of each."""
    outputs: list[str]
    problems: list[str]
    collections: list[str]
    pins: list[PinChoice]
    change: NodeChange | None


class PinQuery(TypedDict):
    tensor: str
    shape: str | None
    """As the user typed it, such as "1, ?, 3". None removes the pin."""


def tensor_type(model: Model, instance: BodyInstance, node: int, port: int) -> str:
    shape = shape_of(model, instance, node, port)
    dtype = dtype_of(model, instance, node, port) or "unknown dtype"
    quantization = quantization_of(model, instance.body, node, port)
    text = f"{dtype}, unknown shape" if shape is None else f"{dtype} {shape_text(shape)}"
    return f"{text}, {quantization.text}" if quantization else text


@request("node_facts", slow=True)
def node_facts(view: View, query: NodeQuery) -> NodeFacts:
    model, limit = view.model, list_limit(query["more"])
    instance, node, _ = find_node(model, query["path"])
    ports = range(min(output_count(instance.body, node), limit))
    return {
        "inputs": [tensor_type(model, instance, *source) for source in instance.body.edges.data_inputs(node)[:limit]],
        "outputs": [tensor_type(model, instance, node, port) for port in ports],
        "problems": [problem.message for problem in node_problems(model, instance.body, node)[:limit]],
        "collections": model.derive(collections_by_node).get(instance.path(node), []),
        "pins": [choice for port in ports if (choice := _pin_choice(model, instance, node, port))],
        "change": node_change(view, instance, node),
    }


def _pin_choice(model: Model, instance: BodyInstance, node: int, port: int) -> PinChoice | None:
    tensor, shape = f"{instance.path(node)}:{port}", shape_of(model, instance, node, port)
    is_input = instance.body.ops[node] in kinds.INPUT or node in instance.body.arguments
    is_pinned = tensor in model.pinned_shapes
    if not is_pinned and not (is_input and (shape is None or None in shape)):
        return None
    return {"tensor": tensor, "shape": shape_text(shape).strip("[]") if shape else "", "is_pinned": is_pinned}


@request("pin")
def pin(view: View, query: PinQuery) -> Empty:
    shape = None if query["shape"] is None else _read_sizes(query["shape"])
    view.host.show(pin_shapes(view.model, {query["tensor"]: shape}), same_graph=True)
    return {}


def _read_sizes(text: str) -> list[int | None]:
    words = text.strip(" []()").replace(",", " ").replace("x", " ").replace("\N{MULTIPLICATION SIGN}", " ").split()
    try:
        return [None if word in _OPEN_SIZES else int(word) for word in words]
    except ValueError:
        raise GraphError(f'"{text}" is not a shape. Give a whole number or ? for each axis, as in 1, ?, 3.') from None
