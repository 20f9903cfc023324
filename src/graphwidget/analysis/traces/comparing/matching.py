"""Pairs the other side's arrays with a run's tensors: by name, then by values, then by order and shape.

An array that agrees with nothing is either wrong or has no counterpart. It is taken as wrong only where nothing
computed from its would-be counterpart agrees far better.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from graphwidget.analysis.layers.steps import Step
from graphwidget.analysis.traces.comparing.likeness import Likeness, Samples, is_telling, sample_of
from graphwidget.analysis.traces.comparing.pairs import Basis, Entry, Pair, measure
from graphwidget.analysis.traces.figures import is_numeric
from graphwidget.analysis.traces.run import TracedRun
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array

_CLOSE = 0.8
"""The correlation from which two arrays are the same tensor, whatever their order."""
_FEWEST_CORRELATED = 64
_FAR_BETTER = 10
_ROUNDING = 1e-7
_ELEMENTWISE = kinds.ACTIVATION | kinds.ARITHMETIC | kinds.SUM | kinds.BATCH_NORM | kinds.CLIP | kinds.NO_CHANGE

# What speaks for a pair when only order and shape are left. One more pair outweighs them all.
_PER_CORRELATION = 3.0
_FOR_SAME_SIGNS = 0.6
_FOR_LAYER_OUTPUT = 0.05
_PER_LAYER_SKIPPED = -0.15


class Matcher:
    def __init__(self, run: TracedRun, entries: Sequence[Entry], tolerance: float) -> None:
        self._run, self._flow, self._entries, self._tolerance = run, run.flow, entries, tolerance
        fetched = {tensor.path for tensor in run.fetches}
        self._paths = [
            path
            for path, series in run.series.items()
            if (run.flow.is_data(path) or path in fetched) and _can_be_recognized(series.arrays)
        ]
        self._positions = {path: position for position, path in enumerate(self._paths)}
        outputs = set(run.flow.outputs.values())
        self._is_output = np.array([path in outputs for path in self._paths], bool)
        self._layers = np.array([run.flow.layer_of(path) for path in self._paths], object)
        self._likenesses: dict[int, Likeness] = {}
        self._pairs: dict[int, Pair] = {}

    def match(self, paths: Mapping[int, str], layers: Mapping[int, str]) -> dict[int, Pair]:
        """Takes the tensor or the layer that an entry's name gives, by its position, and returns pairs likewise."""
        self._pairs = {entry: self._measure(entry, path, "name") for entry, path in paths.items()}
        self._pairs |= {entry: self._in_layer(entry, layer) for entry, layer in layers.items()}
        if self._names_mislead():
            self._pairs, layers = {}, {}
        for entry in self._unmatched():
            if (pair := self._agreeing(entry)) is not None:
                self._pairs[entry] = pair
        self._expect_whole_layers(layers)
        if self._unmatched():
            self._match_differing()
        return self._pairs

    @cached_property
    def _arrays(self) -> list[Array]:
        return [self._run.real(path)[0] for path in self._paths]

    @cached_property
    def _samples(self) -> Samples:
        return Samples(self._arrays)

    def _likeness(self, entry: int) -> Likeness:
        if entry not in self._likenesses:
            self._likenesses[entry] = self._samples.likeness(self._entries[entry].arrays[0])
        return self._likenesses[entry]

    def _measure(self, entry: int, path: str, basis: Basis) -> Pair:
        return measure(self._run, path, self._entries[entry], basis, self._tolerance)

    def _unmatched(self) -> list[int]:
        recognizable = (at for at, entry in enumerate(self._entries) if _can_be_recognized(entry.arrays))
        return [entry for entry in recognizable if entry not in self._pairs and self._paths]

    def _nearest(self, entry: int, among: Array) -> str | None:
        """Of tensors with the same values, a layer's output or else the first."""
        errors = np.where(among, self._likeness(entry).error, np.inf)
        if not np.isfinite(errors).any():
            return None
        tied = np.flatnonzero(errors <= errors.min() * 1.0001)
        return self._paths[int(tied[self._is_output[tied].argmax()])]

    def _agreeing(self, entry: int) -> Pair | None:
        path = self._nearest(entry, self._likeness(entry).error <= 2 * self._tolerance)
        pair = None if path is None else self._measure(entry, path, "values")
        return None if pair is None or pair.differs else pair

    def _in_layer(self, entry: int, layer: str) -> Pair:
        """A port's layer may end sooner than ours, as before the activation."""
        whole = self._measure(entry, self._flow.outputs[layer], "name")
        if not whole.differs or not _can_be_recognized(self._entries[entry].arrays) or not self._paths:
            return whole
        inner = self._nearest(entry, (self._layers == layer) & (self._likeness(entry).correlation > _CLOSE))
        return whole if inner is None else self._measure(entry, inner, "name")

    def _expect_whole_layers(self, layers: Mapping[int, str]) -> None:
        """Among arrays that are all spelled and laid out as our layers, the one that ends sooner lacks a step."""
        outputs, pairs = self._flow.outputs, self._pairs
        short = [at for at, layer in layers.items() if pairs[at].path != outputs[layer] and not pairs[at].differs]
        is_like_ours = all(pair.matched_by == "name" and not pair.layout for pair in pairs.values())
        if len(short) == 1 and is_like_ours:
            output = outputs[layers[short[0]]]
            if self._flow.step_of[output] not in self._best_errors_after():
                pairs[short[0]] = self._measure(short[0], output, "name")

    def _names_mislead(self) -> bool:
        """Whether the first array to differ from its namesake is another layer's, as when numbering has shifted."""
        entry = next((at for at, pair in sorted(self._pairs.items()) if pair.differs), None)
        if entry is None or not self._paths or not _can_be_recognized(self._entries[entry].arrays):
            return False
        named, found = self._pairs[entry], self._agreeing(entry)
        if found is None or found.layer in (None, named.layer) or not is_telling(self._entries[entry].arrays[0]):
            return False
        return not any(pair.layer == found.layer and not pair.differs for pair in self._pairs.values())

    def _best_errors_after(self, per_element: bool = False) -> dict[Step, float]:
        """For each step, the least error among the agreeing tensors that it leads to."""
        best: dict[Step, float] = {}
        for entry, pair in self._pairs.items():
            arrays, step = self._entries[entry].arrays, self._flow.step_of[pair.path]
            if not pair.differs and _can_be_recognized(arrays) and is_telling(arrays[0]):
                error = pair.error / math.sqrt(arrays[0].size) if per_element else pair.error
                best[step] = min(error, best.get(step, math.inf))
        for step in reversed(self._flow.steps):
            for source in step.inputs if step in best else ():
                best[source] = min(best[step], best.get(source, math.inf))
        return best

    def _floors(self) -> Array:
        """How wrong each tensor can be, given what agrees after it. Pooling averages an error away."""
        plain, pooled = self._best_errors_after(), self._best_errors_after(per_element=True)
        own = zip(map(self._flow.step_of.get, self._paths), self._arrays, strict=True)
        return np.array(
            [max(plain[step], pooled[step] * math.sqrt(array.size)) if step in plain else np.inf for step, array in own]
        )

    def _match_differing(self) -> None:
        floors, is_plain = self._floors(), self._follows_plainly()
        is_free = np.ones(len(self._paths), bool)
        for entry, pair in self._pairs.items():
            if (position := self._positions.get(pair.path)) is not None:
                is_free[position] = False
                if pair.matched_by == "values":  # and its copies
                    errors = self._likeness(entry).error
                    is_free &= errors > errors[position] + _ROUNDING

        def open_to(entry: int) -> Array:
            errors = np.minimum(self._likeness(entry).error, 1)
            found: Array = is_free & (floors * _FAR_BETTER >= errors)
            return found

        for entry in self._unmatched():
            # One that is nearest to a tensor known to be right is a step on the way that we do not have.
            path = self._nearest(entry, self._likeness(entry).correlation > _CLOSE)
            if path is not None and open_to(entry)[self._positions[path]]:
                self._pairs[entry] = self._measure(entry, path, "values")
        scores = {
            entry: np.where(open_to(entry), self._scores(entry, is_plain), -np.inf) for entry in self._unmatched()
        }
        self._align(scores, anchored=True)
        # Two frameworks need not take parallel branches in the same order.
        taken = {pair.layer for pair in self._pairs.values()} | {None}
        is_left = np.array([layer not in taken for layer in self._layers])
        left = {at: is_left & (self._likeness(at).misfit == 0) for at in self._unmatched()}
        self._align({at: np.where(allowed, scores[at], -np.inf) for at, allowed in left.items()}, anchored=False)

    @cached_property
    def _depths(self) -> Array:
        """How many products with weights have run by each tensor."""
        return np.cumsum([_is_weighted(self._flow.step_of[path]) for path in self._paths])

    @cached_property
    def _is_signed(self) -> Array:
        return np.array([sample_of(array).min() < 0 for array in self._arrays])

    @cached_property
    def _is_whole(self) -> Array:
        return np.array([array.dtype.kind in "iub" for array in self._arrays])

    def _scores(self, entry: int, is_plain: Array) -> Array:
        likeness, array = self._likeness(entry), self._entries[entry].arrays[0]
        is_alike = self._is_whole == (array.dtype.kind in "iub")
        if array.size >= _FEWEST_CORRELATED and np.isfinite(array).all() and is_telling(array):
            is_alike &= ~is_plain | (likeness.correlation > 0)
        scores = (
            2
            + _PER_LAYER_SKIPPED * (self._depths - self._depths[-1])
            + _PER_CORRELATION * likeness.correlation
            + _FOR_SAME_SIGNS * (self._is_signed == (sample_of(array).min() < 0))
            + _FOR_LAYER_OUTPUT * self._is_output
            - likeness.misfit
        )
        return np.where(is_alike, scores, -np.inf)

    def _follows_plainly(self) -> Array:
        """Computed element by element from what agrees, so that even a wrong one resembles it."""
        plain = set(self._best_errors_after())
        for step in self._flow.steps:
            if step.op in _ELEMENTWISE and step.data_inputs and all(each in plain for each in step.data_inputs):
                plain.add(step)
        return np.array([self._flow.step_of[path] in plain for path in self._paths])

    def _align(self, scores: Mapping[int, Array], anchored: bool) -> None:
        rows = dict(scores)
        for entry, pair in self._pairs.items() if anchored else ():
            if pair.path in self._positions:
                rows[entry] = np.full(len(self._paths), -np.inf)
                rows[entry][self._positions[pair.path]] = 1e6
        order = sorted(rows)
        for row, position in _best_alignment([rows[entry] for entry in order], len(self._paths)):
            if order[row] in scores:
                self._pairs[order[row]] = self._measure(order[row], self._paths[position], "order")


def _can_be_recognized(arrays: Sequence[Array]) -> bool:
    return len(arrays) == 1 and arrays[0].size > 0 and is_numeric(arrays[0])


def _is_weighted(step: Step) -> bool:
    return step.op in kinds.WEIGHTED or step.op in kinds.LOOKUP or step.op in kinds.EXIT


def _best_alignment(scores: Sequence[Array], width: int) -> Iterator[tuple[int, int]]:
    """The rows and columns, both rising, whose scores have the greatest sum. Of equal ones, the earliest columns."""
    sums = np.zeros((len(scores) + 1, width + 1))
    for row, own in enumerate(scores):
        sums[row + 1, 1:] = np.maximum.accumulate(np.maximum(sums[row, 1:], sums[row, :-1] + own))
    row, column = len(scores), width
    while row and column:
        if sums[row, column] == sums[row, column - 1]:
            column -= 1
        elif sums[row, column] == sums[row - 1, column]:
            row -= 1
        else:
            row, column = row - 1, column - 1
            yield row, column
