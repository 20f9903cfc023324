"""Layers that a file names itself, as a Keras file does."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DeclaredLayer:
    """It holds the nodes under `scope`, the `nodes`, and the node of its `output`. All three are paths."""

    name: str
    kind: str
    output: str
    scope: str = ""
    nodes: Sequence[str] = ()
