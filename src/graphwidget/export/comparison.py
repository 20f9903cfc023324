"""How a written file's results compare with those of the built-in engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    summary: str = ""
    """A phrase, like those of `Origin.changes`. Empty if the two could not be compared."""
    difference: float | None = None
    """The largest of any element. None if no number describes it."""
    warning: str = ""
