"""What a diff found, for the Overview and Node tabs."""

import math
from collections.abc import Iterator, Sequence
from typing import TypedDict

from graphwidget.analysis.diff import Comparison, Difference, Movement, NodeChanges
from graphwidget.analysis.roles import has_role
from graphwidget.errors import GraphError
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, first_call_sites
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

_MOST_ROWS = 2000


class ChangedValue(TypedDict):
    what: str
    before: str
    after: str
    is_attr: bool


class WeightMove(TypedDict):
    text: str
    relative: float | None
    """The norm of the change over the earlier norm; None if that is not finite."""


class ChangeRow(TypedDict):
    name: str
    path: str | None
    """Of the node to show, if there is one."""
    note: str
    values: list[ChangedValue]
    move: WeightMove | None


class ChangeGroup(TypedDict):
    title: str
    tone: str
    rows: list[ChangeRow]
    count: int
    closed: bool


class ChangeList(TypedDict):
    before: str
    after: str
    differs: bool
    summary: str
    groups: list[ChangeGroup]


class NodeChange(TypedDict):
    tone: str
    text: str
    values: list[ChangedValue]
    move: WeightMove | None


@request("changes", slow=True)
def change_list(view: View, query: Empty) -> ChangeList:
    if (found := view.comparison) is None:
        raise GraphError("This widget shows one graph. Compare two with `gw.diff`.")
    model, groups = view.model, []

    def add(title: str, tone: str, rows: Sequence[ChangeRow], closed: bool = False) -> None:
        if rows:
            group: ChangeGroup = {
                "title": title,
                "tone": tone,
                "rows": [*rows[:_MOST_ROWS]],
                "count": len(rows),
                "closed": closed,
            }
            groups.append(group)

    def weight_row(name: str, note: str = "") -> ChangeRow:
        row = _row(name, name if name in model.body.index else None, note)
        if name in found.weights:
            row["move"] = _move(found.weights[name])
        return row

    # These follow from the other changes, and would bury them.
    is_derived = has_role(model, model.body, "gradient") | has_role(model, model.body, "saver")
    nodes, derived = [], list[ChangeRow]()
    for tone, row in _node_rows(found, model):
        if row["path"] in model.body.index and is_derived[model.body.index[row["name"]]]:
            row["note"] += f", {tone}"
            derived.append(row)
        else:
            nodes.append((tone, row))
    for tone in ("changed", "added", "removed"):
        add(f"{tone.capitalize()} nodes", tone, [row for own, row in nodes if own == tone])
    add("Weights moved", "changed", [weight_row(name) for name in found.weights if name not in found.slots])
    add("Optimizer slots moved", "changed", [weight_row(name) for name in found.slots], closed=True)
    add("Weights not compared", "warning", [weight_row(*each) for each in found.uncompared.items()])
    add("Beside the graph", "changed", [_row("", None, "", [each]) for each in found.metadata])
    add("Gradient and saver nodes", "changed", derived, closed=bool(nodes))
    before, after = found.names
    return {"before": before, "after": after, "differs": bool(found), "summary": found.summary, "groups": groups}


def _node_rows(found: Comparison, model: Model) -> Iterator[tuple[str, ChangeRow]]:
    """The network's own nodes come before those of its loss, optimizer and so on."""
    body, is_model = model.body, has_role(model, model.body, "model")
    for tone, name in sorted(_listed(found.nodes), key=lambda each: not is_model[body.index[each[1]]]):
        values = found.nodes.details.get(name, [])
        if name not in found.weights or any(each.what != "attr value" for each in values):
            yield tone, _row(name, name, body.ops[body.index[name]], values)
    instances = first_call_sites(model) if found.functions else {}
    for function, changes in found.functions.changed.items():
        instance = instances.get(function)
        for tone, name in _listed(changes):
            path = instance.prefix + name if instance and name in instance.body.index else None
            yield tone, _row(name, path, f"in {function}", changes.details.get(name, []))
    yield from (("added", _row(name, None, "function")) for name in found.functions.added)
    yield from (("removed", _row(name, None, "function")) for name in found.functions.removed)


def _listed(changes: NodeChanges) -> list[tuple[str, str]]:
    by_tone = {"changed": changes.changed, "added": changes.added, "removed": changes.removed}
    return [(tone, name) for tone, names in by_tone.items() for name in names]


def _row(name: str, path: str | None, note: str, differences: Sequence[Difference] = ()) -> ChangeRow:
    return {"name": name, "path": path, "note": note, "values": _values(differences), "move": None}


def _values(differences: Sequence[Difference]) -> list[ChangedValue]:
    return [_value(part) for each in differences for part in _narrowed(each)]


def _narrowed(found: Difference) -> list[Difference]:
    """Leaves out the inputs that stayed."""
    old, new = found.before.split(", "), found.after.split(", ")
    if found.what != "inputs" or len(old) != len(new) or len(old) == 1:
        return [found]
    pairs = enumerate(zip(old, new, strict=True))
    return [Difference(f"input {position}", first, second) for position, (first, second) in pairs if first != second]


def _value(found: Difference) -> ChangedValue:
    what = found.what.removeprefix("attr ")
    return {"what": what, "before": found.before, "after": found.after, "is_attr": what != found.what}


def _move(movement: Movement) -> WeightMove:
    return {"text": movement.text, "relative": movement.relative if math.isfinite(movement.relative) else None}


def node_change(view: View, instance: BodyInstance, node: int) -> NodeChange | None:
    if (found := view.comparison) is None:
        return None
    name, function = instance.body.names[node], instance.body.function
    changes = found.nodes if function is None else found.functions.changed.get(function.signature.name)
    before, after = found.names
    if changes is None:
        return None
    if name in changes.added:
        return {"tone": "added", "text": f"Added: only in {after}", "values": [], "move": None}
    if name in changes.removed:
        return {"tone": "removed", "text": f"Removed: only in {before}", "values": [], "move": None}
    values = _values(changes.details.get(name, ()))
    change: NodeChange = {"tone": "changed", "text": f"Changed since {before}", "values": values, "move": None}
    if function is None and name in found.weights:
        change["move"] = _move(found.weights[name])
    elif function is None and name in found.uncompared:
        change["text"] = f"Its value was not compared. {found.uncompared[name]}"
    elif not values:
        return None
    return change
