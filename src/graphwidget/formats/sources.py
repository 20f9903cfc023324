"""What every reader returns: the graphs that a source holds, before one is chosen and given its weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from graphwidget.model.declared_layers import DeclaredLayer
from graphwidget.model.model import Model
from graphwidget.model.weights import Weights
from graphwidget.schema import protos

Progress = Callable[[str, float | None], None]
"""Told what a long load is doing, and the fraction done if that is known."""

AskedWeights = Path | Literal[False] | None
"""What `checkpoint=` names: a file, no weights, or the usual ones."""

GraphProto = protos.GraphDef | protos.MetaGraphDef | protos.SavedModel


def no_progress(doing: str, fraction: float | None) -> None:
    pass


@dataclass(frozen=True)
class SourceGraph:
    proto: protos.GraphDef | protos.MetaGraphDef
    label: str
    kind: str
    path: Path | None = None
    warnings: Sequence[str] = ()
    assets: Path | None = None
    own_prefix: Path | None = None
    """Where the checkpoint that was saved with this graph would be."""
    borrows_weights: bool = False
    """Whether to take the latest checkpoint in the same folder, if its variables match."""
    live_weights: Weights | None = None
    held_weights: Weights | None = None
    """Those inside the graph's own file."""
    declared_layers: Sequence[DeclaredLayer] = ()
    complete: Callable[[Model, AskedWeights], Model] | None = None
    """For a format that pairs its own weights. It is given the Model of `proto`."""


@dataclass(frozen=True)
class Choice:
    """One of a source's graphs. Readers list the likeliest first, except for a SavedModel's, which keep their order."""

    label: str
    read: Callable[[Progress], SourceGraph]
    tags: frozenset[str] | None = None

    @classmethod
    def of(cls, graph: SourceGraph, label: str | None = None) -> "Choice":
        tags = frozenset(graph.proto.meta_info_def.tags) if isinstance(graph.proto, protos.MetaGraphDef) else None
        return cls(label or graph.label, lambda progress: graph, tags)


def likeliest(choices: Sequence[Choice]) -> int:
    """The plain serving graph if there is one, then any serving graph, then the first."""
    serving = [(len(each.tags), index) for index, each in enumerate(choices) if each.tags and "serve" in each.tags]
    return min(serving)[1] if serving else 0


def tags_text(tags: frozenset[str]) -> str:
    return ", ".join(sorted(tags)) or "no tags"
