"""The node that stands for a computation which the file does not hold."""

import json
import re
from collections.abc import Sequence

from graphwidget.build import Output
from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.model.declared_layers import OPAQUE_ATTR
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.tensors import Shape, encode_shape
from graphwidget.ops.shapes import Known
from graphwidget.schema import protos


def add_opaque(
    tracer: Tracer,
    kind: str,
    inputs: Sequence[Tensor],
    outputs: Sequence[tuple[str, Shape]],
    config: object,
    reason: str,
) -> tuple[protos.NodeDef, list[Tensor]]:
    """`outputs` has each one's dtype and shape."""
    builder, op = tracer.builder, re.sub(r"^_+|\W", "", kind, flags=re.ASCII) or "Layer"
    if catalogue_op_def(op) is not None:  # it must not be mistaken for TensorFlow's op
        op = f"Keras{op}"
    attrs = {
        "config": protos.AttrValue(s=json.dumps(config, default=str).encode()),
        OPAQUE_ATTR: protos.AttrValue(s=reason.encode(errors="replace")),
        "_output_shapes": protos.AttrValue(list={"shape": [encode_shape(shape) for _, shape in outputs]}),
    }
    node_def = builder.copy(builder.unique_name(op), op, [each.name for each in inputs], attrs)
    results = []
    for port, (dtype, shape) in enumerate(outputs):
        # This gives the tensor a dtype, so that it can be fed and cut at.
        output = builder.add("Identity", [Output(node_def.name + f":{port}" * bool(port), dtype)], name="output")
        results.append(Tensor(output.name, dtype, tracer, Known(shape)))
    return node_def, results
