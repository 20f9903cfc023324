"""Pyodide gives Python a `jsnull` for JSON's null, and gives JavaScript `undefined` for None, which JSON then drops."""

import sys
from typing import Any

_NULL = getattr(sys.modules.get("pyodide.ffi"), "jsnull", None)


def for_browser(message: Any) -> Any:
    return message if _NULL is None else _replaced(message, None, _NULL)


def from_browser(message: Any) -> Any:
    return message if _NULL is None else _replaced(message, _NULL, None)


def _replaced(value: Any, old: object, new: object) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(each, old, new) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_replaced(each, old, new) for each in value]
    return new if value is old else value
