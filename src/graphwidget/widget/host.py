"""Gives a view what it needs of its widget."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from graphwidget.api.names import name_of
from graphwidget.engines.runner import Runner
from graphwidget.model.model import Model
from graphwidget.model.paths import tensor_path
from graphwidget.widget.fallback import headline
from graphwidget.widget.kernel import current_shell

if TYPE_CHECKING:
    from graphwidget.widget.graph_widget import GraphWidget

_AFTER_DRAWING_SECONDS = 0.3
"""Edge shapes and the side panel load in this time."""


class WidgetHost:
    def __init__(self, widget: "GraphWidget") -> None:
        self._widget = widget

    @property
    def runner(self) -> Runner:
        return self._widget.session._runner

    @property
    def feeds(self) -> Mapping[str, Any]:
        # The dict may have been changed in place, past the trait's check.
        model = self._widget._view.model
        return {tensor_path(model, name_of(name)): value for name, value in list(self._widget.feeds.items())}

    @property
    def namespace(self) -> Mapping[str, Any]:
        shell = current_shell()
        return vars(sys.modules["__main__"]) if shell is None else dict(shell.user_ns)

    def publish(self, **values: Mapping[str, Any]) -> None:
        if self._widget._open_view is None:  # a cancelled run reports once more
            return
        self._widget._published = values.get("feeds", self._widget._published)
        for trait, value in values.items():
            setattr(self._widget, trait, dict(value))

    def emit(self, event: str, payload: Mapping[str, Any]) -> None:
        self._widget._tell({"event": event, "payload": payload})
        if payload.get("state") != "running":
            self._widget._refresh_snapshot()

    def show(self, model: Model, *, same_graph: bool) -> None:
        self._widget._show(model, same_graph)

    def drawn(self) -> bool:
        self._widget._refresh_snapshot(seconds=_AFTER_DRAWING_SECONDS)
        return self._widget._still.is_displayed

    def keep_still(self, png: bytes) -> None:
        self._widget._still.replace(png, headline(self._widget._view.model))
