"""What a comparison found, and the sentences that say it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphwidget.analysis.layers.network import fixed_ancestors
from graphwidget.analysis.layers.steps import reach
from graphwidget.analysis.traces.comparing.matching import Matcher
from graphwidget.analysis.traces.comparing.pairs import Entry, Pair, distance, measure
from graphwidget.analysis.traces.run import TracedRun
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.quantization import quantization_of, real_numbers
from graphwidget.runtime.pruning import GraphElement, element_named

_TOLERANCE = 1e-4
_HALF_TOLERANCE = 2e-2
_QUANTIZED_TOLERANCE = 0.15
_ROUNDING = 1e-7
_JUMP = 20
_DRIFT = 4
_ROOM_FOR_DRIFT = 5
_MOST_NAMED = 5

Other = TracedRun | Mapping[str, Array]


@dataclass(frozen=True)
class Outcome:
    run: TracedRun
    other: Other
    pairs: Sequence[Pair]
    """In the order of the run."""
    unmatched: Sequence[str]
    """Of the other side."""
    ends_unmatched: bool
    """The other side's last array is among them."""
    tolerance: float
    reason: str
    """For a tolerance that is not the usual one."""

    @cached_property
    def first(self) -> Pair | None:
        def time_of(pair: Pair) -> int:
            steps = self.run.series[pair.path].steps
            return steps[-1 if pair.iteration is None else min(pair.iteration, len(steps) - 1)]

        return min((pair for pair in self.pairs if pair.differs), key=time_of, default=None)

    @cached_property
    def unchecked(self) -> list[str]:
        """The fetched tensors that no pair holds."""
        return self._fetches_without(kinds.UNCHANGED | kinds.RESHAPE | kinds.TFLITE_UNPACK | {"QUANTIZE"})

    @property
    def is_undecided(self) -> bool:
        """No pair differs, but both sides go on past the last of them."""
        heads = kinds.UNCHANGED | kinds.RESHAPE | kinds.PROBABILITY
        return not self.first and self.ends_unmatched and bool(self.unchecked and self._fetches_without(heads))

    def _fetches_without(self, through: frozenset[str]) -> list[str]:
        flow, paired = self.run.flow, {pair.path for pair in self.pairs}
        steps = {flow.step_of[path] for path in paired}
        by_values = [
            pair.path for pair in self.pairs if pair.matched_by == "values"
        ]  # any equal tensor would have done

        def is_checked(path: str) -> bool:
            step = flow.step_of[path]
            while step not in steps and step.op in through and len(step.data_inputs) == 1 and not step.loop_depth:
                step = step.data_inputs[0]
            value = self.run.series[path].arrays[-1]
            return step in steps or any(np.array_equal(value, self.run.series[each].arrays[-1]) for each in by_values)

        return [each.path for each in self.run.fetches if each.path in self.run.series and not is_checked(each.path)]

    @property
    def agrees(self) -> bool:
        """Another graph's inner tensors need no counterpart, but an array that was handed over does."""
        is_left_over = self.ends_unmatched if isinstance(self.other, TracedRun) else bool(self.unmatched)
        return not (self.first or self.unchecked or is_left_over)

    @cached_property
    def sentences(self) -> list[str]:
        """The verdict comes first."""
        count = f"{len(self.pairs):,} pair{'s' * (len(self.pairs) != 1)}"
        worst = max(pair.error for pair in self.pairs)
        if self.first:
            said = self._parting(self.first)
        elif self.agrees:
            said = [f"They agree: the largest error in {count} is {worst:.2g}."]
        else:
            said = [f"Only partly compared. The largest error in {count} is {worst:.2g}, within the tolerance."]
        if self.unchecked:
            said.append(f"Nothing on the other side matches the result {_listed(self.unchecked)}.")
        if self.unmatched and isinstance(self.other, TracedRun):
            said.append(f"Of the other trace's tensors, {len(self.unmatched):,} have no counterpart here.")
        elif self.unmatched:
            said.append(f"Unmatched on the other side: {_listed(self.unmatched)}.")
        return [*said, f"The tolerance is {self.tolerance:.2g}{self.reason}."]

    def _parting(self, first: Pair) -> list[str]:
        flow = self.run.flow
        place = f'"{first.path}"' + f', in the layer "{first.layer}"' * bool(first.layer)
        place += "" if first.iteration is None else f", at turn {first.iteration:,}"
        against = f' against "{first.other}"' * (first.other != first.path)
        said = [f"They first part at {place}: {first.mismatch or f'the error is {first.error:.2g}'}{against}."]
        if any(first.path == tensor.path for tensor in self.run.feeds):
            return [*said, "That is a feed, so the two were not given the same input."]
        agreeing = {flow.step_of[pair.path]: pair for pair in reversed(self.pairs) if not pair.differs}
        start = flow.step_of[first.path]
        between = reach([start], upstream=True, within=set(flow.steps) - set(agreeing))
        last = next((agreeing[each] for step in between for each in step.data_inputs if each in agreeing), None)
        said.append(f'They still agree at "{last.path}".' if last else "Nothing agrees before it, so check the inputs.")
        unseen = set(between[1:])
        if layers := [name for name, path in flow.outputs.items() if flow.step_of.get(path) in unseen]:
            said.append(f"The cause may also lie in {_listed(layers[::-1])}, for which the other side has no match.")
        if weights := self._other_weights(first):
            said.append(f"It reads {_listed(weights)}, which the other side has with other values.")
        if first.matched_by == "order":
            said.append("That pair was matched by order and shape alone.")
        return said

    def _other_weights(self, pair: Pair) -> list[str]:
        """The first of the fixed tensors behind a pair that differ from their namesakes."""
        if not isinstance(self.other, TracedRun):
            return []
        run, other = self.run, self.other
        behind = set(fixed_ancestors(run.flow.step_of[pair.path]))
        shared = (path for path, step in run.flow.step_of.items() if step in behind and path in other.series)
        steps = {run.flow.step_of[path] for path in shared if distance(run.real(path)[0], other.real(path)[0])[0]}
        sources = [step for step in run.flow.steps if step in steps and steps.isdisjoint(step.inputs)]
        holders = (step.inputs[0] if step.op in kinds.RESOURCE_READ and step.inputs else step for step in sources)
        return list(dict.fromkeys(step.instance.path(step.node) for step in holders))


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(f'"{name}"' for name in names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def compare_runs(run: TracedRun, other: Other, tolerance: float | None) -> Outcome:
    if tolerance is not None:
        return _compare(run, other, tolerance, "")
    usual, reason = _usual_tolerance(run, other)
    outcome = _compare(run, other, usual, reason)
    growth = _growth(outcome)
    jump = next((pair for pair, factor in reversed(growth) if factor > _JUMP), None)
    if jump and not jump.differs and usual == _TOLERANCE:  # a wrong epsilon may need some more layers to show
        return _compare(run, other, jump.error / 2, f", since the error jumps there and later passes {usual:g}")
    if growth and all(factor < _DRIFT for _, factor in growth):
        if usual == _QUANTIZED_TOLERANCE:
            return replace(outcome, reason=f"{reason}. The error reaches it by degrees, as rounding adds up")
        return _compare(
            run, other, usual * _ROOM_FOR_DRIFT, f", since the error passes {usual:g} by degrees, as rounding does"
        )
    return outcome


def _growth(outcome: Outcome) -> list[tuple[Pair, float]]:
    """The pairs with a notable error on the way to the first that differs, and how many times all before it that is."""
    if outcome.first is None:
        return []
    flow, worst, found = (
        outcome.run.flow,
        _ROUNDING if outcome.tolerance < _HALF_TOLERANCE else outcome.tolerance / 10,
        [],
    )
    before = set(reach([flow.step_of[outcome.first.path]], upstream=True))
    for pair in outcome.pairs:
        if flow.step_of[pair.path] in before and (not pair.differs or pair is outcome.first):
            found += [(pair, pair.error / worst)] * (pair.error > outcome.tolerance / 10)
            worst = max(worst, pair.error)
    return found


def _compare(run: TracedRun, other: Other, tolerance: float, reason: str) -> Outcome:
    entries, paths, layers = _traced(run, other) if isinstance(other, TracedRun) else _handed_over(run, other)
    pairs = Matcher(run, entries, tolerance).match(paths, layers)
    unmatched = [entry.name for at, entry in enumerate(entries) if at not in pairs]
    fed = {run.flow.step_of[tensor.path] for tensor in run.feeds if tensor not in run.fetches}
    if not any(pair.differs or run.flow.step_of[pair.path] not in fed for pair in pairs.values()):
        shapes = [f"{each.name} {list(each.arrays[0].shape)}" for each in entries if each.name in unmatched]
        cause = f"No computed tensor has the name, the values or the shape of {_listed(shapes)}"
        raise GraphError(
            f"Nothing could be compared. {cause if shapes else 'The other side holds no computed tensor'}. "
            "Give both sides the same input, or key the arrays by this graph's tensor paths or layer names."
        )
    order = {path: position for position, path in enumerate(run.series)}
    in_order = sorted(pairs.values(), key=lambda pair: order[pair.path])
    outcome = Outcome(run, other, in_order, unmatched, len(entries) - 1 not in pairs, tolerance, reason)
    if operands := _differing_operands(outcome):
        return replace(outcome, pairs=sorted([*in_order, *operands], key=lambda pair: order[pair.path]))
    return outcome


def _differing_operands(outcome: Outcome) -> list[Pair]:
    """Where the other graph lacks one of our steps, the next op that both have shows it by what it is given."""
    run, other, first = outcome.run, outcome.other, outcome.first
    if not isinstance(other, TracedRun) or first is None or first.matched_by != "name":
        return []
    ours, theirs = run.flow.step_of[first.path], other.flow.step_of[first.other]
    pairs, paired = [], {run.flow.step_of[pair.path] for pair in outcome.pairs}
    for slot in range(min(len(ours.inputs), len(theirs.inputs))):
        path, name = (GraphElement(*step.tensor(slot)).path for step in (ours, theirs))
        if path in run.series and name in other.series and run.flow.is_data(path) and ours.inputs[slot] not in paired:
            pairs.append(measure(run, path, Entry(name, other.real(name), is_traced=True), "order", outcome.tolerance))
    return [pair for pair in pairs if pair.differs]


_Named = tuple[list[Entry], dict[int, str], dict[int, str]]
"""The entries, and by their positions the tensors and the layers that their names give."""


def _traced(run: TracedRun, other: TracedRun) -> _Named:
    """Weights are left out: they may be folded or stored otherwise, and it is their effect that counts."""
    entries: list[Entry] = []
    paths: dict[int, str] = {}
    fetched, seen = {tensor.path for tensor in other.fetches}, set()
    for path, series in other.series.items():
        # Converters give an op's name to what it was fused into.
        is_shared = path in run.series and run.series[path].tensor.op == series.tensor.op
        is_copy = id(series.arrays[0]) in seen
        if path in fetched or (other.flow.is_data(path) and (is_shared or not is_copy)):
            paths |= {len(entries): path} if is_shared else {}
            entries.append(Entry(path, other.real(path), is_traced=True))
            seen.add(id(series.arrays[0]))
    return entries, paths, {}


def _handed_over(run: TracedRun, arrays: Mapping[str, Array]) -> _Named:
    entries: list[Entry] = []
    paths: dict[int, str] = {}
    layers: dict[int, str] = {}
    outputs = {name: path for name, path in run.flow.outputs.items() if path in run.series}
    for position, (name, array) in enumerate(arrays.items()):
        path = None
        if layer := next((each for each in (name, name.replace(".", "/")) if each in outputs), None):
            layers[position], path = layer, outputs[layer]
        else:
            with suppress(GraphError):
                if (found := element_named(run.model, name).path) in run.series:
                    paths[position] = path = found
        path = path or _nearest_raw(run, array)
        if path and array.dtype == run.series[path].arrays[0].dtype:
            instance, node, port = run.series[path].tensor
            array = real_numbers(run.model, instance.body, node, port or 0, array)
        entries.append(Entry(name, [array], is_traced=False))
    return entries, paths, layers


def _nearest_raw(run: TracedRun, array: Array) -> str | None:
    """Another runtime's integers stand for real numbers by the scale of the quantized tensor that they resemble."""
    if run.model.tflite is None or array.dtype.kind not in "iu":
        return None
    raw = {path: series.arrays[0] for path, series in run.series.items() if run.flow.is_data(path)}
    alike = (path for path in raw if (raw[path].dtype, raw[path].shape) == (array.dtype, array.shape))
    return min(alike, key=lambda path: distance(raw[path], array)[0], default=None)


def _usual_tolerance(run: TracedRun, other: Other) -> tuple[float, str]:
    ours = _precision(run)
    if isinstance(other, TracedRun):
        theirs = _precision(other)
    else:
        dtypes = {array.dtype.name for array in other.values()}
        is_raw = ours == "quantized" and not dtypes.isdisjoint(("int8", "uint8", "int16"))
        theirs = ours if is_raw else "half" if dtypes & {"float16", "bfloat16"} else "full"
    if (ours == "quantized") != (theirs == "quantized"):
        return _QUANTIZED_TOLERANCE, ", since one side is quantized"
    return (_HALF_TOLERANCE, ", for 16-bit floats") if "half" in (ours, theirs) else (_TOLERANCE, "")


def _precision(run: TracedRun) -> str:
    tensors = (series.tensor for series in run.series.values())
    if any(quantization_of(run.model, instance.body, node, port or 0) for instance, node, port in tensors):
        return "quantized"
    return "half" if any("float16" in series.arrays[0].dtype.name for series in run.series.values()) else "full"
