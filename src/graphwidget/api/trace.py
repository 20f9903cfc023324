"""The handle on a traced run."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

from graphwidget.analysis.layers import Layer
from graphwidget.analysis.traces.figures import Row, figures_of, rows_of
from graphwidget.analysis.traces.keeping import wanted_by
from graphwidget.analysis.traces.run import TracedRun
from graphwidget.api.comparison import Comparison, compare
from graphwidget.api.listings import printable
from graphwidget.api.names import name_of, names_of
from graphwidget.api.tables import Table, paragraph, without_mathjax
from graphwidget.engines.protocol import require
from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError, UnknownNameError
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.paths import find_node
from graphwidget.model.tensors import shape_text
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.feeds import Feed
from graphwidget.runtime.pruning import GraphElement, element_named

_HEADINGS = ("Layer", "Output shape", "Lowest", "Highest", "Mean", "Deviation", "Zeros", "Non-finite", "Time")


class Trace(Mapping[str, Array]):
    """The values of one run by tensor path, in the order of the run. Made by `Graph.trace` and `Session.trace`.

    Each access gives a copy. A tensor inside a loop gives its last value.
    """

    def __init__(self, run: TracedRun, runner: Runner) -> None:
        self._run = run
        self._runner = runner

    def __getitem__(self, named: Any) -> Array:
        tensor = self._tensor(named)
        if tensor.path not in self._run.series:
            raise self._absence(tensor)
        return self._run.series[tensor.path].arrays[-1].copy()

    def __contains__(self, named: object) -> bool:
        try:
            return self._tensor(named).path in self._run.series
        except GraphError:
            return False

    def __iter__(self) -> Iterator[str]:
        return iter(self._run.series)

    def __len__(self) -> int:
        return len(self._run.series)

    # A Mapping would compare arrays with ==, which has no single answer.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def iterations(self, named: Any) -> list[Array]:
        """Every value that a tensor had, in order: one for each turn of the loops around it."""
        tensor = self._tensor(named)
        if tensor.path in self._run.series:
            return [array.copy() for array in self._run.series[tensor.path].arrays]
        if self._was_passed_over(tensor):
            return []
        raise self._absence(tensor)

    @property
    def first_nan(self) -> str | None:
        """The first tensor that held a NaN, whether or not it was kept."""
        sighting = self._run.nan_finder.nan
        return sighting.tensor if sighting else None

    @property
    def seconds(self) -> Mapping[str, float]:
        """The time of each op by its path, over all its turns. A call's includes its function's."""
        visits = (each for own in self._run.recording.visits.values() for each in own.items())
        return {visit.instance.path(node): visit.seconds for node, visit in visits if visit.seconds}

    def compare(self, other: "Trace | Mapping[Any, Any]", *, tolerance: float | None = None) -> Comparison:
        """Finds where this run first parts from another trace, or from arrays by name in the order of their run.

        `tolerance` is a relative error. The usual one is 1e-4, and wider for 16-bit floats or a quantized model.
        """
        theirs = other._run if isinstance(other, Trace) else other  # noqa: SLF001 (its own class)
        return Comparison(compare(self._run, theirs, tolerance), self._runner)

    def _tensor(self, named: Any) -> GraphElement:
        name = named.output if isinstance(named, Layer) else name_of(named)
        series = self._run.series.get(name)
        return series.tensor if series else element_named(self._run.model, name)

    def _was_passed_over(self, tensor: GraphElement) -> bool:
        """Whether the run came to its branch or loop, and did not go in."""
        visits, (instance, node, port) = self._run.recording.visits, tensor
        if node in visits.get(instance.prefix, {}):
            return self._run.recording.output(instance, node, port or 0) is None
        while instance.prefix not in visits and instance.caller:
            instance, node, _ = instance.caller
        return instance.prefix != tensor.instance.prefix and node in visits.get(instance.prefix, {})

    def _absence(self, tensor: GraphElement) -> UnknownNameError:
        held = self._run.recording.output(tensor.instance, tensor.node, tensor.port or 0)
        if self._run.model.tflite and tensor.instance.prefix:
            reason = "LiteRT does not show what happens inside another subgraph"
        elif self._was_passed_over(tensor):
            reason = "it is on a branch or in a loop that this run did not enter"
        elif held is None:
            reason = "the fetches did not need it. Add it to them"
        elif tensor.op in kinds.RESULT or tensor.op == "VarHandleOp" or isinstance(held, str):
            reason = "it is a handle or a function's result. Take the output of an op that reads it"
        else:
            reason = "`keep` left it out"
        return UnknownNameError(f'The trace has no value for "{tensor.path}": {reason}.')

    @cached_property
    def _table(self) -> Table:
        rows = [self._cells(row) for row in rows_of(self._run)]
        return Table(_HEADINGS, rows, 2, stressed=[row for row in rows if row[-2] not in ("", "0")][:1])

    def _cells(self, row: Row) -> Sequence[str]:
        arrays = self._run.real(row.tensor)
        shape = shape_text(arrays[-1].shape) + f", {len(arrays):,} times" * (len(arrays) > 1)
        numbers = [""] * 6
        if figures := figures_of(arrays):
            numbers = [f"{each + 0:.4g}" for each in (figures.low, figures.high, figures.mean, figures.deviation)]
            numbers += [f"{figures.zeros:.1%}", f"{figures.non_finite:,}"]
        return row.name, shape, *numbers, "" if row.seconds is None else f"{row.seconds * 1000:,.3f} ms"

    def _notes(self) -> list[str]:
        run, finder = self._run, self._run.nan_finder
        kernels = f" on {run.kernels}, which give no times for ops" * bool(run.kernels)
        count = f"{len(self):,} tensor" + "s" * (len(self) != 1)
        notes = [f"{count} of {run.model.origin.label}, from a run of {run.seconds * 1000:,.1f} ms{kernels}."]
        if run.model.tflite:
            notes.append("The figures of quantized tensors are those of their real values.")
        if finder.infinity:
            notes.append(f'The first infinity is in "{finder.infinity.tensor}".')
        if finder.nan:
            notes.append(f'The first NaN is in "{finder.nan.tensor}".')
        return notes

    def __repr__(self) -> str:
        return "\n".join([self._table.text(), *map(printable, self._notes())])

    def _repr_html_(self) -> str:
        return without_mathjax(paragraph(self._notes()) + self._table.html())


def trace(runner: Runner, fetches: Sequence[str], feeds: Mapping[str, Any], keep: Any, max_bytes: Any) -> Trace:
    require(runner.engine, "steps", "can trace a run")
    if not isinstance(max_bytes, Real) or not 0 < float(max_bytes) < 2**63:
        raise GraphError(f"`max_bytes` must be a positive number of bytes, not {max_bytes!r}.")
    if not fetches:
        raise GraphError("A trace needs something to fetch, such as graph.outputs()[0].")
    model = runner.model
    fed = [element_named(model, name) for name in feeds]
    converted = (Feed(tensor).convert(value) for tensor, value in zip(fed, feeds.values(), strict=True))
    values: list[Any] = [each.value if isinstance(each, Cell) else each for each in converted]
    is_wanted = None if keep is None else wanted_by(model, _kept_names(keep))
    targets = [GraphElement(*find_node(model, name)) for name in fetches]
    run = TracedRun(model, targets, dict(zip(fed, values, strict=True)), is_wanted, int(float(max_bytes)))
    with runner.lock:
        started = time.perf_counter()
        results = runner.run(fetches, dict(zip(feeds, values, strict=True)), [run.backlog])
        run.seconds, run.kernels = time.perf_counter() - started, runner.kernels
        run.end(results, runner.held_variables())
    return Trace(run, runner)


def _kept_names(keep: Any) -> list[str]:
    several = isinstance(keep, Iterable) and not isinstance(keep, str) and not hasattr(keep, "name")
    return names_of([each.output if isinstance(each, Layer) else each for each in (keep if several else [keep])])
