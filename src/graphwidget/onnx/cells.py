"""Tells whether a loop's step is that of an LSTM or a GRU, however its weights are joined and split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.onnx.writer import Value, Writer

_MOST_DEPTH = 12


class OtherStepError(Exception):
    pass


@dataclass(frozen=True)
class Cell:
    op: str
    x: Value
    states: list[int]
    """The positions in the loop's state of the hidden state, and of an LSTM's cell state."""
    weights: list[Array]
    """ONNX's W, R and B."""
    attrs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Affine:
    """A bias, plus each of some matrices of shape (batch, features) times its weights."""

    terms: dict[str, Array]
    bias: Array

    def __add__(self, other: "_Affine") -> "_Affine":
        widths = {each.bias.size for each in (self, other) if each.terms or each.bias.size > 1}
        if len(widths) > 1:
            raise OtherStepError
        names = self.terms | other.terms
        return _Affine({name: self.of(name) + other.of(name) for name in names}, self.bias + other.bias)

    def of(self, name: str) -> Any:
        return self.terms.get(name, 0)

    def times(self, matrix: Array) -> "_Affine":
        return _Affine({name: each @ matrix for name, each in self.terms.items()}, self.bias @ matrix)

    def columns(self, part: slice) -> "_Affine":
        return _Affine({name: each[:, part] for name, each in self.terms.items()}, self.bias[part])


class CellFinder:
    """`following` is what one step makes of `state`."""

    def __init__(self, w: Writer, state: Sequence[Value], following: Sequence[Value]) -> None:
        self._w, self._following = w, following
        self._positions = {each.name: at for at, each in enumerate(state)}
        self._names = [each.name for each in state]
        self._leaves: dict[str, Value] = {}
        self._affines: dict[str, _Affine] = {}

    def find(self) -> Cell:
        for at, value in enumerate(self._following):
            for read in (self._lstm, self._gru) if value.dtype == "float32" else ():
                try:
                    return read(at)
                except OtherStepError:
                    continue
        raise OtherStepError

    def _pairs(self, value: Value, op: str) -> Iterator[Sequence[Value]]:
        """The operands, in either order."""
        if operands := self._w.operands(value, op):
            yield from (operands, operands[::-1])

    def _gated(self, value: Value) -> Iterator[tuple[Value, Value]]:
        """What goes into a sigmoid, and what that multiplies."""
        for gate, other in self._pairs(value, "Mul"):
            if (total := self._before_sigmoid(gate)) is not None:
                yield total, other

    def _before_sigmoid(self, gate: Value) -> Value | None:
        """Several gates may be split after one sigmoid, which is as good as before it."""
        w, made = self._w, self._w.maker(gate)
        if made and made.op == "Split" and (whole := w.operands(made.operands[0], "Sigmoid")):
            count = made.attrs.get("num_outputs") or made.operands[1].dims[0] or 0
            return w.several("Split", count, *whole, *made.operands[1:], **made.attrs)[made.port]
        return next(iter(w.operands(gate, "Sigmoid")), None)

    def _lstm(self, hidden: int) -> Cell:
        w, following = self._w, self._following
        for emit, squashed in self._gated(following[hidden]):
            for cell in w.operands(squashed, "Tanh"):
                for kept, admitted in self._pairs(cell, "Add"):
                    for keep, before in self._gated(kept):
                        at = self._positions.get(before.name)
                        for admit, new in self._gated(admitted):
                            if (
                                at is not None
                                and following[at].name == cell.name
                                and (fresh := w.operands(new, "Tanh"))
                            ):
                                gates = [self._affine(each) for each in (admit, emit, keep, *fresh)]
                                return self._cell("LSTM", [hidden, at], gates)
        raise OtherStepError

    def _gru(self, hidden: int) -> Cell:
        w = self._w
        for kept, admitted in self._pairs(self._following[hidden], "Add"):
            for update, before in self._gated(kept):
                for rest, new in self._pairs(admitted, "Mul") if before.name == self._names[hidden] else ():
                    one, gate = w.operands(rest, "Sub") or (rest, rest)
                    if (
                        gate.name in {each.name for each in w.operands(kept, "Mul")} - {before.name}
                        and w.is_scalar(one, 1)
                        and (fresh := w.operands(new, "Tanh"))
                    ):
                        return self._reset_gru(hidden, self._affine(update), self._affine(fresh[0]))
        raise OtherStepError

    def _reset_gru(self, hidden: int, update: _Affine, fresh: _Affine) -> Cell:
        """The reset gate multiplies the state either before or after its weights do."""
        h = self._names[hidden]
        for name, weights in fresh.terms.items() if h not in fresh.terms else ():
            rest = _Affine({key: each for key, each in fresh.terms.items() if key != name}, fresh.bias)
            for reset, operand in self._gated(self._leaves[name]):
                gates, inner = [update, self._affine(reset)], self._affine(operand)
                if operand.name == h:
                    return self._cell("GRU", [hidden], [*gates, _Affine(rest.terms | {h: weights}, rest.bias)])
                if set(inner.terms) == {h} and np.array_equal(weights, np.eye(inner.bias.size)):
                    cell = self._cell("GRU", [hidden], [*gates, _Affine(rest.terms | inner.terms, rest.bias)])
                    cell.weights[2][0, -inner.bias.size :] = inner.bias
                    cell.attrs["linear_before_reset"] = 1
                    return cell
        raise OtherStepError

    def _cell(self, op: str, states: list[int], gates: Sequence[_Affine]) -> Cell:
        h = self._names[states[0]]
        sources = set(gates[0].terms)
        if len(sources) != 2 or h not in sources or any(set(gate.terms) != sources for gate in gates):
            raise OtherStepError
        if any(gate.terms[h].shape != (size := gates[0].bias.size, size) for gate in gates):
            raise OtherStepError
        (x,) = sources - {h}
        weights = [np.concatenate([gate.terms[name].T for gate in gates]) for name in (x, h)]
        bias = np.concatenate([gate.bias for gate in gates])
        arrays = [each[None].astype("float32") for each in (*weights, np.pad(bias, (0, bias.size)))]
        return Cell(op, self._leaves[x], states, arrays, {"hidden_size": gates[0].bias.size})

    def _affine(self, value: Value, depth: int = 0) -> _Affine:
        if value.name not in self._affines:
            self._affines[value.name] = self._read_affine(value, depth + 1)
        return self._affines[value.name]

    def _read_affine(self, value: Value, depth: int) -> _Affine:
        if (given := value.constant) is not None and given.ndim <= 2 and given.size in (1, *given.shape[-1:]):
            return _Affine({}, given.ravel())
        made = self._w.maker(value)
        if given is not None or depth > _MOST_DEPTH:
            raise OtherStepError
        op, operands = (made.op, made.operands) if made else ("", [])
        settings = [each.constant for each in operands[1:] if each.constant is not None]
        if op == "Add":
            return self._affine(operands[0], depth) + self._affine(operands[1], depth)
        if op == "MatMul" and settings and settings[0].ndim == 2:
            return self._varying(operands[0], depth).times(settings[0])
        if made and op == "Concat" and made.attrs["axis"] in (1, -1):
            parts = [self._varying(each, depth) for each in operands]
            places = np.split(np.eye(sum(sizes := [each.bias.size for each in parts]), dtype="f"), np.cumsum(sizes))
            return sum(
                (part.times(place) for part, place in zip(parts, places, strict=False)), _Affine({}, np.zeros(1, "f"))
            )
        if made and op == "Split" and made.attrs["axis"] in (1, -1) and len(settings) == len(operands) - 1:
            whole, count = self._varying(operands[0], depth), made.attrs.get("num_outputs", 1)
            ends = np.cumsum([0, *(settings[0] if settings else [whole.bias.size // count] * count)])
            return whole.columns(slice(*ends[made.port : made.port + 2]))
        if op == "Slice" and len(settings) == 4:
            cuts = list(zip(*(each.tolist() for each in settings), strict=True))
            if len(cuts) == 1 and cuts[0][2:] in ((1, 1), (-1, 1)):
                return self._varying(operands[0], depth).columns(slice(*cuts[0][:2]))
        if value.shape is None or value.rank != 2 or not (width := value.shape[1]):
            raise OtherStepError
        self._leaves[value.name] = value
        return _Affine({value.name: np.eye(width, dtype="f")}, np.zeros(width, "f"))

    def _varying(self, value: Value, depth: int) -> _Affine:
        if not (affine := self._affine(value, depth)).terms:
            raise OtherStepError
        return affine
