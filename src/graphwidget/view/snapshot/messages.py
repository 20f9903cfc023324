"""What a snapshot holds. Saved notebooks hold it too, so a change of meaning needs a new STATE_VERSION."""

from typing import Any, TypedDict

from graphwidget.analysis.roles import Role
from graphwidget.view.picture.messages import Hidden, Location, Options


class RecordedOutcome(TypedDict, total=False):
    reply: Any
    error: str
    partial: bool
    """Weights are left out of it, so a kernel's reply is better."""


class InstanceIndex(TypedDict):
    """The nodes of the main graph, or of a function at one call site. Lists have one item per node."""

    prefix: str
    searched: bool
    """A search finds a function's nodes at only one of its call sites."""
    names: list[str]
    ops: list[str]
    output_counts: list[int]
    outside_model: list[bool]
    devices: list[str]
    attrs: list[list[int]]
    """Positions in the `attrs` of the whole index."""


class NameIndex(TypedDict):
    places: list[InstanceIndex]
    attrs: list[tuple[str, str | None]]
    """Name and value, as the Node tab prints them. Older state has None for a tensor."""
    roles: list[Role]
    """Those that any node has. Options that differ only in other roles give the same picture."""


class PictureIndex(TypedDict):
    """Where everything is under one set of options."""

    options: Options
    spots: list[Location | Hidden | None]
    """Each different answer, with no `node`."""
    nodes: list[int]
    """A position in `spots` for each node of the name index, instance after instance."""
    scopes: list[tuple[str, int]]


class SnapshotPart(TypedDict):
    outcomes: dict[str, RecordedOutcome]
    """By the request's name followed by its query, as compact JSON with sorted keys."""
    pictures: list[PictureIndex]
    index: NameIndex | None
