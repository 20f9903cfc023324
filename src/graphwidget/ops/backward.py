"""The vocabulary of gradient rules, which are in each family's `*_gradients.py`.

A rule writes the nodes that carry a gradient back through one node. It takes a `Step`, the gradient `dy` of the
node's first output, and one argument per input_arg, as a kernel does. It returns the gradient of the first input, or
a flat sequence with one item per input: a tensor, a function that writes it only if it is wanted, or None where the
result does not vary with that input. An input past the end of the sequence is refused, and so is the node if the rule
raises NotImplementedError, whose text follows the op's name in the message.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeVar

import numpy as np

from graphwidget.model.dtypes import numpy_dtype
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.tensors import Shape
from graphwidget.ops.registry import import_families
from graphwidget.ops.shapes import Known


class Term(Protocol):
    """A tensor of the graph that is being written."""

    @property
    def node(self) -> str: ...
    @property
    def dtype(self) -> str: ...
    @property
    def known(self) -> Known: ...
    @property
    def shape(self) -> Shape: ...
    def __add__(self, other: Any) -> "Term": ...
    def __sub__(self, other: Any) -> "Term": ...
    def __rsub__(self, other: Any) -> "Term": ...
    def __mul__(self, other: Any) -> "Term": ...
    def __rmul__(self, other: Any) -> "Term": ...
    def __truediv__(self, other: Any) -> "Term": ...
    def __rtruediv__(self, other: Any) -> "Term": ...
    def __neg__(self) -> "Term": ...


T_co = TypeVar("T_co", bound=Term, covariant=True)


class Writer(Protocol[T_co]):
    def ops(self, op: str, /, *inputs: Any, **attrs: Any) -> Sequence[T_co]: ...
    def constant(self, value: Any, dtype: str | None = None, name: str | None = None) -> T_co: ...


Gradient = Term | Callable[[], Term] | None
Gradients = Sequence[Gradient]


@dataclass(frozen=True)
class Step:
    """The forward node, and the means to write its backward nodes."""

    writer: Writer[Term]
    kind: str
    """The node's op."""
    attrs: Mapping[str, Any]
    outputs: Sequence[Term]
    wanted: Sequence[bool]
    """For each input, whether its gradient is."""
    source: str
    """Names this backward pass among those of the graph."""

    @property
    def y(self) -> Term:
        return self.outputs[0]

    def op(self, op: str, /, *inputs: Any, **attrs: Any) -> Term:
        return self.writer.ops(op, *inputs, **attrs)[0]

    def ops(self, op: str, /, *inputs: Any, **attrs: Any) -> Sequence[Term]:
        return self.writer.ops(op, *inputs, **attrs)

    def alike(self, op: str, /, *inputs: Any, **attrs: Any) -> Sequence[Term]:
        """Writes an op with those settings of the forward node that it has too, such as strides."""
        op_def = catalogue_op_def(op)
        assert op_def is not None
        counts = {arg.number_attr for arg in op_def.input_arg}
        shared = [key for key, attr in op_def.attrs.items() if "type" not in attr.type and key not in counts]
        return self.ops(op, *inputs, **{key: self.attrs[key] for key in shared if key in self.attrs} | attrs)

    def number(self, value: float, like: Term) -> Term:
        return self.writer.constant(np.array(value, numpy_dtype(like.dtype)), like.dtype)

    def shape(self, x: Term, dtype: str = "int32") -> Term:
        """A constant where it can be, so that a loop need not keep a tensor only to measure it."""
        if x.shape is None or None in x.shape:
            return self.op("Shape", x, out_type=dtype)
        return self.writer.constant(np.array(x.shape, dtype), dtype, "shape")

    def rank(self, x: Term) -> Term:
        return self.op("Rank", x) if x.shape is None else self.writer.constant(len(x.shape), "int32", "rank")

    def size(self, x: Term, axis: Any) -> Term:
        return self.op("GatherV2", self.shape(x), self.axis(axis, x), 0)

    def axis(self, axis: Any, x: Term) -> Term:
        """An axis or several, counted from the first."""
        value = axis if isinstance(axis, int) else axis.known.value
        if value is not None and (x.shape or np.all(value >= 0)):
            return self.writer.constant(np.array(value % len(x.shape) if x.shape else value, "int32"), "int32", "axis")
        given = axis if isinstance(axis, int) else self.cast(axis, "int32")
        return self.op("FloorMod", given, self.op("Maximum", self.rank(x), 1))

    def part(self, vector: Term, start: Any = None, stop: Any = None) -> Term:
        """`vector[start:stop]`."""
        ends = [self.vector(0 if end is None else end) for end in (start, stop)]
        return self.op("StridedSlice", vector, *ends, [1], begin_mask=int(start is None), end_mask=int(stop is None))

    def vector(self, *parts: Any) -> Any:
        """Joins whole numbers, and int32 scalars and vectors."""
        if all(isinstance(each, int) for each in parts):
            return np.array(parts, np.int32)
        flat = [
            np.array([each], np.int32)
            if isinstance(each, int)
            else each
            if each.shape is not None and len(each.shape) == 1
            else self.op("Reshape", each, [-1])
            for each in parts
        ]
        return self.op("ConcatV2", flat, 0) if len(flat) > 1 else flat[0]

    def cast(self, x: Term, dtype: str) -> Term:
        return x if x.dtype == dtype else self.op("Cast", x, DstT=dtype)

    def conj(self, x: Term) -> Term:
        return self.op("Conj", x) if x.dtype.startswith("complex") else x

    def where(self, condition: Term, x: Term) -> Term:
        """Zero elsewhere, even where `x` is not finite."""
        return self.op("SelectV2", condition, x, self.number(0, x))

    def zeros(self, x: Term) -> Term:
        return zeros_like(self.writer, x, x.dtype)

    def filled(self, gradients: Sequence[Term | None]) -> list[Term]:
        """With zeros for the outputs that nothing used."""
        return [self.zeros(y) if dy is None else dy for dy, y in zip(gradients, self.outputs, strict=True)]

    def reshaped(self, gradient: Term, x: Term) -> Term:
        return self.op("Reshape", gradient, self.shape(x))

    def unbroadcast(self, gradient: Term, x: Term, *others: Term) -> Term:
        """Sums over the axes along which `x` was repeated to meet the others."""
        axes = repeated_axes(x.shape, [other.shape for other in others])
        if axes is None:
            shape = self.shape(x)
            found = self.op("BroadcastGradientArgs", shape, self.op("Shape", gradient))
            return self.op("Reshape", self.op("Sum", gradient, found), shape)
        leading, inner = axes
        if x.shape and (summed := leading + inner) and summed == list(range(len(leading) + len(x.shape) - 1)):
            totals = self.op("BiasAddGrad", gradient)  # the sum over all axes but the last, by a much quicker kernel
            return self.op("Reshape", totals, [*x.shape[:-1], -1]) if inner else totals
        gradient = self.op("Sum", gradient, inner, keep_dims=True) if inner else gradient
        return self.op("Sum", gradient, leading) if leading else gradient


def repeated_axes(shape: Shape, others: Sequence[Shape]) -> tuple[list[int], list[int]] | None:
    """The axes that broadcasting adds, and those that it stretches. None if only a run can tell."""
    ranked = [other for other in others if other is not None]
    if shape is None or len(ranked) < len(others):
        return None
    rank = max(map(len, [shape, *ranked]))
    met = [at for at in range(-len(shape), 0) if any(len(other) >= -at and other[at] != 1 for other in ranked)]
    if any(shape[at] is None for at in met):
        return None
    return list(range(rank - len(shape))), [rank + at for at in met if shape[at] == 1]


def zeros_like(writer: Writer[T_co], x: Term, dtype: str) -> T_co:
    """The gradient of a tensor that nothing used. A variable's handle has the gradient of its value, in `dtype`."""
    shape = (x.known.holds or [None])[0] if x.dtype == "resource" else x.shape
    if dtype != "variant" and shape is not None and None not in shape:
        return writer.ops("Fill", np.array(shape, np.int32), np.zeros((), numpy_dtype(dtype)), name="zeros")[0]
    return writer.ops("ZerosLike", writer.ops("ReadVariableOp", x, dtype=dtype)[0] if x.dtype == "resource" else x)[0]


@dataclass(frozen=True)
class Rule:
    write: Callable[..., Any] | None
    """None for an op that has no gradient."""
    every_output: bool = False
    """`dy` is a list, with None for each output that nothing used."""
    takes_complex: bool = False


_RULES: dict[str, Rule] = {}
R = TypeVar("R", bound=Callable[..., Any])


def _register(names: Sequence[str], rule: Rule) -> None:
    for name in names:
        if _RULES.setdefault(name, rule) is not rule:
            raise RuntimeError(f"{name} has two gradient rules")


def gradient(*names: str, every_output: bool = False, takes_complex: bool = False) -> Callable[[R], R]:
    def register(write: R) -> R:
        _register(names, Rule(write, every_output, takes_complex))
        return write

    return register


def no_gradient(*names: str) -> None:
    """For ops whose results do not vary smoothly with their inputs. One that gives only integers needs no mention."""
    _register(names, Rule(None))


@cache
def all_rules() -> Mapping[str, Rule]:
    import_families(gradients=True)
    return _RULES
