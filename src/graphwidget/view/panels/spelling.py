"""Values as short text."""

from typing import Any

import numpy as np

MOST_CHARACTERS = 200
_DIGITS = 6
_WHOLE_BELOW = 1e15


def clipped(text: str, most: int = MOST_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def number_text(value: float) -> str:
    if np.isnan(value):
        return "NaN"
    if 10**_DIGITS - 1 <= abs(float(value)) < _WHOLE_BELOW:
        return f"{value:.0f}"
    return f"{value:.{_DIGITS}g}"


def bytes_text(value: bytes, most: int = MOST_CHARACTERS) -> str:
    """Quoted if it is UTF-8, and otherwise as Python writes bytes."""
    try:
        text = clipped(value.decode(), most)
    except UnicodeDecodeError:
        return repr(value[:most]) + (f"… ({len(value):,} bytes)" if len(value) > most else "")
    return '"' + "".join(each if each.isprintable() else repr(each)[1:-1] for each in text) + '"'


def element_text(value: Any, most: int = MOST_CHARACTERS) -> str:
    """One element of a tensor, or a scalar field of a message."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, complex):
        return f"{number_text(value.real)}{'-' if value.imag < 0 else '+'}{number_text(abs(value.imag))}j"
    if isinstance(value, str | bytes):
        return bytes_text(value.encode(errors="backslashreplace") if isinstance(value, str) else value, most)
    return clipped(str(value), most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
