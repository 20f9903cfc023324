"""Every use of a private part of traitlets, ipywidgets or IPython. Nothing public serves for these."""

from typing import Any

import traitlets


class ArrayDict(traitlets.Dict):
    """Tells observers of every assignment, because arrays cannot be compared as traitlets would."""

    def set(self, obj: Any, value: Any) -> None:
        old, new = obj._trait_values.get(self.name, {}), self._validate(obj, value)
        obj._trait_values[self.name] = new
        obj._notify_trait(self.name, old, new)


def send_trait(widget: Any, name: str, value: object) -> None:
    """Sends it even if it is unchanged, and past ipywidgets' record of held changes, which no worker may touch."""
    widget._trait_values[name] = value
    widget.send_state(name)
