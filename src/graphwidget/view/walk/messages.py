"""A walk, as it is sent and saved."""

from typing import TypedDict

from graphwidget.analysis.roles import Role


class _Tagged(TypedDict):
    tag: str
    children: "list[str | Markup]"


class Markup(_Tagged, total=False):
    """Parsed Markdown. It is never HTML, and the front end draws only the tags and links that it knows."""

    href: str
    start: int


class Stop(TypedDict):
    node: str | None
    scope: str | None
    """What it points at, if that is no node."""
    expanded: list[str]
    roles: list[Role]
    caption: list[str | Markup]
