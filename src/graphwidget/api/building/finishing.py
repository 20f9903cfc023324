"""Makes a model of what a builder holds: a copy of its nodes with `init`, a saver, the collections and the weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphwidget.api.building.contents import Contents
from graphwidget.api.building.values import Value, Written
from graphwidget.build import NodeBuilder, Output
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.collections import ORDERED_TERMINALS, VARIABLE_KEYS
from graphwidget.model.model import BUILT, Model, Origin
from graphwidget.model.variables import Variable, rebind_weights, source_of
from graphwidget.model.weights import BoundWeights
from graphwidget.rewrite.values import with_values
from graphwidget.schema import protos


def finished_model(contents: Contents) -> Model:
    base, meta = contents.base, protos.MetaGraphDef()
    meta.CopyFrom(base.meta)
    meta.graph_def.CopyFrom(contents.writer.graph_def)
    _write_collections(contents, meta)
    origin = Origin(base.origin.label, BUILT, assets=base.origin.assets)
    weights = rebind_weights(base.weights, dict(base.variables))
    model = Model(meta.graph_def, origin, meta, weights, (), base.pinned_shapes, layer_configs=base.layer_configs)
    if any(each.trainable for each in contents.declared.values()):
        _forget_old_ends(meta)
    else:
        model = replace(model, declared_layers=base.declared_layers)
    if contents.arrays:
        model = replace(with_values(model, contents.arrays), origin=origin)
    if isinstance(model.weights, BoundWeights):
        unstored = {name for name, each in base.variables.items() if each.key is None and each.problem is None}
        unstored |= contents.declared.keys() - contents.arrays.keys()
        model = replace(model, weights=BoundWeights(model.weights, model.weights.sources, unstored))
    if contents.declared or (base.variables and not meta.HasField("saver_def")):
        variables = [each for each in model.variables.values() if _is_saved(contents, each)]
        handles = {each.name for each in variables if model.body.ops[each.node] not in kinds.REF_VARIABLE}
        builder = NodeBuilder(meta.graph_def)
        initializers = [model.body.names[each.initializer] for each in variables if each.initializer is not None]
        if initializers:
            builder.add("NoOp", name="init", after=initializers)
        meta.saver_def.CopyFrom(_add_saver(builder, variables, handles))
    return replace(model)


def _forget_old_ends(meta: protos.MetaGraphDef) -> None:
    """With new weights it is another model. The old signatures would hide its head, and be exported in its place."""
    meta.collection_def.pop(ORDERED_TERMINALS, None)
    for key in [key for key in meta.signature_def if not key.startswith("__saved_model_")]:
        del meta.signature_def[key]


def _is_saved(contents: Contents, variable: Variable) -> bool:
    """Local variables are not."""
    return variable.name in contents.declared or variable.key is not None or variable.name in _global_names(contents)


def _global_names(contents: Contents) -> dict[str, protos.VariableDef]:
    return contents.base.derive(_described_variables)


def _described_variables(base: Model) -> dict[str, protos.VariableDef]:
    """The inherited ones as a collection describes them, even if the file has none."""
    listed = [
        protos.VariableDef(variable_name=item) if isinstance(item, str) else item
        for item in base.collection("variables")
    ]
    found = {split_port(each.variable_name)[0]: each for each in listed if isinstance(each, protos.VariableDef)}
    for name, variable in base.variables.items():
        is_saved = variable.key is not None or variable.problem is not None or not (listed or base.weights.entries)
        if name not in found and (variable.trainable or is_saved):
            found[name] = protos.VariableDef(variable_name=f"{name}:0")
    return {name: each for name, each in found.items() if name in base.variables}


def _write_collections(contents: Contents, meta: protos.MetaGraphDef) -> None:
    described = _global_names(contents) | contents.declared
    if described:
        trainable = set(contents.trainable_names())
        # TensorFlow cannot import the description of a variable that has no initializer, but it can import names.
        are_whole = all(each.initializer_name for each in described.values())
        for key, names in (("variables", described.keys()), ("trainable_variables", trainable)):
            meta.collection_def.pop(key, None)
            for each in (each for name, each in described.items() if name in names):
                _append(meta.collection_def[key], each if are_whole else Written(each.variable_name, "", None))
    for key, item in contents.collected.values():
        is_described = key in VARIABLE_KEYS and isinstance(item, Value) and item.node in contents.declared
        is_named = meta.collection_def[key].HasField("node_list")
        _append(meta.collection_def[key], described[item.node] if is_described and not is_named else item)


def _append(collection: protos.CollectionDef, item: Any) -> None:
    if isinstance(item, Value | Written):
        collection.node_list.value.append(item.tensor_name if isinstance(item, Value) else item.name)
    elif isinstance(item, protos.VariableDef):
        collection.bytes_list.value.append(item.SerializeToString())
    elif isinstance(item, bytes):
        collection.bytes_list.value.append(item)
    elif isinstance(item, int):
        collection.int64_list.value.append(item)
    else:
        collection.float_list.value.append(item)


def _add_saver(builder: NodeBuilder, variables: Sequence[Variable], handles: set[str]) -> protos.SaverDef:
    """An inherited variable keeps its key, so the new checkpoints also fit the old graph."""
    places = {each.name: _place(each) for each in variables}
    variables = sorted(variables, key=lambda each: places[each.name])
    keys, slices = (np.array([places[each.name][part] for each in variables], object) for part in (0, 1))
    dtypes = [str(each.dtype) for each in variables]
    holders = [Output(each.name, "resource" if each.name in handles else str(each.dtype)) for each in variables]
    with builder.scope("save"):
        default = builder.add("PlaceholderWithDefault", ["model"], {"shape": ()}, name="filename")[0]
        file = builder.add("PlaceholderWithDefault", [default], {"shape": ()}, name="Const")[0]
        values = [
            builder.add("ReadVariableOp", [holder], {"dtype": dtype})[0] if holder.name in handles else holder
            for holder, dtype in zip(holders, dtypes, strict=True)
        ]
        saved = builder.add("SaveV2", [file, keys, slices, values])
        done = builder.add("Identity", [file], name="control_dependency", after=[saved.name])[0]
        restored = builder.add("RestoreV2", [file, keys, slices], {"dtypes": dtypes}).outputs
        assigns = [
            builder.add("AssignVariableOp" if holder.name in handles else "Assign", [holder, value]).name
            for holder, value in zip(holders, restored, strict=True)
        ]
        restore = builder.add("NoOp", name="restore_all", after=assigns)
    return protos.SaverDef(
        filename_tensor_name=file.tensor_name,
        save_tensor_name=done.tensor_name,
        restore_op_name=restore.name,
        max_to_keep=5,
        keep_checkpoint_every_n_hours=10_000,
        version="V2",
    )


def _place(variable: Variable) -> tuple[str, str]:
    """Its key in a checkpoint, and which slice of that it is."""
    if (source := source_of(variable)) is None:
        return variable.name, ""
    if source.region is None or source.full_shape is None:
        return source.key, ""
    spans = ":".join(f"{start},{size}" for start, size in zip(source.region.offset, source.region.shape, strict=True))
    return source.key, f"{' '.join(map(str, source.full_shape))} {spans}"
