"""The widget: it passes requests on to the view, and keeps what outlives the kernel up to date."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget.analysis.roles import ROLES, node_roles
from graphwidget.api.graph import Graph
from graphwidget.api.loading import load
from graphwidget.api.names import names_of
from graphwidget.api.session import Session
from graphwidget.errors import GraphError
from graphwidget.model.model import Model
from graphwidget.ops.registry import all_ops
from graphwidget.schema.catalogue import catalogue
from graphwidget.view.dispatch import Dispatcher
from graphwidget.view.picture.start import first_expanded, first_roles, record_start, roles_showing
from graphwidget.view.protocol import all_requests
from graphwidget.view.settings import ROLE_VIEWS, Packed, Start, Traits
from graphwidget.view.snapshot.keeper import MOST_SAVED_NODES, Keeper, Subject
from graphwidget.view.snapshot.names import node_total
from graphwidget.view.view import View
from graphwidget.widget.bundle import packed_bundle
from graphwidget.widget.fallback import StaticFallback, headline, summary
from graphwidget.widget.host import WidgetHost
from graphwidget.widget.kernel import current_audience, current_shell
from graphwidget.widget.page import write_page
from graphwidget.widget.traits import DEFAULT_HEIGHT, GraphTraits

__all__ = ["DEFAULT_HEIGHT", "GraphWidget", "diff_widget"]

_FIRST_PICTURE_SECONDS = 2.0
"""The snapshot starts by then even with no word of a picture, which a busy kernel would not hear."""
_AFTER_CHANGE_SECONDS = 0.5

# These load with the extension, not during the first picture.
all_requests()
all_ops()
catalogue()
np.unique([0])  # its first call imports numpy.ma


class GraphWidget(GraphTraits):
    """Shows a graph, or anything that `load` opens. Every trait is also a keyword, and syncs both ways."""

    _esm = packed_bundle()

    def __init__(
        self,
        graph_or_source: Any,
        *,
        height: int = DEFAULT_HEIGHT,
        expanded: Iterable[Any] | None = None,
        selected: Any = None,
        feeds: Mapping[Any, Any] | None = None,
        session: Session | None = None,
        **traits: Any,
    ) -> None:
        if unknown := [name for name in traits if name.startswith("_") or not self.has_trait(name)]:
            raise TypeError(f"GraphWidget() got an unexpected keyword argument {unknown[0]!r}")
        graph = load(graph_or_source)
        self._graph: Graph | None = graph
        self._session = _checked_session(session, graph._model)
        self._generation = 0
        self._published: Mapping[str, Any] = {}
        self._audience = current_audience()
        self._sending = threading.RLock()
        self._dispatcher = dispatcher = Dispatcher(self._tell)
        self._keeper = Keeper(self._send_snapshot, lambda: dispatcher.idle_seconds)
        self._is_watching_cells = False
        self._still = StaticFallback()
        self._still_class = self._still.css_class
        self._open_view = View(graph._model, WidgetHost(self))
        # Setting traits before the comm opens sends the first picture with the widget, so it needs no round trip.
        self.roles = first_roles(self._view)
        feeds = dict(feeds) if isinstance(feeds, Mapping) else {} if feeds is None else feeds
        for name, value in {"height": height, "selected": selected, "feeds": feeds, **traits}.items():
            setattr(self, name, value)
        self.expanded = first_expanded(self._view, self._options()) if expanded is None else expanded
        if "roles" not in traits:
            self._show_roles_of([self.entered, *self.expanded])
        if self.selected and "tab" not in traits:
            self.tab = "node"
        self._record_start()
        super().__init__()
        self.on_msg(self._receive)
        self.observe(self._announce_feeds, "feeds")
        self.observe(self._follow_scopes, ["expanded", "entered"])
        self._keep_snapshot()

    @property
    def graph(self) -> Graph:
        return self._graph or Graph(self._view.model)

    @property
    def session(self) -> Session:
        """The session that the Run tab uses."""
        return self._session or self.graph._default_session

    def to_html(self, path: str | os.PathLike[str], *, weights: bool = False, overwrite: bool = False) -> Path:
        """Writes the widget as it is now, with its last run, to one file that works offline.

        Without `overwrite`, the only file that it replaces is an unedited earlier export of a graph of the same name.
        """
        traits = {name: getattr(self, name) for name in Traits.__annotations__}
        traits |= {"_start": self._first_picture(), "_too_large": False, "_still_class": ""}
        return write_page(path, self._subject(), traits, weights=weights, overwrite=overwrite)

    def close(self) -> None:
        """Removes the widget from the page, cancels its run, and lets go of the graph."""
        # This is also called when a widget is collected, even one whose constructor failed.
        view, self._open_view = self._open_view, None
        if view is None:
            return
        self._dispatcher.close()
        self._keeper.close()
        view.close()
        if self._is_watching_cells:
            current_shell().events.unregister("post_execute", self._record_snapshot)
        self._graph, self._session, self._published = None, None, {}
        with self._sending:
            super().close()

    def __repr__(self) -> str:
        view = self._open_view
        return f"<GraphWidget of {headline(view.model)}>" if view else "<GraphWidget, closed>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        if current_audience() == "notebook":
            self._still.display()
        return {**data, **summary(self._view.model)}, metadata

    def _first_picture(self) -> Start:
        shown = [self.entered, *self.expanded]
        return record_start(self._view, self._options(), shown, self.selected, self._generation)

    def _record_start(self) -> None:
        self._generation += 1
        self._too_large = node_total(self._view.model) > MOST_SAVED_NODES
        self._start = dict(self._first_picture())

    def _receive(self, _widget: object, message: Any, buffers: Sequence[Any]) -> None:
        if view := self._open_view:
            self._dispatcher.receive(view, message, buffers)

    def _tell(self, message: Mapping[str, Any]) -> None:
        """May be called from any thread, even as another closes the comm."""
        with self._sending:
            self.send(message)

    def _follow_scopes(self, change: Any) -> None:
        if change.name not in self._property_lock:  # the browser opens only what it shows
            before = set(names_of(change.old))
            self._show_roles_of([path for path in names_of(change.new) if path not in before])

    def _show_roles_of(self, scopes: list[str]) -> None:
        options = self._options()
        if (roles := roles_showing(self._view, options, [path for path in scopes if path])) != options["roles"]:
            self.roles = roles

    def _announce_feeds(self, change: Any) -> None:
        changed = [name for name in {*change.old, *change.new} if change.old.get(name) is not change.new.get(name)]
        if names := [name for name in changed if change.new.get(name) is not self._published.get(name, self)]:
            self._tell({"event": "feeds", "payload": {"names": names}})

    def _subject(self) -> Subject:
        colouring: Any = self.color_by
        return Subject(self._view, self._generation, self._options(), colouring)

    def _keep_snapshot(self) -> None:
        if self._audience == "batch":
            # Such a client hears only what is sent before a cell ends, and has no picture to wait for.
            current_shell().events.register("post_execute", self._record_snapshot)
            self._is_watching_cells = True
        self.observe(lambda _: self._refresh_snapshot(), ["roles", "aside", "fold", "color_by", "_start"])
        self._refresh_snapshot(_FIRST_PICTURE_SECONDS)

    def _refresh_snapshot(self, seconds: float = _AFTER_CHANGE_SECONDS) -> None:
        if self._audience in ("notebook", "app") and self._open_view and not self._too_large:
            self._keeper.record_soon(self._subject(), seconds)

    def _record_snapshot(self) -> None:
        self._keeper.record_now(self._subject())

    def _send_snapshot(self, trait: str, packed: Packed) -> None:
        # An assignment would use ipywidgets' record of held changes, which is not safe from a second thread.
        with self._sending:
            self._trait_values[trait] = packed
            self.send_state(trait)

    def _show(self, model: Model, same_graph: bool) -> None:
        with self.hold_sync():
            if same_graph:
                self._session = self.session
                self._view.model = model
            else:
                self._session = None
                self._view.close()
                self._open_view = View(model, WidgetHost(self), self._generation)
                self.selected, self.entered, self.aside, self.highlighted, self.notes = None, "", [], [], {}
                self.feeds, self.results = {}, {}
                self.roles = first_roles(self._view)
                self.expanded = first_expanded(self._view, self._options())
            self._graph = Graph(model)
            self._record_start()


def _checked_session(session: object, model: Model) -> Session | None:
    if session is None:
        return None
    if not isinstance(session, Session):
        raise GraphError(f"Expected a session from `graph.session()`, but got {type(session).__name__}.")
    own = session._runner.model
    if own.body.names != model.body.names or own.body.ops != model.body.ops:
        raise GraphError(f"That session runs {own.origin.label}, which is another graph than {model.origin.label}.")
    return session


def diff_widget(model: Model, changes: Mapping[str, str]) -> GraphWidget:
    """Shows the union of two graphs, coloured by how each node changed."""
    roles = node_roles(model, model.body)
    needed = {ROLES[roles[model.body.index[name]]] for name in changes if name in model.body.index}
    shown = next(view for view in ROLE_VIEWS.values() if needed <= set(view))
    widget = GraphWidget(Graph(model), color_by="change", roles=list(shown))
    widget._view.changes = changes
    widget._record_start()
    return widget
