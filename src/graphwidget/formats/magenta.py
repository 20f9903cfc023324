"""Magenta's bundles (.mag), which hold a MetaGraph and a V1 checkpoint in one message."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.formats.binary import holds_meta_graph, parse_binary
from graphwidget.formats.checkpoint.slice_tables import SliceTables
from graphwidget.formats.sources import SourceGraph
from graphwidget.formats.wire import DELIMITED, WireField, wire_fields
from graphwidget.schema import protos

_CHECKPOINT, _META_GRAPH = 2, 3
_MOST_FIELDS = 64


def _fields(data: bytes | memoryview, number: int) -> list[WireField]:
    return [field for field in islice(wire_fields(memoryview(data)), _MOST_FIELDS) if field[:2] == (number, DELIMITED)]


def is_bundle(data: bytes | memoryview) -> bool:
    return any(holds_meta_graph(field.payload) for field in _fields(data, _META_GRAPH))


def read_bundle(data: bytes, label: str, path: Path | None) -> SourceGraph:
    stored = _fields(data, _META_GRAPH)[-1]
    if stored.missing:
        raise GraphError(f"{label} is a truncated Magenta bundle. Copy or download it again.")
    graph = SourceGraph(parse_binary(stored.payload, protos.MetaGraphDef, label), label, "Magenta bundle", path)
    if not (shards := [bytes(field.payload) for field in _fields(data, _CHECKPOINT)]):
        return graph
    try:
        return replace(graph, held_weights=SliceTables(path or Path(label), shards))
    except GraphError as error:
        return replace(graph, warnings=[f"The graph has no weights. {error}"])
