"""Writes pinned shapes into the graph itself, so that a saved file keeps them."""

from dataclasses import replace

from graphwidget.analysis.shapes import shape_of
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.model import Model, editable_copy
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import encode_shape


def declare_pins(model: Model) -> Model:
    """Only a placeholder declares its shape. The result still has those pins that the graph does not then imply."""
    body, main = model.body, BodyInstance(model.body)
    declared = replace(editable_copy(model), pinned_shapes={})
    infos = [info for signature in declared.meta.signature_def.values() for info in signature.inputs.values()]
    pinned = {}
    for path in model.pinned_shapes:
        name, port = split_port(path)
        if (node := body.index.get(name)) is not None:
            shape = shape_of(model, main, node, port or 0)
            pinned[path] = node, port or 0, shape
            if body.ops[node] in kinds.PLACEHOLDER and not port:
                declared.graph_def.node[node].attr["shape"].shape.CopyFrom(encode_shape(shape))
                for info in (info for info in infos if info.name == path):
                    info.tensor_shape.CopyFrom(encode_shape(shape))
    main = BodyInstance(declared.body)
    implied = {path for path, (node, port, shape) in pinned.items() if shape_of(declared, main, node, port) == shape}
    return replace(
        declared, pinned_shapes={path: pin for path, pin in model.pinned_shapes.items() if path not in implied}
    )
