"""Notices when a cell shows a widget inside an ipywidgets container, which tells its children nothing."""

from collections.abc import Callable
from typing import Any

import ipywidgets

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class ContainerWatch:
    """Its methods are listeners for IPython's events."""

    def __init__(self, shell: Any, widget: object, on_shown: Callable[[], None]) -> None:
        self._widget = widget
        self._on_shown = on_shown
        self._publisher = shell.display_pub if hasattr(shell.display_pub, "register_hook") else None
        self._displayed: list[str] = []

    def before_cell(self, _info: object = None) -> None:
        if self._publisher:
            self._publisher.register_hook(self._note_display)

    def after_cell(self, outcome: Any = None) -> None:
        self.close()
        displayed, self._displayed = self._displayed, []
        find = ipywidgets.widget_serialization["from_json"]
        shown = [getattr(outcome, "result", None), *(find(f"IPY_MODEL_{key}", None) for key in displayed)]
        boxes = [each for each in shown if isinstance(each, ipywidgets.Box)]
        for box in boxes:
            if self._widget in box.children:
                return self._on_shown()
            boxes += [child for child in box.children if isinstance(child, ipywidgets.Box) and child not in boxes]
        return None

    def close(self) -> None:
        if self._publisher:
            self._publisher.unregister_hook(self._note_display)

    def _note_display(self, message: Any) -> Any:
        if view := message["content"].get("data", {}).get(_WIDGET_VIEW):
            self._displayed.append(view["model_id"])
        return message
