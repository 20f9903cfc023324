"""Every use of a private part of traitlets, ipywidgets or IPython. Nothing public serves for these."""

from typing import Any

import traitlets


class _EveryAssignment:
    name: Any
    _validate: Any

    def set(self, obj: Any, value: Any) -> None:
        old, new = obj._trait_values.get(self.name, {}), self._validate(obj, value)
        obj._trait_values[self.name] = new
        obj._notify_trait(self.name, old, new)


class ArrayDict(_EveryAssignment, traitlets.Dict):
    """Tells observers of every assignment, because arrays cannot be compared as traitlets would."""


class AlwaysNotifying(_EveryAssignment, traitlets.Any):
    """Tells observers of every assignment, even of a list that was changed in place."""


def send_trait(widget: Any, name: str, value: object) -> None:
    """Sends it even if it is unchanged, and past ipywidgets' record of held changes, which no worker may touch."""
    widget._trait_values[name] = value
    widget.send_state(name)
