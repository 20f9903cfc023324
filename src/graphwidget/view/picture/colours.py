"""The colourings that need more than a scope's own reply."""

from collections import Counter

import numpy as np

from graphwidget.analysis.costs import node_parameters, node_work
from graphwidget.model.model import Model
from graphwidget.view.picture.interior import BoxInterior
from graphwidget.view.picture.messages import Mark, Marks, ScopeQuery, Tone
from graphwidget.view.picture.picture import interior_of
from graphwidget.view.protocol import request
from graphwidget.view.settings import Colouring
from graphwidget.view.view import View

_PREFIXES = ("", "k", "M", "G", "T", "P")
_MOST_DEVICES = 8  # the hues that stay apart; the rest are grey
_CHANGE_SIGNS: dict[Tone, str] = {"added": "+", "removed": "−", "changed": "~", "rewired": "↝"}


class ColourQuery(ScopeQuery):
    by: Colouring


@request("colours", slow=True)
def colours(view: View, query: ColourQuery) -> Marks:
    interior = interior_of(view, query)
    if interior is None:
        return {}
    if query["by"] == "device":
        return _by_device(view.model, interior)
    if query["by"] == "change":
        return _by_change(view, interior)
    model, instance = view.model, interior.filtered.instance
    if query["by"] == "multiply_adds":
        return _heat_marks(interior.totals(node_work(model, instance).multiply_adds), "")
    parameters = node_parameters(model, instance)
    if query["by"] == "bytes":
        return _heat_marks(interior.totals(parameters.bytes), "B")
    return _heat_marks(interior.totals(parameters.weights), "")


def _heat_marks(amounts: list[float], unit: str) -> Marks:
    """The square root keeps small amounts visible beside a large one."""
    most = max(amounts, default=0)
    return {
        "items": [
            {"heat": (amount / most) ** 0.5, "badge": _rounded(amount, unit)} if amount > 0 else None
            for amount in amounts
        ]
    }


def _rounded(amount: float, unit: str) -> str:
    thousands = min((len(f"{float(f'{amount:.3g}'):.0f}") - 1) // 3, len(_PREFIXES) - 1)
    return f"{amount / 1000**thousands:.3g} {_PREFIXES[thousands]}{unit}".strip()


def _main_devices(model: Model) -> list[str]:
    counts = Counter(node_def.device for node_def in model.graph_def.node if node_def.device)
    return [device for device, _ in counts.most_common(_MOST_DEVICES)]


def _by_device(model: Model, interior: BoxInterior) -> Marks:
    legend, body = model.derive(_main_devices), interior.filtered.body
    items: list[Mark | None] = []
    for box in interior.boxes:
        devices = Counter(device for node in box.members if (device := body.node_def(node).device))
        commonest = max(devices, key=devices.__getitem__, default="")
        mark: Mark = {"category": legend.index(commonest)} if commonest in legend else {}
        if len(devices) > 1:
            mark["badge"] = f"{len(devices)} devices"
        items.append(mark)
    return {"items": items, "legend": legend}


def _by_change(view: View, interior: BoxInterior) -> Marks:
    instance = interior.filtered.instance
    changes = np.array([view.changes.get(instance.path(node), "") for node in range(len(instance.body))])
    totals = {change: interior.totals(changes == change) for change in _CHANGE_SIGNS}
    items: list[Mark | None] = []
    for position, box in enumerate(interior.boxes):
        counts = {change: int(total[position]) for change, total in totals.items() if total[position]}
        badge = " ".join(f"{_CHANGE_SIGNS[change]}{count:,}" for change, count in counts.items())
        tone = next(iter(counts)) if len(counts) == 1 else "changed"
        is_single = len(counts) == 1 and box.scope is None
        items.append({"tone": tone, "badge": tone if is_single else badge} if counts else None)
    return {"items": items}
