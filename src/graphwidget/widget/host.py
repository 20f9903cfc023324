"""All that a widget keeps beside its traits: the graph, the session, the view and the background work."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphwidget.analysis.roles import ROLES
from graphwidget.api.graph import Graph
from graphwidget.api.internals import default_session_of, model_of, runner_of
from graphwidget.api.names import name_of
from graphwidget.api.session import Session
from graphwidget.engines.runner import Runner
from graphwidget.model.model import Model
from graphwidget.model.paths import tensor_path
from graphwidget.scheduler import Scheduler
from graphwidget.view.dispatch import Dispatcher
from graphwidget.view.picture.messages import Options
from graphwidget.view.picture.start import first_expanded, first_roles, record_start
from graphwidget.view.running.controller import RunController
from graphwidget.view.settings import Packed, Start
from graphwidget.view.snapshot.names import node_total
from graphwidget.view.snapshot.updater import MOST_SAVED_NODES, SnapshotUpdater, Subject
from graphwidget.view.view import View
from graphwidget.view.walk.messages import Stop
from graphwidget.view.walk.stops import record_stops
from graphwidget.widget.containers import ContainerWatch
from graphwidget.widget.fallback import StaticFallback, headline, summary
from graphwidget.widget.kernel import current_audience, current_cell, current_shell
from graphwidget.widget.nulls import from_browser
from graphwidget.widget.unofficial import send_trait
from graphwidget.widget.walk import by_name

_FIRST_PICTURE_SECONDS = 2.0
"""The snapshot starts by then even with no word of a picture, which a busy kernel would not hear."""
_AFTER_DRAWING_SECONDS = 0.3
"""Edge shapes and the side panel load in this time."""
_AFTER_CHANGE_SECONDS = 0.5


class WidgetHost:
    def __init__(self, widget: Any, graph: Graph, session: Session | None) -> None:
        self.graph = graph
        self.scheduler = Scheduler()
        self.view = View(model_of(graph), self)
        self.fallback = StaticFallback()
        self.stops: list[Stop] = []
        self._widget = widget
        self._session = session
        self._generation = 0
        self._session_use = (0, 0)
        self._published: Mapping[str, Any] = {}
        self._audience = current_audience()
        self._cell = current_cell()
        self._dispatcher = Dispatcher(lambda message: widget.send(message))
        self._snapshot = SnapshotUpdater(self.scheduler, self._send_snapshot)
        self._listeners: list[tuple[str, Callable[..., None]]] = []
        self._containers: ContainerWatch | None = None

    def open(self) -> None:
        """Starts all that needs the widget's comm."""
        self._widget.on_msg(self._receive)
        self._widget.observe(self._announce_feeds, "feeds")
        self._widget.observe(self._follow_view, ["roles", "aside", "fold", "color_by", "_start"])
        if self._audience in ("notebook", "batch"):
            self._follow_cells()
        self._refresh_snapshot(_FIRST_PICTURE_SECONDS)

    def close(self) -> None:
        self.scheduler.close()
        self.view.close()
        self._widget.on_msg(self._receive, remove=True)
        self._widget.unobserve_all()
        for event, listener in self._listeners:
            current_shell().events.unregister(event, listener)
        if self._containers:
            self._containers.close()

    def _follow_cells(self) -> None:
        shell = current_shell()
        watch = self._containers = ContainerWatch(shell, self._widget, self._show_fallback)
        watch.before_cell()
        self._listeners = [
            ("pre_run_cell", watch.before_cell),
            ("pre_run_cell", self._notice_rerun),
            ("post_run_cell", watch.after_cell),
            ("post_run_cell", self._record_snapshot if self._audience == "batch" else self._notice_session_use),
        ]
        for event, listener in self._listeners:
            shell.events.register(event, listener)

    def _show_fallback(self) -> None:
        self.fallback.display(summary(self.view.model))

    @property
    def session(self) -> Session:
        return self._session or default_session_of(self.graph)

    @property
    def runner(self) -> Runner:
        return runner_of(self.session)

    @property
    def options(self) -> Options:
        widget = self._widget
        return {"roles": [role for role in ROLES if role in widget.roles], "aside": widget.aside, "fold": widget.fold}

    @property
    def subject(self) -> Subject:
        return Subject(self.view, self._generation, self.options, self._widget.color_by)

    @property
    def feeds(self) -> Mapping[str, Any]:
        # The dict may have been changed in place, past the trait's check.
        return {tensor_path(self.view.model, name_of(name)): value for name, value in list(self._widget.feeds.items())}

    @property
    def walk(self) -> list[dict[str, Any]]:
        return [by_name(stop) for stop in self._widget.walk]

    @property
    def namespace(self) -> Mapping[str, Any]:
        shell = current_shell()
        return vars(sys.modules["__main__"]) if shell is None else dict(shell.user_ns)

    def first_picture(self) -> Start:
        shown = [self._widget.entered, *self._widget.expanded]
        start = record_start(self.view, self.options, shown, self._widget.selected, self._generation)
        of_walk = record_stops(self.view, self.options, self.stops)
        start["replies"] += [each for each in of_walk if each not in start["replies"]]
        return start

    def start_generation(self) -> None:
        """Tells the front end that earlier replies no longer hold."""
        self._generation += 1
        self._widget.set_trait("_too_large", node_total(self.view.model) > MOST_SAVED_NODES)
        self._widget.set_trait("_start", dict(self.first_picture()))

    def publish(self, **values: Mapping[str, Any]) -> None:
        self._published = values.get("feeds", self._published)
        for trait, value in values.items():
            try:
                setattr(self._widget, trait, dict(value))
            except Exception as error:  # the user's code, which must not take the run with it
                fault = f"An observer of widget.{trait} raised {type(error).__name__}: {error}"
                logging.getLogger("graphwidget").exception(fault)
                self.emit("observer_failed", {"text": fault})

    def emit(self, event: str, payload: Mapping[str, Any]) -> None:
        self._widget.send({"event": event, "payload": payload})

    def run_changed(self) -> None:
        self._refresh_snapshot(_AFTER_CHANGE_SECONDS)

    def show(self, model: Model, *, same_graph: bool) -> None:
        widget = self._widget
        with widget.hold_sync():
            if same_graph:
                self._session = self.session
                self.view.model = model
            else:
                widget.walk = []
                self._session = None
                self.view.close()
                self.view = View(model, self, self._generation)
                widget.selected, widget.entered, widget.aside, widget.highlighted, widget.notes = None, "", [], [], {}
                widget.feeds, widget.results = {}, {}
                widget.set_trait("_step", None)
                widget.roles = first_roles(self.view)
                widget.expanded = first_expanded(self.view, self.options)
            self.graph = Graph(model)
            self.start_generation()

    def drawn(self) -> bool:
        self._refresh_snapshot(_AFTER_DRAWING_SECONDS)
        return self.fallback.is_displayed

    def keep_still(self, png: bytes) -> None:
        self.fallback.replace(png, headline(self.view.model))
        self.scheduler.deliver("fallback", self.fallback.update)

    def _receive(self, _widget: object, message: Any, buffers: Sequence[Any]) -> None:
        self._dispatcher.receive(self.view, from_browser(message), buffers)

    def _announce_feeds(self, change: Any) -> None:
        changed = [name for name in {*change.old, *change.new} if change.old.get(name) is not change.new.get(name)]
        if names := [name for name in changed if change.new.get(name) is not self._published.get(name, self)]:
            self.emit("feeds", {"names": names})

    def _notice_rerun(self, _info: object = None) -> None:
        """The cell that made this widget is about to make another, and nobody could cancel this one's run."""
        if self._cell and current_cell() == self._cell:
            self.view.part(RunController).cancel()

    def _notice_session_use(self, _result: object = None) -> None:
        if (use := (self.runner.runs, self.runner.resets)) != self._session_use:
            self._session_use = use
            self.emit("session", {})

    def _follow_view(self, _change: object) -> None:
        self._refresh_snapshot(_AFTER_CHANGE_SECONDS)
        self._dispatcher.invite_poll(self.view)

    def _refresh_snapshot(self, seconds: float) -> None:
        if self._audience in ("notebook", "app") and node_total(self.view.model) <= MOST_SAVED_NODES:
            self._snapshot.record_soon(self.subject, seconds)

    def _record_snapshot(self, _result: object = None) -> None:
        if node_total(self.view.model) <= MOST_SAVED_NODES:
            self._snapshot.record_now(self.subject)

    def _send_snapshot(self, trait: str, packed: Packed) -> None:
        send_trait(self._widget, trait, packed)
