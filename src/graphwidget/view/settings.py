"""The traits that the front end shares with the widget."""

from typing import Any, Literal, TypedDict

from graphwidget.analysis.roles import Role
from graphwidget.view.snapshot.messages import SnapshotPart
from graphwidget.view.walk.messages import Stop

Tab = Literal["overview", "node", "run", "variables", "collections"]
Direction = Literal["down", "right"]
RunColouring = Literal["range", "dead", "error"]
Colouring = Literal["family", "role", "device", "parameters", "bytes", "multiply_adds", "time", RunColouring, "change"]

STATE_VERSION = 1
"""Of the traits and recorded replies that a saved notebook or an exported page holds."""

ROLE_VIEWS: dict[str, list[Role]] = {
    "Model": ["model"],
    "Training": ["model", "loss", "gradient", "optimizer", "input"],
    "Everything": ["model", "loss", "gradient", "optimizer", "initializer", "saver", "summary", "input"],
}


class Recorded(TypedDict):
    request: str
    query: Any
    reply: Any


class Start(TypedDict):
    """All that the first picture needs."""

    version: int
    generation: int
    """Grows whenever earlier replies stop holding."""
    graph: int
    """Changes only when the widget shows another graph."""
    label: str
    node_count: int
    is_diff: bool
    role_counts: dict[Role, int]
    role_views: dict[str, list[Role]]
    family_titles: dict[str, str]
    replies: list[Recorded]


class _PackedContent(TypedDict, total=False):
    content: SnapshotPart
    """What `data` unpacks to. It is declared for the front end's types, and never sent."""


class Packed(_PackedContent):
    """One part of a snapshot, as it is sent and saved."""

    generation: int
    data: str
    """JSON, then gzip, then base64."""


class Traits(TypedDict):
    height: int
    selected: str | None
    expanded: list[str]
    entered: str
    tab: Tab
    roles: list[Role]
    aside: list[str]
    fold: bool
    direction: Direction
    color_by: Colouring
    highlighted: list[str]
    notes: dict[str, str]
    stop: int
    _stops: list[Stop]
    _step: tuple[int, int] | None
    """A run's number, and the position of the step on show. The front end sets it too."""
    _start: Start
    _snapshot_scopes: Packed | None
    _snapshot_details: Packed | None
    _snapshot_latest: Packed | None
    _too_large: bool
    """Whether the graph is past the limit for a snapshot."""
    _still_class: str
    """The CSS class of the cell's still picture, which the live widget hides."""
