"""Walks a whole picture: its scopes, and where each node is drawn."""

from collections.abc import Iterable, Iterator

from graphwidget.model.paths import BodyInstance
from graphwidget.scheduler import checkpoint
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.messages import Hidden, Location, Options
from graphwidget.view.picture.picture import Picture
from graphwidget.view.snapshot.messages import PictureIndex

Whereabouts = Location | Hidden | None


class PictureWalk:
    """The scopes of one picture that lie in the covered instances, each with the scopes around it."""

    def __init__(self, picture: Picture, options: Options, instances: list[BodyInstance]) -> None:
        self.options = options
        self.paths = [instance.prefix.removesuffix("/") for instance in instances if instance.caller is None]
        self._picture = picture
        self._instances = instances
        self._filtered: dict[str, FilteredBody] = {}
        self._scopes: dict[str, Whereabouts] = {}
        self._drawn: dict[tuple[str, int], Location] = {}
        self._around: dict[str, list[str]] = {path: [] for path in self.paths}
        self._covered = {instance.prefix for instance in instances}
        for path in self.paths:
            checkpoint()
            self.paths += self._visit(path)

    def _visit(self, path: str) -> Iterator[str]:
        """Notes where a scope's boxes are, and yields those to open."""
        interior = self._picture.interior(path)
        if interior is None:
            return
        instance = interior.filtered.instance
        self._filtered[instance.prefix] = interior.filtered
        around = [*self._around[path], path] if path else []
        for box in interior.boxes:
            location: Location = {"scopes": around, "node": None, "box": box.key or instance.path(box.members[0])}
            if box.scope is None or box.kind == "call":
                self._drawn.setdefault((instance.prefix, box.members[0]), location)
            if box.scope is not None and box.scope not in self._around:
                self._scopes[box.scope], self._around[box.scope] = location, around
                if box.callee is None or f"{box.scope}/" in self._covered:
                    yield box.scope

    def index(self, other_scopes: Iterable[str]) -> PictureIndex:
        """`other_scopes` are paths that can be asked about although this picture may not draw them."""
        found: list[Whereabouts] = []
        positions: dict[str, int] = {}

        def position(where: Whereabouts) -> int:
            checkpoint()
            if (key := repr(where)) not in positions:
                positions[key] = len(found)
                found.append(where)
            return positions[key]

        nodes = [
            position(self._whereabouts(instance, node))
            for instance in self._instances
            for node in range(len(instance.body))
        ]
        scopes = [
            (path, position(self._scopes.get(path) or self._picture.locate_scope(path)))
            for path in dict.fromkeys([*self._scopes, *self.paths[1:], *other_scopes])
        ]
        return {"options": self.options, "spots": found, "nodes": nodes, "scopes": scopes}

    def _whereabouts(self, instance: BodyInstance, node: int) -> Whereabouts:
        filtered = self._filtered.get(instance.prefix)
        known = filtered and (
            filtered.why_hidden(node) or self._drawn.get((instance.prefix, int(filtered.owner[node])))
        )
        return known or self._picture.locate_node(instance.path(node))


def name_scopes(instances: list[BodyInstance]) -> Iterator[str]:
    """Every path that has nodes below it."""
    for instance in instances:
        found: dict[str, None] = {}
        for name in instance.body.names:
            while (name := name.rpartition("/")[0]) and name not in found:
                found[name] = None
        yield from (instance.prefix + name for name in found)
        if instance.prefix:
            yield instance.prefix.removesuffix("/")
