"""Replaces a formula that has just been written by the one ONNX op that computes it.

Libraries spell GELU and layer normalization in many ways. So a formula is known by its values: it is evaluated in
double precision and compared with the op's. It holds only smooth ops, so it cannot jump between the samples.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.onnx.writer import Made, Value, Writer

_MOST_STEPS = 24
_TOLERANCE = 1e-6  # the formula's constants were rounded to float32
_erf = np.vectorize(math.erf, otypes=[float])
_ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Neg": np.negative,
    "Pow": np.power,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Tanh": np.tanh,
    "Erf": _erf,
}
_ALONG_ROWS = {"ReduceMean", "LayerNormalization", "Max"}
_GELUS: dict[str, Callable[[Array], Array]] = {
    "none": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}


class _OtherFormulaError(Exception):
    pass


def fused(w: Writer, value: Value) -> Value:
    last = w.maker(value)
    if value.dtype != "float32" or last is None or last.op not in ("Add", "Sub", "Mul", "Div"):
        return value
    for x, steps in _formulas(w, value):
        ops = {step.op for step in steps}
        try:
            with np.errstate(all="ignore"):
                if ops & _ALONG_ROWS:
                    return _layer_normalization(w, x, steps)
                if ops & {"Erf", "Tanh"}:
                    return _gelu(w, x, steps)
        except _OtherFormulaError:
            continue
    return value


def _formulas(w: Writer, value: Value) -> Iterator[tuple[Value, list[Made]]]:
    """Each tensor from which alone the value follows, with the steps between them in order."""
    open_ends, steps = {value.name: value}, list[Made]()
    while len(steps) < _MOST_STEPS and (makers := list(filter(None, map(w.maker, open_ends.values())))):
        step = max(makers, key=lambda each: each.position)
        if step.op not in _ELEMENTWISE and step.op not in _ALONG_ROWS:
            return
        steps.insert(0, step)
        del open_ends[step.output]
        open_ends |= {each.name: each for each in step.operands if each.constant is None}
        if len(open_ends) == 1:
            yield next(iter(open_ends.values())), steps


def _evaluate(x: Value, steps: Sequence[Made], rows: Array) -> Array:
    """The rows stand for the last axis of `x`, the only one along which a constant may vary."""
    values, rank = {x.name: rows}, len(x.shape or ())

    def read(operand: Value) -> Array:
        if (given := operand.constant) is None:
            return values[operand.name]
        if given.ndim > rank or given.size not in (1, rows.shape[1]) or given.size != math.prod(given.shape[-1:]):
            raise _OtherFormulaError
        return given.ravel().astype(float)

    for step in steps:
        first, *rest = operands = [read(each) for each in step.operands]
        if step.op in _ELEMENTWISE:
            result = _ELEMENTWISE[step.op](*operands)
        elif step.op == "LayerNormalization":
            result = _normalized(first, step.attrs["epsilon"]) * rest[0] + rest[1]
        elif step.op == "ReduceMean" and step.attrs.get("keepdims") and rest and rest[0].tolist() == [rank - 1]:
            result = first.mean(-1, keepdims=True)
        elif step.op == "Max" and first.shape[-1] == 1 and not rest[0].any():  # keeps a variance from going negative
            result = np.maximum(first, 0)
        else:
            raise _OtherFormulaError
        values[step.output] = result
    return values[steps[-1].output]


def _gelu(w: Writer, x: Value, steps: Sequence[Made]) -> Value:
    samples = np.outer([-1, 1], np.geomspace(1e-2, 1e3, 40)).reshape(-1, 1)
    results = _evaluate(x, steps, samples)
    for approximation, gelu in _GELUS.items():
        if np.allclose(results, gelu(samples), _TOLERANCE, _TOLERANCE):
            return w.Gelu(x, approximate=approximation)
    raise _OtherFormulaError


def _normalized(rows: Array, epsilon: float) -> Array:
    normalized: Array = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + epsilon)
    return normalized


def _layer_normalization(w: Writer, x: Value, steps: Sequence[Made]) -> Value:
    added = (each.constant for step in steps if step.op == "Add" for each in step.operands)
    epsilons = [float(each.item()) for each in added if each is not None and each.size == 1 and each > 0]
    epsilons += [step.attrs["epsilon"] for step in steps if step.op == "LayerNormalization"]
    if not (epsilons and x.shape and (width := x.shape[-1]) and width > 1):
        raise _OtherFormulaError
    noise = np.random.default_rng(0).normal(size=(8, width)) + np.resize([[3], [-3]], (8, 1))
    rows = np.concatenate([np.zeros((1, width)), noise * np.geomspace(1e-7, 1e3, 8)[:, None]])
    results = _evaluate(x, steps, rows)
    for epsilon in epsilons if results.shape == rows.shape else ():
        shift, normalized = results[0], _normalized(rows, epsilon)
        scale = ((results - shift) * normalized).sum(0) / np.square(normalized).sum(0)
        if np.allclose(results - shift, normalized * scale, _TOLERANCE, _TOLERANCE * np.abs(scale).max()):
            return w.LayerNormalization(x, scale, shift, epsilon=epsilon)
    raise _OtherFormulaError
