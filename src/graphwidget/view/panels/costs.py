"""Costs by name scope, and of any set of nodes."""

from collections import defaultdict
from typing import TypedDict

from graphwidget.analysis.costs import COUNTING_NOTE, forward_nodes, node_parameters, node_work
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, split_path
from graphwidget.view.protocol import request
from graphwidget.view.view import View

_MOST_ROWS = 200
_MOST_OPS_NAMED = 12


class CostTotals(TypedDict):
    trainable: float
    frozen: float
    slots: float
    other_state: float
    bytes: float
    multiply_adds: float
    model_multiply_adds: float
    """Without the gradients and the rest of training."""
    uncounted: list[tuple[str, str]]
    """Each reason, with the ops that it left out."""
    note: str


class CostRow(TypedDict):
    label: str
    path: str
    is_node: bool
    inside: str | None
    """The prefix that lists its parts."""
    parameters: float
    bytes: float
    multiply_adds: float


class CostQuery(TypedDict):
    prefix: str
    """A scope's path and a slash, or nothing for the whole graph."""


class CostTable(TypedDict):
    totals: CostTotals | None
    """Only for the whole graph."""
    rows: list[CostRow]
    """Those that cost anything, costliest first."""
    count: int


def cost_totals(model: Model, instance: BodyInstance, nodes: list[int]) -> CostTotals:
    stored, work = node_parameters(model, instance), node_work(model, instance)
    uncounted = [(reason, _op_list(ops)) for reason, ops in work.uncounted(nodes).items()]
    if unsized := set(stored.unsized).intersection(nodes):
        uncounted.append(("variables of unknown shape", f"{len(unsized):,}"))
    return {
        "trainable": float(stored.trainable[nodes].sum()),
        "frozen": float(stored.frozen[nodes].sum()),
        "slots": float(stored.slots[nodes].sum()),
        "other_state": float(stored.other_state[nodes].sum()),
        "bytes": float(stored.bytes[nodes].sum()),
        "multiply_adds": float(work.multiply_adds[nodes].sum()),
        "model_multiply_adds": float((work.multiply_adds * forward_nodes(model, instance.body))[nodes].sum()),
        "uncounted": uncounted,
        "note": COUNTING_NOTE,
    }


def _op_list(counts: dict[str, int]) -> str:
    named = [f"{op} ({count:,})" for op, count in counts.items()]
    rest = len(named) - _MOST_OPS_NAMED
    return ", ".join(named[:_MOST_OPS_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


@request("costs", slow=True)
def cost_table(view: View, query: CostQuery) -> CostTable:
    model = view.model
    instance, prefix = split_path(model, query["prefix"])
    stored, work, names = node_parameters(model, instance), node_work(model, instance), instance.body.names
    weights = stored.weights
    groups: dict[str, list[int]] = defaultdict(list)
    for node in (weights + stored.bytes + work.multiply_adds).nonzero()[0].tolist():
        name = names[node]
        if name.startswith(prefix) or f"{name}/" == prefix:
            slash = name.find("/", len(prefix) + 1, -1)
            groups[name if slash < 0 else name[:slash]].append(node)
    rows: list[CostRow] = []
    for scope, nodes in groups.items():
        name = names[nodes[0]] if len(nodes) == 1 else scope
        rows.append(
            {
                "label": name[len(prefix) :] or name.rpartition("/")[2],
                "path": instance.prefix + name,
                "is_node": len(nodes) == 1,
                "inside": _callee_prefix(model, instance, nodes[0]) if len(nodes) == 1 else f"{instance.prefix}{name}/",
                "parameters": float(weights[nodes].sum()),
                "bytes": float(stored.bytes[nodes].sum()),
                "multiply_adds": float(work.multiply_adds[nodes].sum()),
            }
        )
    rows.sort(key=lambda row: (-row["parameters"], -row["multiply_adds"], -row["bytes"]))
    totals = None if query["prefix"] else cost_totals(model, instance, list(range(len(names))))
    return {"totals": totals, "rows": rows[:_MOST_ROWS], "count": len(rows)}


def _callee_prefix(model: Model, instance: BodyInstance, node: int) -> str | None:
    """That of the one function that has the node's costs, such as a loop's body."""
    costly = [
        inner
        for inner in instance.called(model, [node])
        if node_work(model, inner).multiply_adds.any() or node_parameters(model, inner).bytes.any()
    ]
    return costly[0].prefix if len(costly) == 1 else None
