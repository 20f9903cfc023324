"""Reads the data that a model is run on: tables and TFRecord files."""

import csv
import gzip
import io
import zlib
from dataclasses import dataclass
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.formats.records import is_record_file, read_records

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 20


@dataclass(frozen=True)
class Table:
    label: str
    rows: list[list[str]]
    """All of one length, with no spaces around a cell."""
    lines: list[int]
    """Where each row ends in the file."""

    def records(self) -> list[dict[str, str | None]]:
        """By the names in the first row. An empty cell is None."""
        header, *rows = self.rows
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise GraphError(f'{self.label} has two columns called "{repeated[0]}". Rename one.')
        return [{name: cell or None for name, cell in zip(header, row, strict=True) if name} for row in rows]


def read_table(content: bytes, label: str) -> Table:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise GraphError(f'{label} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".')
    sample = [line for line in text.splitlines() if line.strip()][:_SAMPLE_LINES]
    # Whichever splits every line. A comma may also be in the numbers, so it gives way to the others.
    splitting = [
        each for each in _DELIMITERS if sample and all(len(row) > 1 for row in csv.reader(sample, delimiter=each))
    ]
    delimiter = splitting[-1] if splitting else max(_DELIMITERS, key="".join(sample).count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        read = [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
    except csv.Error as error:
        raise GraphError(f"{label} cannot be read at line {reader.line_num:,}: {error}.") from None
    if not read:
        raise GraphError(f"{label} has no rows.")
    width = max(max(at for at, cell in enumerate(cells, 1) if cell) for _, cells in read)
    for line, cells in read:
        if len(cells) < width:
            raise GraphError(
                f"Line {line:,} of {label} has {len(cells):,} of the {width:,} cells that others have. "
                "Keep only the header and the rows, and put quotes around a cell that holds the separator."
            )
    return Table(label, [cells[:width] for _, cells in read], [line for line, _ in read])


def read_tfrecords(path: Path) -> list[bytes]:
    """Plain, or compressed with gzip."""
    content = path.read_bytes()
    try:
        content = content if is_record_file(content) else gzip.decompress(content)
    except (OSError, EOFError, zlib.error):
        raise GraphError(f"{path.name} is not a TFRecord file, plain or compressed with gzip.") from None
    found: list[bytes] = []
    for offset, record in read_records(io.BytesIO(content)):
        if record is None:
            raise GraphError(f"{path.name} is truncated or damaged in record {len(found) + 1:,}, at byte {offset:,}.")
        found.append(record)
    if not found:
        raise GraphError(f"{path.name} holds no records.")
    return found
