"""The edges between the children of one scope, and their order along the flow."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from graphwidget.model.edges import Adjacency, Indices
from graphwidget.view.picture.boxes import Box
from graphwidget.view.picture.wires import Wires

_FEWEST_TABULATED = 2000


class Membership:
    """Tells which of some boxes holds a node."""

    def __init__(self, boxes: list[Box]) -> None:
        self.size = len(boxes)
        sizes = [len(box.members) for box in boxes]
        nodes = np.fromiter(chain.from_iterable(box.members for box in boxes), np.int32, sum(sizes))
        order = np.argsort(nodes, kind="stable")
        self.nodes: Indices = nodes[order]
        self.positions: Indices = np.repeat(np.arange(len(boxes), dtype=np.int32), sizes)[order]

    @cached_property
    def _table(self) -> Indices:
        """As long as the graph, which only a large scope is worth."""
        table = np.zeros(self.nodes[-1] + 1, np.int32)
        table[self.nodes] = self.positions
        return table

    def __getitem__(self, nodes: Indices) -> Indices:
        """Every node must be in one of the boxes."""
        is_large = len(self.nodes) >= _FEWEST_TABULATED
        return self._table[nodes] if is_large else self.positions[np.searchsorted(self.nodes, nodes)]


@dataclass(frozen=True)
class Flow:
    """Distinct edges between boxes, without those that close a loop."""

    size: int
    sources: Indices
    targets: Indices

    @classmethod
    def between(cls, boxes: list[Box], wires: Wires) -> "Flow":
        return cls.among(Membership(boxes), wires)

    @classmethod
    def among(cls, holder: Membership, wires: Wires) -> "Flow":
        forward = ~wires.closes_loop
        return cls.of(holder.size, holder[wires.source[forward]], holder[wires.target[forward]])

    @classmethod
    def of(cls, size: int, sources: Indices, targets: Indices) -> "Flow":
        pairs = np.unique((sources.astype(np.int64) * size + targets)[sources != targets])
        return cls(size, (pairs // max(size, 1)).astype(np.int32), (pairs % max(size, 1)).astype(np.int32))

    @cached_property
    def successors(self) -> Adjacency:
        return self._adjacency(self.sources, self.targets, self.targets)

    @cached_property
    def predecessors(self) -> Adjacency:
        return self._adjacency(self.targets, self.sources, self.sources)

    def _adjacency(self, owners: Indices, others: Indices, priority: Indices) -> Adjacency:
        start = [0, *np.cumsum(np.bincount(owners, minlength=self.size)).tolist()]
        return Adjacency(start, others[np.lexsort((priority, owners))].tolist())

    def order(self) -> list[int]:
        """Producers first, and each side branch, such as a layer's weights, just before the box that uses it."""
        deepest_first = -np.array(self.depths(), np.int32)[self.sources]
        return self._post_order(self._adjacency(self.targets, self.sources, deepest_first))

    def depths(self) -> list[int]:
        """For each box, how many lie on the longest way to it, itself included."""
        depths, start, neighbours = [0] * self.size, self.predecessors.start, self.predecessors.neighbours
        is_in_order = (self.sources < self.targets).all()
        for box in range(self.size) if is_in_order else self._post_order(self.predecessors):
            deepest = 0
            for other in neighbours[start[box] : start[box + 1]]:
                if depths[other] > deepest:  # a call of `max` would cost more than the loop
                    deepest = depths[other]
            depths[box] = deepest + 1
        return depths

    def _post_order(self, predecessors: Adjacency) -> list[int]:
        start, neighbours = predecessors.start, predecessors.neighbours
        sinks = np.flatnonzero(np.bincount(self.sources, minlength=self.size) == 0).tolist()
        next_edge, seen, order = start[:-1], bytearray(self.size), []
        # A ring with no way out is entered at the box that was made last.
        for root in [*sinks, *range(self.size - 1, -1, -1)]:
            stack = [] if seen[root] else [root]
            while stack:
                box = stack[-1]
                seen[box] = True
                if next_edge[box] == start[box + 1]:
                    order.append(stack.pop())
                    continue
                other = neighbours[next_edge[box]]
                next_edge[box] += 1
                if not seen[other]:
                    stack.append(other)
        return order
