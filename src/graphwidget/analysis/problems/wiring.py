"""Faults that show in the edges and op types alone, found for a whole body at once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from graphwidget.analysis.problems.problem import Finding
from graphwidget.errors import needs_package
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.declared_layers import OPAQUE_ATTR
from graphwidget.model.edges import Indices, Mask
from graphwidget.model.model import Model
from graphwidget.schema.catalogue import catalogue

_MOST_NAMES_IN_CYCLE = 4


def flagged_nodes(model: Model, body: Body) -> Mask:
    """The nodes with a dangling input or an unknown op, or on a cycle. Reads no NodeDef."""
    wiring = wiring_of(model, body)
    return wiring.dangling | wiring.unknown | (wiring.cycles >= 0)


def wiring_of(model: Model, body: Body) -> "Wiring":
    known = model.derive(_wiring_by_body)
    return known.setdefault(body, Wiring(body))


def _wiring_by_body(_: Model) -> "dict[Body, Wiring]":
    return {}


class Wiring:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._advice: dict[str, str] = {}

    @cached_property
    def dangling(self) -> Mask:
        edges = self._body.edges
        return self._mask(edges.targets[edges.sources >= self._body.ghosts.start])

    @cached_property
    def unknown(self) -> Mask:
        body = self._body
        unknown = body.has_op({op for op in body.op_types if body.op_defs.get(op) is None})
        unknown[body.size :] = False
        return unknown

    @cached_property
    def cycles(self) -> Indices:
        """A number for each cycle, and -1 for a node on none. A loop closed by NextIteration is not a cycle."""
        body, edges = self._body, self._body.edges
        counted = ~body.has_op(kinds.NEXT_ITERATION)[edges.sources]
        sources, targets = edges.sources[counted], edges.targets[counted]
        # Most files list producers first, which settles it without a walk.
        if ((sources < targets) | (sources >= body.ghosts.start)).all() or len(body.flow_order) == len(body):
            return np.full(len(body), -1, np.int32)
        with needs_package("scipy", "finding the cycles of a graph"):
            from scipy.sparse import coo_matrix, csgraph

        matrix = coo_matrix((np.ones(len(sources)), (sources, targets)), shape=(len(body), len(body)))
        _, components = csgraph.connected_components(matrix.tocsr(), connection="strong")
        on_cycle = (np.bincount(components)[components] > 1) | self._mask(sources[sources == targets])
        return np.where(on_cycle, components, -1).astype(np.int32)

    @cached_property
    def _cycle_members(self) -> dict[int, list[int]]:
        members: dict[int, list[int]] = {}
        for node in np.flatnonzero(self.cycles >= 0).tolist():
            members.setdefault(int(self.cycles[node]), []).append(node)
        return members

    @cached_property
    def renamed(self) -> Mask:
        return self._mask(np.array(self._body.renamed, np.int32))

    def _mask(self, nodes: Indices) -> Mask:
        mask = np.zeros(len(self._body), bool)
        mask[nodes] = True
        return mask

    def findings(self, node: int) -> Iterator[Finding]:
        body = self._body
        name = body.names[node]
        if self.dangling[node]:
            for source in dict.fromkeys(body.edges.producers[node]):
                if source in body.ghosts:
                    yield (
                        "dangling input",
                        f'"{name}" takes an input from "{body.names[source]}", which does not exist.',
                    )
        if self.unknown[node] and OPAQUE_ATTR in (attrs := body.node_def(node).attr):
            layer, reason = name.rpartition("/")[0], attrs[OPAQUE_ATTR].s.decode(errors="replace")
            advice = f'To run it, feed its output, or give a function: graph.session(ops={{"{layer}": function}}).'
            yield "unknown op", f'The layer "{layer}" is opaque, since {reason}. {advice}'
        elif self.unknown[node]:
            op = body.ops[node]
            yield "unknown op", f'"{name}" has the unknown op "{op}".{self._near(op)}' if op else f'"{name}" has no op.'
        if self.cycles[node] >= 0:
            yield "cycle", f'"{name}" depends on itself{self._others_on_cycle(node)}.'
        if self.renamed[node]:
            given = body.node_def(node).name
            fault = f'Another node is already called "{given}"' if given else "A node has no name"
            yield "duplicate name", f'{fault}, so this one is shown as "{name}".'

    def _near(self, op: str) -> str:
        """Only a slip of case is worth suggesting: a custom op is no misspelling of a standard one."""
        if op not in self._advice:
            same = [known for known in catalogue() if known.lower() == op.lower()]
            self._advice[op] = f' Did you mean "{same[0]}"?' if same else ""
        return self._advice[op]

    def _others_on_cycle(self, node: int) -> str:
        cycle = self._cycle_members[int(self.cycles[node])]
        others = [f'"{self._body.names[other]}"' for other in cycle[: _MOST_NAMES_IN_CYCLE + 1] if other != node]
        listed = others[:_MOST_NAMES_IN_CYCLE]
        more = f" and {len(cycle) - 1 - len(listed):,} more" if len(cycle) - 1 > len(listed) else ""
        return f", in a cycle with {', '.join(listed)}{more}" if listed else ""
