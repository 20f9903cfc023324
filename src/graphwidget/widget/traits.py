"""The widget's traits, and the checks that keep each one true to the graph."""

from collections.abc import Mapping
from typing import Any, get_args

import anywidget
import traitlets

from graphwidget.analysis.roles import ROLES
from graphwidget.api.names import name_of, names_of
from graphwidget.errors import GraphError
from graphwidget.model.paths import tensor_path
from graphwidget.view.panels.spelling import counted
from graphwidget.view.picture.messages import Options
from graphwidget.view.picture.start import check_node, check_scope
from graphwidget.view.settings import Colouring, Direction, Tab
from graphwidget.view.view import View
from graphwidget.view.walk.messages import Stop
from graphwidget.widget.host import WidgetHost
from graphwidget.widget.unofficial import AlwaysNotifying, ArrayDict
from graphwidget.widget.walk import read_walk

DEFAULT_HEIGHT = 560
_MIN_HEIGHT, _MAX_HEIGHT = 100, 20_000


class GraphTraits(anywidget.AnyWidget):
    height = traitlets.Int(DEFAULT_HEIGHT).tag(sync=True)
    selected = traitlets.Any(None).tag(sync=True)
    expanded = traitlets.Any([]).tag(sync=True)
    entered = traitlets.Unicode("").tag(sync=True)
    tab = traitlets.Enum(get_args(Tab), "overview").tag(sync=True)
    roles: "traitlets.List[Any]" = traitlets.List(traitlets.Enum(ROLES), ["model"]).tag(sync=True)
    aside = traitlets.List(traitlets.Unicode()).tag(sync=True)
    fold = traitlets.Bool(True).tag(sync=True)
    direction = traitlets.Enum(get_args(Direction), "down").tag(sync=True)
    color_by = traitlets.Enum(get_args(Colouring), "family").tag(sync=True)
    highlighted = traitlets.Any([]).tag(sync=True)
    notes = traitlets.Dict(value_trait=traitlets.Unicode()).tag(sync=True)
    walk = AlwaysNotifying([])
    stop = traitlets.Int(0).tag(sync=True)
    feeds = ArrayDict()
    results = ArrayDict()
    _stops = traitlets.Any([]).tag(sync=True)
    _step = traitlets.Any(None).tag(sync=True)
    _start = traitlets.Dict().tag(sync=True)
    _snapshot_scopes = traitlets.Any(None).tag(sync=True)
    _snapshot_details = traitlets.Any(None).tag(sync=True)
    _snapshot_latest = traitlets.Any(None).tag(sync=True)
    _too_large = traitlets.Bool(False).tag(sync=True)
    _still_class = traitlets.Unicode("").tag(sync=True)

    _open_host: WidgetHost | None = None
    _checked_stops: list[Stop]

    @property
    def _host(self) -> WidgetHost:
        if self._open_host is None:
            raise GraphError("This widget is closed, and has let go of its graph. Make a new GraphWidget.")
        return self._open_host

    @property
    def _view(self) -> View:
        return self._host.view

    def _options(self) -> Options:
        return self._host.options

    @traitlets.validate("height")
    def _check_height(self, proposal: Any) -> int:
        if proposal.value < _MIN_HEIGHT:
            raise GraphError(f"The height must be at least {_MIN_HEIGHT} pixels, not {proposal.value}.")
        if proposal.value > _MAX_HEIGHT:
            raise GraphError(f"The height must be at most {_MAX_HEIGHT:,} pixels, not {proposal.value:,}.")
        return int(proposal.value)

    @traitlets.validate("selected")
    def _check_selected(self, proposal: Any) -> str | None:
        if proposal.value is None or (path := name_of(proposal.value)) == "":
            return None if proposal.value is None else ""
        return check_node(self._view, path)

    @traitlets.validate("expanded", "aside")
    def _check_scopes(self, proposal: Any) -> list[str]:
        return [check_scope(self._view, path) for path in names_of(proposal.value)]

    @traitlets.validate("entered")
    def _check_entered(self, proposal: Any) -> str:
        return check_scope(self._view, proposal.value)

    @traitlets.validate("highlighted")
    def _check_highlighted(self, proposal: Any) -> list[str]:
        return [check_node(self._view, path) for path in names_of(proposal.value)]

    @traitlets.validate("feeds")
    def _check_feeds(self, proposal: Any) -> dict[str, Any]:
        return self._named_feeds(proposal.value)

    def _named_feeds(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        feeds = {tensor_path(self._view.model, name_of(name)): value for name, value in given.items()}
        if len(feeds) < len(given):
            raise GraphError("Two of the feeds name the same tensor. Feed it once.")
        return feeds

    @traitlets.validate("walk")
    def _check_walk(self, proposal: Any) -> list[dict[str, Any]]:
        self._checked_stops = read_walk(self._view, self._options(), proposal.value)
        return [dict(stop) for stop in proposal.value]

    @traitlets.validate("stop")
    def _check_stop(self, proposal: Any) -> int:
        count = len(self._stops)
        if proposal.value and not -count <= proposal.value < count:
            raise GraphError(
                f"The walk has {counted(count, 'stop')}, counted from 0, so it has no stop {proposal.value}."
            )
        return int(proposal.value % max(count, 1))

    @traitlets.validate("notes")
    def _check_notes(self, proposal: Any) -> dict[str, str]:
        return {check_node(self._view, name_of(path)): text for path, text in proposal.value.items()}
