"""Gives a graph its weights. Broken weights never stop it from opening."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphError
from graphwidget.formats.checkpoint import checkpoint_prefix, open_checkpoint
from graphwidget.formats.disk import missing_path, reading, to_path
from graphwidget.formats.folders import CHECKPOINT_KIND, saved_model_file
from graphwidget.formats.graph_files import META_ENDING
from graphwidget.formats.sources import SourceGraph
from graphwidget.formats.training import is_state_file, latest_checkpoint
from graphwidget.model.model import Model
from graphwidget.model.object_graph import OBJECT_GRAPH_KEY
from graphwidget.model.variables import Variable, source_of
from graphwidget.model.weights import NoWeights, StoredTensor, Weights


def named_checkpoint(checkpoint: Any) -> Path:
    """The prefix that `checkpoint=` means: it may be a prefix, any of its files, a state file or a folder."""
    if not isinstance(checkpoint, str | os.PathLike):
        raise GraphError(f"`checkpoint` takes a path, None or False, not {type(checkpoint).__name__}.")
    path = to_path(checkpoint)
    if prefix := checkpoint_prefix(path) or checkpoint_prefix(Path(META_ENDING.sub("", str(path)))):
        return prefix
    if not os.path.exists(path):
        raise missing_path(path, "checkpoint")
    if os.path.isdir(path):
        prefix = checkpoint_prefix(path / "variables" / "variables") or latest_checkpoint(path)
    elif path == saved_model_file(path.parent):
        prefix = checkpoint_prefix(path.parent / "variables" / "variables")
    elif is_state_file(path):
        prefix = latest_checkpoint(path.parent, path)
    elif not META_ENDING.search(path.name):
        prefix = path  # opening it says what is wrong with it
    if prefix is None:
        raise GraphError(f"No checkpoint was found for {path}. Name the checkpoint's prefix or its .index file.")
    return prefix


def with_weights(model: Model, graph: SourceGraph, named: Path | None) -> Model:
    if named is not None:
        return _with_checkpoint(model, named, "as asked")
    if graph.live_weights is not None:
        return _noted(model, "The weights are a copy of the values at the time of loading.", graph.live_weights)
    if graph.held_weights is not None:
        return _noted(model, "Weights are from the same file.", graph.held_weights)
    own = graph.own_prefix and checkpoint_prefix(graph.own_prefix)
    latest = latest_checkpoint(graph.path.parent) if graph.path and graph.borrows_weights else None
    if latest is not None and latest != own and model.variables:
        borrowed = _with_checkpoint(model, latest, "the latest in the folder, whose variables match")
        if _variables_match(borrowed):
            return borrowed
        if not own and borrowed.weights.entries:
            note = f"The folder's latest checkpoint, {latest.name}, has other variables, so no weights were taken."
            return _noted(model, f"{note} Pass `checkpoint=` to use it anyway.")
        if not own:
            return borrowed
    if own:
        if graph.kind == CHECKPOINT_KIND:  # there is nothing else to show, so a fault is an error
            return _noted(model, f"Weights are from {own.name}.", _open(own))
        return _with_checkpoint(model, own, "saved with this graph")
    if graph.own_prefix is not None and graph.path is not None and model.meta.HasField("saver_def"):
        place = os.path.relpath(graph.own_prefix, graph.path.parent)
        return _noted(model, f"No checkpoint {place} is beside the graph. Pass `checkpoint=` to name its weights.")
    return model


def without_weights(model: Model) -> Model:
    return _noted(model, "No weights were taken, as asked.")


def _open(prefix: Path) -> Weights:
    with reading(prefix):
        return open_checkpoint(prefix)


def _noted(model: Model, note: str, weights: Weights | None = None) -> Model:
    origin = replace(model.origin, weights_note=note)
    return replace(model, origin=origin, weights=model.weights if weights is None else weights)


def _with_checkpoint(model: Model, prefix: Path, reason: str) -> Model:
    try:
        return _noted(model, f"Weights are from the checkpoint {prefix.name}, {reason}.", _open(prefix))
    except GraphError as error:
        note = f"The graph has no weights. {error}"
        return _noted(replace(model, file_warnings=[*model.file_warnings, note]), note)


class _Index(NoWeights):
    """What a checkpoint stores, less the object graph, which would have to be read from the data file."""

    def __init__(self, weights: Weights) -> None:
        self._entries = {key: stored for key, stored in weights.entries.items() if key != OBJECT_GRAPH_KEY}

    @property
    def entries(self) -> Mapping[str, StoredTensor]:
        return self._entries


def _variables_match(model: Model) -> bool:
    """Shared variables agree, and one side has them all: checkpoints omit local variables, and serving graphs slots."""
    is_object_based = OBJECT_GRAPH_KEY in model.weights.entries
    if is_object_based:
        model = replace(model, weights=_Index(model.weights))
    stored = model.weights.entries
    # `Variable.key` is also None when only the data file is missing, which is no mismatch.
    keys = {name: source.key for name, each in model.variables.items() if (source := source_of(each))}
    found = {name: key for name, key in keys.items() if key in stored}
    if not found and is_object_based:
        return _has_room_for_variables(model)
    if not found or not all(_agrees(model.variables[name], stored[key]) for name, key in found.items()):
        return False
    trainable = {name for name, variable in model.variables.items() if variable.trainable}
    has_every_trainable = bool(trainable) and trainable <= found.keys()
    has_no_others = stored.keys() <= set(found.values())
    return len(found) == len(model.variables) or has_every_trainable or has_no_others


def _has_room_for_variables(model: Model) -> bool:
    """Whether each weight could have a stored value of its own. Names pair them up when a value is first wanted."""
    variables = [each for each in model.variables.values() if each.trainable] or model.variables.values()
    wanted = Counter((each.dtype, each.shape) for each in variables)
    return wanted <= Counter((stored.dtype, stored.shape) for stored in model.weights.entries.values())


def _agrees(variable: Variable, stored: StoredTensor) -> bool:
    shape = tuple(variable.slice_info.full_shape) if variable.slice_info else variable.shape
    return variable.dtype == stored.dtype and (shape is None or None in shape or shape == stored.shape)
