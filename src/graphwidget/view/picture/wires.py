"""The graph's edges, as the picture needs them."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import CONTROL, Indices, Mask
from graphwidget.view.picture.messages import EdgeKind
from graphwidget.view.picture.plumbing import Routes

EDGE_KINDS: tuple[EdgeKind, ...] = get_args(EdgeKind)
DATA, REFERENCE, DEPENDENCY = range(3)
_MOST_WRITTEN_INPUTS = 8


@dataclass(frozen=True)
class Wires:
    """Parallel arrays, with one entry per edge."""

    source: Indices
    """The drawn node that it leaves; `origin` is the real one, which may be attached to it."""
    target: Indices
    origin: Indices
    port: Indices
    slot: Indices
    """Its position among the inputs of the real consumer."""
    kind: Indices
    closes_loop: Mask

    def __getitem__(self, chosen: Mask | Indices) -> "Wires":
        return Wires(*(column[chosen] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.source)


@dataclass(frozen=True)
class Crossing:
    """The wires that enter a box, or those that leave it, and the gate in its border that each goes through."""

    wires: Wires
    gates: Indices


def no_crossing(like: Wires) -> Crossing:
    nothing = np.zeros(0, np.int32)
    return Crossing(like[nothing], nothing)


def _written_inputs(body: Body, op: str) -> list[bool]:
    op_def = body.op_defs.get(op)
    is_writer = op in kinds.WRITE or op in kinds.OPTIMIZER_STEP
    writes = [arg.is_ref or (arg.type == "resource" and is_writer) for arg in (op_def.input_arg if op_def else ())]
    return [slot < len(writes) and writes[slot] for slot in range(_MOST_WRITTEN_INPUTS)] + [False]


def drawn_wires(body: Body, routes: Routes, owner: Indices) -> Wires:
    edges = body.edges
    first_edge = np.searchsorted(edges.targets, edges.targets).astype(np.int32)
    slot = np.arange(len(edges.targets), dtype=np.int32) - first_edge
    written = np.array([_written_inputs(body, op) for op in body.op_types], bool).reshape(-1, _MOST_WRITTEN_INPUTS + 1)
    writes = written[body.op_codes[edges.targets], np.minimum(slot, _MOST_WRITTEN_INPUTS)]
    kind = np.where(writes & body.has_op(kinds.VARIABLE)[edges.sources], REFERENCE, DATA).astype(np.int32)
    kind[edges.ports == CONTROL] = DEPENDENCY
    source, target = owner[routes.sources], owner[edges.targets]
    closes_loop = body.has_op(kinds.NEXT_ITERATION)[routes.sources]
    wires = Wires(source, target, routes.sources, routes.ports, slot, kind, closes_loop)
    # An attached node's other edges would look like its owner's. In loops, every constant has a control input.
    own = (source == routes.sources) & ((target == edges.targets) | (kind != DEPENDENCY))
    return wires[routes.shown & own & (source != target)]
