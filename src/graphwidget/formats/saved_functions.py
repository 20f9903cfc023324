"""Gives a SavedModel that has no signature one for each function that was saved with it, such as `__call__`."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from graphwidget.build import NodeBuilder, Output
from graphwidget.errors import GraphError
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.model import Extension, Model
from graphwidget.model.object_graph import object_finder
from graphwidget.model.tensors import decode_shape
from graphwidget.schema import protos

_MOST_FUNCTIONS = 20
_KERAS_INTERNALS = ("call_and_return_all_conditional_losses", "call_and_return_conditional_losses")


def with_saved_functions(model: Model) -> Model:
    """The file calls none of them, so each gets placeholders and a call that are named after it."""
    objects = model.meta.object_graph_def
    if not objects.nodes or any(not key.startswith("__saved_model_") for key in model.meta.signature_def):
        return model
    traces = list(_traces(objects))[:_MOST_FUNCTIONS]
    if not traces:
        return model
    meta_graph, captured = deepcopy(model.meta), _captured_tensors(model)
    builder, offered = NodeBuilder(meta_graph.graph_def, model.op_defs), []
    for key, function in traces:
        bound = objects.concrete_functions[function].bound_inputs
        if function in model.functions and all(each in captured for each in bound):
            try:
                signature = _add_call(model, builder, key, function, [captured[each] for each in bound])
            except GraphError:  # viewing must not fail
                continue
            meta_graph.signature_def[key].CopyFrom(signature)
            offered.append(key)
    if not offered:
        return model
    note = f"The file has no signature, so a call of each saved function was added: {', '.join(offered)}."
    origin = replace(model.origin, weights_note=f"{model.origin.weights_note} {note}".strip())
    extension = Extension(model.meta, meta_graph)
    return replace(model, graph_def=meta_graph.graph_def, meta_graph=meta_graph, origin=origin, extension=extension)


def _traces(objects: protos.SavedObjectGraph) -> Iterator[tuple[str, str]]:
    """A key and a function for each of those nearest the root. One traced for training gives way to one that is not."""
    level, seen = [("", 0)], {0}
    while level:
        children = [
            (path + child.local_name, child.node_id)
            for path, parent in level
            for child in objects.nodes[parent].children
            if 0 <= child.node_id < len(objects.nodes) and _is_public(child.local_name)
        ]
        found = {path: names for path, child in children if (names := _function_names(objects, child))}
        for path in sorted(found, key=lambda path: not path.endswith("__call__")):
            by_inputs: dict[tuple[bytes, ...], str] = {}
            for name in sorted(
                found[path], key=lambda name: any(each.bool_value for each in _arguments(objects, name))
            ):
                specs = (each for each in _arguments(objects, name) if each.HasField("tensor_spec_value"))
                by_inputs.setdefault(tuple(_type_of(each.tensor_spec_value) for each in specs), name)
            yield from ((f"{path}_{at}" if at else path, name) for at, name in enumerate(by_inputs.values()))
        level = [] if found else [(f"{path}.", child) for path, child in children if child not in seen]
        seen.update(child for _, child in children)


def _is_public(name: str) -> bool:
    return name == "__call__" or not (name.startswith("_") or name in _KERAS_INTERNALS)


def _type_of(spec: protos.TensorSpecProto) -> bytes:
    return protos.TensorSpecProto(dtype=spec.dtype, shape=spec.shape).SerializeToString()


def _function_names(objects: protos.SavedObjectGraph, position: int) -> list[str]:
    saved = objects.nodes[position]
    names = [*saved.function.concrete_functions, saved.bare_concrete_function.concrete_function_name]
    return [name for name in names if name in objects.concrete_functions]


def _arguments(objects: protos.SavedObjectGraph, function: str) -> list[protos.StructuredValue]:
    return [value for _, value in _leaves(objects.concrete_functions[function].canonicalized_input_signature)]


def _leaves(root: protos.StructuredValue) -> Iterator[tuple[str, protos.StructuredValue]]:
    """In the order of tf.nest, each with the nearest key or field name around it."""
    waiting = [("", root)]
    while waiting:
        key, value = waiting.pop()
        if value.WhichOneof("kind") not in ("list_value", "tuple_value", "dict_value", "named_tuple_value"):
            yield key, value
        listed = [("", each) for each in (*value.list_value.values, *value.tuple_value.values)]
        named = [(pair.key, pair.value) for pair in value.named_tuple_value.values]
        waiting += reversed([*listed, *named, *sorted(value.dict_value.fields.items())])


def _captured_tensors(model: Model) -> dict[int, str]:
    """The tensor of the main graph that stands for each saved object that a function can capture."""
    body, objects, found = model.body, model.meta.object_graph_def, dict[int, str]()
    for node in range(body.size):  # tables are known only from the calls that fill them
        for function in set(body.callees(node).values()).intersection(objects.concrete_functions):
            bound, given = objects.concrete_functions[function].bound_inputs, body.edges.data_inputs(node)
            found |= {each: body.tensor_name(source) for each, source in zip(bound[::-1], given[::-1], strict=False)}
    find = object_finder(objects)
    by_name = {body.attrs(each.node).get("shared_name"): each.name for each in model.variables.values()}
    assets = [asset.tensor_info.name for asset in model.meta.asset_file_def]
    uses = Counter(saved.variable.name for saved in objects.nodes)
    for position, saved in enumerate(objects.nodes):
        if saved.constant.operation in body.index:
            found[position] = saved.constant.operation
        elif saved.HasField("asset") and 0 <= saved.asset.asset_file_def_index < len(assets):
            found[position] = assets[saved.asset.asset_file_def_index]
        elif saved.variable.name in by_name and uses[saved.variable.name] == 1:
            found.setdefault(position, by_name[saved.variable.name])
    return found | {find(each.key): each.name for each in model.variables.values() if each.key}


def _add_call(model: Model, builder: NodeBuilder, key: str, function: str, captured: list[str]) -> protos.SignatureDef:
    body, saved = model.functions[function], model.meta.object_graph_def.concrete_functions[function]
    dtypes = [str(body.output_dtypes(node)[0]) for node in body.arguments]
    count, signature = len(dtypes) - len(captured), protos.SignatureDef(method_name="tensorflow/serving/predict")
    if count < 0:
        raise GraphError(f"The {body.label} takes fewer arguments than it captures.")
    inputs = [Output(name.removesuffix(":0"), dtype) for name, dtype in zip(captured, dtypes[count:], strict=True)]
    specs = _specs(saved.canonicalized_input_signature, [body.names[node] for node in body.arguments[:count]], True)
    results = _specs(saved.output_signature, [f"output_{at}" for at in range(len(body.results))], False)
    stem = key.replace("__", "") or "call"
    for at, (name, spec) in enumerate(specs.items()):
        attrs = {"dtype": dtypes[at], "shape": decode_shape(spec.shape)}
        inputs.insert(at, builder.add("Placeholder", attrs=attrs, name=f"{stem}_{body.names[body.arguments[at]]}")[0])
        signature.inputs[name].CopyFrom(
            protos.TensorInfo(name=f"{inputs[at].name}:0", dtype=spec.dtype, tensor_shape=spec.shape)
        )
    assert body.function is not None
    types = [arg.type for arg in body.function.signature.output_arg]
    call_attrs = {"f": function, "Tout": list(map(dtype_name, types))}
    call = builder.add("StatefulPartitionedCall", [inputs], call_attrs, name=stem)
    for port, (name, spec) in enumerate(results.items()):
        info = protos.TensorInfo(name=f"{call.name}:{port}", dtype=types[port], tensor_shape=spec.shape)
        signature.outputs[name].CopyFrom(info)
    return signature


def _specs(
    structure: protos.StructuredValue, defaults: list[str], has_names: bool
) -> dict[str, protos.TensorSpecProto]:
    """By key. A sparse or ragged tensor is several, of which the structure says nothing."""
    specs = [(key, each.tensor_spec_value) for key, each in _leaves(structure) if each.HasField("tensor_spec_value")]
    if len(specs) != len(defaults):
        return {name: protos.TensorSpecProto(shape={"unknown_rank": True}) for name in defaults}
    keys = [key or (spec.name if has_names else "") or name for (key, spec), name in zip(specs, defaults, strict=True)]
    return {key: spec for key, (_, spec) in zip(keys if len(set(keys)) == len(keys) else defaults, specs, strict=True)}
