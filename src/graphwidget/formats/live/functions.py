"""A tf.function or a Keras model, as a graph that holds what the function captured."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from graphwidget.build import NodeBuilder, Output, constant_attrs
from graphwidget.build.names import UniqueNames
from graphwidget.errors import GraphError
from graphwidget.formats.live.sessions import copied_value
from graphwidget.formats.live.tables import copy_table
from graphwidget.formats.sources import Choice, Progress, SourceGraph
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import decode_shape
from graphwidget.model.weights import MemoryWeights
from graphwidget.schema import protos


def function_choices(tf: Any, function: Any, label: str | None = None) -> list[Choice]:
    """One choice per trace."""
    traces = [function]
    if hasattr(function, "get_concrete_function"):
        traces = _traces(function)
    name = label or getattr(function, "__name__", None) or traces[0].graph.name
    return [Choice(_trace_label(name, trace), partial(_read, tf, trace, name, "tf.function")) for trace in traces]


def _traces(function: Any) -> list[Any]:
    # TensorFlow has no public way to list the traces that earlier calls made.
    existing = (
        getattr(function, "concrete_functions", None) or getattr(function, "_list_all_concrete_functions", list)()
    )
    try:
        return list(existing) or [function.get_concrete_function()]
    except (TypeError, ValueError) as error:
        raise GraphError(
            "This tf.function has no graph yet. Call it once, give it an `input_signature`, "
            "or pass `function.get_concrete_function(...)`."
        ) from error


def _trace_label(name: str, trace: Any) -> str:
    arguments = trace.inputs[: len(trace.inputs) - len(trace.captured_inputs)]
    return f"{name}({', '.join(f'{each.dtype.name} {each.shape}' for each in arguments)})"


def keras_choices(tf: Any, model: Any) -> list[Choice]:
    """Traces the model for inference."""
    specs = _input_specs(tf, model)
    try:
        trace = tf.function(lambda inputs: model(inputs, training=False)).get_concrete_function(specs)
    except Exception as error:  # tracing runs the user's own code
        raise GraphError(f'TensorFlow could not trace the model "{model.name}": {error}') from error
    return [Choice(model.name, partial(_read, tf, trace, model.name, "Keras model", keras_model=model))]


def _output_names(model: Any, trace: Any) -> list[str]:
    """The keys of a dict of outputs, or else the names of the layers that give them."""
    results, count = trace.structured_outputs, len(trace.outputs)
    layers = [each.name for each in getattr(model, "layers", ())[-1:]] if type(model).__name__ == "Sequential" else []
    keys = sorted(map(str, results)) if isinstance(results, Mapping) else []
    numbered = [f"output_{place}" for place in range(count)]
    return next(
        names for names in (keys, getattr(model, "output_names", None) or layers, numbered) if len(names) == count
    )


def _name_variables(graph_def: protos.GraphDef, model: Any, trace: Any) -> dict[str, str]:
    """Tracing names a variable after the first op that reads it. Gives the new name for each old one."""
    own = {id(weight.handle): getattr(weight, "path", weight.name).removesuffix(":0") for weight in model.weights}
    unique = UniqueNames(node.name for node in graph_def.node)
    names = {
        placeholder.op.name: unique.take(_node_name(own[id(captured)]))
        for captured, placeholder in trace.graph.captures
        if id(captured) in own
    }
    for node in graph_def.node:
        node.name = names.get(node.name, node.name)
        node.input[:] = [names.get(source, source) for source in node.input]
    return names


def _node_name(name: str) -> str:
    """Keras allows more in a name than TensorFlow does."""
    return re.sub(r"[^A-Za-z0-9_./-]", "_", name).lstrip("_-/") or "unnamed"


def _input_specs(tf: Any, model: Any) -> Any:
    if inputs := getattr(model, "inputs", None):
        structure = getattr(model, "_inputs_struct", inputs[0] if len(inputs) == 1 else inputs)
        return tf.nest.map_structure(lambda each: tf.TensorSpec(each.shape, each.dtype, each.name), structure)
    shape = (model.get_build_config() or {}).get("input_shape")
    if shape and all(size is None or isinstance(size, int) for size in shape):
        return tf.TensorSpec([None, *shape[1:]], model.compute_dtype, "inputs")
    raise GraphError(
        f'The model "{model.name}" does not know its inputs. Call it once, start it with `keras.Input`, '
        "or pass `tf.function(model).get_concrete_function(...)`."
    )


def _read(tf: Any, trace: Any, label: str, kind: str, progress: Progress, keras_model: Any = None) -> SourceGraph:
    meta = protos.MetaGraphDef()
    meta.meta_info_def.tensorflow_version = tf.__version__
    meta.graph_def.MergeFromString(trace.graph.as_graph_def().SerializeToString())
    renamed = {} if keras_model is None else _name_variables(meta.graph_def, keras_model, trace)
    nodes = {node.name: node for node in meta.graph_def.node}
    builder = NodeBuilder(meta.graph_def)
    variables = {id(variable.handle): variable for variable in trace.variables}
    values: dict[str, Array] = {}
    warnings = []
    argument_count = len(trace.inputs) - len(trace.captured_inputs)
    for captured, placeholder in zip(trace.captured_inputs, trace.inputs[argument_count:], strict=True):
        node = nodes[renamed.get(placeholder.op.name, placeholder.op.name)]
        if not hasattr(captured, "numpy") or (not captured.dtype.is_numpy_compatible and id(captured) not in variables):
            if hasattr(captured, "numpy") and copy_table(tf, captured, meta, builder, node):
                continue
            warnings.append(f'"{node.name}" stands for a captured {captured.dtype.name}, which could not be copied.')
        elif id(captured) in variables:
            variable = variables[id(captured)]
            attrs = {"dtype": variable.dtype.name, "shape": decode_shape(_shape(variable)), "shared_name": node.name}
            builder.define(node, "VarHandleOp", attrs=attrs)
            _describe_variable(meta, node, variable)
            values[node.name] = copied_value(variable.numpy())
        else:
            value = protos.TensorProto.FromString(tf.make_tensor_proto(captured.numpy()).SerializeToString())
            builder.define(node, "Const", attrs=constant_attrs(value))
    signature = meta.signature_def["serving_default"]
    for tensor in trace.inputs[:argument_count]:
        signature.inputs[tensor.op.name].CopyFrom(_tensor_info(tensor.name, tensor))
    keys = [] if keras_model is None else _output_names(keras_model, trace)
    for place, tensor in enumerate(trace.outputs):
        key, name = tensor.op.name, tensor.name
        if keys:
            named = builder.add("Identity", [Output(name, tensor.dtype.name)], name=_node_name(keys[place])).name
            key, name = named if keys[place] in signature.outputs else keys[place], f"{named}:0"
        signature.outputs[key].CopyFrom(_tensor_info(name, tensor))
    weights = MemoryWeights(label, values) if values else None
    return SourceGraph(meta, label, kind, warnings=warnings, live_weights=weights)


def _tensor_info(name: str, tensor: Any) -> protos.TensorInfo:
    return protos.TensorInfo(name=name, dtype=tensor.dtype.as_datatype_enum, tensor_shape=_shape(tensor))


def _shape(tensor: Any) -> protos.TensorShapeProto:
    return protos.TensorShapeProto.FromString(tensor.shape.as_proto().SerializeToString())


def _describe_variable(meta: protos.MetaGraphDef, node: protos.NodeDef, variable: Any) -> None:
    described = protos.VariableDef(variable_name=f"{node.name}:0", is_resource=True, trainable=variable.trainable)
    for key in ("variables", "trainable_variables") if variable.trainable else ("variables",):
        meta.collection_def[key].bytes_list.value.append(described.SerializeToString())
