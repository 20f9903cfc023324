"""Writes a frozen model with its signatures as a SavedModel."""

from pathlib import Path

from graphwidget.analysis.endpoints.signatures import component_names, signature_keys
from graphwidget.engines.runner import evaluator
from graphwidget.errors import GraphError, warn
from graphwidget.export.graphs import serialized
from graphwidget.formats.atomic import atomic_file, atomic_folder
from graphwidget.model.collections import ORDERED_TERMINALS
from graphwidget.model.library import all_nodes
from graphwidget.model.model import Model
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.rewrite import cut
from graphwidget.rewrite.cautions import some_names
from graphwidget.rewrite.inference import for_inference, is_for_inference
from graphwidget.schema import protos

_FILE = "saved_model.pb"


def write_saved_model(model: Model, path: Path, overwrite: bool) -> None:
    """The one file holds the weights too, so replacing it replaces the model, and nothing has to be deleted."""
    if overwrite and path.is_dir():
        if any(path.iterdir()) and not (path / _FILE).is_file():
            raise GraphError(f"{path} is a folder that holds no SavedModel, so it is left as it is. Choose another.")
        with atomic_file(path / _FILE, overwrite=True) as file:
            file.write(_content(model))
    elif overwrite and path.exists():
        raise GraphError(f"Cannot write {path}: a SavedModel is a folder, and this is a file. Choose another name.")
    else:
        with atomic_folder(path) as folder:
            (folder / "variables").mkdir()
            with atomic_file(folder / _FILE, overwrite=False) as file:
                file.write(_content(model))


def _content(model: Model) -> bytes:
    served = _served(model)
    ops = {node_def.op for node_def in all_nodes(served.graph_def)} - served.functions.keys()
    if foreign := sorted(op for op in ops if catalogue_op_def(op) is None):
        warn(f"TensorFlow does not come with {some_names(foreign)}, so it needs those ops added to load this model.")
    saved = protos.SavedModel(saved_model_schema_version=1)
    meta_graph = saved.meta_graphs.add(graph_def=served.graph_def)
    meta_graph.meta_info_def.tags.append("serve")
    meta_graph.meta_info_def.stripped_op_list.CopyFrom(served.meta.meta_info_def.stripped_op_list)
    for key in signature_keys(served):
        meta_graph.signature_def[key].CopyFrom(served.meta.signature_def[key])
    if ORDERED_TERMINALS in served.meta.collection_def:
        meta_graph.collection_def[ORDERED_TERMINALS].CopyFrom(served.meta.collection_def[ORDERED_TERMINALS])
    return serialized(saved)


def _served(model: Model) -> Model:
    if is_for_inference(model):
        return model
    if len(keys := signature_keys(model)) > 1:  # one may start where another has an inner tensor, so none is cut
        sides = [
            side
            for key in keys
            for side in (model.meta.signature_def[key].inputs, model.meta.signature_def[key].outputs)
        ]
        names = [name for side in sides for info in side.values() for name in component_names(info)]
        served = cut(model, names, [], evaluator, freeze=True)
    else:
        served = for_inference(model, None, [], {}, evaluator, must_fit=True)
    for caution in served.file_warnings:
        warn(caution)
    return served
