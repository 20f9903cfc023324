"""The first picture: what starts open, and the replies that travel with the widget."""

import json
from typing import Any, cast

import numpy as np

from graphwidget.analysis.roles import ROLES, Role, node_roles
from graphwidget.errors import unknown_name
from graphwidget.model import kinds
from graphwidget.model.model import BUILT
from graphwidget.model.paths import find_node, split_path
from graphwidget.ops.registry import FAMILY_TITLES
from graphwidget.view.picture import limits
from graphwidget.view.picture.boxes import Box, anchor_of
from graphwidget.view.picture.interior import BoxInterior
from graphwidget.view.picture.links import BORDER
from graphwidget.view.picture.messages import Hidden, Options
from graphwidget.view.picture.name_index import members_of
from graphwidget.view.picture.picture import Pictures, picture_of
from graphwidget.view.picture.signatures import signature_calls
from graphwidget.view.protocol import all_requests
from graphwidget.view.settings import ROLE_VIEWS, STATE_VERSION, Recorded, Start
from graphwidget.view.view import View

_MOST_LEVELS_OPENED = 8


def _role_counts(view: View) -> dict[Role, int]:
    counts = np.bincount(node_roles(view.model, view.model.body), minlength=len(ROLES))
    return {role: int(count) for role, count in zip(ROLES, counts, strict=True) if count}


def first_roles(view: View) -> list[Role]:
    """The model alone, unless the graph has none. Someone who has just added a loss or gradients wants to see them."""
    counts = _role_counts(view)
    if view.model.origin.kind == BUILT and not {"loss", "gradient", "optimizer", "input"}.isdisjoint(counts):
        return list(ROLE_VIEWS["Training"])
    return list(ROLE_VIEWS["Everything" if counts and "model" not in counts else "Model"])


def roles_showing(view: View, options: Options, scopes: list[str]) -> list[Role]:
    """The roles of `options`, or the smallest role view that also has something of each scope."""
    picture = picture_of(view, options)
    found = [picture.locate_scope(path) for path in scopes if not picture.has_seen(path)]
    hidden = {role for each in found if each and "roles" in each for role in cast(Hidden, each)["roles"]}
    needed = {*options["roles"], *hidden}
    return list(next(roles for roles in ROLE_VIEWS.values() if needed <= set(roles)) if hidden else options["roles"])


def first_expanded(view: View, options: Options) -> list[str]:
    """Opens the served function or the scope that holds most of the graph, and so on inwards, while it all fits."""
    picture = picture_of(view, options)
    interior, kept = picture.top, 0
    opened: list[str] = []
    served = next(iter(signature_calls(interior)), None)
    item_count = len(interior.boxes) if served is None else 1
    is_bare = served is not None or _layer_count(interior) <= limits.MOST_LAYERS_IN_BARE_PICTURE
    while len(opened) < _MOST_LEVELS_OPENED:
        box = _dominant_box(interior) if opened or served is None else interior.boxes[served]
        inside = picture.interior(box.scope) if box and box.scope else None
        if box is None or inside is None:
            break
        is_needed = item_count == 1 or (not opened and item_count <= limits.MOST_ITEMS_IN_BARE_TOP)
        has_room = interior.contents.rows_around + interior.rows < limits.MOST_ROWS - 1
        most_rows = limits.MOST_ROWS * (limits.BARE_OVERFLOW if is_bare and has_room else 1) + 0.5
        rows = inside.contents.rows_around + inside.rows
        fits = rows <= most_rows and item_count + len(inside.boxes) - 1 <= limits.MOST_ITEMS_AT_START
        is_tangled = any(BORDER != link.target <= link.source for link in inside.links)
        if item_count > 1 and ((is_tangled and not is_needed) or not fits):
            break
        item_count += len(inside.boxes) - 1
        opened.append(box.scope or "")
        # A scope is worth its frame if it shows several layers, or leads to one that does.
        if is_needed or _layer_count(inside) > 1:
            kept = len(opened)
        is_bare &= _layer_count(inside) <= 1
        interior = inside
    return opened[:kept]


def _layer_count(interior: BoxInterior) -> int:
    """A stack counts as two, and a bare op as none: it is the detail of a layer."""
    cores = interior.gathered_totals(interior.filtered.is_core.astype(float))
    boxes = [box for box, count in zip(interior.boxes, cores, strict=True) if count and box.kind != "op"]
    return sum(1 + (box.kind == "stack") for box in boxes)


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

    # The places of so many would not fit, and the page would ask for them again.
    listed = [path for path in open_paths if path] if sum(map(len, open_paths)) < budget / 2 else []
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
