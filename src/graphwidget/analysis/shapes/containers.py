"""Follows what is written to TensorLists and TensorArrays, which often tells more than the shape that they declare.

A list carries it itself. For a TensorArray it travels on the flow tensor, which orders the reads after the writes.
"""

from collections.abc import Sequence
from dataclasses import replace

from graphwidget.analysis.shapes.knowledge import common_written, filled_in
from graphwidget.model import kinds
from graphwidget.ops.shapes import Known


def follow_elements(op: str, inputs: Sequence[Known], outputs: list[Known]) -> None:
    """Adds to the outputs that the op's shape rule gave. Raises IndexError if the node lacks an input."""
    if op in kinds.CONTAINER_MAKER:
        outputs[kinds.CONTAINER_MAKER[op]] = replace(outputs[kinds.CONTAINER_MAKER[op]], written=())
    elif op in kinds.CONTAINER_WRITER:
        container, value, axes = kinds.CONTAINER_WRITER[op]
        shape = inputs[value].shape
        before = () if container is None else inputs[container].written
        outputs[0] = replace(outputs[0], written=common_written(before, (shape and shape[axes:],)))
    else:
        container, axes = kinds.CONTAINER_READER[op]
        written = inputs[container].written
        if written and written[0] is not None:
            outputs[0] = filled_in(outputs[0], (None,) * axes + written[0])
