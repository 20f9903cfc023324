"""The tree of interiors for one set of view options, and the way down it to any node or scope."""

import json
from typing import cast

from graphwidget.errors import UnknownNameError
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, find_node, split_path, uncalled_instance
from graphwidget.scheduler import Lock
from graphwidget.view.picture.boxes import Box, anchor_of
from graphwidget.view.picture.calls import function_contents, whole_filtered
from graphwidget.view.picture.filtered import FilteredBody, is_within
from graphwidget.view.picture.interior import BoxInterior, CallInterior
from graphwidget.view.picture.messages import Hidden, Location, Options, ScopeQuery
from graphwidget.view.picture.name_index import members_of
from graphwidget.view.picture.wrappers import unwrap
from graphwidget.view.view import View

_PICTURES_KEPT = 4  # the three role views, and one more

Step = tuple[BoxInterior, Box]


class Picture:
    def __init__(self, model: Model, options: Options) -> None:
        self._model = model
        self._options = options
        self._lock = Lock()
        self._interiors: dict[str, BoxInterior] = {}
        self._closed: dict[str, tuple[BoxInterior, int]] = {}
        self.top = self._keep("", BoxInterior(whole_filtered(FilteredBody(model, BodyInstance(model.body), options))))

    def _keep(self, path: str, interior: BoxInterior) -> BoxInterior:
        self._interiors[path] = interior
        self._closed |= {box.scope: (interior, at) for at, box in enumerate(interior.boxes) if box.scope is not None}
        return interior

    def has_seen(self, path: str) -> bool:
        return path in self._closed

    def interior(self, path: str) -> BoxInterior | None:
        """None if this picture has no such scope."""
        with self._lock:
            if path not in self._interiors and path.startswith(":") and path[1:] in self._model.functions:
                filtered = FilteredBody(self._model, uncalled_instance(self._model, path[1:]), self._options)
                self._keep(path, BoxInterior(whole_filtered(filtered)))
            if path not in self._interiors:
                found = None if path in self._closed else self.locate_scope(path)
                if path not in self._closed:
                    around = cast(Location, found or {}).get("scopes")
                    is_wrapped = around and split_path(self._model, f"{path}/")[0].prefix == f"{path}/"
                    return self.interior(around[-1]) if around and is_wrapped else None
                self._keep(path, self._open(*self._closed[path]))
            return self._interiors[path]

    def _open(self, parent: BoxInterior, position: int) -> BoxInterior:
        contents = parent.contents_of(position)
        box = contents.box
        if box.kind != "call":
            return BoxInterior(contents)
        instance = box.callee and parent.filtered.instance.enter(self._model, box.members[0], box.callee)
        if not instance:
            return CallInterior(contents)
        return BoxInterior(function_contents(contents, unwrap(self._model, instance, self._options["fold"])))

    def locate_node(self, path: str) -> Location | Hidden | None:
        try:
            instance, node, _ = find_node(self._model, path)
        except UnknownNameError:
            return self.locate_scope(path)
        steps = self._way_to(instance, node)
        return steps if isinstance(steps, dict) else _location(steps, instance.path(node))

    def locate_scope(self, path: str) -> Location | Hidden | None:
        instance, name = split_path(self._model, f"{path}/")
        if instance.prefix and not instance.caller and not name:
            return {"scopes": [], "node": None, "box": instance.prefix}
        if (anchor := anchor_of(path)) is not None:
            instance, name = split_path(self._model, anchor)
            members = [instance.body.index[name]] if name in instance.body.index else []
        elif name and path in self._closed:
            interior, position = self._closed[path]
            members = interior.boxes[position].members[:1]
        else:
            members = members_of(instance.body, name)
        if not members:
            return None
        steps = self._way_to(instance, members[0], among=members, stop=path)
        if isinstance(steps, dict):
            return steps
        location, outer = _location(steps, None), steps[-1][1]
        if outer.callee and outer.scope and path.startswith(f"{outer.scope}/"):  # a wrapper opens with its box
            location["scopes"].append(outer.scope)
        return location

    def _way_to(
        self, instance: BodyInstance, node: int, among: list[int] | None = None, stop: str = ""
    ) -> list[Step] | Hidden:
        """The boxes from the top down to a node, or to the scope `stop` on the way to the first drawn one `among`."""
        calls: list[tuple[BodyInstance, int, str | None]] = [(instance, node, None)]
        while instance.caller:
            calls.append(instance.caller)
            instance = instance.caller[0]
        interior = self.interior(instance.prefix.removesuffix("/")) or self.top
        steps: list[Step] = []
        for holder, wanted, callee in reversed(calls):
            filtered = interior.filtered
            if filtered.instance.prefix != holder.prefix:  # it only wraps the function that is drawn
                continue
            if steps and holder.prefix == f"{stop}/":
                break
            if among and callee is None:
                shown = [each for each in among if filtered.visible[each]] or among
                wanted = next((each for each in shown if filtered.is_drawn[each]), shown[0])
            if hidden := filtered.why_hidden(wanted):
                return hidden
            owner = int(filtered.owner[wanted])
            while interior.filtered is filtered:
                if isinstance(interior, CallInterior):
                    box = next(box for box in interior.boxes if box.callee == callee)
                else:
                    box = interior.boxes[interior.position_of(owner)]
                if (interior, box) in steps:  # a node's name imitates the path of a scope around it
                    return steps
                steps.append((interior, box))
                is_node = box.kind == "call" or box.scope is None
                arrived = box.scope == stop or (box.name != "" and is_within(box.scope or "", stop) and stop != "")
                if arrived or (is_node and (callee is None or owner != wanted)):
                    return steps
                interior = self.interior(box.scope or "") or interior
        return steps


def _location(steps: list[Step], node: str | None) -> Location:
    interior, box = steps[-1]
    key = box.key or interior.filtered.instance.path(box.members[0])
    uncalled = steps[0][0].filtered.instance.prefix.removesuffix("/")
    scopes = [uncalled, *(outer.scope for _, outer in steps[:-1])]
    return {"scopes": [scope for scope in scopes if scope], "node": node, "box": key}


class Pictures:
    """The pictures that a view has used last."""

    def __init__(self, view: View) -> None:
        self._model = view.model
        self._lock = Lock()
        self._recent: dict[str, Picture] = {}

    def get(self, options: Options) -> Picture:
        key = json.dumps(options, sort_keys=True)
        with self._lock:
            self._recent[key] = self._recent.pop(key) if key in self._recent else Picture(self._model, options)
            while len(self._recent) > _PICTURES_KEPT:
                del self._recent[next(iter(self._recent))]
            return self._recent[key]

    def have_seen(self, path: str) -> bool:
        with self._lock:
            return any(picture.has_seen(path) for picture in self._recent.values())


def picture_of(view: View, options: Options) -> Picture:
    return view.part(Pictures).get(options)


def interior_of(view: View, query: ScopeQuery) -> BoxInterior | None:
    return picture_of(view, query["options"]).interior(query["path"])
