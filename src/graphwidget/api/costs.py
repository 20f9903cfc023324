"""The handle on a graph's parameters, bytes and multiply-adds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from graphwidget.analysis.costs import COUNTING_NOTE, forward_nodes, node_parameters, node_work
from graphwidget.api.names import Lookup
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance

_MOST_ROWS_SHOWN = 20
_MOST_OPS_NAMED = 6
_DOMINANT_SHARE = 0.9
_COLUMNS = {
    "trainable": "Trainable parameters",
    "frozen": "Frozen parameters",
    "slots": "Optimizer slots",
    "other_state": "Other state",
    "bytes": "Stored bytes",
    "output_bytes": "Output bytes",
    "multiply_adds": "Multiply-adds",
}


@dataclass(frozen=True)
class Cost:
    """What a node, a scope or the whole graph holds and computes."""

    parameters: int
    """`trainable` plus `frozen`."""
    trainable: int
    frozen: int
    """Weights held in constants."""
    slots: int
    other_state: int
    bytes: int
    """Of the parameters, the optimizer's slots and the other state."""
    output_bytes: int
    multiply_adds: int


class Costs:
    """Parameters, bytes and multiply-adds. Made by `Graph.costs`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._body = model.body
        held = self._held = node_parameters(model, BodyInstance(model.body))
        work = self._work = node_work(model, BodyInstance(model.body))
        stored = [held.weights, held.trainable, held.frozen, held.slots, held.other_state, held.bytes]
        self._table = np.stack([*stored, work.output_bytes, work.multiply_adds], axis=1)

    def _sum(self, nodes: Any) -> Cost:
        return Cost(*map(int, self._table[nodes].sum(axis=0)))

    @cached_property
    def total(self) -> Cost:
        """Of every node, so a training graph's includes its gradients."""
        return self._sum(slice(None))

    @cached_property
    def forward_multiply_adds(self) -> int:
        """Of the network alone, without its loss, gradients and optimizer, and once however many signatures run it."""
        return int(self._work.multiply_adds[forward_nodes(self._model, self._body)].sum())

    @cached_property
    def nodes(self) -> Mapping[str, Cost]:
        names = dict.fromkeys(self._body.names[: self._body.size])
        return Lookup("node", self._body.label, names, lambda name: self._sum([self._body.index[name]]))

    @cached_property
    def _members(self) -> dict[str, list[int]]:
        """A node "x" beside "x/read" is in the scope "x", as in the picture."""
        members = defaultdict(list)
        for node, name in enumerate(self._body.names[: self._body.size]):
            while name := name.rpartition("/")[0]:
                members[name].append(node)
        for scope, nodes in members.items():
            if scope in self._body.index:
                nodes.append(self._body.index[scope])
        return dict(members)

    @cached_property
    def scopes(self) -> Mapping[str, Cost]:
        """Name scopes at every depth."""
        return Lookup("scope", self._body.label, self._members, lambda name: self._sum(self._members[name]))

    @property
    def uncounted(self) -> dict[str, dict[str, int]]:
        """For each reason, how many nodes of each op type are missing from the counts."""
        found = self._work.uncounted()
        for node in self._held.unsized:
            ops, op = found.setdefault("unknown shape", {}), self._body.ops[node]
            ops[op] = ops.get(op, 0) + 1
        return found

    def to_dict(self) -> dict[str, Any]:
        """As JSON can hold it. Nodes and scopes that cost nothing are left out."""
        costly = [self._body.names[node] for node in np.flatnonzero(self._table.any(axis=1))]
        scopes = {name: asdict(cost) for name, cost in self.scopes.items()}
        return {
            "total": asdict(self.total),
            "forward_multiply_adds": self.forward_multiply_adds,
            "loops_counted_once": int(self._work.loops.sum()),
            "uncounted": self.uncounted,
            "scopes": {name: cost for name, cost in scopes.items() if any(cost.values())},
            "nodes": {name: asdict(self.nodes[name]) for name in costly},
        }

    def _parts(self) -> dict[str, list[int]]:
        """The outermost scopes and nodes, with any scope opened that holds nearly all the parameters."""
        parts = self._children("", range(self._body.size))
        weights = self._held.weights
        while True:
            name = max(parts, key=lambda part: weights[parts[part]].sum(), default="")
            if name not in self._members or weights[parts[name]].sum() <= _DOMINANT_SHARE * weights.sum():
                return parts
            inner = self._children(f"{name}/", parts[name])
            if name in inner:
                return parts
            del parts[name]
            parts |= inner

    def _children(self, prefix: str, nodes: Sequence[int]) -> dict[str, list[int]]:
        children = defaultdict(list)
        for node in nodes:
            name = self._body.names[node]
            end = name.find("/", len(prefix))
            children[name if end < 0 else name[:end]].append(node)
        return dict(children)

    def _share(self, cost: Cost) -> float:
        return max(cost.bytes / max(self.total.bytes, 1), cost.multiply_adds / max(self.total.multiply_adds, 1))

    def _rows(self) -> list[list[str]]:
        parts = self._parts()
        costs = {name: self._sum(nodes) for name, nodes in parts.items()}
        names = [name for name, cost in costs.items() if cost.bytes or cost.multiply_adds]
        names.sort(key=lambda name: self._share(costs[name]), reverse=True)
        rows = [(name, costs.pop(name)) for name in names[:_MOST_ROWS_SHOWN]]
        if costs:
            rows.append((f"({len(costs):,} more)", self._sum([node for name in costs for node in parts[name]])))
        columns = [key for key in _COLUMNS if getattr(self.total, key) or key == "multiply_adds"]
        body = [
            [name, *(f"{getattr(cost, key):,}" for key in columns)] for name, cost in [*rows, ("Total", self.total)]
        ]
        return [["Scope", *map(_COLUMNS.__getitem__, columns)], *body]

    def _notes(self) -> list[str]:
        notes = [COUNTING_NOTE]
        if self.forward_multiply_adds != self.total.multiply_adds:
            notes.insert(0, f"The forward pass has {self.forward_multiply_adds:,} of the multiply-adds.")
        for reason, ops in self.uncounted.items():
            named = [f"{op} ({count:,})" for op, count in list(ops.items())[:_MOST_OPS_NAMED]]
            more = f" and {len(ops) - len(named)} more" if len(ops) > len(named) else ""
            advice = " Pin the inputs' shapes with `with_shapes`." if reason == "unknown shape" else ""
            notes.append(f"Not counted, {reason}: {', '.join(named)}{more}.{advice}")
        return notes

    def __repr__(self) -> str:
        rows = [[repr(cell)[1:-1] for cell in row] for row in self._rows()]  # a name may hold control codes
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
        return "\n".join([*lines, "", *(note if note.isprintable() else repr(note) for note in self._notes())])

    def _repr_html_(self) -> str:
        def html_row(tag: str, name: str, *numbers: str) -> str:
            cells = "".join(f'<{tag} style="text-align:right">{number}</{tag}>' for number in numbers)
            return f'<tr><{tag} style="text-align:left">{escape(name)}</{tag}>{cells}</tr>'

        head, *rows, total = self._rows()
        body = "".join(html_row("td", *row) for row in rows) + html_row("th", *total)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return f"<div><table><thead>{html_row('th', *head)}</thead><tbody>{body}</tbody></table>{notes}</div>"
