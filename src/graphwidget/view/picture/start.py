"""The first picture: what starts open, and the replies that travel with the widget."""

import json
from typing import Any, cast

import numpy as np

from graphwidget.analysis.roles import ROLES, Role, node_roles
from graphwidget.errors import unknown_name
from graphwidget.model import kinds
from graphwidget.model.paths import find_node, split_path
from graphwidget.ops.registry import FAMILY_TITLES
from graphwidget.view.picture import limits
from graphwidget.view.picture.boxes import Box, anchor_of
from graphwidget.view.picture.interior import BoxInterior
from graphwidget.view.picture.links import BORDER
from graphwidget.view.picture.messages import Hidden, Options
from graphwidget.view.picture.name_index import members_of
from graphwidget.view.picture.picture import Pictures, picture_of
from graphwidget.view.protocol import all_requests
from graphwidget.view.settings import ROLE_VIEWS, STATE_VERSION, Recorded, Start
from graphwidget.view.view import View

_MOST_LEVELS_OPENED = 6


def _role_counts(view: View) -> dict[Role, int]:
    counts = np.bincount(node_roles(view.model, view.model.body), minlength=len(ROLES))
    return {role: int(count) for role, count in zip(ROLES, counts, strict=True) if count}


def first_roles(view: View) -> list[Role]:
    """The model alone, unless the graph has none."""
    counts = _role_counts(view)
    return list(ROLE_VIEWS["Everything" if counts and "model" not in counts else "Model"])


def roles_showing(view: View, options: Options, scopes: list[str]) -> list[Role]:
    """The roles of `options`, or the smallest role view that also has something of each scope."""
    picture = picture_of(view, options)
    found = [picture.locate_scope(path) for path in scopes if not picture.has_seen(path)]
    hidden = {role for each in found if each and "roles" in each for role in cast(Hidden, each)["roles"]}
    needed = {*options["roles"], *hidden}
    return list(next(roles for roles in ROLE_VIEWS.values() if needed <= set(roles)) if hidden else options["roles"])


def first_expanded(view: View, options: Options) -> list[str]:
    """Opens the served function or the scope that holds most of the graph, and so on inwards."""
    picture = picture_of(view, options)
    interior, opened, item_count = picture.top, [], len(picture.top.boxes)
    for depth in range(_MOST_LEVELS_OPENED):
        box = (_served_call(view, interior) if depth == 0 else None) or _dominant_box(interior)
        inside = picture.interior(box.scope) if box and box.scope else None
        if box is None or inside is None:
            break
        item_count += len(inside.boxes) - 1
        most = limits.MOST_CALL_ITEMS_AT_START if box.kind == "call" else limits.MOST_ITEMS_AT_START
        is_bare = depth == 0 and len(interior.boxes) <= limits.MOST_ITEMS_IN_BARE_TOP
        if len(interior.boxes) > 1 and (item_count > most or (not is_bare and _is_one_layer(box, interior, inside))):
            break
        opened.append(box.scope or "")
        interior = inside
    return opened


def _is_one_layer(box: Box, interior: BoxInterior, inside: BoxInterior) -> bool:
    """Whether a scope is a layer beside others, however large: its inside would be detail, not structure."""
    is_structure = any(part.kind == "stack" for part in inside.boxes)
    is_structure |= 2 * sum(part.kind in ("scope", "section") for part in inside.boxes) > len(inside.boxes)
    return box.kind == "scope" and not is_structure and sum(other.kind == "scope" for other in interior.boxes) > 1


def _served_call(view: View, interior: BoxInterior) -> Box | None:
    signatures = view.model.meta.signature_def
    keys = sorted((key for key in signatures if not key.startswith("__")), key=lambda key: key != "serving_default")
    served = {output.name.partition(":")[0] for key in keys[:1] for output in signatures[key].outputs.values()}
    names = interior.filtered.body.names
    return next((box for box in interior.boxes if box.callee and names[box.members[0]] in served), None)


def _dominant_box(interior: BoxInterior) -> Box | None:
    filtered = interior.filtered
    calls = [box for box in interior.boxes if box.callee and filtered.body.ops[box.members[0]] in kinds.CALL]
    scopes = [box for box in interior.boxes if box.kind == "scope"]
    if len(calls) == 1 and not scopes:
        return calls[0]
    # A scope that only stores weights can have more nodes than the one that computes with them.
    computes = ~filtered.body.has_op(kinds.VARIABLE | kinds.READ)
    sizes = dict(zip(interior.boxes, interior.gathered_totals(computes.astype(float)), strict=True))
    is_outline = len(scopes) >= limits.FEWEST_SCOPES_IN_OUTLINE
    least = (limits.DOMINANT_SHARE_IN_OUTLINE if is_outline else limits.DOMINANT_SHARE) * sum(sizes.values())
    inputs = {
        at
        for at, box in enumerate(interior.boxes)
        if box.kind == "op" and filtered.body.ops[box.members[0]] in kinds.REQUIRED_PLACEHOLDER
    }
    fed = [interior.boxes[link.target] for link in interior.links if link.source in inputs and link.target != BORDER]
    # Of two copies of a network, such as a module and its use, the one that takes the inputs is the model.
    roles = dict(zip(interior.boxes, interior.roles, strict=True))
    large = [box for box in scopes if sizes[box] >= least and roles[box] == "model"]
    candidates = [box for box in large if box in fed] or large
    if len(candidates) > 1:  # then the one that also holds the weights
        total = sum(len(box.members) for box in interior.boxes)
        candidates = [box for box in candidates if len(box.members) >= limits.DOMINANT_SHARE * total]
    # Twins, such as an online and a target network, start alike.
    return candidates[0] if len(candidates) == 1 else None


def record_start(view: View, options: Options, open_paths: list[str], selected: str | None, generation: int) -> Start:
    replies: list[Recorded] = []
    budget = limits.MOST_START_BYTES

    def record(name: str, query: dict[str, Any]) -> Any:
        nonlocal budget
        query = {"options": options, **query}
        reply = all_requests()[name].handler(view, query)
        budget -= len(json.dumps([query, reply]))
        if budget >= 0:
            replies.append({"request": name, "query": query, "reply": reply})
        return reply

    listed = [path for path in open_paths if path]
    found = record("locate", {"nodes": [], "scopes": listed})["scopes"] if listed else []
    found += record("locate", {"nodes": [selected], "scopes": []})["nodes"] if selected else []
    around = [path for location in found if location for path in location.get("scopes", [])]
    for path in dict.fromkeys(["", *around, *listed]):
        if budget > 0:
            record("scope", {"path": path})
    return {
        "version": STATE_VERSION,
        "generation": generation,
        "graph": view.first_generation,
        "label": view.model.origin.label,
        "node_count": view.model.body.size,
        "is_diff": view.comparison is not None,
        "role_counts": _role_counts(view),
        "role_views": ROLE_VIEWS,
        "family_titles": {str(family): title for family, title in FAMILY_TITLES.items()},
        "replies": replies,
    }


def check_node(view: View, path: str) -> str:
    find_node(view.model, path)
    return path


def check_scope(view: View, path: str) -> str:
    """Takes a node's path too, and a scope's with a slash at its end."""
    if not path or view.part(Pictures).have_seen(path):
        return path
    if (anchor := anchor_of(path)) is not None:
        check_node(view, anchor)
        return path
    for spelling in (path, path.removesuffix("/")):
        instance, prefix = split_path(view.model, f"{spelling}/")
        if members_of(instance.body, prefix):
            return spelling
    scopes = {name[:slash] for name in instance.body.names for slash, letter in enumerate(name) if letter == "/"}
    raise unknown_name("scope", prefix[:-1], instance.body.label, scopes)
