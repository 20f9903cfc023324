"""A graph model: a frozen GraphDef as JSON, whose constants' values are in the shards."""

import base64
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf import json_format

from graphwidget.build import NodeBuilder, Output
from graphwidget.errors import GraphError
from graphwidget.formats.declaring import Terminals, declare_signature
from graphwidget.formats.tfjs.fused import unfuse
from graphwidget.formats.tfjs.shards import ShardedWeights
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.dtypes import dtype_name, numpy_dtype
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_shape, encode_tensor, listed_values, shape_text
from graphwidget.schema import protos

_DROPPED_INPUT = "unused_control_flow_input"  # the converter removes these nodes, and leaves their mentions
_FLOAT32_MAX = float(np.finfo("float32").max)
_MALFORMED = (json_format.Error, LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


def graph_model(empty: Model, stored: Mapping[str, Any], weights: ShardedWeights | None, note: str) -> Model:
    meta_graph = protos.MetaGraphDef()
    try:
        _read_graph(stored["modelTopology"], meta_graph.graph_def, weights)
        metadata = stored.get("userDefinedMetadata")
        signature = stored.get("signature") or (isinstance(metadata, dict) and metadata.get("signature")) or {}
        inputs = signature.get("inputs", {}).values()
        resources = {split_port(each["name"])[0]: each["resourceId"] for each in inputs if "resourceId" in each}
        terminals = _terminals(Model(meta_graph.graph_def, empty.origin), signature, resources)
        declare_signature(meta_graph, "serving_default", *terminals)
        if stored.get("modelInitializer"):
            initializer = _read_graph(stored["modelInitializer"], protos.GraphDef(), weights)
            made = (stored.get("initializerSignature") or {}).get("outputs", {}).values()
            sources = {each["resourceId"]: each["name"] for each in made if "resourceId" in each}
            _add_initializer(meta_graph, initializer, {name: sources[key] for name, key in resources.items()})
    except GraphError:
        raise
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")[:300]
        raise GraphError(f"{empty.origin.label} has a graph that cannot be read: {cause}.") from None
    origin = replace(empty.origin, weights_note=note)
    return replace(empty, graph_def=meta_graph.graph_def, meta_graph=meta_graph, origin=origin)


def _read_graph(stored: Any, graph_def: protos.GraphDef, weights: ShardedWeights | None) -> protos.GraphDef:
    json_format.ParseDict(_as_protobuf_json(stored), graph_def, ignore_unknown_fields=True)
    names = {node.name for node in graph_def.node}
    for node in graph_def.node:
        node.input[:] = [name for name in node.input if name[1:] in names or not name.startswith(f"^{_DROPPED_INPUT}")]
    _fill_constants(graph_def, graph_def.node, weights)
    unfuse(graph_def)
    for function in graph_def.library.function:
        _fill_constants(function, function.node_def, weights)
        unfuse(function)
    return graph_def


def _as_protobuf_json(value: Any, key: str = "", outer: str = "") -> Any:
    """Early converters wrote bytes as lists of numbers. The largest float32 is written rounded up, and is refused."""
    if isinstance(value, dict):
        return {name: _as_protobuf_json(each, name, key) for name, each in value.items()}
    if isinstance(value, list):
        if key == "s" and outer != "list":
            return base64.b64encode(bytes(value)).decode()
        return [_as_protobuf_json(each, key) for each in value]
    return max(-_FLOAT32_MAX, min(value, _FLOAT32_MAX)) if key == "f" and isinstance(value, float) else value


def _fill_constants(
    target: protos.GraphDef | protos.FunctionDef, nodes: Iterable[protos.NodeDef], weights: ShardedWeights | None
) -> None:
    builder = NodeBuilder(target)
    for node in [node for node in nodes if node.op in kinds.CONSTANT]:
        tensor = node.attr["value"].tensor
        dtype, shape = dtype_name(tensor.dtype or node.attr["dtype"].type), decode_shape(tensor.tensor_shape)
        count = math.prod(size or 0 for size in shape or ())
        if weights and node.name in weights.entries:
            found = weights.entries[node.name]
            has_shape = found.shape == shape or math.prod(found.shape) == count == 1
            if not has_shape or (found.dtype == "string") != (dtype == "string"):
                raise GraphError(
                    f'{weights.label} does not fit its graph: "{node.name}" must be {dtype} {shape_text(shape)}, '
                    f"but is listed as {found.dtype} {shape_text(found.shape)}."
                )
            with np.errstate(all="ignore"):  # TF.js has few dtypes: it keeps an int64 as an int32, for one
                tensor.CopyFrom(encode_tensor(weights.read(node.name).astype(numpy_dtype(dtype), copy=False), dtype))
        elif count and not tensor.tensor_content and not len(listed_values(tensor)):
            if weights:
                raise GraphError(f'{weights.label} does not fit its graph: it has nothing for "{node.name}".')
            # A constant with no values means zeros, and would run.
            after = [name[1:] for name in node.input]
            builder.define(node, "VariableV2", attrs={"dtype": dtype, "shape": shape}, after=after)
    if isinstance(target, protos.FunctionDef) and not weights:
        held = {f"{node.name}:output:0": f"{node.name}:ref:0" for node in nodes if node.op in kinds.VARIABLE}
        for node in nodes:
            node.input[:] = [held.get(name, name) for name in node.input]
        target.ret.update({key: held.get(name, name) for key, name in target.ret.items()})


def _terminals(model: Model, stored: Any, resources: Mapping[str, object]) -> tuple[Terminals, Terminals]:
    """Where the signature names none, they are the placeholders, and the nodes that nothing takes."""
    body, signature = model.body, json_format.ParseDict(stored, protos.SignatureDef(), ignore_unknown_fields=True)
    taken = {split_port(name.lstrip("^"))[0] for node in model.graph_def.node for name in node.input}
    sources = kinds.PLACEHOLDER | kinds.CONSTANT | kinds.VARIABLE
    usual = {
        "inputs": [node.name for node in model.graph_def.node if node.op in kinds.PLACEHOLDER and not node.input],
        "outputs": [node.name for node in model.graph_def.node if node.name not in taken and node.op not in sources],
    }
    sides = []
    for side, infos in (("inputs", signature.inputs), ("outputs", signature.outputs)):
        listed = {key: infos[key] for key in stored.get(side, ())}
        terminals = {}
        for key, info in (listed or {name: protos.TensorInfo(name=name) for name in usual[side]}).items():
            name, port = split_port(info.name)
            node = body.index.get(name)
            if name in resources or (name.startswith(_DROPPED_INPUT) and name not in taken):
                continue
            dtypes = [] if node is None else body.output_dtypes(node)[port:]
            if dtype := next(iter(dtypes), None) or (info.dtype and dtype_name(info.dtype)):
                declared = body.node_def(node).attr.get("shape") if node is not None and side == "inputs" else None
                shape = info.tensor_shape if info.HasField("tensor_shape") else declared.shape if declared else None
                terminals[key] = info.name, dtype, None if shape is None else decode_shape(shape)
        sides.append(terminals)
    return sides[0], sides[1]


def _add_initializer(meta_graph: protos.MetaGraphDef, initializer: protos.GraphDef, feeds: Mapping[str, str]) -> None:
    """From TensorFlow 1, the two graphs share their tables by name. From 2, it `feeds` them to placeholders."""
    graph_def = meta_graph.graph_def
    builder, own = NodeBuilder(graph_def), {node.name: node for node in graph_def.node}
    scope = f"{builder.unique_name('initializer')}/" if feeds else ""
    for node in initializer.node:
        if scope + node.name not in own:
            inputs = ["^" * name.startswith("^") + scope + name.lstrip("^") for name in node.input]
            builder.copy(scope + node.name, node.op, inputs, node.attr, node.device)
        if node.op in kinds.TABLE_FILL or node.op in kinds.CALL:
            meta_graph.collection_def["table_initializer"].node_list.value.append(scope + node.name)
    for name, source in feeds.items():
        builder.define(own[name], "Identity", [Output(scope + source, dtype_name(own[name].attr["dtype"].type))])
    known = {function.signature.name for function in graph_def.library.function}
    graph_def.library.function.extend(each for each in initializer.library.function if each.signature.name not in known)
