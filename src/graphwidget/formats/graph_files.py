"""The graphs in one file or one string of bytes, told apart by content."""

import os
import re
from dataclasses import replace
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.formats.binary import parse_binary_graph
from graphwidget.formats.disk import GZIP_MAGIC, HEAD_BYTES, check_size, gunzip, map_whole, read_head, read_whole
from graphwidget.formats.events import HOW_TO_LOG, EventFile
from graphwidget.formats.family import family_choices
from graphwidget.formats.magenta import is_bundle, read_bundle
from graphwidget.formats.records import is_record_file
from graphwidget.formats.refusals import refuse_other_formats
from graphwidget.formats.sources import Choice, GraphProto, Progress, SourceGraph, tags_text
from graphwidget.formats.text.graphs import parse_text_graph
from graphwidget.schema import protos

# Every binary graph has one of these within its first node. A DOS end-of-file mark (0x1A) proves nothing.
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19]")
_LEAST_MAPPED_BYTES = 50_000_000
META_ENDING = re.compile(r"\.meta(\.pbtxt|\.txt|\.pb|txt)?(\.gz)?$", re.IGNORECASE)


def is_text(head: bytes) -> bool:
    return not _CONTROL_CHARACTER.search(head)


def file_choices(path: Path, progress: Progress) -> list[Choice]:
    head = read_head(path)
    if is_record_file(head):
        return _event_choices(EventFile(path, path.name, path), progress)
    if choices := family_choices(head, path, path.name, path):
        return choices
    if not head.startswith(GZIP_MAGIC):
        refuse_other_formats(head, path.name, path)
    progress(f"Reading {path.name}", None)
    is_large_binary = path.stat().st_size >= _LEAST_MAPPED_BYTES and not (head.startswith(GZIP_MAGIC) or is_text(head))
    if is_large_binary and not is_bundle(map_whole(path)):
        return proto_choices(_parse_mapped(path), path.name, path, "", [])
    return bytes_choices(read_whole(path), path.name, path, progress)


def _parse_mapped(path: Path) -> GraphProto:
    try:
        return parse_binary_graph(map_whole(path), path.name)
    except GraphError as error:
        message = str(error)
    # A notebook keeps the last traceback, whose frames would keep the file mapped. Windows then locks it.
    raise GraphError(message)


def bytes_choices(data: bytes, label: str, path: Path | None, progress: Progress) -> list[Choice]:
    notes = []
    if data.startswith(GZIP_MAGIC) and not is_record_file(data):
        data = gunzip(data, label, progress)
        notes.append("gzipped")
    if is_record_file(data):
        return _event_choices(EventFile(data, label, path), progress)
    head = data[:HEAD_BYTES]
    if choices := family_choices(head, data, label, path):
        return choices
    refuse_other_formats(head, label, data)
    check_size(len(data), label)
    progress(f"Parsing {label}", None)
    if is_text(head):
        proto, warnings = parse_text_graph(data, label, progress)
        notes.insert(0, "text")
    elif is_bundle(data):
        return [Choice.of(read_bundle(data, label, path))]
    else:
        proto, warnings = parse_binary_graph(data, label), []
    return proto_choices(proto, label, path, f" ({', '.join(notes)})" if notes else "", warnings)


def proto_choices(proto: GraphProto, label: str, path: Path | None, form: str, warnings: list[str]) -> list[Choice]:
    """`form` follows the name of the kind: " (text)"."""
    if isinstance(proto, protos.GraphDef):
        return [Choice.of(SourceGraph(proto, label, f"GraphDef{form}", path, warnings, borrows_weights=True))]
    if isinstance(proto, protos.MetaGraphDef):
        return [Choice.of(_placed_meta_graph(SourceGraph(proto, label, f"MetaGraph{form}", path, warnings)))]
    if not proto.meta_graphs:
        raise GraphError(f"{label} is a SavedModel with no graph in it. Export the model again.")
    if path is not None and path.name.startswith("saved_model."):
        label = path.parent.name or label
    graphs = [SourceGraph(meta, label, f"SavedModel{form}", path, warnings) for meta in proto.meta_graphs]
    return [
        Choice.of(_placed_saved_model(graph), tags_text(frozenset(meta.meta_info_def.tags)))
        for graph, meta in zip(graphs, proto.meta_graphs, strict=True)
    ]


def _assets(path: Path) -> Path | None:
    folder = path.parent / "assets"
    return folder if os.path.isdir(folder) else None


def _placed_saved_model(graph: SourceGraph) -> SourceGraph:
    if graph.path is None:
        return graph
    return replace(graph, assets=_assets(graph.path), own_prefix=graph.path.parent / "variables" / "variables")


def _placed_meta_graph(graph: SourceGraph) -> SourceGraph:
    """A file named as a checkpoint's graph takes that checkpoint's weights, and never another's."""
    if graph.path is None:
        return graph
    assets = _assets(graph.path)
    if META_ENDING.search(graph.path.name):
        return replace(graph, assets=assets, own_prefix=Path(META_ENDING.sub("", str(graph.path))))
    return replace(graph, assets=assets, borrows_weights=True)


def _event_choices(events: EventFile, progress: Progress) -> list[Choice]:
    if choices := events.choices(progress):
        return choices
    raise GraphError(f"{events.label} is an event file with no graph in it. {events.fault or HOW_TO_LOG}")
