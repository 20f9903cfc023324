"""The boxes of a scope as steps on the way of the data."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphwidget.analysis.roles import ROLES
from graphwidget.model import kinds
from graphwidget.model.edges import Indices, Mask
from graphwidget.view.picture.boxes import Box, reserved_path
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.flow import Flow, Membership
from graphwidget.view.picture.labels import block_name
from graphwidget.view.picture.messages import ItemKind
from graphwidget.view.picture.wires import Wires

_END_OPS = kinds.INPUT | kinds.ARGUMENT | kinds.RESULT

Group = tuple[list[int], Box]
"""Positions in a chain, and the box that replaces them."""


class Border(NamedTuple):
    """The nodes of a scope that take from outside it, and those that give to the outside."""

    entering: Indices
    leaving: Indices


class Chain:
    """The boxes of a scope in flow order. Only the model's are grouped, and the edges of the rest do not count."""

    def __init__(self, filtered: FilteredBody, boxes: list[Box], wires: Wires, border: Border) -> None:
        self.filtered, self.boxes, self.wires, self._border = filtered, boxes, wires, border
        self.holder = Membership(boxes)
        self.is_inner = len(border.entering) + len(border.leaving) > 0
        self.leaving: list[int] = np.unique(self.holder[border.leaving]).tolist()
        is_model = self.holds(filtered.roles == ROLES.index("model"))
        whole = Flow.among(self.holder, wires)
        kept = is_model[whole.sources] & is_model[whole.targets]
        self.flow = Flow(whole.size, whole.sources[kept], whole.targets[kept])
        self.has_core: list[bool] = (self.holds(filtered.is_core) & is_model).tolist()
        is_single = np.array([box.scope is None for box in boxes])
        is_last = np.bincount(self.flow.sources, minlength=len(boxes)) == 0
        is_last[self.leaving] = False
        is_last &= self.flow.successors.reach(np.flatnonzero(self.has_core).tolist()) | (not any(self.has_core))
        is_end = is_single & (self.holds(filtered.body.has_op(_END_OPS)) | is_last)
        self.free: list[int] = np.flatnonzero(is_model & ~is_end).tolist()
        """Those that may be grouped: the inputs and outputs stay in sight."""

    def holds(self, nodes: Mask) -> Mask:
        return np.bincount(self.holder.positions, nodes[self.holder.nodes], len(self.boxes)) > 0

    @cached_property
    def rows(self) -> int:
        return max(self.flow.depths())

    @cached_property
    def is_weight(self) -> list[bool]:
        """Whether each box only stores values, or prepares stored ones."""
        is_fed = self.holds(self.filtered.body.has_op(_END_OPS))
        is_fed[self.holder[self._border.entering]] = True
        found, predecessors = [False] * len(self.boxes), self.flow.predecessors
        for position in self.free:
            is_idle = not (is_fed[position] or self.has_core[position])
            found[position] = is_idle and all(found[other] for other in predecessors[position])
        return found

    def group(self, kind: ItemKind, label: str, parts: list[Box]) -> Box:
        """Groups inside one another can share their first member, but not their size too."""
        members = [node for part in parts for node in part.members]
        path = reserved_path(f"{'stack' if kind == 'stack' else 'block'}0{len(members)}", self.filtered, min(members))
        return Box(kind, label, members, scope=path, parts=parts)

    def block(self, positions: list[int], label: str = "") -> Box:
        parts = [self.boxes[position] for position in positions]
        return parts[0] if len(parts) == 1 else self.group("section", label or block_name(self.filtered, parts), parts)

    def with_groups(self, groups: list[Group]) -> "Chain":
        replaced = {position: box for positions, box in groups for position in positions}
        boxes = list(dict.fromkeys(replaced.get(position, box) for position, box in enumerate(self.boxes)))
        if not 1 < len(boxes) < len(self.boxes):
            return self
        return Chain(
            self.filtered, [boxes[at] for at in Flow.between(boxes, self.wires).order()], self.wires, self._border
        )
