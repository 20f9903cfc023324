"""What is drawn over a scope: shapes on edges, traces, and the model's inputs and outputs."""

from typing import Literal, TypedDict

import numpy as np

from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.model.edges import Mask
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, find_node
from graphwidget.view.picture.interior import BoxInterior
from graphwidget.view.picture.labels import compact_shape
from graphwidget.view.picture.links import BORDER, Link
from graphwidget.view.picture.messages import Marks, ScopeQuery, Tone
from graphwidget.view.picture.picture import interior_of
from graphwidget.view.picture.wires import DATA
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

_MOST_MARKED_INPUTS = 8
_USUAL_DTYPE = "float32"


class TraceQuery(ScopeQuery):
    node: str
    way: Literal["upstream", "downstream"]


class EndpointPin(TypedDict):
    path: str
    badge: str


class EndpointPins(TypedDict):
    pins: list[EndpointPin]


def is_labelled(interior: BoxInterior, link: Link) -> bool:
    """A variable's box already says its shape."""
    is_inner = BORDER not in (link.source, link.target)
    return link.kind == DATA and link.count == 1 and is_inner and interior.boxes[link.source].kind != "variable"


def edge_label(shape: str | None, dtype: str | None) -> str | None:
    """Nearly every tensor is float32, so only other dtypes are spelled out."""
    if dtype in ("resource", "variant"):
        return None
    return " ".join(part for part in (shape, dtype != _USUAL_DTYPE and dtype) if part) or None


@request("shapes", slow=True)
def shapes(view: View, query: ScopeQuery) -> Marks:
    interior = interior_of(view, query)
    if interior is None:
        return {}
    model, instance = view.model, interior.filtered.instance

    def label(link: Link) -> str | None:
        return edge_label(
            compact_shape(shape_of(model, instance, *link.tensor)), dtype_of(model, instance, *link.tensor)
        )

    return {"edge_labels": [label(link) if is_labelled(interior, link) else None for link in interior.links]}


@request("landmarks", slow=True)  # saved state knows the request by this name
def endpoint_pins(view: View, query: Empty) -> EndpointPins:
    endpoints = find_endpoints(view.model)
    best = endpoints.outputs[:1]
    needed = {name for output in best for name in output.needs}
    many = len(endpoints.inputs) > _MOST_MARKED_INPUTS
    inputs = [each for each in endpoints.inputs if each.name in needed or not many][:_MOST_MARKED_INPUTS]
    # In a graph of single numbers, as a first lesson builds, there is no data for a flag to be told from.
    plain = "flag" if all(each.kind == "flag" for each in endpoints.inputs) else "data"
    pins: list[EndpointPin] = [
        {"path": each.name, "badge": "input" if each.kind == plain else each.kind} for each in inputs
    ]
    return {"pins": [*pins, *(EndpointPin(path=each.name, badge="output") for each in best)]}


def tone_marks(interior: BoxInterior, chosen: Mask, inside: Tone | None, outside: Tone | None) -> Marks:
    """Marks each box by whether it holds any of the chosen nodes."""
    tones = [inside if total else outside for total in interior.totals(chosen)]
    return {"items": [{"tone": tone} if tone else None for tone in tones]}


@request("trace")
def trace(view: View, query: TraceQuery) -> Marks:
    interior = interior_of(view, query)
    if interior is None:
        return {}
    return tone_marks(
        interior, _traced(view.model, interior.filtered.instance, query["node"], query["way"]), None, "dim"
    )


def _traced(model: Model, shown: BodyInstance, path: str, way: str) -> Mask:
    """The nodes of `shown` that are upstream or downstream of a path. A call counts as a whole."""
    instance, node, _ = find_node(model, path)
    while not shown.prefix.startswith(instance.prefix) and instance.caller:
        instance, node, _ = instance.caller
    edges = instance.body.edges
    reached = (edges.producers if way == "upstream" else edges.consumers).reach([node])
    outer, call = shown, None
    while outer.prefix != instance.prefix and outer.caller:
        outer, call, _ = outer.caller
    if outer.prefix != instance.prefix:
        return np.zeros(len(shown.body), bool)
    return reached if call is None else np.full(len(shown.body), reached[call])
