"""What the front end is told about the picture."""

from typing import Literal, TypedDict

from graphwidget.analysis.roles import Role
from graphwidget.ops.registry import Family

ItemKind = Literal["op", "ghost", "scope", "variable", "call", "stack", "section"]
EdgeKind = Literal["data", "reference", "control"]
Tone = Literal["lit", "dim", "active", "dead", "error", "warning", "note", "added", "removed", "changed", "rewired"]


class Options(TypedDict):
    roles: list[Role]
    aside: list[str]
    """Paths of the nodes and scopes that the user set aside."""
    fold: bool


class Tag(TypedDict):
    """A constant or a read that is drawn attached to its consumer."""

    node: str
    label: str


class Item(TypedDict):
    """A box. It stands for a node, opens as a scope, or both, as variables and calls do."""

    kind: ItemKind
    node: str | None
    scope: str | None
    label: str
    detail: str
    count: int
    """The members of a stack; otherwise the nodes inside."""
    family: Family | None
    role: Role
    tags: list[Tag]
    tag_count: int
    warnings: int


class Edge(TypedDict):
    """One or more of the graph's edges. An end of -1 is the border of the scope."""

    source: int
    target: int
    source_gate: int
    """Where the edge crosses the border of its source if that is open, or else of this scope if source is -1."""
    target_gate: int
    kind: EdgeKind
    count: int
    """How many tensors, or control dependencies, it stands for."""
    tensor: str
    """The path of the first of them."""
    stub: Literal["source", "target"] | None
    """Which end is a hub, to be drawn as a stub beside the other end."""


class ScopeQuery(TypedDict):
    options: Options
    path: str
    """Empty for the top level."""


class Twin(TypedDict):
    """One of several signatures that run the same function."""

    name: str
    scope: str
    prefix: str
    """Of the paths inside the function."""
    items: list[int]
    """Its call and its inputs."""


class _ScopeExtras(TypedDict, total=False):
    twins: list[list[Twin]]
    """Of each group the front end draws one, and offers the rest."""


class Scope(_ScopeExtras):
    path: str
    items: list[Item]
    """In flow order: an edge to an earlier item closes a loop."""
    edges: list[Edge]


class Location(TypedDict):
    scopes: list[str]
    """What must be open for it to show, outermost first."""
    node: str | None
    """The node's path without a port; None for a scope."""
    box: str
    """The item that draws it: its `scope` and a slash, or else its `node`."""


class Hidden(TypedDict):
    """Why something that exists is not in the picture."""

    roles: list[Role]
    aside: list[str]


class LocateQuery(TypedDict):
    options: Options
    nodes: list[str]
    """Each names a node or tensor, or failing that a scope."""
    scopes: list[str]


class Locations(TypedDict):
    nodes: list[Location | Hidden | None]
    scopes: list[Location | Hidden | None]


class Mark(TypedDict, total=False):
    tone: Tone
    heat: float
    """From 0 to 1."""
    category: int
    """A position in the legend of the colouring."""
    badge: str


class Marks(TypedDict, total=False):
    """What an overlay adds to one scope."""

    items: list[Mark | None]
    edge_labels: list[str | None]
    legend: list[str]
