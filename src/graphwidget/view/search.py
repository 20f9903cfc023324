"""Finds nodes and scopes by name, op, attr, device or regular expression, inside functions too."""

import heapq
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TypedDict

from graphwidget.analysis.queries import nodes_named
from graphwidget.analysis.roles import node_roles
from graphwidget.errors import GraphError
from graphwidget.model.body import split_port
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, first_instances, split_path
from graphwidget.view.panels.attributes import AttrTexts
from graphwidget.view.protocol import request
from graphwidget.view.search_terms import is_regex, terms_of, value_fits
from graphwidget.view.view import View

_FIRST_HITS = 50
_FIELD = re.compile(r"(op|attr|device|name):(.+)", re.IGNORECASE | re.DOTALL)

_Rank = tuple[bool, int, bool, int]


class _Text(TypedDict):
    text: str


class SearchQuery(_Text, total=False):
    most: int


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
        self.is_outside_model = outside_model(model, instance)
        self._texts = AttrTexts()

    @cached_property
    def devices(self) -> list[str]:
        return [self.body.node_def(node).device.lower() for node in range(len(self.body))]

    def matching(self, term: str, loosely: bool) -> list[int]:
        """The nodes that one term of a search fits."""
        field, value = (match[1].lower(), match[2]) if (match := _FIELD.fullmatch(term)) else ("", term)
        wanted, names, ops, nodes = value.lower(), self.names, self.body.ops, range(len(self.body))
        if is_regex(value) and field in ("", "name"):
            return nodes_named(self.body, nodes, _compiled(value[1:-1]))
        if field == "device":
            devices = self.devices
            return [node for node in nodes if wanted in devices[node]]
        if field == "attr":
            return self._having_attr(value, loosely)
        if field == "op":
            fitting = {op for op in self.body.op_types if (wanted in op.lower() if loosely else wanted == op.lower())}
            return [node for node in nodes if ops[node] in fitting]
        wanted = split_port(wanted)[0].removeprefix("^")
        fitting = set() if field else {op for op in self.body.op_types if wanted in op.lower()}
        return [node for node in nodes if wanted in names[node] or ops[node] in fitting]

    def _having_attr(self, term: str, loosely: bool) -> list[int]:
        """`padding` or `padding=SAME`. An attr left at its default counts."""
        body, (key, equals, typed) = self.body, map(str.strip, term.partition("="))
        fits = cache(lambda printed: value_fits(typed, printed, loosely=loosely))

        def is_key(name: str) -> bool:
            return name.lower() == key.lower() if loosely else name == key

        def has_attr(node: int) -> bool:
            attrs = body.attrs(node)
            names = declared[body.ops[node]] or filter(is_key, attrs)
            values = (value for name in names if (value := attrs.proto(name)) is not None)
            return any(not equals or fits(self._texts.of(value)) for value in values)

        op_defs = {op: body.op_defs.get(op) for op in body.op_types}
        declared = {op: list(filter(is_key, op_def.attrs if op_def else ())) for op, op_def in op_defs.items()}
        # Only an attr with an underscore, or one on an unknown op, can be outside the op's signature.
        possible = {op for op, op_def in op_defs.items() if key[:1] == "_" or op_def is None or declared[op]}
        return list(filter(has_attr, body.nodes_with_op(possible)))


def outside_model(model: Model, instance: BodyInstance) -> list[bool]:
    """For each node, whether it or a call that leads to it has another role."""
    caller = instance.caller
    while caller and not node_roles(model, caller[0].body)[caller[1]]:
        caller = caller[0].caller
    outside: list[bool] = ((node_roles(model, instance.body) != 0) | bool(caller)).tolist()
    return outside


def _indexes(model: Model) -> list[_Index]:
    return [_Index(model, instance) for instance in first_instances(model)]


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise GraphError(f"That is not a regular expression: {error}.") from None


def _matches(indexes: Sequence[_Index], text: str) -> list[list[int]]:
    """For each index. An op or an attr is matched loosely only if it fits nothing in the whole file exactly."""
    found: list[list[int]] = []
    for term in terms_of(text):
        fitting = [index.matching(term, loosely=False) for index in indexes]
        if not any(fitting) and term.lower().startswith(("op:", "attr:")):
            fitting = [index.matching(term, loosely=True) for index in indexes]
        found = [sorted({*old} & {*new}) for old, new in zip(found, fitting, strict=True)] if found else fitting
    return found


def _ranked(index: _Index, nodes: list[int], wanted: str, most: int) -> Iterator[tuple[_Rank, SearchHit]]:
    """A whole last part of a name leads, then a whole op, the model, short names. Uncalled functions go last."""
    is_unused = index.instance.prefix.startswith(":")
    names, ops, outside, ending = index.names, index.body.ops, index.is_outside_model, f"/{wanted}"
    same_ops = {op for op in index.body.op_types if op.lower() == wanted}

    def rank(node: int) -> _Rank:
        name = names[node]
        fit = 0 if name == wanted else 1 if name.endswith(ending) else 2 if ops[node] in same_ops else 3
        return is_unused, fit, outside[node], len(name) + len(index.instance.prefix)

    scopes = set()
    for node in heapq.nsmallest(most, nodes, key=rank):
        yield rank(node), {"path": index.instance.path(node), "op": ops[node], "is_scope": False}
        start = f"/{names[node]}".find(f"{ending}/")
        scope = index.body.names[node][: start + len(wanted)]
        if start >= 0 and scope not in scopes and scope not in index.body.index:
            scopes.add(scope)
            path = index.instance.prefix + scope
            yield (is_unused, int(start > 0), outside[node], len(path)), {"path": path, "op": "", "is_scope": True}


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
    text, most = re.sub(r"""^(['"])(.*)\1$""", r"\2", query["text"].strip()), query.get("most", _FIRST_HITS)
    if not text.strip():
        return {"hits": [], "total": 0}
    wanted, total, ranked = split_port(text.lower())[0].removesuffix("/"), 0, []
    indexes = view.model.derive(_indexes)
    for index, nodes in zip(indexes, _matches(indexes, text), strict=True):
        total += len(nodes)
        ranked += list(_ranked(index, nodes, wanted, most))
    hits = _exact_hit(view.model, text) + [hit for _, hit in sorted(ranked, key=lambda each: each[0])]
    distinct = list({(hit["path"], hit["is_scope"]): hit for hit in hits}.values())[:most]
    return {"hits": distinct, "total": max(total, len(distinct))}
