"""The graphs in TensorBoard event files."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from google.protobuf.message import DecodeError

from graphwidget.errors import GraphError
from graphwidget.formats.binary import parse_binary
from graphwidget.formats.disk import reading
from graphwidget.formats.family import logged_keras_graph
from graphwidget.formats.records import read_records
from graphwidget.formats.sources import Choice, Progress, SourceGraph
from graphwidget.model import kinds
from graphwidget.schema import PARSE_ERRORS, protos

_TRACE_PLUGIN = "graph_run_metadata"  # also the start of "graph_run_metadata_graph"
_KERAS_PLUGIN = "graph_keras_model"
_KERAS_SERIES = "Keras config"
_RECORDS_PER_REPORT = 2000
_MOST_OPS_NAMED = 3
_IN_EVERY_TRACE = kinds.ARGUMENT | kinds.RESULT | kinds.CONSTANT | kinds.READ

_Graph = protos.GraphDef | protos.MetaGraphDef

HOW_TO_LOG = "Log one with `FileWriter(folder, graph)`, `tf.summary.graph`, or `write_graph=True` in Keras."


class _Logged(NamedTuple):
    offset: int
    position: int
    """Among the graphs of its record."""
    series: str
    """What it shares with the graphs that may replace it: their kind, or their trace's tag."""
    label: str


@dataclass
class EventFile:
    """Remembers where each graph is, and reads it when it is chosen."""

    source: Path | bytes
    label: str
    path: Path | None
    fault: str = ""
    """What the search for graphs found wrong with the file."""
    _logged: list[_Logged] = field(default_factory=list)

    def choices(self, progress: Progress) -> list[Choice]:
        with reading(self.label), self._open() as file:
            found = [each for offset, record in self._records(file, progress) for each in self._graphs(record, offset)]
        found.sort(key=lambda each: each.series == _KERAS_SERIES)  # it lacks the ops that were run
        totals, seen = Counter(each.label for each in found), Counter[str]()
        self._logged = []
        for each in found:
            seen[each.label] += 1
            number = f" ({seen[each.label]} of {totals[each.label]})" if totals[each.label] > 1 else ""
            self._logged.append(each._replace(label=each.label + number))
        return [Choice(each.label, partial(self._read, each)) for each in self._logged]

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

    def _graphs(self, record: bytes, offset: int) -> list[_Logged]:
        try:
            event = protos.Event.FromString(record)
            if offset == 0 and not (event.wall_time or event.WhichOneof("what")):
                raise DecodeError
            kind = event.WhichOneof("what")
            if kind in ("graph_def", "meta_graph_def"):
                series = "GraphDef" if kind == "graph_def" else "MetaGraph"
                return [_Logged(offset, 0, series, f"{series} at step {event.step}")]
            if _KERAS_PLUGIN.encode() in record and _keras_configs(event):
                return [_Logged(offset, 0, _KERAS_SERIES, f"{_KERAS_SERIES} at step {event.step}")]
            if _TRACE_PLUGIN.encode() in record:
                return [
                    _Logged(offset, position, f'Trace "{tag}"', f'Trace "{tag}" at step {event.step}: {_gist(graph)}')
                    for position, (tag, graph) in enumerate(_traced_graphs(event))
                ]
        except PARSE_ERRORS:
            if offset == 0:
                raise GraphError(
                    f"{self.label} is a TFRecord file of data, not an event file. Open the model's graph or logs."
                ) from None
            self.fault = f"{self.label} has a malformed record at byte {offset:,}, which was left out."
        return []

    def _read(self, logged: _Logged, progress: Progress) -> SourceGraph:
        progress(f"Parsing {self.label}", None)
        if logged.series == _KERAS_SERIES:
            return logged_keras_graph(_keras_configs(self._event(logged))[0], self.label, self.path)
        proto = self._parse(logged)
        warnings = [self.fault] if self.fault else []
        if logged == self._logged[0]:
            warnings += self._newer_graph(logged, proto)
        return SourceGraph(proto, self.label, "Event file", self.path, warnings, borrows_weights=True)

    def _newer_graph(self, first: _Logged, proto: _Graph) -> list[str]:
        """Training loops log the same graph again and again, which is no news."""
        newest = next(each for each in reversed(self._logged) if (each.series, each.position) == (first.series, 0))
        try:
            if newest == first or _contents(self._parse(newest)) == _contents(proto):
                return []
        except GraphError:
            return []
        return [
            f"This is the first graph in {self.label}, which also holds a newer one that differs: {newest.label}. "
            f"Choose it in Overview, or open that file with `index={self._logged.index(newest)}`."
        ]

    def _event(self, logged: _Logged) -> protos.Event:
        with reading(self.label), self._open() as file:
            record = next(read_records(file, logged.offset), (0, b""))[1] or b""
        if logged.position >= len(self._graphs(record, logged.offset)):
            raise GraphError(f"{self.label} has changed since it was opened. Load it again.")
        return protos.Event.FromString(record)

    def _parse(self, logged: _Logged) -> _Graph:
        event = self._event(logged)
        if event.HasField("summary"):
            return _traced_graphs(event)[logged.position][1]
        if event.HasField("graph_def"):
            return parse_binary(event.graph_def, protos.GraphDef, f"The graph in {self.label}")
        return parse_binary(event.meta_graph_def, protos.MetaGraphDef, f"The graph in {self.label}")


def _contents(proto: _Graph) -> dict[str, object]:
    """Without the attrs that are only notes, such as the shapes that some writers add."""
    return {
        node.name: (node.op, node.input[:], {key: value for key, value in node.attr.items() if key[:1] != "_"})
        for node in (proto.graph_def if isinstance(proto, protos.MetaGraphDef) else proto).node
    }


def _gist(graph: protos.GraphDef) -> str:
    """A trace does not record its function's name."""
    ops = Counter(node.op for node in graph.node if node.op not in _IN_EVERY_TRACE)
    named = ", ".join(op for op, _ in ops.most_common(_MOST_OPS_NAMED))
    return f"{len(graph.node):,} node{'s' * (len(graph.node) != 1)}" + (named and f" with {named}")


def _keras_configs(event: protos.Event) -> list[bytes]:
    values = (value for value in event.summary.value if value.metadata.plugin_data.plugin_name == _KERAS_PLUGIN)
    return [text for value in values for text in value.tensor.string_val]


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
