"""The layout of a TFLite file, as exported by scripts/export_tflite_schema.py."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, NamedTuple


class Field(NamedTuple):
    slot: int
    type: str
    """A code of `struct`, "string", "table", or one of those in [] for a vector."""
    default: Any = None
    enum: str | None = None


@dataclass(frozen=True)
class Schema:
    enums: Mapping[str, Sequence[str]]
    """The members of each enum and union, by value."""
    tables: Mapping[str, Mapping[str, Field]]


@cache
def tflite_schema() -> Schema:
    stored = json.loads((resources.files("graphwidget.schema") / "tflite.json").read_bytes())
    tables = {name: {key: Field(*each) for key, each in fields.items()} for name, fields in stored["tables"].items()}
    return Schema(stored["enums"], tables)
