"""A walk as a teacher writes it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphwidget.api.names import name_of, names_of
from graphwidget.errors import GraphError, near_names
from graphwidget.view.picture.messages import Options
from graphwidget.view.view import View
from graphwidget.view.walk.messages import Stop
from graphwidget.view.walk.stops import make_stop

MOST_STOPS = 100
MOST_CAPTION_CHARACTERS = 5_000
_KEYS = ("node", "expanded", "caption")
_EXAMPLE = '{"node": "dense/MatMul", "expanded": ["dense"], "caption": "Multiplies by the **weights**."}'


def read_walk(view: View, options: Options, walk: object) -> list[Stop]:
    if not isinstance(walk, Sequence) or isinstance(walk, str | bytes):
        raise GraphError(f"A walk is a list of stops, such as [{_EXAMPLE}], not a {type(walk).__name__}.")
    if len(walk) > MOST_STOPS:
        raise GraphError(f"A walk can have {MOST_STOPS} stops, and this one has {len(walk):,}.")
    stops = []
    for position, written in enumerate(walk):
        try:
            stops.append(_read_stop(view, options, written))
        except GraphError as error:
            error.args = (f"In walk[{position}]: {error}",)
            raise
    return stops


def by_name(stop: Mapping[str, Any]) -> dict[str, Any]:
    """A stop that can be written as Python, though it was given tensors or nodes."""
    readers: dict[str, Callable[[Any], Any]] = {"node": name_of, "expanded": names_of}
    return {key: readers.get(key, str)(value) for key, value in stop.items() if value is not None}


def _read_stop(view: View, options: Options, stop: object) -> Stop:
    if not isinstance(stop, Mapping):
        raise GraphError(f"A stop is a dict, such as {_EXAMPLE}, not a {type(stop).__name__}.")
    for key in stop:
        if key not in _KEYS:
            hint = "".join(f' Did you mean "{near}"?' for near in near_names(str(key), _KEYS)[:1])
            raise GraphError(f'A stop has no key "{key}", only "node", "expanded" and "caption".{hint}')
    node, expanded, caption = stop.get("node"), stop.get("expanded"), stop.get("caption", "")
    if not isinstance(caption, str):
        raise GraphError(f"A caption is text, not a {type(caption).__name__}.")
    if len(caption) > MOST_CAPTION_CHARACTERS:
        raise GraphError(f"A caption can have {MOST_CAPTION_CHARACTERS:,} characters, not {len(caption):,}.")
    target, scopes = None if node is None else name_of(node), None if expanded is None else names_of(expanded)
    return make_stop(view, options, target, scopes, caption)
