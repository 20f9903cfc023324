"""For formats that know their model's inputs and outputs."""

from collections.abc import Mapping

from graphwidget.model.collections import ORDERED_TERMINALS
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.tensors import Shape, encode_shape
from graphwidget.schema import protos

Terminals = Mapping[str, tuple[str, str, Shape]]
"""A tensor's name, dtype and shape by its key, in the model's own order."""


def declare_signature(meta_graph: protos.MetaGraphDef, key: str, inputs: Terminals, outputs: Terminals) -> None:
    signature = meta_graph.signature_def[key]
    signature.method_name = "tensorflow/serving/predict"
    for infos, terminals in ((signature.inputs, inputs), (signature.outputs, outputs)):
        for alias, (name, dtype, shape) in terminals.items():
            tensor = name if ":" in name else f"{name}:0"
            infos[alias].CopyFrom(
                protos.TensorInfo(name=tensor, dtype=dtype_number(dtype), tensor_shape=encode_shape(shape))
            )
            meta_graph.collection_def[ORDERED_TERMINALS].node_list.value.append(tensor)
