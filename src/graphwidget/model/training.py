"""What a graph's structure says about its variables: which are trained, which are slots, and what initializes them."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Mask
from graphwidget.model.tensors import Shape

_STATISTICS_INPUTS = slice(3, 5)
_STATISTICS_NAME = re.compile(r"(moving|running)_(mean|var)|ExponentialMovingAverage")
_READING_OPS = kinds.PASS_THROUGH | kinds.READ


class Structure:
    """Variables are given and returned as nodes."""

    def __init__(self, body: Body, variables: Mapping[int, Shape]) -> None:
        self._body = body
        self._variables = variables

    def _variable_behind(self, node: int) -> int | None:
        source, _ = self._body.source_of((node, 0), _READING_OPS)
        return source if source in self._variables else None

    def _inputs_of(self, ops: frozenset[str], positions: slice = slice(1)) -> set[int | None]:
        edges = self._body.edges
        return {
            self._variable_behind(source)
            for node in self._body.nodes_with_op(ops)
            for source, _ in edges.data_inputs(node)[positions]
        }

    @cached_property
    def _updates(self) -> list[list[int | None]]:
        """For each optimizer op, the variable that it trains and then the others that it writes."""
        body, updates = self._body, []
        for node in body.nodes_with_op(kinds.OPTIMIZER_STEP):
            op_def = body.op_def(node)
            inputs = zip(body.edges.producers[node], op_def.input_arg if op_def else (), strict=False)
            updates.append(
                [self._variable_behind(each) for each, arg in inputs if arg.is_ref or arg.type == "resource"]
            )
        return [update for update in updates if update]

    def applied_slots(self) -> dict[int, int]:
        """The owner of each slot that an optimizer op writes."""
        return {
            slot: owner
            for owner, *slots in self._updates
            for slot in slots
            if owner is not None and slot is not None and slot != owner
        }

    def named_slots(self, candidates: Collection[int], optimizer_state: Collection[int]) -> dict[int, int]:
        """Slots of optimizers made of plain ops. Such a slot has its owner's shape, and a name built on its owner's.

        That is "[scope/]owner/slot", or also "scope/owner" for what is known to be `optimizer_state`.
        """
        slots = {}
        for slot in candidates:
            name = self._body.names[slot]
            stems = [name.rpartition("/")[0], name.partition("/")[2] if slot in optimizer_state else ""]
            for owner in (node for stem in stems for node in self._nodes_named_as_ending(stem)):
                if owner in self._variables and self._variables[owner] == self._variables[slot]:
                    slots[slot] = owner
                    break
        return slots

    def _nodes_named_as_ending(self, name: str) -> Iterator[int]:
        while name:
            if name in self._body.index:
                yield self._body.index[name]
            name = name.partition("/")[2]

    def trained(self, slots: Mapping[int, int]) -> set[int]:
        """The variables that an optimizer updates or, with none in the graph, that one could."""
        body = self._body
        owners = {owner for slot, owner in slots.items() if not _STATISTICS_NAME.search(body.names[slot])}
        updated = {update[0] for update in self._updates} | owners
        if updated:
            chosen = updated | self._inputs_of(kinds.SPARSE_DESCENT)
        else:
            state = self._inputs_of(kinds.ACCUMULATE) | self._inputs_of(kinds.BATCH_NORM, _STATISTICS_INPUTS)
            chosen = {node for node in self._variables.keys() - state if not _STATISTICS_NAME.search(body.names[node])}
        return {node for node in self._variables if node in chosen and node not in slots and self._is_real(node)}

    def _is_real(self, variable: int) -> bool:
        return str(self._body.attrs(variable).get("dtype")).startswith(("float", "bfloat", "complex"))

    def initializer(self, variable: int) -> int | None:
        """The assign op that TensorFlow made with the variable, or else the first whose value needs nothing."""
        body = self._body
        assigns = [
            node
            for node in body.edges.consumers[variable]
            if body.ops[node] in kinds.ASSIGN and body.edges.producers[node][0] == variable
        ]
        for node in assigns:
            if body.names[node] == f"{body.names[variable]}/Assign":
                return node
        for node in assigns:
            if not self._needs_input[body.edges.producers[node][1:]].any():
                return node
        return None

    @cached_property
    def _needs_input(self) -> Mask:
        outside = self._body.nodes_with_op(kinds.RESTORE | kinds.REQUIRED_PLACEHOLDER)
        return self._body.edges.consumers.reach([*outside, *self._variables, *self._body.ghosts])
