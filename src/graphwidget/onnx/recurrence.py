"""Writes a loop that runs a plain LSTM or GRU over a sequence as ONNX's op for that, which is several times as fast."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.onnx.cells import CellFinder, OtherStepError
from graphwidget.onnx.rules.lists import from_tensor, set_item
from graphwidget.onnx.writer import Made, Value, Writer


@dataclass(frozen=True)
class Iteration:
    """What a loop's body was written as."""

    state: Sequence[Value]
    following: Sequence[Value]
    condition: Value
    """On the following state."""


def recurrent_results(w: Writer, start: int, first: Sequence[Value], step: Iteration) -> dict[int, Value]:
    """By position, those of the loop's results that the op gives. The loop's own nodes come after `start`."""
    try:
        return _Recurrence(w, start, first, step).write()
    except OtherStepError:
        return {}


def _unprojected(w: Writer, rows: Value, weights: list[Array]) -> tuple[Value, list[Array]]:
    """If the inputs were multiplied by their weights before the loop, the op does that instead."""
    (given, recurrent, bias), source, moves, shift = weights, rows, list[Made](), np.zeros(1, "f")
    if given.shape[1] != given.shape[2] or np.count_nonzero(given) != given.shape[1]:
        return rows, weights
    while made := w.maker(source):
        source, *rest = made.operands
        settings = [each.constant for each in rest if each.constant is not None]
        if made.op == "MatMul" and settings and settings[0].ndim == 2:
            for move in reversed(moves):
                source = w.several(move.op, 1, source, *move.operands[1:], **move.attrs)[0]
            added = np.pad(given[0] @ np.broadcast_to(shift, given.shape[2]), (0, given.shape[1]))
            return source, [given @ settings[0].T, recurrent, bias + added]
        if made.op == "Add" and settings and settings[0].ndim <= 1:
            shift = shift + settings[0]
        elif made.attrs.get("perm") == [1, 0, 2] or (
            made.op == "Slice" and len(settings) == 4 and settings[2].tolist() in ([0], [1])
        ):
            moves.append(made)
        else:
            break
    raise OtherStepError


class _Recurrence:
    def __init__(self, w: Writer, start: int, first: Sequence[Value], step: Iteration) -> None:
        self._w, self._start, self._first, self._step = w, start, first, step
        self._counters = [at for at in range(len(first)) if w.is_scalar(first[at], 0) and self._counts_up(at)]

    def _counts_up(self, at: int) -> bool:
        before, by = self._w.operands(self._step.following[at], "Add") or (None, None)
        return bool(before and by and before.name == self._step.state[at].name and self._w.is_scalar(by, 1))

    def _is_counter(self, value: Value, among: Sequence[Value]) -> bool:
        return any(among[at].name == value.name for at in self._counters)

    def _is_invariant(self, value: Value) -> bool:
        made = self._w.maker(value)
        return made.position < self._start if made else all(value.name != each.name for each in self._step.state)

    def _limits(self) -> list[Value]:
        """The condition must say only that counters are below them."""
        limits, clauses = [], [self._step.condition]
        for clause in clauses:
            if both := self._w.operands(clause, "And"):
                clauses += both
                continue
            counter, limit = self._w.operands(clause, "Less") or (clause, clause)
            if not (self._is_counter(counter, self._step.following) and self._is_invariant(limit)) or limit.is_float:
                raise OtherStepError
            limits.append(limit)
        return limits

    def write(self) -> dict[int, Value]:
        w, first, step, limits = self._w, self._first, self._step, self._limits()
        cell = CellFinder(w, step.state, step.following).find()
        made = w.maker(cell.x)
        if made is None or made.op != "Gather" or made.attrs.get("axis", 0):
            raise OtherStepError
        rows, index = made.operands
        if not (self._is_invariant(rows) and self._is_counter(index, step.state)):
            raise OtherStepError
        rows, weights = _unprojected(w, rows, cell.weights)
        fixed = [each.fixed("a limit") for each in limits if each.constant is not None]
        has_steps = len(fixed) == len(limits) and min(fixed) > 0
        count = w.constant([min(fixed)], "int64") if has_steps else w.Max(reduce(w.Min, map(w.vector, limits)), 0)
        x = w.Slice(rows, [0], count, [0])
        if not has_steps:  # onnxruntime needs at least one
            x = w.Pad(x, w.Concat([0], w.Sub(1, w.Min(count, 1)), axis=0), None, [0])
        starts = [w.Unsqueeze(first[at], [0]) for at in cell.states]
        sequence, *ends = w.several(cell.op, 1 + len(starts), x, *weights, None, *starts, **cell.attrs)
        lasts = {step.following[at].name: w.Squeeze(end, [0]) for at, end in zip(cell.states, ends, strict=True)}
        results = {at: lasts[each.name] for at, each in enumerate(step.following) if each.name in lasts}
        if not has_steps:
            results = {at: w.Where(w.Greater(count, 0), each, first[at]) for at, each in results.items()}
        results |= {at: w.cast(w.Squeeze(count, [0]), first[at].dtype) for at in self._counters}
        for at, items in enumerate(first):
            position = self._written_position(at, step.following[cell.states[0]])
            if position and items.blanks and self._is_counter(position, step.state):
                unwritten = w.Concat([0], w.Sub(w.vector(items.blanks), count), axis=0)
                written = w.Slice(w.Squeeze(sequence, [1]), [0], count, [0])
                results[at] = from_tensor(w, w.Pad(written, unwritten, None, [0]))
            elif position and position.constant is not None:
                last = results[cell.states[0]]
                last = last if has_steps else w.Where(w.Greater(count, 0), last, 0)
                if has_steps or items.blanks:
                    results[at] = set_item(w, items, position, last, resize_if_index_out_of_bounds=False)
        return results

    def _written_position(self, at: int, item: Value) -> Value | None:
        """Where each step puts the item in that list, if it does nothing else to it."""
        inserted = self._w.operands(self._step.following[at], "SequenceInsert")
        erased = self._w.operands(inserted[0], "SequenceErase") if len(inserted) == 3 else []
        if erased and [each.name for each in (erased[0], inserted[1])] == [self._step.state[at].name, item.name]:
            return inserted[2]
        return None
