"""What a model that was read from a TFLite file keeps of it, beside its nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from graphwidget.errors import GraphError
from graphwidget.model.edges import Endpoint


class TensorPlace(NamedTuple):
    subgraph: int
    tensor: int
    reader: int = -1
    """A small constant has a node for each operator that reads it, and this is that operator."""


@dataclass(frozen=True)
class FileOnDisk:
    """A file that is too large to keep in memory."""

    path: Path
    size: int
    modified: int

    def read(self, offset: int, count: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                status = self.path.stat()
                if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
                    raise GraphError(f"{self.path} has changed since it was opened. Open it again.")
                file.seek(offset)
                return file.read(count)
        except OSError as error:
            raise GraphError(f"{self.path} can no longer be read: {error.strerror}. Put it back.") from None


@dataclass(frozen=True)
class Labels:
    names: Sequence[str]
    are_values: bool
    """Whether each element is the number of a label. Otherwise there is an element for each label."""


@dataclass(frozen=True)
class TFLiteFile:
    content: bytes | FileOnDisk
    places: Mapping[Endpoint, TensorPlace]
    """Of the main graph's tensors."""
    operators: Mapping[int, tuple[int, int]]
    """The subgraph and position of each node of the main graph that is an operator."""
    aliases: Mapping[str, str]
    """A tensor's path by its name in the file."""
    metadata: Mapping[str, object]
    """Nested dicts and lists of plain values."""
    labels: Mapping[str, Labels]
    """By the path of an output."""
    normalizations: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    """The means and deviations that the metadata asks for, by the path of an input."""

    def read(self, offset: int = 0, count: int | None = None) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[offset : None if count is None else offset + count]
        return self.content.read(offset, self.content.size if count is None else count)
