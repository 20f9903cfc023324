"""A few numbers that sum up a tensor's values, and the rows of a trace's table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphwidget.analysis.layers import find_layers
from graphwidget.analysis.traces.run import TracedRun
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.paths import BodyInstance


@dataclass(frozen=True)
class Figures:
    """The first four are of the finite elements, and NaN if there are none."""

    low: float
    high: float
    mean: float
    deviation: float
    zeros: float
    non_finite: int


def is_numeric(array: Array) -> bool:
    return array.dtype.kind not in "OSUMm" and array.dtype.names is None


def figures_of(arrays: Sequence[Array]) -> Figures | None:
    """Over all the arrays, and of the magnitudes of complex numbers. None for strings and for no elements."""
    values = np.concatenate(arrays, axis=None) if len(arrays) > 1 else arrays[0].ravel("K")
    if not values.size or not is_numeric(values):
        return None
    values = np.asarray(np.abs(values) if values.dtype.kind == "c" else values, np.float64)
    is_finite = np.isfinite(values)
    finite = values if is_finite.all() else values[is_finite]
    zeros, odd = 1 - np.count_nonzero(values) / values.size, values.size - finite.size
    if not finite.size:
        return Figures(math.nan, math.nan, math.nan, math.nan, zeros, odd)
    low, high = float(finite.min()), float(finite.max())
    scale = max(-low, high) or 1.0  # sums of huge doubles would overflow
    scaled = finite / scale
    return Figures(low, high, float(scaled.mean()) * scale, float(scaled.std()) * scale, zeros, odd)


@dataclass(frozen=True)
class Row:
    name: str
    tensor: str
    seconds: float | None
    """Of all the ops of a layer. None for a feed, and on an engine that reports no times."""


def _calls_around(instance: BodyInstance) -> list[tuple[str, int]]:
    return [(each.caller[0].prefix, each.caller[1]) for each in instance.with_callers() if each.caller]


def rows_of(run: TracedRun) -> list[Row]:
    """The feeds, the layers and the fetches. Where `keep` chose the tensors or there is no layer, all of them."""
    table, series, visits = find_layers(run.model), run.series, run.recording.visits

    def row(name: str, path: str, nodes: Sequence[tuple[str, int]] = ()) -> Row:
        instance, node, _ = tensor = series[path].tensor
        places = {*nodes} or {(instance.prefix, node)}
        own = (visits.get(prefix, {}).get(each) for prefix, each in places)
        outermost = (visit for visit in own if visit and places.isdisjoint(_calls_around(visit.instance)))
        is_timed = not run.kernels and tensor not in run.feeds
        return Row(name, path, sum(visit.seconds for visit in outermost) if is_timed else None)

    fed = [tensor.path for tensor in run.feeds]
    layers = [
        row(layer.name, layer.output, nodes)
        for layer, nodes in zip(table.layers, table.nodes, strict=True)
        if layer.output in series and layer.output not in fed
    ]
    others = [tensor.path for tensor in run.fetches if tensor.path in series]
    if run.is_narrowed or not layers:
        others += [path for path in series if run.is_narrowed or series[path].tensor.op not in kinds.CONSTANT]
    shown = {each.tensor for each in layers}
    rows = [*layers, *(row(path, path) for path in dict.fromkeys([*fed, *others]) if path not in shown)]
    if run.is_narrowed or not layers:
        return sorted(rows, key=lambda each: series[each.tensor].steps[0])
    return sorted(rows, key=lambda each: each.tensor not in fed)
