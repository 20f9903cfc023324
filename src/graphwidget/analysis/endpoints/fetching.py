"""Finds the nodes that a run can always be asked for."""

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.edges import Mask
from graphwidget.model.model import Model


def fetchable(model: Model) -> Mask:
    """Not those in a loop, which have a value for each iteration, nor those in a branch, which may have none."""
    body = model.body
    ops, producers = body.ops, body.edges.producers
    depths = [0] * len(body)
    for node in () if (kinds.ENTER | kinds.SWITCH).isdisjoint(body.op_types) else body.flow_order:
        op, sources = ops[node], producers[node]
        depth = max(map(depths.__getitem__, sources), default=0)
        # A loop's own Switch and Merge open and close nothing.
        if op in kinds.ENTER or (op in kinds.SWITCH and all(ops[each] != "LoopCond" for each in sources)):
            depth += 1
        elif op in kinds.EXIT or (op in kinds.MERGE and all(ops[each] not in kinds.NEXT_ITERATION for each in sources)):
            depth -= 1
        depths[node] = max(depth, 0)
    return np.equal(depths, 0)
