"""Finds the nodes that are no part of the way of the data: shape arithmetic, checks and pass-throughs."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import CONTROL, Indices, Mask

_LONGEST_CHAIN = 40  # each step is a pass over the edges, and what lies further is simply drawn
_UNNAMED_IDENTITY = re.compile(r"(Identity|control_dependency)(_\d+)?")
_UNNAMED_SLICE = re.compile(r"(strided_slice|unstack)(_\d+)?")


@dataclass(frozen=True)
class Routes:
    """A body's edges as the picture takes them."""

    shown: Mask
    sources: Indices
    """An edge out of a folded pass-through starts where that one's input does."""
    ports: Indices


def direct_routes(body: Body, visible: Mask) -> Routes:
    edges = body.edges
    return Routes(visible[edges.sources] & visible[edges.targets], edges.sources, edges.ports)


def fold_plumbing(body: Body, visible: Mask) -> tuple[Indices, Routes]:
    """For each node, the neighbour that it folds into or else itself; and the edges that are left."""
    edges = body.edges
    shown = direct_routes(body, visible).shown
    flow = _DataEdges(body, np.flatnonzero(shown & (edges.ports != CONTROL)))
    folded = _shape_arithmetic(body, visible, flow, _checks(body, visible, flow))
    hosts = _hosts(folded, edges.sources[shown], edges.targets[shown])
    folded = hosts != np.arange(len(body))
    shown = shown & ~folded[edges.sources]
    passing = _pass_throughs(body, shown) & ~folded

    inputs = np.flatnonzero(passing[edges.targets] & (edges.ports != CONTROL))
    input_of = np.zeros(len(body), np.intp)
    input_of[edges.targets[inputs]] = inputs
    hosts[edges.targets[inputs]] = edges.sources[inputs]
    shown &= ~(folded | passing)[edges.targets]
    sources, ports = edges.sources.copy(), edges.ports.copy()
    moved = np.flatnonzero(shown & passing[sources])
    while len(moved):
        earlier = input_of[sources[moved]]
        sources[moved] = edges.sources[earlier]
        ports[moved] = np.where(ports[moved] == CONTROL, CONTROL, edges.ports[earlier])
        moved = moved[passing[sources[moved]]]
    return hosts, Routes(shown, sources, ports)


class _DataEdges:
    def __init__(self, body: Body, chosen: NDArray[np.intp]) -> None:
        edges = body.edges
        self.size = len(body)
        self.sources, self.targets = edges.sources[chosen], edges.targets[chosen]
        self.is_first_input = (chosen == 0) | (edges.targets[chosen - 1] != self.targets)
        self.is_used = self.mark(self.sources)

    def mark(self, nodes: Indices) -> Mask:
        marked = np.zeros(self.size, bool)
        marked[nodes] = True
        return marked

    def spread(self, seeds: Mask, candidates: Mask, *, upstream: bool = False) -> Mask:
        """Adds the candidates that take only from what is found, or with `upstream` that give only to it."""
        near, far = (self.sources, self.targets) if upstream else (self.targets, self.sources)
        found = seeds.copy()
        for _ in range(_LONGEST_CHAIN):
            undecided = candidates[near] & ~found[near]
            near, far = near[undecided], far[undecided]
            ready = near[~self.mark(near[~found[far]])[near]]
            if not len(ready):
                break
            found[ready] = True
        return found


def _base_name(body: Body, node: int) -> str:
    return body.names[node].rpartition("/")[2]


def _checks(body: Body, visible: Mask, flow: _DataEdges) -> Mask:
    """Asserts, with the guards that TensorFlow puts around them and the conditions that nothing else uses."""
    found = body.has_op(kinds.ASSERT) & visible
    if found.any() or (body.has_op(kinds.IF) & visible).any():
        for node in np.flatnonzero(body.has_op(kinds.GUARD) & visible).tolist():
            found[node] = "Assert/AssertGuard" in body.names[node]
    if not found.any():
        return found
    return flow.spread(found, body.has_op(kinds.CONDITION | kinds.SHAPE_ARITHMETIC | kinds.CONSTANT), upstream=True)


def _shape_arithmetic(body: Body, visible: Mask, flow: _DataEdges, checks: Mask) -> Mask:
    """Adds to the checks what is computed from sizes and constants alone, on its way to an op that takes data."""
    sources, targets = flow.sources, flow.targets
    constant, arithmetic = body.has_op(kinds.CONSTANT), body.has_op(kinds.SHAPE_ARITHMETIC)
    fixed = flow.spread(constant, arithmetic)
    derived = flow.spread(fixed | (body.has_op(kinds.SIZE_READ) & visible), arithmetic)
    sized = derived & ~fixed
    # Arithmetic on constants alone may be what the graph is about, unless it gives a shape or axes.
    gives_shape = (fixed & ~constant)[sources] & ~flow.is_first_input & body.has_op(kinds.TAKES_SHAPE)[targets]
    arrives = (sized[sources] & ~derived[targets]) | gives_shape
    # A size that nothing uses is a result, except for the slices that libraries leave lying about.
    ends = checks.copy()
    for node in np.flatnonzero(sized & ~flow.is_used).tolist():
        ends[node] |= bool(_UNNAMED_SLICE.fullmatch(_base_name(body, node)))
    folded = (derived & flow.is_used) | ends
    inner = folded[sources] & ~arrives & ~ends[sources]
    sources, targets = sources[inner], targets[inner]
    for _ in range(_LONGEST_CHAIN):
        needed = sources[~folded[targets] & folded[sources]]
        if not len(needed):
            return folded
        folded[needed] = False
    return checks


def _hosts(folded: Mask, sources: Indices, targets: Indices) -> Indices:
    """The first drawn node that each folded one leads to, or else one that it comes from."""
    itself = np.arange(len(folded), dtype=np.int32)
    hosts = np.where(folded, -1, itself)
    touching = folded[sources] | folded[targets]
    sources, targets = sources[touching][::-1], targets[touching][::-1]  # the last write to an index wins
    for _ in range(2 * _LONGEST_CHAIN):
        source_hosts, target_hosts = hosts[sources], hosts[targets]
        if (down := (source_hosts < 0) & (target_hosts >= 0)).any():
            hosts[sources[down]] = target_hosts[down]
        elif (up := (target_hosts < 0) & (source_hosts >= 0)).any():
            hosts[targets[up]] = source_hosts[up]
        else:
            break
        undecided = (source_hosts < 0) | (target_hosts < 0)
        sources, targets = sources[undecided], targets[undecided]
    return np.where(hosts < 0, itself, hosts)


def _pass_throughs(body: Body, shown: Mask) -> Mask:
    """An identity that somebody named, that ends the graph or that waits for something has a job, and stays."""
    edges, size = body.edges, len(body)
    found = body.has_op(kinds.IDENTITY)
    into = found[edges.targets]
    data = into & (edges.ports != CONTROL)
    found &= np.bincount(edges.targets[data], minlength=size) == 1
    found &= np.bincount(edges.sources[shown], minlength=size) > 0
    found[edges.targets[(data & ~shown) | (into & ~data & shown)]] = False
    # One that follows another stays if it is listed first, so that a broken graph's ring cannot fold into itself.
    found[edges.targets[data & found[edges.sources] & (edges.sources >= edges.targets)]] = False
    names = body.names
    for node in np.flatnonzero(found).tolist():
        found[node] = not names[node].endswith("/read") and bool(_UNNAMED_IDENTITY.fullmatch(_base_name(body, node)))
    return found
