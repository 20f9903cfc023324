"""The inside of one box: its children and the edges between them. Each is worked out when it is first opened."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.roles import ROLES, Role
from graphwidget.model.edges import Indices
from graphwidget.view.picture import limits
from graphwidget.view.picture.blocks import outline
from graphwidget.view.picture.boxes import Box, split_by_name
from graphwidget.view.picture.chain import Border, Chain
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.flow import Flow, Membership
from graphwidget.view.picture.initial_values import absorb_initial_values
from graphwidget.view.picture.links import BORDER, Link, mark_hubs, merge_wires
from graphwidget.view.picture.sections import cut_into_sections
from graphwidget.view.picture.stacks import stack_repeats
from graphwidget.view.picture.wires import Crossing, Wires, no_crossing


@dataclass(frozen=True)
class Contents:
    """What a box holds, before it is arranged."""

    filtered: FilteredBody
    box: Box
    inner: Wires
    entering: Crossing
    leaving: Crossing
    depth: int = 0
    """How many boxes of its body are around it."""
    rows_around: float = 0
    """How much longer than its inside the picture is, with only the way to it open."""


class BoxInterior:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.filtered = contents.filtered
        self.boxes = _arrange(contents)
        self._holder = Membership(self.boxes)
        inner, entering, leaving = contents.inner, contents.entering, contents.leaving
        self._inner_holders = sources, targets = self._holder[inner.source], self._holder[inner.target]
        across = sources != targets
        parts = (inner[across], entering.wires, leaving.wires)
        self._wires = Wires(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        ins, outs = np.full_like(entering.gates, BORDER), np.full_like(leaving.gates, BORDER)
        self._sources = np.concatenate([sources[across], ins, self._holder[leaving.wires.source]])
        self._targets = np.concatenate([targets[across], self._holder[entering.wires.target], outs])
        gates = np.concatenate([np.zeros_like(sources[across]), entering.gates, leaving.gates])
        is_op = np.array([box.kind in ("op", "ghost", "call") for box in self.boxes] + [False])
        self.links, self._link_of = merge_wires(self._wires, self._sources, self._targets, gates, is_op[self._sources])
        if self.filtered.options["fold"]:
            mark_hubs(self.links, self.roles)

    @cached_property
    def roles(self) -> list[Role]:
        """The role of each box's own node, or else the commonest among the nodes that say most about it."""
        roles, ranks = self.filtered.roles, self.filtered.role_ranks

        def commonest(members: Indices) -> int:
            return int(np.bincount(roles[members[ranks[members] == ranks[members].min()]]).argmax())

        return [ROLES[commonest(np.array(box.members)) if box.node is None else roles[box.node]] for box in self.boxes]

    @cached_property
    def rows(self) -> int:
        ends = np.array([(link.source, link.target) for link in self.links], np.int32).reshape(-1, 2)
        sources, targets = ends[(ends != BORDER).all(axis=1)].T
        return max(Flow.of(len(self.boxes), sources, targets).depths(), default=0)

    def position_of(self, node: int) -> int:
        return int(self._holder[np.array([node], np.int32)][0])

    def totals(self, values: NDArray[np.generic]) -> list[float]:
        """Sums a number per node of the body into one per box."""
        return self.gathered_totals(self.filtered.gathered(values))

    def gathered_totals(self, values: NDArray[np.float64]) -> list[float]:
        totals: list[float] = np.bincount(self._holder.positions, values[self._holder.nodes], len(self.boxes)).tolist()
        return totals

    @cached_property
    def _gates(self) -> tuple[Indices, Indices]:
        source_gates = np.array([link.source_gate for link in self.links], np.int32)
        target_gates = np.array([link.target_gate for link in self.links], np.int32)
        return source_gates[self._link_of], target_gates[self._link_of]

    def contents_of(self, position: int) -> Contents:
        box = self.boxes[position]
        sources, targets = self._inner_holders
        entering, leaving = self._targets == position, self._sources == position
        return Contents(
            self.filtered,
            box,
            self.contents.inner[(sources == position) & (targets == position)],
            Crossing(self._wires[entering], self._gates[1][entering]),
            Crossing(self._wires[leaving], self._gates[0][leaving]),
            self.contents.depth + 1,
            self.contents.rows_around + self.rows - 1 + limits.ROWS_PER_FRAME,
        )


class CallInterior(BoxInterior):
    """The inside of a node that uses several functions, such as a loop's condition and body."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.filtered = contents.filtered
        (node,) = contents.box.members
        path = self.filtered.instance.path(node)
        self.boxes = [
            Box("call", attr, [node], scope=f"{path}:{attr}", callee=attr) for attr in self.filtered.callees(node)
        ]
        self.links = []
        for position, box in enumerate(self.boxes):
            self.links += _through(contents.entering, BORDER, position)
            if box.callee != "cond":  # its result steers the loop, and does not leave it
                self.links += _through(contents.leaving, position, BORDER)

    def gathered_totals(self, values: NDArray[np.float64]) -> list[float]:
        return [float(values[box.members[0]]) for box in self.boxes]

    def contents_of(self, position: int) -> Contents:
        contents = replace(self.contents, box=self.boxes[position])
        if contents.box.callee == "cond":
            contents = replace(contents, leaving=no_crossing(contents.inner))
        return contents


def _through(crossing: Crossing, source: int, target: int) -> list[Link]:
    gates, firsts = np.unique(crossing.gates, return_index=True)
    wires = crossing.wires[firsts.astype(np.int32)]
    columns = (gates.tolist(), wires.kind.tolist(), wires.origin.tolist(), wires.port.tolist())
    return [
        Link(source, target, kind, 1, (origin, port), gate, gate)
        for gate, kind, origin, port in zip(*columns, strict=True)
    ]


def _arrange(contents: Contents) -> list[Box]:
    filtered, box, wires = contents.filtered, contents.box, contents.inner
    fold = filtered.options["fold"]
    boxes = box.parts
    if box.kind not in ("stack", "section"):
        absorbed = {node for part in box.parts for node in part.members}
        own = [node for node in box.members if node not in absorbed] if absorbed else box.members
        boxes = split_by_name(filtered, own, box.name) + box.parts
        if fold:
            boxes = stack_repeats(filtered, absorb_initial_values(filtered, boxes, wires), wires, contents.depth)
    if box.kind != "section":  # a section's parts are a run of an order already
        boxes = [boxes[position] for position in Flow.between(boxes, wires).order()]
    most = limits.MOST_ITEMS_IN_STACK if box.kind == "stack" else limits.MOST_ITEMS
    length = limits.ITEMS_PER_SECTION
    if fold and _is_network(contents, boxes):
        count, stage = len(boxes), box.label if box.kind == "section" else None
        border = Border(contents.entering.wires.target, contents.leaving.wires.source)
        is_first_view = filtered.options["roles"] == ["model"]
        room = int(limits.MOST_ROWS + 0.5 - contents.rows_around) if is_first_view and not stage else limits.MOST_ROWS
        boxes = outline(Chain(filtered, boxes, wires, border), stage, max(room, limits.FEWEST_ROWS_IN_OUTLINE))
        if limits.MOST_ITEMS_IN_OUTLINE < len(boxes) < count and is_first_view:
            most, length = 0, min(length, math.ceil(len(boxes) / limits.SECTIONS_IN_OUTLINE))
    if len(boxes) > (most if fold else limits.MOST_ITEMS_UNFOLDED):
        boxes = cut_into_sections(filtered, boxes, wires, contents.depth, length, keep_ends=box.kind != "section")
    return boxes


def _is_network(contents: Contents, boxes: list[Box]) -> bool:
    """Whether the boxes are the layers of a network, rather than the ops of one layer."""
    box, is_core = contents.box, contents.filtered.is_core
    if box.kind == "stack" or not limits.FEWEST_BESIDE_LAYERS <= len(boxes) <= limits.MOST_ITEMS_UNFOLDED:
        return False
    cores = is_core[box.members].sum()
    if box.kind == "section":
        return len(boxes) > limits.MOST_ITEMS_IN_OUTLINE and cores >= limits.FEWEST_LAYERS
    is_top = contents.depth == 0 and not contents.filtered.instance.prefix
    is_large = cores >= limits.FEWEST_LAYERS - is_top and cores >= limits.NETWORK_SHARE * is_core.sum()
    return bool(is_large) or len(boxes) > limits.MOST_ITEMS
