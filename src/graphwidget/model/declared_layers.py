"""Layers that a file names itself, as a Keras file does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

OPAQUE_ATTR = "why_opaque"
"""Of the node that stands for a layer whose computation the file does not hold."""


@dataclass(frozen=True)
class LayerConfig:
    class_name: str
    stored: Mapping[str, Any]


@dataclass(frozen=True)
class DeclaredLayer:
    """It holds the nodes under `scope`, the `nodes`, and the node of its `output`. All three are paths."""

    name: str
    kind: str
    output: str
    scope: str = ""
    nodes: Sequence[str] = ()
