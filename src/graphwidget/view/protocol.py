"""The requests that the front end makes and the events that it hears.

Each is defined once, here in Python, by TypedDicts. scripts/generate_protocol.py writes the TypeScript types.
Replies are plain JSON, so they can be recorded: NaN, infinities and integers past 2**53 travel as strings.
"""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict, TypeVar

Handler = TypeVar("Handler", bound=Callable[..., Any])
Payload = TypeVar("Payload", bound=type)


class Empty(TypedDict):
    pass


@dataclass(frozen=True)
class Request:
    handler: Callable[..., Any]
    slow: bool


_REQUESTS: dict[str, Request] = {}
EVENTS: dict[str, type] = {}


def request(name: str, *, slow: bool = False) -> Callable[[Handler], Handler]:
    """Registers `handler(view, query)`. A query that came with binary buffers has them under "buffers".

    A slow request is left to the scheduler, so that it never holds up opening a scope. It must send nothing itself.
    """

    def register(handler: Handler) -> Handler:
        _REQUESTS[name] = Request(handler, slow)
        return handler

    return register


def event(name: str) -> Callable[[Payload], Payload]:
    """Registers the TypedDict that `Host.emit(name, ...)` carries."""

    def register(payload: Payload) -> Payload:
        EVENTS[name] = payload
        return payload

    return register


@cache
def all_requests() -> Mapping[str, Request]:
    package = importlib.import_module("graphwidget.view")
    for module in pkgutil.walk_packages(package.__path__, "graphwidget.view."):
        importlib.import_module(module.name)
    return _REQUESTS
