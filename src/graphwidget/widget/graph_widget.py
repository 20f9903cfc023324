"""The widget that users hold."""

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget.analysis.diff import Comparison, merge
from graphwidget.analysis.roles import ROLES, node_roles
from graphwidget.api.comparison import Comparison as TraceComparison
from graphwidget.api.graph import Graph
from graphwidget.api.internals import model_of, parts_of, runner_of
from graphwidget.api.loading import load
from graphwidget.api.names import name_of, names_of
from graphwidget.api.session import Session
from graphwidget.api.trace import Trace
from graphwidget.errors import GraphError
from graphwidget.model.model import Model
from graphwidget.ops.registry import all_ops
from graphwidget.schema.catalogue import catalogue
from graphwidget.view.picture.start import check_node, first_expanded, first_roles, roles_showing
from graphwidget.view.protocol import all_requests
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.driving import Step, finish_here, move_step, start_here
from graphwidget.view.running.shown_trace import show_trace
from graphwidget.view.settings import ROLE_VIEWS, Traits
from graphwidget.widget.bundle import packed_bundle
from graphwidget.widget.fallback import headline, summary
from graphwidget.widget.host import WidgetHost
from graphwidget.widget.kernel import current_audience
from graphwidget.widget.nulls import for_browser, from_browser
from graphwidget.widget.page import write_page
from graphwidget.widget.traits import DEFAULT_HEIGHT, GraphTraits

__all__ = ["DEFAULT_HEIGHT", "GraphWidget", "diff_widget"]

# These load with the extension, not during the first picture.
all_requests()
all_ops()
catalogue()
np.unique([0])  # its first call imports numpy.ma


class GraphWidget(GraphTraits):
    """Shows a graph, anything that `load` opens, a trace or a comparison.

    Every trait is also a keyword, and syncs both ways.
    """

    _esm = packed_bundle()
    _ipython_display_ = None  # ipywidgets 7 defines it, and IPython would then pass over _repr_mimebundle_
    _is_open = False
    _is_following_browser = False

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
        run = outcome = None
        if isinstance(graph_or_source, Trace | TraceComparison):
            run, outcome, runner = parts_of(graph_or_source)
            graph_or_source, session = Graph(run.model), session or (None if runner.closed else Session(runner))
            feeds = {tensor.path: value.copy() for tensor, value in run.feeds.items()} if feeds is None else feeds
            first = outcome.first if outcome else None
            selected = selected or (None if traits.get("walk") else (first or run.fetches[0]).path)
            traits = {"tab": "node" if first else "run", "color_by": "error" if outcome else "family", **traits}
        graph = load(graph_or_source)
        self._open_host = WidgetHost(self, graph, _checked_session(session, model_of(graph)))
        self._still_class = self._host.fallback.css_class
        # Setting traits before the comm opens sends the first picture with the widget, so it needs no round trip.
        self.roles = first_roles(self._view)
        feeds = dict(feeds) if isinstance(feeds, Mapping) else {} if feeds is None else feeds
        walk, stop = traits.pop("walk", []), traits.pop("stop", 0)
        for name, value in {"height": height, "selected": selected, "feeds": feeds, **traits}.items():
            setattr(self, name, value)
        self.expanded = first_expanded(self._view, self._options()) if expanded is None else expanded
        if "roles" not in traits:
            self._show_roles_of([self.entered, *self.expanded])
        self.walk = walk
        self._stops = self._host.stops = self._checked_stops
        self.stop = stop
        if self._stops and selected is None and expanded is None:
            tab = self.tab
            self._show_stop()
            self.tab = tab if "tab" in traits else self.tab
        elif self.selected and "tab" not in traits:
            self.tab = "node"
        elif "tab" not in traits and not self._view.model.body.size and self._view.model.weights.entries:
            self.tab = "variables"
        if run:
            show_trace(self._view, run, outcome)
        self._host.start_generation()
        super().__init__()
        self.observe(self._follow_scopes, ["expanded", "entered"])
        self.observe(self._follow_walk, "walk")
        self.observe(self._show_stop, "stop")
        self._host.open()
        self._is_open = True

    @property
    def graph(self) -> Graph:
        return self._host.graph

    @property
    def session(self) -> Session:
        """The session that the Run tab uses."""
        return self._host.session

    def run(self, fetch: Any = None, feeds: Mapping[Any, Any] | None = None, *, times: int = 1) -> dict[str, Any]:
        """Presses the Run button, waits, and returns `results`. The Run tab then shows that run.

        With no `fetch`, it runs the selected node, or else the best output. `feeds` are added to the widget's own, and
        an input that has none takes the value that its field starts with.
        """
        view, before = self._view, self.feeds
        if not isinstance(feeds, Mapping | None):
            raise GraphError(f'Expected feeds such as {{"x:0": value}}, but got {type(feeds).__name__}.')
        if fetch is None:
            fetch = self.selected or next(iter(self.graph.outputs()), None)
            if fetch is None:
                raise GraphError('Nothing is selected, and the graph has no clear output. Name one: `run("y:0")`.')
        node, count = check_node(view, name_of(fetch)), _whole_number("times", times)
        view.part(RunController).refuse_if_running()
        try:
            if feeds:
                self.feeds = {**self._host.feeds, **self._named_feeds(feeds)}
            job, rounds = start_here(view, node, count)
        except GraphError:
            if feeds:
                self.feeds = before
            raise
        with self.hold_sync():
            self.selected, self.tab, self._step = node, "run", None
        return finish_here(view, job, rounds)

    def step(self, by: int = 1) -> Step | None:
        """Moves `by` ops through the last run, backwards if it is negative, and returns the step that then shows.

        It stops at either end, and returns None if it was there already.
        """
        moved = move_step(self._view, self._step, _whole_number("by", by))
        if moved is None:
            return None
        with self.hold_sync():
            self.tab, self._step = "run", moved[0]
        return moved[1]

    def to_html(self, path: str | os.PathLike[str], *, weights: bool = False, overwrite: bool = False) -> Path:
        """Writes the widget as it is now, with its last run, to one file that works offline.

        Without `overwrite`, the only file that it replaces is an unedited earlier export of a graph of the same name.
        """
        traits = {name: getattr(self, name) for name in Traits.__annotations__}
        traits |= {"_start": self._host.first_picture(), "_too_large": False, "_still_class": ""}
        return write_page(path, self._host.subject, traits, weights=weights, overwrite=overwrite)

    def close(self) -> None:
        """Removes the widget from the page, cancels its run, and lets go of the graph."""
        # This is also called when a widget is collected, even one whose constructor failed.
        if self._is_open:
            self._host.close()
            self._open_host, self._is_open = None, False
            super().close()

    def set_state(self, sync_data: Mapping[str, Any]) -> None:
        self._is_following_browser = True
        try:
            super().set_state(from_browser(sync_data))
        finally:
            self._is_following_browser = False

    def get_state(self, *args: Any, **options: Any) -> Any:
        return for_browser(super().get_state(*args, **options))

    def send(self, content: Any, buffers: Any = None) -> None:
        super().send(for_browser(content), buffers)

    def __repr__(self) -> str:
        return f"<GraphWidget of {headline(self._view.model)}>" if self._open_host else "<GraphWidget, closed>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if self._open_host is None:
            return None
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        if current_audience() == "notebook":
            self._host.fallback.display()
        return {**data, **summary(self._view.model)}, metadata

    def _follow_walk(self, _change: object) -> None:
        with self.hold_sync():
            self._stops = self._host.stops = self._checked_stops
            self.stop = 0
            self._show_stop()
            self._start = dict(self._host.first_picture())

    def _show_stop(self, _change: object = None) -> None:
        if self._stops and not self._is_following_browser:  # the browser moves by itself, as it must with no kernel
            stop = self._stops[self.stop]
            with self.hold_sync() if self._is_open else nullcontext():
                self.roles, self.entered, self.expanded, self.selected = (
                    stop["roles"],
                    "",
                    stop["expanded"],
                    stop["node"],
                )
                if self.tab != "run":
                    self.tab = "node" if stop["node"] or stop["scope"] else "overview"

    def _follow_scopes(self, change: Any) -> None:
        if not self._is_following_browser:  # the browser opens only what it shows
            before = set(names_of(change.old))
            self._show_roles_of([path for path in names_of(change.new) if path not in before])

    def _show_roles_of(self, scopes: list[str]) -> None:
        options = self._options()
        if (roles := roles_showing(self._view, options, [path for path in scopes if path])) != options["roles"]:
            self.roles = roles


def _whole_number(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise GraphError(f"`{name}` is a whole number, not {value!r}.")
    return int(value)


def _checked_session(session: object, model: Model) -> Session | None:
    if session is None:
        return None
    if not isinstance(session, Session):
        raise GraphError(f"Expected a session from `graph.session()`, but got {type(session).__name__}.")
    own = runner_of(session).model
    if own.body.names != model.body.names or own.body.ops != model.body.ops:
        raise GraphError(f"That session runs {own.origin.label}, which is another graph than {model.origin.label}.")
    return session


class _DiffWidget(GraphWidget):
    def __init__(self, comparison: Comparison) -> None:
        model, changes = merge(comparison)
        roles, index = node_roles(model, model.body), model.body.index
        needed = {ROLES[roles[index[name]]] for name in changes if name in index and name not in comparison.slots}
        shown = next(view for view in ROLE_VIEWS.values() if needed <= set(view))
        super().__init__(Graph(model), color_by="change", roles=list(shown), tab="overview")
        self._view.changes, self._view.comparison = changes, comparison
        self._host.start_generation()


def diff_widget(comparison: Comparison) -> GraphWidget:
    """Shows the union of two graphs, coloured by how each node changed."""
    return _DiffWidget(comparison)
