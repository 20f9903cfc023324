"""Cuts a scope that has too many children into sections along its flow."""

import math
from itertools import pairwise

import numpy as np

from graphwidget.model import kinds
from graphwidget.view.picture import limits
from graphwidget.view.picture.boxes import Box, group_boxes
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.flow import Flow
from graphwidget.view.picture.labels import section_name
from graphwidget.view.picture.wires import DEPENDENCY, Wires

_INPUT_OPS = kinds.INPUT | kinds.ARGUMENT
_CUT_SLACK = 0.35  # how far from an even split a cut may move, as a share of one section


def cut_into_sections(
    filtered: FilteredBody, boxes: list[Box], wires: Wires, depth: int, length: int, keep_ends: bool
) -> list[Box]:
    """`boxes` are in flow order, so runs of them can never form a false cycle."""
    flow = Flow.between(boxes, wires)
    inputs, outputs = _ends(filtered, boxes, flow, wires) if keep_ends else ([], [])
    apart = {*inputs, *outputs}
    middle = [position for position in range(len(boxes)) if position not in apart]
    sections = []
    for start, end in pairwise([0, *_cuts(flow, middle, length), len(middle)]):
        parts = [boxes[position] for position in middle[start:end]]
        sections += (
            [group_boxes("section", section_name(filtered, parts), parts, filtered, depth)] if parts[1:] else parts
        )
    return [*(boxes[position] for position in inputs), *sections, *(boxes[position] for position in outputs)]


def _ends(filtered: FilteredBody, boxes: list[Box], flow: Flow, wires: Wires) -> tuple[list[int], list[int]]:
    """The inputs and the last results, which stay outside the sections."""
    takes_data = set(wires.target[wires.kind != DEPENDENCY].tolist())
    inputs, outputs = [], []
    for position in np.flatnonzero(np.bincount(flow.targets, minlength=flow.size) == 0).tolist():
        node = boxes[position].node
        if node is not None and filtered.body.ops[node] in _INPUT_OPS:
            inputs.append(position)
    for position in np.flatnonzero(np.bincount(flow.sources, minlength=flow.size) == 0).tolist():
        if flow.predecessors[position] and not takes_data.isdisjoint(boxes[position].members):
            outputs.append(position)
    most = limits.MOST_ENDS_BESIDE_SECTIONS
    return inputs[:most], outputs if len(outputs) <= most else []


def _cuts(flow: Flow, middle: list[int], wanted_length: int) -> list[int]:
    """Places near an even split that the fewest edges cross."""
    count = math.ceil(len(middle) / wanted_length) or 1
    if count > limits.MOST_SECTIONS:
        count = min(math.ceil(math.sqrt(count)), limits.MOST_SECTIONS)
    place = np.full(flow.size, -1)
    place[middle] = range(len(middle))
    first, last = np.sort([place[flow.sources], place[flow.targets]], axis=0)
    first, last = first[first >= 0], last[first >= 0]
    size = len(middle) + 1
    crossing = np.cumsum(np.bincount(first + 1, minlength=size) - np.bincount(last + 1, minlength=size))
    length = len(middle) / count
    cuts = []
    for even in np.arange(1, count) * length:
        near = np.arange(math.ceil(even - length * _CUT_SLACK), math.floor(even + length * _CUT_SLACK) + 1)
        cuts.append(int(near[np.lexsort((abs(near - even), crossing[near]))[0]]))
    return cuts
