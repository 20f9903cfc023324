"""The graphs in TensorBoard event files."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError

from graphwidget.errors import GraphError
from graphwidget.formats.binary import parse_binary
from graphwidget.formats.disk import reading
from graphwidget.formats.records import read_records
from graphwidget.formats.sources import Choice, Progress, SourceGraph
from graphwidget.schema import PARSE_ERRORS, protos

_TRACE_PLUGIN = "graph_run_metadata"  # also the start of "graph_run_metadata_graph"
_RECORDS_PER_REPORT = 2000

HOW_TO_LOG = "Log one with `FileWriter(folder, graph)`, `tf.summary.graph`, or `write_graph=True` in Keras."


@dataclass
class EventFile:
    """Remembers where each graph is, and reads it when it is chosen."""

    source: Path | bytes
    label: str
    path: Path | None
    fault: str = ""
    """What the search for graphs found wrong with the file."""

    def choices(self, progress: Progress) -> list[Choice]:
        found = []
        with reading(self.label), self._open() as file:
            for offset, record in self._records(file, progress):
                for position, name in enumerate(self._graph_names(record, offset)):
                    found.append(Choice(name, partial(self._read, offset, position)))
        return found

    def _open(self) -> BinaryIO:
        return self.source.open("rb") if isinstance(self.source, Path) else io.BytesIO(self.source)

    def _records(self, file: BinaryIO, progress: Progress) -> Iterator[tuple[int, bytes]]:
        size = file.seek(0, io.SEEK_END)
        for count, (offset, record) in enumerate(read_records(file)):
            if count % _RECORDS_PER_REPORT == 0:
                progress(f"Searching {self.label}", offset / size)
            if record is None:
                self.fault = f"{self.label} is truncated or damaged: the record at byte {offset:,} was left out."
            else:
                yield offset, record

    def _graph_names(self, record: bytes, offset: int) -> list[str]:
        try:
            event = protos.Event.FromString(record)
            if offset == 0 and not (event.wall_time or event.WhichOneof("what")):
                raise DecodeError
            kind = event.WhichOneof("what")
            if kind in ("graph_def", "meta_graph_def"):
                return [f"{'GraphDef' if kind == 'graph_def' else 'MetaGraph'} at step {event.step}"]
            if _TRACE_PLUGIN.encode() in record:
                return [f'Trace "{tag}" at step {event.step}' for tag, _ in _traced_graphs(event)]
        except PARSE_ERRORS:
            if offset == 0:
                raise GraphError(
                    f"{self.label} is a TFRecord file of data, not an event file. Open the model's graph or logs."
                ) from None
            self.fault = f"{self.label} has a malformed record at byte {offset:,}, which was left out."
        return []

    def _read(self, offset: int, position: int, progress: Progress) -> SourceGraph:
        progress(f"Parsing {self.label}", None)
        with reading(self.label), self._open() as file:
            record = next(read_records(file, offset), (0, b""))[1] or b""
        if position >= len(self._graph_names(record, offset)):
            raise GraphError(f"{self.label} has changed since it was opened. Load it again.")
        event = protos.Event.FromString(record)
        proto: protos.GraphDef | protos.MetaGraphDef
        if event.HasField("summary"):
            proto = _traced_graphs(event)[position][1]
        elif event.HasField("graph_def"):
            proto = parse_binary(event.graph_def, protos.GraphDef, f"The graph in {self.label}")
        else:
            proto = parse_binary(event.meta_graph_def, protos.MetaGraphDef, f"The graph in {self.label}")
        warnings = [self.fault] if self.fault else []
        return SourceGraph(proto, self.label, "Event file", self.path, warnings, borrows_weights=True)


def _traced_graphs(event: protos.Event) -> list[tuple[str, protos.GraphDef]]:
    """The functions that `tf.summary.trace_export` recorded, as they were written, each with its summary's tag."""
    traced = [
        (value.tag, function.pre_optimization_graph)
        for value in event.summary.value
        if value.metadata.plugin_data.plugin_name.startswith(_TRACE_PLUGIN)
        for trace in value.tensor.string_val
        for function in protos.RunMetadata.FromString(trace).function_graphs
        if function.pre_optimization_graph.node
    ]
    # Each eager op that ran during the trace is recorded as a function of one op, so the largest goes first.
    return sorted(traced, key=lambda each: -sum(not node.op.startswith("_") for node in each[1].node))
