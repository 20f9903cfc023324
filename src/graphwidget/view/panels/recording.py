"""The requests whose replies let the panels work without a kernel.

Only what the panels ask at first is listed: longer lists, other slices and pins need a kernel.
Some of the requests fail, such as the value of a variable whose data is corrupt.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphwidget.model.constants import stored_key
from graphwidget.model.paths import find_node
from graphwidget.view.panels.answers import endpoint_lists
from graphwidget.view.panels.attributes import element_count
from graphwidget.view.panels.collection_pages import PAGE_SIZE, collection_list
from graphwidget.view.panels.costs import cost_table
from graphwidget.view.panels.node import value_kind
from graphwidget.view.panels.raw_text import MOST_ELEMENTS_PRINTED
from graphwidget.view.panels.variables import variable_table
from graphwidget.view.picture.messages import ScopeQuery
from graphwidget.view.view import View

Question = tuple[str, Mapping[str, Any]]

_WITHOUT_QUERY = ("explanations", "file", "endpoints", "problems", "op_counts", "functions", "variables", "collections")
_MOST_COST_TABLES = 2000


def panel_requests(
    view: View, nodes: Iterable[str], scopes: Iterable[ScopeQuery], *, weights: bool = False
) -> Iterator[Question]:
    """For the whole file, for the nodes at those paths, and for those scopes of the picture, the most useful first."""
    yield from _file_requests(view)
    for query in scopes:
        if query["path"]:
            yield from (("scope_details", query), ("scope_costs", query))
    yield from node_requests(view, nodes, weights)
    yield from _cost_requests(view)
    if weights:
        yield from _weight_requests(view)


def _file_requests(view: View) -> Iterator[Question]:
    yield from ((name, {}) for name in _WITHOUT_QUERY)
    if view.comparison is not None:
        yield "changes", {}
    yield from (("layers", {}), ("preprocessing", {}))
    yield "meta_fields", {"more": 0}
    for listed in endpoint_lists(view, {})["lists"]:
        yield from (("endpoint", {"group": listed["group"], "name": row["name"]}) for row in listed["rows"])
    for collection in collection_list(view, {})["collections"]:
        pages = range(-(-collection["count"] // PAGE_SIZE))
        yield from (("collection", {"key": collection["key"], "page": page, "more": 0}) for page in pages)


def node_requests(view: View, paths: Iterable[str], weights: bool) -> Iterator[Question]:
    ops = set()
    for path in paths:
        instance, node, _ = find_node(view.model, path)
        body = instance.body
        yield from ((name, {"path": path, "more": 0}) for name in ("node", "node_facts"))
        if node < body.size:
            yield "node_text", {"path": path}
        if body.ops[node] not in ops and body.op_def(node):
            ops.add(body.ops[node])
            yield "op_text", {"op": body.ops[node]}
        # A small constant is part of the graph's meaning, and its raw text shows it anyway.
        if stored_key(body, node) is not None:
            yield from [_value("node", path)] * weights
        elif value_kind(instance, node) == "constant" and (
            weights or element_count(body.node_def(node).attr["value"].tensor) <= MOST_ELEMENTS_PRINTED
        ):
            yield _value("node", path)


def _cost_requests(view: View) -> Iterator[Question]:
    prefixes = [""]
    for prefix in prefixes:
        yield "costs", {"prefix": prefix}
        if len(prefixes) < _MOST_COST_TABLES:
            prefixes += [row["inside"] for row in cost_table(view, {"prefix": prefix})["rows"] if row["inside"]]


def _weight_requests(view: View) -> Iterator[Question]:
    yield "weight_problems", {}
    for row in variable_table(view, {})["rows"]:
        yield _value(row["source"], row["name"])
        yield from (_value("node", part["node"]) for part in row.get("parts", []))


def _value(source: str, name: str) -> Question:
    return "value", {"source": source, "name": name, "slice": None}
