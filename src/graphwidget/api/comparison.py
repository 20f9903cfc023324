"""The handle on a comparison of two runs."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from graphwidget.analysis.traces.comparing import Outcome, Pair, compare_runs
from graphwidget.analysis.traces.run import TracedRun
from graphwidget.api.listings import Row, printable
from graphwidget.api.names import name_of
from graphwidget.api.tables import Table, paragraph, without_mathjax
from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError, warn
from graphwidget.model.dtypes import Array

_HEADINGS = ("Tensor", "Other side", "Matched by", "Verdict", "Error", "Largest difference")


class Comparison:
    """Made by `Trace.compare`. It prints its verdict and a table, and `GraphWidget` shows it in the picture."""

    def __init__(self, outcome: Outcome, runner: Runner) -> None:
        self._outcome = outcome
        self._runner = runner

    @property
    def first(self) -> str | None:
        """The path where the two first part, or None if no pair does.

        It warns if the results were not compared, and raises if both sides go on, unmatched, past the last pair.
        """
        outcome = self._outcome
        if outcome.first:
            return outcome.first.path
        if outcome.is_undecided:
            raise GraphError(f"It is not known whether they part. {' '.join(outcome.sentences)}")
        if outcome.unchecked:
            warn(" ".join(outcome.sentences))
        return None

    @property
    def agrees(self) -> bool:
        """True only if no pair differs, the results were compared, and no array that was handed over is left over."""
        return self._outcome.agrees

    @property
    def pairs(self) -> list[Pair]:
        return list(self._outcome.pairs)

    @property
    def unmatched(self) -> list[str]:
        """The names on the other side that found no tensor."""
        return list(self._outcome.unmatched)

    @property
    def tolerance(self) -> float:
        return self._outcome.tolerance

    def __bool__(self) -> bool:
        raise GraphError("A comparison is neither true nor false. Ask for its `.agrees` or its `.first`.")

    def _table(self) -> Table:
        """Of two traces, a row for each layer is enough."""
        outcome, run = self._outcome, self._outcome.run
        ends = {*run.flow.outputs.values(), *(tensor.path for tensor in (*run.feeds, *run.fetches))}
        is_whole = not isinstance(outcome.other, TracedRun) or not run.flow.outputs or run.is_narrowed
        shown = [pair for pair in outcome.pairs if is_whole or pair.path in ends or pair is outcome.first]
        stressed = [self._row(outcome.first)] if outcome.first else []
        return Table(_HEADINGS, list(map(self._row, shown or outcome.pairs)), 4, stressed=stressed)

    def _row(self, pair: Pair) -> Row:
        verdict = "FIRST TO DIFFER" if pair is self._outcome.first else "differs" if pair.differs else "agrees"
        basis = ", ".join(filter(None, (pair.matched_by, pair.layout)))
        numbers = ("", "") if math.isinf(pair.error) else (f"{pair.error:.1e}", f"{pair.largest:.1e}")
        other = "the same" if pair.other == pair.path else pair.other
        return pair.path, other, basis, ": ".join(filter(None, (verdict, pair.mismatch))), *numbers

    def __repr__(self) -> str:
        return "\n".join([*map(printable, self._outcome.sentences), "", self._table().text()])

    def _repr_html_(self) -> str:
        return without_mathjax(paragraph(self._outcome.sentences) + self._table().html())


def compare(run: TracedRun, other: Any, tolerance: Any) -> Outcome:
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= float(tolerance) < math.inf):
        raise GraphError(f"The tolerance must be a relative error such as 1e-4, not {tolerance!r}.")
    if not isinstance(other, TracedRun | Mapping):
        raise GraphError(
            f'A trace is compared with a trace or a dict such as {{"conv1": array}}, not {type(other).__name__}. '
            "For a list of results, pass dict(zip(names, results))."
        )
    arrays = other if isinstance(other, TracedRun) else _arrays(other)
    return compare_runs(run, arrays, None if tolerance is None else float(tolerance))


def _arrays(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Array]:
    """A hook on a recurrent or an attention layer gives a tuple, whose items each count."""
    arrays: dict[str, Array] = {}
    for key, value in values.items():
        name = prefix + (f"[{key}]" if prefix else name_of(key) if hasattr(key, "name") else str(key))
        if isinstance(value, tuple | Mapping):
            arrays |= _arrays(value if isinstance(value, Mapping) else dict(enumerate(value)), name)
        elif value is not None:
            arrays[name] = _array(name, value)
    return arrays


def _array(name: str, value: Any) -> Array:
    if hasattr(value, "detach"):  # PyTorch's, which may need a gradient or be on a GPU
        value = value.detach()
        value = value.cpu() if hasattr(value, "cpu") else value
    try:
        array = np.array(value.numpy() if hasattr(value, "numpy") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise GraphError(f'"{name}" cannot be made an array: {error}') from None
    if array.dtype == object and not all(isinstance(each, bytes | str) for each in array.flat):
        raise GraphError(f'"{name}" must be an array, not {type(value).__name__}.')
    return array
