"""One thing that is wrong with one node."""

from dataclasses import dataclass
from typing import Literal

ProblemKind = Literal[
    "dangling input",
    "unknown op",
    "cycle",
    "duplicate name",
    "missing port",
    "wrong input count",
    "not a variable",
    "missing attr",
    "bad attr",
    "missing function",
    "missing variable",
    "mismatched variable",
    "unreadable weights",
    "non-finite weights",
]
Finding = tuple[ProblemKind, str]


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    message: str
    node: str
    """The node's path. In a function that nothing calls, which has no path, its name there."""
    function: str | None = None
    """The function that holds the node."""

    def __str__(self) -> str:
        return self.message
