"""Groups nodes by name scope."""

from dataclasses import dataclass, field
from os.path import commonprefix

from graphwidget.model import kinds
from graphwidget.model.body import GHOST
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.messages import ItemKind

RESERVED = "#"
"""Starts the path of a stack, a section, or a node that calls several functions: `#kind:path of a member`."""


@dataclass(eq=False, slots=True)
class Box:
    kind: ItemKind
    label: str
    members: list[int]
    """The drawn nodes inside it, at any depth. For a call, the calling node."""
    node: int | None = None
    scope: str | None = None
    """Its path, if it opens."""
    name: str = ""
    """For a name scope or variable, its name within the body."""
    parts: "list[Box]" = field(default_factory=list)
    """Children that are not found by name: those of a stack or section, and a variable's initial value."""
    callee: str | None = None
    """For a call, the attr whose function it opens into; None if there are several."""

    @property
    def key(self) -> str | None:
        """Sets a scope apart from the node of the same name."""
        return None if self.scope is None else f"{self.scope}/"


def reserved_path(kind: str, filtered: FilteredBody, member: int) -> str:
    return f"{RESERVED}{kind}:{filtered.instance.path(member)}"


def anchor_of(path: str) -> str | None:
    """The path of the member after which a reserved path is named."""
    return path.partition(":")[2] if path.startswith(RESERVED) and ":" in path else None


def group_boxes(kind: ItemKind, label: str, parts: list[Box], filtered: FilteredBody, depth: int) -> Box:
    """Groups inside one another can share their first member, so the path also says how deep this one is."""
    members = [node for part in parts for node in part.members]
    return Box(kind, label, members, scope=reserved_path(f"{kind}{depth}", filtered, min(members)), parts=parts)


def split_by_name(filtered: FilteredBody, members: list[int], scope: str) -> list[Box]:
    """The children of a name scope. A node `x` beside `x/read` sits in scope `x`."""
    names = filtered.body.names
    start = len(scope) + 1 if scope else 0
    groups: dict[str, list[int]] = {}
    group: list[int] = []
    prefix: str | tuple[()] = ()
    for node in members:
        name = names[node]
        # Most nodes are in the same scope as the one before.
        if not name.startswith(prefix) or name == prefix:
            # An empty part, as in "a//b" or "a/", makes no scope.
            slash = name.find("/", start + 1, -1)
            prefix = () if slash < 0 else name[: slash + 1]
            group = groups.setdefault(name if slash < 0 else name[:slash], [])
        group.append(node)
    return [
        _op_box(filtered, nodes[0], start) if len(nodes) == 1 else _scope_box(filtered, nodes, name, start)
        for name, nodes in groups.items()
    ]


def _op_box(filtered: FilteredBody, node: int, start: int) -> Box:
    name = filtered.body.names[node]
    label = name[start:] or name.rpartition("/")[2]
    callees = filtered.callees(node)
    if len(callees) == 1:
        return Box("call", label, [node], node, f"{filtered.instance.path(node)}:{callees[0]}", callee=callees[0])
    if callees:
        return Box("call", label, [node], node, reserved_path("call", filtered, node))
    op = filtered.body.ops[node]
    return Box("ghost" if op == GHOST else "variable" if op in kinds.VARIABLE else "op", label, [node], node)


def _scope_box(filtered: FilteredBody, members: list[int], name: str, start: int) -> Box:
    body = filtered.body
    # A few members mostly show that there is nothing to skip.
    if _skip_lone_scopes(name, [body.names[members[at]] for at in (0, len(members) // 2, -1)]) != name:
        name = _skip_lone_scopes(name, [body.names[node] for node in members])
    own = body.index.get(name)
    is_variable = (
        own is not None and body.ops[own] in kinds.VARIABLE and filtered.is_drawn[own] and filtered.options["fold"]
    )
    kind: ItemKind = "variable" if is_variable else "scope"
    return Box(kind, name[start:], members, own if is_variable else None, filtered.instance.prefix + name, name)


def _skip_lone_scopes(scope: str, names: list[str]) -> str:
    """A scope whose only child is a scope is drawn as that child."""
    shared = commonprefix([name if name.endswith("/") else f"{name}/" for name in names])  # noqa: RUF071
    ends_a_name = shared in names
    while (slash := shared.find("/", len(scope) + 2, len(shared) - ends_a_name)) >= 0:
        scope = shared[:slash]
    return scope
