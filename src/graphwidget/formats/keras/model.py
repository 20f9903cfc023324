"""Makes a Model of a Keras config and its weights."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from graphwidget.errors import GraphError
from graphwidget.formats.declaring import declare_signature
from graphwidget.formats.keras.binding import bind, layer_groups
from graphwidget.formats.keras.config import generation_of, read_model
from graphwidget.formats.keras.hdf5 import Hdf5File
from graphwidget.formats.keras.lowering import Lowering
from graphwidget.model import kinds
from graphwidget.model.declared_layers import DeclaredLayer, LayerConfig
from graphwidget.model.model import Model
from graphwidget.model.weights import BoundWeights, NoWeights, Source, Weights
from graphwidget.schema import protos


@dataclass(frozen=True)
class KerasConfig:
    stored: Any
    version: str | None = None
    backend: str | None = None
    read_asset: Callable[[str], bytes | None] = lambda _: None
    is_tfjs: bool = False


def keras_model(empty: Model, config: KerasConfig, stored: Weights | None, note: str) -> Model:
    """`empty` says where it came from."""
    label = empty.origin.label
    try:
        generation = generation_of(config.stored, config.version)
        root = read_model(config.stored, generation)
        if root.layers is None:
            raise GraphError(
                f"{label} holds a model of the class {root.kind}, whose layers are wired by Python code that the file "
                "lacks. Open what `model.export` writes, or pass the live model."
            )
        is_old = re.fullmatch(r"2\.[0-2]\.\d+", config.version or "") is not None
        lowering = Lowering(
            generation, _is_theano(config, generation, stored), is_old, config.is_tfjs, config.read_asset
        )
        outputs = lowering.lower(root)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        if isinstance(error, GraphError):
            raise
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise GraphError(f"{label} has a Keras config that cannot be read: {cause}.") from None
    weights: Weights = NoWeights()
    if stored is not None:
        bound = bind(lowering, stored)
        names = (node_def.name for node_def in lowering.graph_def.node if node_def.op == "VariableV2")
        weights = BoundWeights(bound, {name: Source(name) for name in names})
    meta_graph = _meta_graph(lowering)
    declare_signature(meta_graph, "serving_default", _typed(lowering.inputs), _typed(outputs))
    kind = f"{empty.origin.kind} (Keras {config.version or generation})"
    return replace(
        empty,
        graph_def=meta_graph.graph_def,
        meta_graph=meta_graph,
        weights=weights,
        layer_configs={each.scope: LayerConfig(each.layer.kind, each.layer.stored) for each in lowering.written},
        declared_layers=_declared(lowering),
        origin=replace(empty.origin, kind=kind, weights_note=note),
        file_warnings=[*empty.file_warnings, *_warnings(lowering)],
    )


def _declared(lowering: Lowering) -> list[DeclaredLayer]:
    """A model inside the model is listed as its own layers."""
    return [
        DeclaredLayer(
            each.scope, each.kind, each.outputs[0].name, each.scope, [other.node for other in each.outputs[1:]]
        )
        for each in lowering.written
        if each.outputs and each.kind not in ("input", "model")
    ]


def _typed(tensors: Any) -> dict[str, Any]:
    return {key: (each.name, each.dtype, each.shape) for key, each in tensors.items()}


def _is_theano(config: KerasConfig, generation: int, stored: Weights | None) -> bool:
    """Keras 1 does not say, but only TensorFlow ends the names of weights with ":0"."""
    backend = config.backend or (stored.attributes.get("", {}).get("backend") if isinstance(stored, Hdf5File) else None)
    if backend or generation > 1 or not isinstance(stored, Hdf5File):
        return backend == "theano"
    return not any(key.endswith(":0") for keys in (layer_groups(stored) or {}).values() for key in keys)


def _meta_graph(lowering: Lowering) -> protos.MetaGraphDef:
    meta_graph = protos.MetaGraphDef(graph_def=lowering.graph_def)
    fixed = {each.node_def.name for each in lowering.weights if each.place.is_frozen or not each.trainable}
    states = {each.node for each in lowering.states}
    for name in (node_def.name for node_def in lowering.graph_def.node if node_def.op == "VariableV2"):
        trainable = name not in fixed and name not in states
        described = protos.VariableDef(variable_name=f"{name}:0", trainable=trainable).SerializeToString()
        for key in ["local_variables"] if name in states else ["variables", *["trainable_variables"] * trainable]:
            meta_graph.collection_def[key].bytes_list.value.append(described)
    for name in (node_def.name for node_def in lowering.graph_def.node if node_def.op in kinds.TABLE_FILL):
        meta_graph.collection_def["table_initializer"].node_list.value.append(name)
    return meta_graph


def _warnings(lowering: Lowering) -> list[str]:
    halves = sorted(policy for policy in lowering.policies if "float16" in policy)
    return [f"Layers with the dtype policy {each} compute in float32 here, which is more exact." for each in halves]
