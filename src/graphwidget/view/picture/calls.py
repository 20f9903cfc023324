"""Carries the edges of a call on to the arguments and results of its function."""

from dataclasses import replace

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.edges import Indices
from graphwidget.view.picture.arguments import own_inputs
from graphwidget.view.picture.boxes import Box
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.interior import Contents
from graphwidget.view.picture.wires import DEPENDENCY, Crossing, no_crossing
from graphwidget.view.picture.wrappers import Unwrapped


def whole_filtered(filtered: FilteredBody) -> Contents:
    box = Box("scope", "", np.flatnonzero(filtered.is_drawn).tolist())
    return Contents(filtered, box, filtered.wires, no_crossing(filtered.wires), no_crossing(filtered.wires))


def function_contents(call: Contents, called: Unwrapped) -> Contents:
    filtered = FilteredBody(call.filtered.model, called.instance, call.filtered.options)
    contents = replace(whole_filtered(filtered), rows_around=call.rows_around)
    skipped = own_inputs(call.filtered.body, call.box.members[0], call.box.callee or "")
    if skipped is None:
        return contents
    return replace(
        contents,
        entering=_carry_on(call.entering, call.entering.wires.slot - skipped, called.arguments, filtered),
        leaving=_carry_on(call.leaving, call.leaving.wires.port, called.results, filtered),
    )


def _carry_on(crossing: Crossing, positions: Indices, nodes: Indices, filtered: FilteredBody) -> Crossing:
    valid = (positions >= 0) & (positions < len(nodes)) & (crossing.wires.kind != DEPENDENCY)
    valid[valid] = nodes[positions[valid]] >= 0
    ends = nodes[positions[valid]]
    shown = filtered.visible[ends]
    wires, ends = crossing.wires[valid][shown], ends[shown]
    drawn = filtered.owner[ends]
    # An argument that is attached to a further call goes on to that call's function.
    edges = filtered.body.edges
    source_of = filtered.body.source_of
    producers = {
        owner: [source_of(each, kinds.IDENTITY)[0] for each in edges.into(owner)] for owner in set(drawn.tolist())
    }
    pairs = zip(ends.tolist(), drawn.tolist(), strict=True)
    slots = np.array([producers[owner].index(end) if end in producers[owner] else -1 for end, owner in pairs], np.int32)
    moved = replace(wires, source=drawn, target=drawn, origin=ends, port=np.zeros_like(ends), slot=slots)
    return Crossing(moved, crossing.gates[valid][shown])
