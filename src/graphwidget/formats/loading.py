"""Turns whatever the user names into a Model."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from graphwidget.errors import GraphError
from graphwidget.formats.disk import to_path
from graphwidget.formats.folders import path_choices
from graphwidget.formats.graph_files import bytes_choices
from graphwidget.formats.live import live_choices
from graphwidget.formats.pairing import named_checkpoint, with_weights, without_weights
from graphwidget.formats.saved_functions import with_saved_functions
from graphwidget.formats.sources import AskedWeights, Choice, Progress, likeliest, no_progress, tags_text
from graphwidget.model.model import Model, Origin
from graphwidget.schema import protos

__all__ = ["Progress", "load_model"]

_MOST_CHOICES_NAMED = 10


def load_model(
    source: Any,
    *,
    checkpoint: Any = None,
    tags: str | Iterable[str] | None = None,
    index: int | None = None,
    progress: Progress | None = None,
) -> Model:
    progress = progress or no_progress
    weights: AskedWeights = False
    if checkpoint is not False:
        weights = None if checkpoint is None or checkpoint is True else named_checkpoint(checkpoint)
    choices = _choices(source, progress)
    if tags is not None:
        choices, tagged = _find_tags(choices, tags, progress)
        if index not in (None, tagged):
            raise GraphError(f"`tags` chooses graph {tagged} and `index` graph {index}. Pass only one of them.")
        index = tagged
    return _open(choices, weights, likeliest(choices) if index is None else index, progress)


def _choices(source: Any, progress: Progress) -> list[Choice]:
    if isinstance(source, str | os.PathLike):
        return path_choices(to_path(source), progress)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes_choices(bytes(source), "the data", None, progress)
    return live_choices(source, progress)


def _find_tags(choices: list[Choice], tags: Any, progress: Progress) -> tuple[list[Choice], int]:
    """The graph with exactly these tags, or else the only one that has them all."""
    names = tags.split(",") if isinstance(tags, str) else list(tags) if isinstance(tags, Iterable) else [tags]
    if not all(isinstance(name, str) for name in names):
        raise GraphError(f'`tags` takes a string or a list of strings, such as "serve", not {tags!r}.')
    wanted = frozenset(filter(None, map(str.strip, names)))
    if all(choice.tags is None for choice in choices):  # a folder's graphs are not read until they are chosen
        graph = choices[0].read(progress)
        is_in_export = graph.kind.startswith("SavedModel") and graph.path is not None
        choices = _choices(graph.path, progress) if is_in_export else [Choice.of(graph), *choices[1:]]
    offered = {index: choice.tags for index, choice in enumerate(choices) if choice.tags is not None}
    if not offered:
        raise GraphError(f"{choices[0].label} has no tags: only a SavedModel or MetaGraph does. Leave `tags` out.")
    exact = [index for index, own in offered.items() if own == wanted]
    wider = [index for index, own in offered.items() if own > wanted]
    if exact or len(wider) == 1:
        return choices, (exact or wider)[0]
    listed = " or ".join(f"[{tags_text(own)}]" for own in offered.values())
    raise GraphError(f"No graph has exactly the tags [{tags_text(wanted)}]. Choose {listed}.")


def _position(choices: Sequence[Choice], index: Any) -> int:
    if isinstance(index, Integral) and not isinstance(index, bool) and -len(choices) <= int(index) < len(choices):
        return int(index) % len(choices)
    listed = ", ".join(f"{number} ({each.label})" for number, each in enumerate(choices[:_MOST_CHOICES_NAMED]))
    more = f", and so on up to {len(choices) - 1}" if len(choices) > _MOST_CHOICES_NAMED else ""
    raise GraphError(f"There is no graph with the index {index!r}. The choices are {listed}{more}.")


def _open(choices: Sequence[Choice], weights: AskedWeights, index: int, progress: Progress = no_progress) -> Model:
    index = _position(choices, index)
    graph = choices[index].read(progress)
    has_others = len(choices) > 1
    origin = Origin(
        graph.label,
        graph.kind,
        graph.path,
        graph.assets,
        choices=[choice.label for choice in choices] if has_others else (),
        index=index,
        reopen=partial(_open, choices, weights) if has_others else None,
    )
    if isinstance(graph.proto, protos.MetaGraphDef):
        graph_def, meta_graph = graph.proto.graph_def, graph.proto
    else:
        graph_def, meta_graph = graph.proto, None
    model = Model(graph_def, origin, meta_graph, file_warnings=graph.warnings, declared_layers=graph.declared_layers)
    if graph.complete:
        return graph.complete(model, weights)
    return with_saved_functions(without_weights(model) if weights is False else with_weights(model, graph, weights))
