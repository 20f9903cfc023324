"""What the Node tab says about a scope, stack, section or function of the picture."""

from collections import Counter
from typing import TypedDict

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model.edges import Indices
from graphwidget.view.panels.costs import CostTotals, cost_totals
from graphwidget.view.panels.layer_config import LayerDetails, layer_details
from graphwidget.view.panels.overview import OpCount
from graphwidget.view.picture.interior import BoxInterior, CallInterior
from graphwidget.view.picture.messages import ItemKind, ScopeQuery
from graphwidget.view.picture.picture import picture_of
from graphwidget.view.protocol import request
from graphwidget.view.view import View

_MOST_NEIGHBOURS = 100


class Neighbour(TypedDict):
    label: str
    path: str
    is_node: bool


class NeighbourList(TypedDict):
    rows: list[Neighbour]
    count: int


class ScopeDetails(TypedDict):
    title: str
    kind: ItemKind
    function: str | None
    node_count: int
    """Of the nodes that the picture shows."""
    ops: list[OpCount]
    sources: NeighbourList
    targets: NeighbourList
    aside: list[str]
    """The paths that set it aside."""
    layer: LayerDetails | None


def _open(view: View, query: ScopeQuery) -> tuple[BoxInterior, BoxInterior, int]:
    """The scope's interior, the interior around it, and its position there."""
    picture, path = picture_of(view, query["options"]), query["path"]
    interior, location = picture.interior(path), picture.locate_scope(path)
    around = location.get("scopes") if location else None
    if interior is not None and isinstance(around, list) and (outer := picture.interior(around[-1] if around else "")):
        for position, box in enumerate(outer.boxes):
            if box.scope == path:
                return interior, outer, position
    raise GraphError(f'The picture has no scope "{path}" now. Its nodes are set aside, or drawn in another box.')


def _nodes(interior: BoxInterior) -> list[int]:
    drawn = np.zeros(len(interior.filtered.body), bool)
    drawn[[node for box in interior.boxes for node in box.members]] = True
    nodes: list[int] = np.flatnonzero(drawn[interior.filtered.owner] & interior.filtered.visible).tolist()
    return nodes


@request("scope_details")
def scope_details(view: View, query: ScopeQuery) -> ScopeDetails:
    interior, outer, position = _open(view, query)
    box, instance, nodes = outer.boxes[position], interior.filtered.instance, _nodes(interior)
    ops = instance.body.ops
    firsts = {ops[node]: node for node in reversed(nodes)}
    contents = outer.contents_of(position)
    is_function = interior.filtered is not outer.filtered and instance.body.function is not None
    return {
        "title": box.label if box.kind in ("stack", "section") or isinstance(interior, CallInterior) else query["path"],
        "kind": box.kind,
        "function": instance.body.function_name if is_function else None,
        "node_count": len(nodes),
        "ops": [
            {"op": op, "count": count, "first": instance.path(firsts[op]), "listed": True}
            for op, count in Counter(map(ops.__getitem__, nodes)).most_common()
        ],
        "sources": _neighbours(outer, position, contents.entering.wires.source),
        "targets": _neighbours(outer, position, contents.leaving.wires.target),
        "aside": _aside_paths(outer, position),
        "layer": layer_details(view.model, query["path"]),
    }


def _neighbours(outer: BoxInterior, position: int, ends: Indices) -> NeighbourList:
    """The boxes beside the scope that hold those nodes, or else the nodes themselves."""
    instance = outer.filtered.instance
    holders = np.full(len(instance.body), -1)
    for at, box in enumerate(outer.boxes):
        holders[box.members] = at
    holders[outer.boxes[position].members] = position
    found: dict[str, Neighbour] = {}
    for node in np.unique(ends[holders[ends] != position]).tolist():
        holder = outer.boxes[holders[node]] if holders[node] >= 0 else None
        if holder is None or holder.scope is None or holder.node is not None:
            path = instance.path(node if holder is None or holder.node is None else holder.node)
            found[path] = {"label": path.removeprefix(instance.prefix), "path": path, "is_node": True}
        else:
            found[f"{holder.scope}/"] = {"label": holder.name or holder.label, "path": holder.scope, "is_node": False}
    return {"rows": list(found.values())[:_MOST_NEIGHBOURS], "count": len(found)}


def _aside_paths(outer: BoxInterior, position: int) -> list[str]:
    """Only names can be set aside, so a stack or section stands for its parts."""
    instance, paths, boxes = outer.filtered.instance, [], [outer.boxes[position]]
    for box in boxes:
        if box.kind in ("stack", "section"):
            boxes += box.parts
        else:
            paths.append(instance.prefix + box.name if box.name else instance.path(box.members[0]))
    return paths


@request("scope_costs", slow=True)
def scope_costs(view: View, query: ScopeQuery) -> CostTotals:
    interior, _, _ = _open(view, query)
    return cost_totals(view.model, interior.filtered.instance, _nodes(interior))
