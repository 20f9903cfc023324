"""Answers what a scope shows, and where a node is."""

from graphwidget.analysis.roles import Role
from graphwidget.model import kinds
from graphwidget.model.body import RESULT
from graphwidget.view.picture import limits
from graphwidget.view.picture.boxes import Box
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.labels import family_of, function_detail, op_detail, scope_summary, tag_label
from graphwidget.view.picture.links import BORDER, Link
from graphwidget.view.picture.messages import Edge, Item, LocateQuery, Locations, Scope, ScopeQuery
from graphwidget.view.picture.picture import interior_of, picture_of
from graphwidget.view.picture.wires import DEPENDENCY, EDGE_KINDS
from graphwidget.view.protocol import request
from graphwidget.view.view import View


@request("scope")
def scope(view: View, query: ScopeQuery) -> Scope:
    interior = interior_of(view, query)
    if interior is None:
        return {"path": query["path"], "items": [], "edges": []}
    filtered = interior.filtered
    counts = interior.gathered_totals(filtered.node_counts)
    warnings = interior.gathered_totals(filtered.warning_counts)
    return {
        "path": query["path"],
        "items": [
            _item(filtered, *each) for each in zip(interior.boxes, interior.roles, counts, warnings, strict=True)
        ],
        "edges": [_edge(filtered, link) for link in interior.links],
    }


@request("locate")
def locate(view: View, query: LocateQuery) -> Locations:
    picture = picture_of(view, query["options"])
    return {
        "nodes": [picture.locate_node(path) for path in query["nodes"]],
        "scopes": [picture.locate_scope(path) for path in query["scopes"]],
    }


def _item(filtered: FilteredBody, box: Box, role: Role, node_count: float, warnings: float) -> Item:
    body, instance, node = filtered.body, filtered.instance, box.node
    count = len(box.parts) if box.kind == "stack" else int(node_count)
    label = box.label.removesuffix("_RetVal") if node is not None and body.ops[node] == RESULT else box.label
    if box.callee is not None:
        function = body.callees(box.members[0])[box.callee]
        detail, family, count = function_detail(function), None, filtered.model.functions[function].size
        if label.rstrip("_0123456789") in kinds.CALL:  # the function's name says more
            label, detail = detail, label
    elif node is not None:
        detail, family = op_detail(body, node), family_of(body.ops[node])
    else:
        detail, family = scope_summary(body, box.parts[0].members if box.kind == "stack" else box.members)
    tags = [] if node is None else _tags(filtered, node)
    return {
        "kind": box.kind,
        "node": None if node is None else instance.path(node),
        "scope": box.scope,
        "label": label,
        "detail": detail,
        "count": count,
        "family": family,
        "role": role,
        "tags": [{"node": instance.path(tag), "label": tag_label(instance, tag)} for tag in tags[: limits.MOST_TAGS]],
        "tag_count": len(tags),
        "warnings": int(warnings),
    }


def _tags(filtered: FilteredBody, node: int) -> list[int]:
    """Of the nodes attached to one, those that bring a value. The rest only hand one on."""
    return [
        each for each in filtered.attached[node] if (op := filtered.body.ops[each]) not in kinds.READ and op != "NoOp"
    ]


def _edge(filtered: FilteredBody, link: Link) -> Edge:
    node, port = link.tensor
    tensor = filtered.instance.path(node) + ("" if link.kind == DEPENDENCY else f":{port}")
    return {
        "source": link.source,
        "target": link.target,
        "source_gate": link.source_gate,
        "target_gate": link.target_gate,
        "kind": EDGE_KINDS[link.kind],
        "count": link.count,
        "tensor": "" if link.source == BORDER else tensor,
        "stub": link.stub,
    }
