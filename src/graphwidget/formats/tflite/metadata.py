"""What a TFLite file says about itself: its named buffers, the description of its tensors, and a zip of label files."""

import io
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import IO, Any, cast

from graphwidget.formats.tflite.contents import Contents
from graphwidget.formats.tflite.flatbuffer import Damage, Data, FlatBuffer, Span, Table
from graphwidget.model.tflite import Labels
from graphwidget.schema.tflite import Field

MAX_LABEL_BYTES = 2_000_000
"""Of a label file once it is unpacked. No other member of the zip is unpacked at all."""
MAX_DESCRIPTION_BYTES = 1_000_000
_MOST_TEXT_BYTES = 200
_MOST_FILES_LISTED = 100
_MOST_LABEL_FILES = 16

# Each table's fields in the order of their slots. A name without a type is a string.
_LAYOUT = {
    "Model": "name description version subgraphs:[Subgraph] author license files:[File] min_parser_version",
    "Subgraph": "name description inputs:[Tensor] outputs:[Tensor] files:[File] input_steps:[Step] output_steps:[Step]",
    "Tensor": "name description dimension_names:[string] content:Content steps:[Step] stats:Stats files:[File]",
    "File": "name description type:b locale version",
    "Content": "type:B properties:union range:Axes",
    "Step": "type:B options:union",
    "Axes": "min:i max:i",
    "Stats": "max:[f] min:[f]",
    "Sides": "width:I height:I",
    "features": "",
    "image": "color_space:b default_size:Sides",
    "boxes": "index:[I] type:b coordinate_type:b",
    "audio": "sample_rate:I channels:I",
    "normalization": "mean:[f] std:[f]",
    "score_calibration": "score_transformation:b default_score:f",
    "score_threshold": "global_score_threshold:f",
    "bert_tokenizer": "vocabulary:[File]",
    "sentencepiece_tokenizer": "model:[File] vocabulary:[File]",
    "regex_tokenizer": "delimiter vocabulary:[File]",
}
_ENUMS = {
    ("File", "type"): "unknown descriptions axis_labels value_labels score_calibration vocabulary index",
    ("Content", "type"): "unknown features image boxes audio",
    ("Step", "type"): "unknown normalization score_calibration score_threshold bert_tokenizer "
    "sentencepiece_tokenizer regex_tokenizer",
    ("image", "color_space"): "unknown RGB grayscale",
    ("boxes", "type"): "unknown boundaries upper_left center",
    ("boxes", "coordinate_type"): "ratio pixel",
    ("score_calibration", "score_transformation"): "identity log inverse_logistic",
}
_TABLES = {
    table: {
        name: Field(slot, kind or "string")
        for slot, (name, _, kind) in enumerate(each.partition(":") for each in fields.split())
    }
    for table, fields in _LAYOUT.items()
}


@dataclass
class Metadata:
    facts: dict[str, Any]
    labels: dict[int, Labels] = field(default_factory=dict)
    """By the position of an output of the first subgraph."""
    warnings: list[str] = field(default_factory=list)

    def tensors(self, side: str) -> list[dict[str, Any]]:
        """What it says of the first subgraph's "inputs" or "outputs"."""
        return [each for subgraph in self.facts.get("subgraphs", [])[:1] for each in subgraph.get(side, [])]

    @property
    def normalizations(self) -> dict[int, tuple[list[float], list[float]]]:
        steps = ((at, step) for at, each in enumerate(self.tensors("inputs")) for step in each.get("steps", []))
        return {at: (step["mean"], step["std"]) for at, step in steps if step.get("mean") and step.get("std")}


def read_metadata(data: Data, contents: Contents) -> Metadata:
    """The model works without it, so damage here is only a warning."""
    found = Metadata({"converter": contents.description, "schema_version": contents.version})
    buffers = dict(contents.metadata)
    described = buffers.pop("TFLITE_METADATA", None)
    found.facts |= {name: _summary(data, span) for name, span in buffers.items()}
    try:
        if described:
            found.facts = _description(data, described) | found.facts
            _read_files(data, found)
    except Damage as damage:
        found.warnings.append(f"The metadata cannot be read: {damage}.")
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        found.warnings.append(f"The files that the metadata names are cut or damaged, so it gives no labels: {error}.")
    return found


def _summary(data: Data, span: Span) -> str:
    text = data[span.offset : span.offset + min(span.size, _MOST_TEXT_BYTES)].rstrip(b"\0").decode("latin-1")
    return text if span.size < _MOST_TEXT_BYTES and text.isascii() and text.isprintable() else f"{span.size:,} bytes"


def _description(data: Data, span: Span) -> dict[str, Any]:
    if span.size > MAX_DESCRIPTION_BYTES:
        raise Damage(f"it is past the limit of {MAX_DESCRIPTION_BYTES:,} bytes")
    return _plain(FlatBuffer(data[span.offset : span.offset + span.size], _TABLES).root("Model"))


def _plain(table: Table) -> dict[str, Any]:
    """No table of the layout can hold itself, so the recursion is shallow."""
    plain: dict[str, Any] = {}
    for name, (_, kind, _, _) in table.fields.items():
        members = _ENUMS.get((table.kind, name), "").split()
        if members:
            number = table[name] or 0
            plain[name] = members[number] if 0 <= number < len(members) else "unknown"
        elif kind == "union":
            member = table.table(name, plain["type"]) if plain["type"] in _TABLES else None
            own = _plain(member) if member else {}
            plain |= {f"{plain['type']}_{key}" if key in plain else key: value for key, value in own.items()}
        elif not table.has(name):
            continue
        elif kind in _TABLES:
            plain[name] = _plain(cast(Table, table.table(name, kind)))
        elif kind.strip("[]") in _TABLES:
            plain[name] = [_plain(each) for each in table.tables(name, kind.strip("[]"))]
        else:
            plain[name] = list(table[name]) if kind[0] == "[" else table[name]
    return plain


def _read_files(data: Data, found: Metadata) -> None:
    # An output's later label files are translations of its first.
    outputs = enumerate(found.tensors("outputs")[:_MOST_LABEL_FILES])
    wanted = {at: file for at, each in outputs for file in each.get("files", [])[::-1] if "labels" in file["type"]}
    stream = io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], _Seekable(data))
    if not wanted and not zipfile.is_zipfile(stream):
        return
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()[:_MOST_FILES_LISTED]
        found.facts["packed_files"] = {each.filename: f"{each.file_size:,} bytes" for each in members}
        for position, file in wanted.items():
            found.labels[position] = Labels(_lines(archive, file.get("name", "")), file["type"] == "value_labels")


def _lines(archive: zipfile.ZipFile, name: str) -> list[str]:
    if name not in archive.namelist():
        raise ValueError(f'"{name}" is not among them')
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f'"{name}" is neither stored nor deflated')  # other methods unpack without a limit
    with archive.open(name) as file:
        text = file.read(MAX_LABEL_BYTES + 1)
    if len(text) > MAX_LABEL_BYTES:
        raise Damage(f'its labels "{name}" unpack past the limit of {MAX_LABEL_BYTES:,} bytes')
    return [line.strip() for line in text.decode("utf-8-sig", "replace").splitlines()]


class _Seekable:
    """Before Python 3.13 a map lacks the one method that `zipfile` asks for."""

    def __init__(self, mapped: Any) -> None:
        self.read, self.seek, self.tell = mapped.read, mapped.seek, mapped.tell

    def seekable(self) -> bool:
        return True
