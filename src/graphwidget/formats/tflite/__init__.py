"""TFLite files. Their ops stay their own, and LiteRT is not needed to read them."""

import mmap
from dataclasses import replace
from functools import partial
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.formats.disk import reading
from graphwidget.formats.sources import AskedWeights, SourceGraph
from graphwidget.formats.tflite.contents import read_contents
from graphwidget.formats.tflite.flatbuffer import Damage, Data
from graphwidget.formats.tflite.metadata import read_metadata
from graphwidget.formats.tflite.translation import Translation
from graphwidget.formats.tflite.values import Buffers
from graphwidget.model.model import Model
from graphwidget.model.tflite import FileOnDisk, TFLiteFile

MOST_BYTES_KEPT = 16_000_000
"""A file up to this size is kept in memory, so it may be overwritten or deleted while its graph is open."""


def tflite_graph(source: Path | bytes, label: str, path: Path | None) -> SourceGraph:
    try:
        if isinstance(source, bytes):
            return _read(source, source, label, path)
        with reading(source), source.open("rb") as file:
            status = source.stat()
            if status.st_size <= MOST_BYTES_KEPT:
                return _read(data := file.read(), data, label, path)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                return _read(mapped, FileOnDisk(source, status.st_size, status.st_mtime_ns), label, path)
    except Damage as damage:
        raise GraphError(f"{label} is a cut or damaged TFLite file: {damage}. Copy or convert it again.") from None


def _read(data: Data, content: bytes | FileOnDisk, label: str, path: Path | None) -> SourceGraph:
    contents = read_contents(data)
    metadata = read_metadata(data, contents)
    graph = Translation(data, contents)
    labels = {path: metadata.labels[at] for at, path in enumerate(graph.outputs) if at in metadata.labels}
    asked = metadata.normalizations
    normalizations = {path: asked[at] for at, path in enumerate(graph.inputs) if at in asked}
    file = TFLiteFile(content, graph.places, graph.operators, graph.aliases, metadata.facts, labels, normalizations)
    complete = partial(_complete, file, Buffers(label, file, graph.stored))
    return SourceGraph(graph.meta_graph, label, "TFLite model", path, metadata.warnings, complete=complete)


def _complete(file: TFLiteFile, buffers: Buffers, model: Model, asked: AskedWeights) -> Model:
    if asked:
        raise GraphError(
            f"{model.origin.label} is a TFLite model, which holds its own weights. Leave out `checkpoint`."
        )
    return replace(model, weights=buffers, tflite=file)
