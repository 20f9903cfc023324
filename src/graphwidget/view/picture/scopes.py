"""Answers what a scope shows, and where a node is."""

from graphwidget.analysis.roles import Role
from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, RESULT
from graphwidget.view.picture import limits
from graphwidget.view.picture.arguments import passed_value
from graphwidget.view.picture.boxes import Box
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.labels import (
    as_keras_layer,
    family_of,
    function_detail,
    op_detail,
    scope_summary,
    tag_label,
    without_counts,
)
from graphwidget.view.picture.links import BORDER, Link
from graphwidget.view.picture.messages import Edge, Item, LocateQuery, Locations, Scope, ScopeQuery
from graphwidget.view.picture.picture import interior_of, picture_of
from graphwidget.view.picture.signatures import output_names, signature_calls, twin_signatures
from graphwidget.view.picture.wires import DEPENDENCY, EDGE_KINDS
from graphwidget.view.picture.wrappers import unwrap
from graphwidget.view.protocol import request
from graphwidget.view.view import View

_STORED_OPS = kinds.CONSTANT | kinds.VARIABLE


@request("scope")
def scope(view: View, query: ScopeQuery) -> Scope:
    interior = interior_of(view, query)
    if interior is None:
        return {"path": query["path"], "items": [], "edges": []}
    filtered = interior.filtered
    counts = interior.gathered_totals(filtered.node_counts)
    warnings = interior.gathered_totals(filtered.warning_counts)
    items = [_item(filtered, *each) for each in zip(interior.boxes, interior.roles, counts, warnings, strict=True)]
    reply: Scope = {"path": query["path"], "items": items, "edges": [_edge(filtered, link) for link in interior.links]}
    keys = output_names(filtered) if any(item["detail"] == "result" for item in items) else {}
    for item, box in zip(items, interior.boxes, strict=True):
        if box.node in keys:
            item["label"] = keys[box.node]
    calls = signature_calls(interior)
    for position, name in calls.items():
        item = items[position]
        item["label"], item["detail"] = name, item["label" if item["label"].startswith("ƒ") else "detail"]
    if filtered.options["fold"] and (twins := twin_signatures(interior, calls)):
        reply["twins"] = twins
    return reply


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
    if called := box.callee and instance.enter(filtered.model, box.members[0], box.callee):
        function = unwrap(filtered.model, called, filtered.options["fold"]).instance.body
        detail, family, count = function_detail(function.function_name or ""), None, len(function)
        outer, _, name = label.rpartition("/")
        if name.rstrip("_0123456789") in kinds.CALL:  # its scope's name says more, or else the function's
            label, detail = (outer, detail) if outer else (detail, label)
    elif node is not None:
        detail, family = op_detail(body, node), family_of(body.ops[node])
    else:
        detail, family = scope_summary(body, box.parts[0].members if box.kind == "stack" else box.members)
        if box.kind == "section" and len(box.parts) > limits.MOST_ITEMS_IN_OUTLINE and label == without_counts(detail):
            detail = f"{box.parts[0].label} … {box.parts[-1].label}"  # it tells apart sections of the same ops
    if filtered.model.layer_configs and instance.caller is None:
        label, detail = as_keras_layer(filtered.model, box, label) or (label, detail)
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
    body = filtered.body

    def brings_value(each: int) -> bool:
        if body.ops[each] == ARGUMENT:  # an edge shows what comes from an op outside
            outer, source = passed_value(filtered.instance, each)
            return outer.body.ops[source] in _STORED_OPS or body.attrs(each).get("T") == "resource"
        if body.ops[each] in kinds.READ or body.ops[each] == "NoOp":
            return False
        return not filtered.is_plumbing[each] or any(source == each for source, _ in body.edges.data_inputs(node))

    return list(filter(brings_value, filtered.attached[node]))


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
