"""Works out what the picture shows at each stop, and records the replies that showing it needs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from graphwidget.errors import GraphError, UnknownNameError
from graphwidget.view.dispatch import outcome_of
from graphwidget.view.panels.recording import node_requests
from graphwidget.view.picture.messages import Hidden, Location, Options
from graphwidget.view.picture.picture import picture_of
from graphwidget.view.picture.start import check_node, check_scope, first_expanded
from graphwidget.view.settings import ROLE_VIEWS, Recorded
from graphwidget.view.view import View
from graphwidget.view.walk.captions import parse_caption
from graphwidget.view.walk.messages import Stop

_MOST_RECORDED_BYTES = 1_000_000


def make_stop(view: View, options: Options, target: str | None, expanded: list[str] | None, caption: str) -> Stop:
    """`target` is a node or else a scope. With no `expanded`, what is open at the start is open."""
    node, scope = _node_or_scope(view, target) if target else (None, None)
    scopes = [check_scope(view, path) for path in expanded or ()]
    places = _locate(view, options, node, [*([scope] if scope else []), *scopes])
    if hidden := {role for place in places if place and "roles" in place for role in cast(Hidden, place)["roles"]}:
        needed = {*options["roles"], *hidden}
        options = {**options, "roles": next(roles for roles in ROLE_VIEWS.values() if needed <= set(roles))}
        places = _locate(view, options, node, [*([scope] if scope else []), *scopes])
    around = [path for place in places if place and "scopes" in place for path in cast(Location, place)["scopes"]]
    opened = first_expanded(view, options) if expanded is None else scopes
    return {
        "node": node,
        "scope": scope,
        "expanded": [path for path in dict.fromkeys([*around, *opened]) if path],
        "roles": list(options["roles"]),
        "caption": parse_caption(caption),
    }


def _node_or_scope(view: View, path: str) -> tuple[str | None, str | None]:
    if path.endswith("/"):
        return None, check_scope(view, path)
    try:
        return check_node(view, path), None
    except UnknownNameError as no_node:
        try:
            return None, check_scope(view, path)
        except GraphError:
            raise no_node from None


def _locate(view: View, options: Options, node: str | None, scopes: list[str]) -> list[Location | Hidden | None]:
    picture = picture_of(view, options)
    return [*([picture.locate_node(node)] if node else []), *(picture.locate_scope(path) for path in scopes if path)]


def record_stops(view: View, options: Options, stops: Sequence[Stop]) -> list[Recorded]:
    """They travel with the first picture, so a walk is whole even in a graph that is too large for a snapshot."""
    replies: dict[str, Recorded] = {}
    budget = _MOST_RECORDED_BYTES
    for name, query in (question for stop in stops for question in _questions(view, options, stop)):
        if (key := json.dumps([name, query])) not in replies and "reply" in (outcome := outcome_of(view, name, query)):
            budget -= len(key) + len(json.dumps(outcome["reply"]))
            if budget < 0:
                break
            replies[key] = {"request": name, "query": query, "reply": outcome["reply"]}
    return list(replies.values())


def _questions(view: View, options: Options, stop: Stop) -> Iterator[tuple[str, Mapping[str, Any]]]:
    shown, node, scope = {"options": {**options, "roles": stop["roles"]}}, stop["node"], stop["scope"]
    yield "locate", {**shown, "nodes": [], "scopes": stop["expanded"]}
    yield from (("scope", {**shown, "path": path}) for path in ["", *stop["expanded"]])
    if node:
        yield "locate", {**shown, "nodes": [node], "scopes": []}
        yield from node_requests(view, [node], weights=False)
    if scope:
        yield "locate", {**shown, "nodes": [], "scopes": [scope]}
        yield from ((name, {**shown, "path": scope}) for name in ("scope_details", "scope_costs"))
