"""Edges as flat integer lists, and the walks over them. Nodes are their positions in a Body."""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

CONTROL = -1
"""The port of a control edge."""

EVERY_PORT = range(CONTROL, 2**31)

Endpoint = tuple[int, int]
"""A node and one of its output ports."""

Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Adjacency:
    """The neighbours of node `n` are `neighbours[start[n]:start[n + 1]]`, once per edge."""

    start: list[int]
    neighbours: list[int]

    def __getitem__(self, node: int) -> list[int]:
        return self.neighbours[self.start[node] : self.start[node + 1]]

    def reach(self, seeds: Iterable[int], blocked: Mask | None = None) -> Mask:
        """The seeds and all that they lead to. A blocked node is neither entered nor passed, unless it is a seed."""
        start, neighbours = self.start, self.neighbours
        seen = bytearray(len(start) - 1) if blocked is None else bytearray(blocked.tobytes())
        found = list(seeds)
        for node in found:
            seen[node] = True
        for node in found:
            for other in neighbours[start[node] : start[node + 1]]:
                if not seen[other]:
                    seen[other] = True
                    found.append(other)
        reached = np.zeros(len(seen), bool)
        reached[found] = True
        return reached


class Edges:
    """Edge `e` runs from port `ports[e]` of node `sources[e]` to node `targets[e]`, ordered by target and input."""

    def __init__(self, input_counts: list[int], sources: list[int], ports: list[int]) -> None:
        self.node_count = len(input_counts)
        self.sources: Indices = np.array(sources, np.int32)
        self.ports: Indices = np.array(ports, np.int32)
        self.targets: Indices = np.repeat(np.arange(self.node_count, dtype=np.int32), input_counts)
        self.producers = Adjacency([0, *np.cumsum(input_counts, dtype=np.int64).tolist()], sources)
        self._ports = ports

    @cached_property
    def _by_source(self) -> NDArray[np.intp]:
        return np.argsort(self.sources, kind="stable")

    @cached_property
    def consumers(self) -> Adjacency:
        counts = np.bincount(self.sources, minlength=self.node_count)
        return Adjacency([0, *np.cumsum(counts).tolist()], self.targets[self._by_source].tolist())

    def into(self, node: int) -> list[Endpoint]:
        """Data and control inputs, in the file's order."""
        first, end = self.producers.start[node], self.producers.start[node + 1]
        return list(zip(self.producers.neighbours[first:end], self._ports[first:end], strict=True))

    def data_inputs(self, node: int) -> list[Endpoint]:
        return [endpoint for endpoint in self.into(node) if endpoint[1] != CONTROL]

    def control_inputs(self, node: int) -> list[int]:
        return [source for source, port in self.into(node) if port == CONTROL]

    def out_of(self, node: int) -> list[tuple[int, int]]:
        """(port, consumer) for each edge that leaves the node."""
        leaving = self._by_source[self.consumers.start[node] : self.consumers.start[node + 1]]
        return list(zip(self.ports[leaving].tolist(), self.targets[leaving].tolist(), strict=True))

    def prune(
        self, wanted: Iterable[Endpoint], given: Mapping[int, Container[int]], kept: set[int]
    ) -> tuple[list[int], set[Endpoint]]:
        """Adds to `kept` the nodes that the `wanted` tensors need, stopping at the ports that are `given` of each node.

        Returns the nodes that it added, and the given tensors that it came to. CONTROL stands for the operation.
        """
        start, sources, ports = self.producers.start, self.producers.neighbours, self._ports
        added, reached, waiting = [], set(), list(wanted)
        for node, port in waiting:
            if node in given and port in given[node]:
                reached.add((node, port))
            elif node not in kept:
                kept.add(node)
                added.append(node)
                for edge in range(start[node], start[node + 1]):
                    waiting.append((sources[edge], ports[edge]))
        return added, reached

    def flow_order(self, loop_ends: Collection[int] = ()) -> list[int]:
        """Producers before consumers, ignoring edges out of `loop_ends`. Nodes on or past a cycle are left out."""
        counted = ~np.isin(self.sources, list(loop_ends))
        waiting = np.bincount(self.targets[counted], minlength=self.node_count).tolist()
        order = [node for node, count in enumerate(waiting) if not count]
        start, neighbours, skipped = self.consumers.start, self.consumers.neighbours, set(loop_ends)
        for node in order:
            if node not in skipped:
                for consumer in neighbours[start[node] : start[node + 1]]:
                    waiting[consumer] -= 1
                    if not waiting[consumer]:
                        order.append(consumer)
        return order
