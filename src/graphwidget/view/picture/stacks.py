"""Folds siblings of the same structure, such as `layer_0` to `layer_124`, into one stack."""

import re
from collections.abc import Callable, Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from graphwidget.model import kinds
from graphwidget.view.picture import limits
from graphwidget.view.picture.boxes import Box, group_boxes
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.flow import Flow, Membership
from graphwidget.view.picture.wires import Wires

_NUMBER = re.compile(r"_?\d+")
_DIGITS = re.compile(r"(\d+)")
_END_OPS = kinds.PLACEHOLDER | kinds.ARGUMENT | kinds.RESULT


def stack_repeats(filtered: FilteredBody, boxes: list[Box], wires: Wires, depth: int) -> list[Box]:
    if len(boxes) < limits.FEWEST_STACKED_SCOPES:
        return boxes
    holder = Membership(boxes)
    flow = Flow.among(holder, wires)
    candidates = _candidates(filtered, boxes, structures_of(filtered, holder, wires), flow)
    stands_for = np.arange(len(boxes), dtype=np.int32)
    for group in candidates:
        stands_for[group] = group[0]
    stacked = np.arange(len(boxes), dtype=np.int32)
    result: list[Box | None] = list(boxes)
    for group in candidates:
        neighbours = {other for box in group for other in (*flow.predecessors[box], *flow.successors[box])}
        tangles = len(set(stands_for[list(neighbours)].tolist())) > max(limits.MOST_STACK_NEIGHBOURS, len(group) // 4)
        # Two stacks can make a false cycle that neither makes alone.
        if tangles or _is_reentered(Flow.of(flow.size, stacked[flow.sources], stacked[flow.targets]), group):
            continue
        stacked[group] = group[0]
        for position in group:
            result[position] = None
        result[group[0]] = _stack(filtered, [boxes[position] for position in group], depth)
    return [box for box in result if box is not None]


def _stack(filtered: FilteredBody, parts: list[Box], depth: int) -> Box:
    def in_counting_order(part: Box) -> list[tuple[int, str]]:
        return [(len(piece) if piece.isdigit() else 0, piece) for piece in _DIGITS.split(part.label)]

    first, last = min(parts, key=in_counting_order), max(parts, key=in_counting_order)
    return group_boxes("stack", f"{first.label} … {last.label}", parts, filtered, depth)


def _candidates(filtered: FilteredBody, boxes: list[Box], structures: list[int], flow: Flow) -> list[list[int]]:
    """Groups of boxes whose names differ only in their numbers, and whose ops and inner wiring are equal."""
    likenesses = [(_NUMBER.sub("", box.label), box.kind, structures[position]) for position, box in enumerate(boxes)]
    for position, box in enumerate(boxes):
        # The features of a table are alike whatever their names, if they all go to one place.
        is_input = box.node is not None and filtered.body.ops[box.node] in kinds.PLACEHOLDER
        if is_input and len(flow.successors[position]) == 1 and boxes[flow.successors[position][0]].callee:
            likenesses[position] = (f"to {flow.successors[position]}", box.kind, 0)

    def neighbourhood(position: int) -> Hashable:
        sides = (flow.predecessors[position], flow.successors[position])
        return tuple(frozenset(likenesses[other] for other in side) for side in sides)

    def large_groups(positions: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
        groups: dict[Hashable, list[int]] = {}
        for position in positions:
            groups.setdefault(key(position), []).append(position)
        large = [group for group in groups.values() if _is_enough(filtered, boxes, group)]
        return sorted(large, key=len, reverse=True)[: limits.MOST_STACK_CANDIDATES]

    found = []
    for group in large_groups(range(len(boxes)), likenesses.__getitem__):
        if not _is_reentered(flow, group):
            found.append(group)
        elif len(boxes) <= limits.MOST_ITEMS_UNFOLDED:
            # Alike boxes can play several parts, such as the Reshape before all layers and the one after each.
            found += [part for part in large_groups(group, neighbourhood) if not _is_reentered(flow, part)]
    return found[: limits.MOST_STACK_CANDIDATES]


def _is_enough(filtered: FilteredBody, boxes: list[Box], group: list[int]) -> bool:
    sample = boxes[group[0]]
    if sample.node is not None and filtered.body.ops[sample.node] in _END_OPS:
        return len(group) > limits.MOST_ENDS_BESIDE_SECTIONS
    if sample.kind == "call":
        return len(group) >= limits.FEWEST_STACKED_SCOPES and _call_equal_functions(filtered, boxes, group)
    return len(group) >= (limits.FEWEST_STACKED_SCOPES if sample.kind == "scope" else limits.FEWEST_STACKED_OPS)


def _call_equal_functions(filtered: FilteredBody, boxes: list[Box], group: list[int]) -> bool:
    functions = filtered.model.functions
    called = [filtered.body.callees(boxes[position].members[0]).values() for position in group]

    def outline(name: str) -> Hashable:
        # A SavedModel's signatures have the same ops, and differ only by name.
        return _NUMBER.sub("", name), tuple(functions[name].ops)

    return len({tuple(outline(name) for name in names if name in functions) for names in called}) == 1


def structures_of(filtered: FilteredBody, holder: Membership, wires: Wires) -> list[int]:
    """A hash per box, of its ops and of the ops at both ends of each edge inside it."""
    codes = filtered.body.op_codes.astype(np.uint64)
    inner = wires[holder[wires.source] == holder[wires.target]]
    hashes = np.zeros(holder.size, np.uint64)
    np.add.at(hashes, holder.positions, _scramble(codes[holder.nodes]))
    wiring = _scramble(_scramble(codes[inner.source]) + codes[inner.target]) + inner.slot.astype(np.uint64)
    np.add.at(hashes, holder[inner.target], _scramble(wiring))
    structures: list[int] = hashes.tolist()
    return structures


def _scramble(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    mixed = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    scrambled: NDArray[np.uint64] = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return scrambled


def _is_reentered(flow: Flow, group: list[int]) -> bool:
    """Whether a path leaves the group and comes back, which would look like a cycle once it is one box."""
    inside = set(group)
    reached = [other for box in group for other in flow.successors[box] if other not in inside]
    seen = set(reached)
    for box in reached:
        for other in flow.successors[box]:
            if other in inside:
                return True
            if other not in seen:
                seen.add(other)
                reached.append(other)
    return False
