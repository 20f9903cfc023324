"""Finds nodes and scopes by name, op, attr, device or regular expression, inside functions too."""

import heapq
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypedDict

from graphwidget.analysis.queries import nodes_named, nodes_with_attr
from graphwidget.analysis.roles import node_roles
from graphwidget.errors import GraphError
from graphwidget.model.body import split_port
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, first_instances, split_path
from graphwidget.view.protocol import request
from graphwidget.view.view import View

_MOST_HITS = 50
_FIELD = re.compile(r"(op|attr|device|name):(\S+)", re.IGNORECASE)


class SearchQuery(TypedDict):
    text: str


class SearchHit(TypedDict):
    path: str
    op: str
    is_scope: bool


class SearchResult(TypedDict):
    hits: list[SearchHit]
    """The best first."""
    total: int


class _Index:
    def __init__(self, model: Model, instance: BodyInstance) -> None:
        self.instance = instance
        self.body = instance.body
        self.names = [name.lower() for name in self.body.names]
        self.is_outside_model: list[bool] = (node_roles(model, self.body) != 0).tolist()

    @cached_property
    def devices(self) -> list[str]:
        return [self.body.node_def(node).device.lower() for node in range(len(self.body))]

    def matching(self, term: str, nodes: Iterable[int]) -> list[int]:
        """Those of `nodes` that one word of a search fits."""
        field, value = (match[1].lower(), match[2]) if (match := _FIELD.fullmatch(term)) else ("", term)
        wanted, names, ops = value.lower(), self.names, self.body.ops
        if field == "device":
            devices = self.devices
            return [node for node in nodes if wanted in devices[node]]
        if field == "attr":
            return self._having_attr(value, nodes)
        if field == "op":
            exact = {op for op in self.body.op_types if op.lower() == wanted}
            fitting = exact or {op for op in self.body.op_types if wanted in op.lower()}
            return [node for node in nodes if ops[node] in fitting]
        wanted = split_port(wanted)[0].removeprefix("^")
        fitting = set() if field else {op for op in self.body.op_types if wanted in op.lower()}
        return [node for node in nodes if wanted in names[node] or ops[node] in fitting]

    def _having_attr(self, term: str, nodes: Iterable[int]) -> list[int]:
        """`padding` or `padding=SAME`. An attr left at its default counts."""
        body, (key, equals, wanted) = self.body, term.partition("=")
        op_defs = {op: body.op_defs.get(op) for op in body.op_types}
        # Only an attr with an underscore, or one on an unknown op, can be outside the op's signature.
        possible = {op for op, op_def in op_defs.items() if key[:1] == "_" or op_def is None or key in op_def.attrs}
        fits = (lambda value: _spelled(wanted) in _spelled(value)) if equals else None
        return nodes_with_attr(body, (node for node in nodes if body.ops[node] in possible), key, fits, tensors=False)


def _spelled(value: Any) -> str:
    return re.sub(r"[\s'\"]", "", str(value).lower())


def _indexes(model: Model) -> list[_Index]:
    return [_Index(model, instance) for instance in first_instances(model)]


def _matches(index: _Index, text: str) -> list[int]:
    nodes = range(len(index.body))
    if len(text) > 2 and text[0] == text[-1] == "/":
        try:
            pattern = re.compile(text[1:-1])
        except (re.error, RecursionError, OverflowError) as error:
            raise GraphError(f"That is not a regular expression: {error}.") from None
        return nodes_named(index.body, nodes, pattern)
    first, *others = text.split()
    found = index.matching(first, nodes)
    for term in others:
        found = index.matching(term, found)
    return found


def _ranked(index: _Index, nodes: list[int], wanted: str) -> Iterator[tuple[tuple[int, bool, int], SearchHit]]:
    """A whole last part of a name comes first, then a whole op, then the model's nodes, then short names."""
    names, ops, outside, ending = index.names, index.body.ops, index.is_outside_model, f"/{wanted}"
    same_ops = {op for op in index.body.op_types if op.lower() == wanted}

    def rank(node: int) -> tuple[int, bool, int]:
        name = names[node]
        fit = 0 if name == wanted else 1 if name.endswith(ending) else 2 if ops[node] in same_ops else 3
        return fit, outside[node], len(name) + len(index.instance.prefix)

    scopes = set()
    for node in heapq.nsmallest(_MOST_HITS, nodes, key=rank):
        yield rank(node), {"path": index.instance.path(node), "op": ops[node], "is_scope": False}
        start = f"/{names[node]}".find(f"{ending}/")
        scope = index.body.names[node][: start + len(wanted)]
        if start >= 0 and scope not in scopes and scope not in index.body.index:
            scopes.add(scope)
            path = index.instance.prefix + scope
            yield (int(start > 0), outside[node], len(path)), {"path": path, "op": "", "is_scope": True}


def _exact_hit(model: Model, text: str) -> list[SearchHit]:
    instance, name = split_path(model, text)
    node = instance.body.index.get(name, instance.body.index.get(split_port(name)[0]))
    if node is None:
        return []
    port = None if name in instance.body.index else split_port(name)[1]
    is_second_output = port and port < len(instance.body.output_dtypes(node))
    return [
        {"path": text if is_second_output else instance.path(node), "op": instance.body.ops[node], "is_scope": False}
    ]


@request("search")
def search(view: View, query: SearchQuery) -> SearchResult:
    text = query["text"].strip().strip("'\"")
    if not text.strip():
        return {"hits": [], "total": 0}
    wanted, total, ranked = split_port(text.lower())[0].removesuffix("/"), 0, []
    for index in view.model.derive(_indexes):
        nodes = _matches(index, text)
        total += len(nodes)
        ranked += list(_ranked(index, nodes, wanted))
    hits = _exact_hit(view.model, text) + [hit for _, hit in sorted(ranked, key=lambda each: each[0])]
    distinct = list({(hit["path"], hit["is_scope"]): hit for hit in hits}.values())[:_MOST_HITS]
    return {"hits": distinct, "total": max(total, len(distinct))}
