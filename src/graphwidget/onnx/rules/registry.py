"""A rule takes the writer, then the op's inputs, flat, and as keywords the attrs that it needs.

It returns a value or a list of them. It may leave out later outputs, and raises UnwritableError for what ONNX lacks.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from graphwidget.onnx.writer import Value

Rule = Callable[..., Value | Sequence[Value]]
R = TypeVar("R", bound=Rule)

RULES: dict[str, Rule] = {}


def rule(ops: str) -> Callable[[R], R]:
    """The ops' names are separated by spaces."""

    def register(function: R) -> R:
        RULES.update(dict.fromkeys(ops.split(), function))
        return function

    return register
