"""Finds the loops and conditions that TensorFlow 1 spells with Switch and Merge."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint
from graphwidget.onnx.writer import UnwritableError

Guard = tuple[Endpoint, int]
"""A predicate, and the value that it must have."""


@dataclass(frozen=True)
class Loop:
    entering: list[Endpoint]
    merges: list[int]
    first: list[Endpoint]
    following: list[Endpoint]
    """With `first`, the values of each Merge."""
    condition: Endpoint
    exits: dict[int, int]
    """Each Exit, with the position of its Merge."""


@dataclass(frozen=True)
class Condition:
    predicate: Endpoint
    if_true: Endpoint
    if_false: Endpoint


class Dataflow:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._inputs = body.edges.data_inputs

    def needs(self, node: int) -> list[Endpoint]:
        """What must be written before a node. A whole loop is written at an Exit, and a condition at its Merge."""
        op = self._body.ops[node]
        try:
            if op in kinds.EXIT:
                return self.loop(node).entering
            if op in kinds.MERGE:
                return self._outside(self.condition(node))
        except UnwritableError:  # raised again when the node is written
            return []
        return self._inputs(node)[: 1 if op in kinds.SWITCH else None]

    def loop(self, exit_node: int) -> Loop:
        if exit_node not in self._loops:
            raise UnwritableError("of a loop that is not in the usual form")
        return self._loops[exit_node]

    def condition(self, merge: int) -> Condition:
        inputs = self._inputs(merge)
        if len(inputs) == 2:
            for if_true, if_false in (inputs, inputs[::-1]):
                for predicate, side in sorted(self._guards_of(if_true, self._guards)):
                    if side and (predicate, 0) in self._guards_of(if_false, self._guards):
                        return Condition(predicate, if_true, if_false)
        raise UnwritableError("that does not join the two sides of one condition")

    def _outside(self, condition: Condition) -> list[Endpoint]:
        """What the branches take from around them."""
        sides = {(condition.predicate, 0), (condition.predicate, 1)}
        found, waiting = [condition.predicate], [condition.if_true, condition.if_false]
        seen = set(waiting)
        for tensor in waiting:
            if not sides & self._guards_of(tensor, self._guards):
                found.append(tensor)
                continue
            fresh = [each for each in self.needs(tensor[0]) if each not in seen]
            seen.update(fresh)
            waiting += fresh
        return found

    def _guards_of(self, tensor: Endpoint, guards: dict[int, frozenset[Guard]]) -> frozenset[Guard]:
        node, port = tensor
        own = guards.get(node, frozenset())
        if self._body.ops[node] not in kinds.SWITCH or port < 0:
            return own
        predicate = self._inputs(node)[1]
        return own | {(self._body.source_of(predicate, kinds.IDENTITY | kinds.SWITCH), port)}

    @cached_property
    def _guards(self) -> dict[int, frozenset[Guard]]:
        """What must hold for each node to run."""
        body, guards = self._body, dict[int, frozenset[Guard]]()
        for node in body.flow_order:
            is_merge = body.ops[node] in kinds.MERGE
            sources = self._inputs(node) if is_merge else body.edges.into(node)
            each = [self._guards_of(one, guards) for one in sources if body.ops[one[0]] not in kinds.NEXT_ITERATION]
            guards[node] = frozenset.intersection(*each) if is_merge and each else frozenset().union(*each)
        return guards

    @cached_property
    def _loops(self) -> dict[int, Loop]:
        """By each of their Exits."""
        body, enters = self._body, defaultdict(list)
        for enter in body.nodes_with_op(kinds.ENTER):
            enters[body.attrs(enter)["frame_name"]].append(enter)
        loops = filter(None, map(self._loop_of, enters.values()))
        return {exit_node: loop for loop in loops for exit_node in loop.exits}

    def _loop_of(self, enters: list[int]) -> Loop | None:
        body, first, following = self._body, {}, []
        for merge in body.nodes_with_op(kinds.MERGE):
            inputs = sorted(self._inputs(merge), key=lambda each: body.ops[each[0]] in kinds.NEXT_ITERATION)
            if len(inputs) == 2 and inputs[0][0] in enters and body.ops[inputs[1][0]] in kinds.NEXT_ITERATION:
                first[merge] = self._inputs(inputs[0][0])[0]
                following.append(inputs[1])
        merges, exits, conditions = list(first), {}, set()
        for exit_node in body.nodes_with_op(kinds.EXIT):
            switch = body.source_of(self._inputs(exit_node)[0], kinds.IDENTITY)[0]
            if body.ops[switch] in kinds.SWITCH and (merge := self._inputs(switch)[0][0]) in first:
                exits[exit_node] = merges.index(merge)
                conditions.add(self._inputs(switch)[1])
        if len(conditions) != 1:
            return None
        entering = [self._inputs(enter)[0] for enter in enters]
        return Loop(entering, merges, list(first.values()), following, conditions.pop(), exits)
