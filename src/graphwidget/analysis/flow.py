"""Sets of nodes as masks, and what they lead to or come from."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graphwidget.model.body import Body
from graphwidget.model.edges import CONTROL, Adjacency, Indices, Mask


def members(mask: Mask) -> list[int]:
    nodes: list[int] = np.flatnonzero(mask).tolist()
    return nodes


def scope_of(name: str) -> str:
    return name.rpartition("/")[0]


def scopes_around(body: Body, nodes: Mask) -> set[str]:
    """Every scope that holds one of the nodes at any depth, and the root."""
    scopes = {""}
    for node in members(nodes):
        scope = scope_of(body.names[node])
        while scope not in scopes:
            scopes.add(scope)
            scope = scope_of(scope)
    return scopes


class Flow:
    """A choice of a body's edges. A walk costs a few array operations plus the nodes that it adds."""

    def __init__(self, body: Body, chosen: Mask | None = None) -> None:
        self.body = body
        edges = body.edges
        self._chosen = np.ones(len(edges.sources), bool) if chosen is None else chosen
        # NumPy converts narrower indices on every use.
        self.sources = edges.sources[self._chosen].astype(np.intp)
        self.targets = edges.targets[self._chosen].astype(np.intp)
        self.ports: Indices = edges.ports[self._chosen]

    def among(self, nodes: Mask, *, data_only: bool = False) -> "Flow":
        """The edges that have both ends in `nodes`."""
        edges = self.body.edges
        chosen = self._chosen & nodes[edges.sources] & nodes[edges.targets]
        return Flow(self.body, chosen & (edges.ports != CONTROL) if data_only else chosen)

    def mask(self, nodes: Iterable[int] = ()) -> Mask:
        mask = np.zeros(len(self.body), bool)
        mask[nodes if isinstance(nodes, np.ndarray) else list(nodes)] = True
        return mask

    def named(self, pattern: re.Pattern[str], nodes: Mask) -> Mask:
        """Those of `nodes` whose name has the pattern."""
        return self.with_name(pattern.search, nodes)

    def with_name(self, test: Callable[[str], object], nodes: Mask) -> Mask:
        names = self.body.names
        return self.mask([node for node in members(nodes) if test(names[node])])

    def consumers(self, nodes: Mask) -> Mask:
        return self.mask(self.targets[nodes[self.sources]])

    def producers(self, nodes: Mask) -> Mask:
        return self.mask(self.sources[nodes[self.targets]])

    @cached_property
    def consumed(self) -> Mask:
        return self.mask(self.sources)

    def downstream(self, seeds: Mask, within: Mask | None = None) -> Mask:
        """The seeds and all that they lead to by way of nodes `within`."""
        first = self.consumers(seeds) & ~seeds
        return self._walk(lambda: self._forward, seeds, first, within)

    def upstream(self, seeds: Mask, within: Mask | None = None) -> Mask:
        """The seeds and all that leads to them by way of nodes `within`."""
        first = self.producers(seeds) & ~seeds
        return self._walk(lambda: self._backward, seeds, first, within)

    @staticmethod
    def _walk(adjacency: Callable[[], Adjacency], seeds: Mask, first: Mask, within: Mask | None) -> Mask:
        blocked = seeds if within is None else seeds | ~within
        starts = members(first & ~blocked)
        return seeds | adjacency().reach(starts, blocked) if starts else seeds.copy()

    @cached_property
    def _forward(self) -> Adjacency:
        if self._chosen.all():
            return self.body.edges.consumers
        return Adjacency(self._starts(self.sources), self.targets[np.argsort(self.sources, kind="stable")].tolist())

    @cached_property
    def _backward(self) -> Adjacency:
        if self._chosen.all():
            return self.body.edges.producers
        return Adjacency(self._starts(self.targets), self.sources.tolist())

    def _starts(self, ends: NDArray[np.intp]) -> list[int]:
        return [0, *np.cumsum(np.bincount(ends, minlength=len(self.body))).tolist()]
