"""Lists that can be long, and links to nodes."""

from collections.abc import Sequence
from typing import TypedDict

from graphwidget.model.body import Body, split_port
from graphwidget.model.paths import BodyInstance

_FIRST_LIMIT = 30
_GROWTH = 10
_MOST_STEPS = 4


class NodeLinks(TypedDict):
    paths: list[str]
    """The first of them."""
    count: int


def list_limit(more: int) -> int:
    """How long a list may be once the user has asked for more that many times."""
    return int(_FIRST_LIMIT * _GROWTH ** max(0, min(more, _MOST_STEPS)))


def node_links(instance: BodyInstance, nodes: Sequence[int], limit: int) -> NodeLinks:
    distinct = list(dict.fromkeys(nodes))
    return {"paths": [instance.path(node) for node in distinct[:limit]], "count": len(distinct)}


def named_node(body: Body, name: str) -> str | None:
    """The node that "x", "x:0" or "^x" names, if there is one."""
    node = name if name in body.index else split_port(name.removeprefix("^"))[0]
    return node if node in body.index else None
