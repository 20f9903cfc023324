"""How the user came by a model, so that code can be written which comes by it again."""

import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from graphwidget.model.tensors import Shape


@dataclass(frozen=True)
class GivenPath:
    text: str
    absolute: str
    """Where it led at the time, since the working directory can change."""

    @classmethod
    def of(cls, path: Any) -> "GivenPath":
        return cls(os.fsdecode(path), os.path.abspath(os.path.expanduser(os.fsdecode(path))))


@dataclass(frozen=True)
class GivenVariable:
    """It holds no reference to the value, which may be large."""

    name: str
    identity: int


def variables_holding(identity: int) -> Iterator[str]:
    """The notebook's or script's own names for an object. IPython's names for past results start with "_"."""
    variables = list(vars(sys.modules["__main__"]).items())
    return (name for name, value in variables if id(value) == identity and name.isidentifier() and name[0] != "_")


class Provenance:
    def __init__(self) -> None:
        self.source: GivenPath | GivenVariable | None = None
        self.options: Mapping[str, Any] = {}
        """The keywords that `load` was given."""
        self.handles: WeakKeyDictionary[object, Mapping[str, Shape]] = WeakKeyDictionary()
        """Each Graph of the model, with its pins."""

    def record(self, source: Any, *, checkpoint: Any, tags: Any, index: Any) -> None:
        if isinstance(source, str | os.PathLike):
            self.source = GivenPath.of(source)
        elif name := next(variables_holding(id(source)), None):
            self.source = GivenVariable(name, id(source))
        options = {
            "checkpoint": GivenPath.of(checkpoint) if isinstance(checkpoint, str | os.PathLike) else checkpoint,
            "tags": tags,
            "index": None if index is None else int(index),
        }
        self.options = {key: value for key, value in options.items() if value is not None}

    def record_choice(self, earlier: "Provenance", index: int, path: Path | None) -> None:
        """Another graph of the same source. After `tags`, the index counts within the file that they were found in."""
        self.source = GivenPath.of(path) if "tags" in earlier.options and path else earlier.source
        self.options = {key: value for key, value in earlier.options.items() if key != "tags"} | {"index": index}
