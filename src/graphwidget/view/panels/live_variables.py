"""The variables as the widget's session holds them now, beside the checkpoint's."""

import weakref
from typing import TypedDict

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array
from graphwidget.model.variables import Variable
from graphwidget.view.panels.spelling import number_text
from graphwidget.view.panels.values import Preview, preview
from graphwidget.view.panels.variables import ValueQuery, assemble, partitions_of, row_name
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View


class LiveVariables(TypedDict):
    changes: dict[str, str]
    """By row, the most that an element has moved. Empty where there is no stored number to compare with."""


class _Movements:
    """A variable that is only read keeps its array, so it is compared with the checkpoint once."""

    def __init__(self, _view: View) -> None:
        self._known: dict[str, tuple[weakref.ref[Array], float | None]] = {}

    def of(self, variable: Variable, value: Array) -> float | None:
        known = self._known.get(variable.name)
        if known is None or known[0]() is not value:
            known = self._known[variable.name] = weakref.ref(value), _distance(variable, value)
        return known[1]


def _distance(variable: Variable, value: Array) -> float | None:
    try:
        stored = variable.value
    except GraphError:
        return None
    if stored.shape != value.shape:
        return None
    with np.errstate(all="ignore"):
        differs = (stored != value) & ((stored == stored) | (value == value))
        if not differs.any():
            return 0
        wide = complex if value.dtype.kind == "c" else float
        return None if value.dtype.kind == "O" else float(abs(value[differs].astype(wide) - stored[differs]).max())


@request("live_variables", slow=True)
def live_variables(view: View, query: Empty) -> LiveVariables:
    movements, by_row = view.part(_Movements), dict[str, list[float | None]]()
    for name, value in view.host.runner.held_variables().items():
        variable = view.model.variables[name]
        if (moved := movements.of(variable, value)) != 0:
            by_row.setdefault(row_name(variable), []).append(moved)
    return {"changes": {row: _largest(moved) for row, moved in by_row.items()}}


def _largest(movements: list[float | None]) -> str:
    numbers = [each for each in movements if each is not None]
    return number_text(float(f"{np.max(numbers):.2g}")) if len(numbers) == len(movements) else ""


@request("live_value", slow=True)
def live_value(view: View, query: ValueQuery) -> Preview:
    held, name = view.host.runner.held_variables(), query["name"]

    def current(variable: Variable) -> Array:
        return variable.value if (value := held.get(variable.name)) is None else value

    if query["source"] == "whole":
        parts = partitions_of(view.model, name)
        return preview(assemble(name, parts, current), query["slice"], parts[0][0].dtype)
    if name not in view.model.variables:
        raise GraphError(f'"{name}" is not a variable of the graph.')
    return preview(current(view.model.variables[name]), query["slice"], view.model.variables[name].dtype)
