"""TensorFlow.js models: a JSON file with a GraphDef or a Keras config in it, and shards of weights beside it."""

from functools import partial
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphError
from graphwidget.formats.keras.containers import open_weights, parse_json
from graphwidget.formats.keras.model import KerasConfig, keras_model
from graphwidget.formats.sources import AskedWeights, SourceGraph
from graphwidget.formats.tfjs.graphs import graph_model
from graphwidget.formats.tfjs.shards import ShardedWeights
from graphwidget.model.model import Model
from graphwidget.schema import protos

_MAKER_KEYS = ("keras_version", "backend")


def tfjs_graph(stored: dict[str, Any], label: str, path: Path | None) -> SourceGraph:
    topology = stored["modelTopology"]
    topology = parse_json(topology, label) if isinstance(topology, str) else topology
    if isinstance(topology, dict) and "node" in topology:
        complete = partial(_complete_graph, {**stored, "modelTopology": topology})
        return SourceGraph(protos.GraphDef(), label, "TF.js graph model", path, complete=complete)
    config = topology.get("model_config", topology) if isinstance(topology, dict) else None
    if not isinstance(config, dict) or "class_name" not in config:
        raise GraphError(f"{label} is a TF.js file whose modelTopology is neither a graph nor a Keras config.")
    version, backend = (each if isinstance(each := topology.get(key), str) else None for key in _MAKER_KEYS)
    complete = partial(_complete_layers, stored, KerasConfig(config, version, backend, is_tfjs=True))
    return SourceGraph(protos.GraphDef(), label, "TF.js layers model", path, complete=complete)


def _complete_graph(stored: dict[str, Any], empty: Model, asked: AskedWeights) -> Model:
    if asked:
        raise GraphError(
            f"{empty.origin.label} is a TF.js graph model, whose weights are the shards that it lists. "
            "Leave `checkpoint=` out."
        )
    return graph_model(empty, stored, *_own_weights(stored, empty, asked))


def _complete_layers(stored: dict[str, Any], config: KerasConfig, empty: Model, asked: AskedWeights) -> Model:
    if asked:
        return keras_model(empty, config, open_weights(asked), f"Weights are from {asked.name}, as asked.")
    return keras_model(empty, config, *_own_weights(stored, empty, asked))


def _own_weights(stored: dict[str, Any], empty: Model, asked: AskedWeights) -> tuple[ShardedWeights | None, str]:
    """With a sentence on where they are from, or why there are none."""
    if asked is False:
        return None, "No weights were taken, as asked."
    if not stored.get("weightsManifest"):
        return None, "It lists no weights."
    if empty.origin.path is None:
        return None, "Its weights are in other files. Open it by its path to have them."
    weights = ShardedWeights(stored["weightsManifest"], empty.origin.path)
    return weights, "Weights are from the shards that it lists."
