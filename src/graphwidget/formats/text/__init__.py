"""The text form of protocol buffers."""

from typing import TypeVar, cast

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from graphwidget.errors import GraphError
from graphwidget.formats.sources import Progress, no_progress
from graphwidget.formats.text.parser import Parser
from graphwidget.schema import PARSE_ERRORS

__all__ = ["parse_text"]

M = TypeVar("M", bound=Message)
_MOST_WARNINGS = 20


def parse_text(
    text: bytes, message_class: type[M], label: str, progress: Progress = no_progress
) -> tuple[M, list[str]]:
    """The message, and a warning for each kind of thing that was left out of it."""
    parser = Parser(text, label, progress)
    try:
        message = message_class.FromString(parser.message(cast(Descriptor, message_class.DESCRIPTOR)))
    except PARSE_ERRORS:
        raise GraphError(f"{label} is nested too deeply to read. Flatten its attrs.") from None
    warnings = [
        f"Reading {label} left out {what}, first on line {parser.place(position)[0]}."
        for what, position in list(parser.dropped.items())[:_MOST_WARNINGS]
    ]
    if (more := len(parser.dropped) - _MOST_WARNINGS) > 0:
        warnings.append(f"Reading {label} left out {more:,} more kinds of field.")
    return message, warnings
