"""The tensors, variables and operations that a builder gives its user."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Number
from typing import Any, NoReturn

import numpy as np

from graphwidget.api.building import operators, variables
from graphwidget.api.building.values import Value, Written, map_leaves
from graphwidget.api.building.writer import Writer
from graphwidget.errors import GraphError
from graphwidget.model.tensors import Shape, shape_text


class NoValueError(GraphError, TypeError):
    """Python's protocols, such as `list`'s guess at a length, expect a TypeError."""


class _Handle:
    def __init__(self, writer: Writer, target: Any) -> None:
        self._writer, self._target = writer, target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Handle) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)

    def _unwrapped(self, writer: Writer) -> Any:
        written = self._target.written if isinstance(self._target, Value) else self._target
        if writer is not self._writer:
            raise GraphError(
                f'"{written.name}" belongs to another Builder. If the cell with `gw.Builder()` ran again, run the '
                "cells after it again too."
            )
        if writer.nodes.get(written.name) is not written:
            raise GraphError(f'"{written.name}" was made in a `cond` or `while_loop` that failed, so it is gone.')
        return self._target


def unwrap(writer: Writer, given: Any) -> Any:
    return map_leaves(lambda item: item._unwrapped(writer) if isinstance(item, _Handle) else item, given)  # noqa: SLF001


def wrap(writer: Writer, made: Any) -> Any:
    def handle(item: Any) -> Any:
        if isinstance(item, Value):
            return Variable(writer, item) if item in writer.variables else Tensor(writer, item)
        return Operation(writer, item) if isinstance(item, Written) else item

    return map_leaves(handle, made)


def build(writer: Writer, write: Callable[..., Any], *given: Any) -> Any:
    """One step of the user's, which happens wholly or not at all."""
    try:
        with writer.all_or_nothing():
            return wrap(writer, write(*unwrap(writer, given)))
    except GraphError as error:
        # The traceback should end at the user's line, which for a branch or a loop's body is further in.
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__name__", "").startswith(("graphwidget.", "contextlib")):
            trace = trace.tb_next
        raise error.with_traceback(trace) from None


class Operation(_Handle):
    """A node. Running it gives None."""

    @property
    def name(self) -> str:
        return str(self._target.name)

    @property
    def type(self) -> str:
        """Its op, such as "MatMul"."""
        return str(self._target.op)

    @property
    def outputs(self) -> "list[Tensor]":
        return list(wrap(self._writer, self._target.outputs))

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} {self.type}>"


Operator = Callable[["Tensor", Any], "Tensor"]


def _both_ways(write: Callable[[Writer, Any, Any], Value]) -> tuple[Operator, Operator]:
    def forward(x: "Tensor", y: Any) -> "Tensor":
        __tracebackhide__ = True
        return x._build(write, x, y)  # noqa: SLF001

    def reflected(y: "Tensor", x: Any) -> "Tensor":
        __tracebackhide__ = True
        return y._build(write, x, y)  # noqa: SLF001

    return forward, reflected


def _binary(op: str, name: str | None = None) -> tuple[Operator, Operator]:
    return _both_ways(lambda writer, x, y: writer.op(op, x, y, name=name))


class Tensor(_Handle):
    """One output of a node. It stands for a value that a run will compute, and can be fetched and fed."""

    __array_ufunc__ = None  # so that an array on the left leaves the operator to the tensor

    @property
    def name(self) -> str:
        return str(self._target.tensor_name)

    @property
    def dtype(self) -> str:
        return str(self._writer.dtype_of(self._target))

    @property
    def shape(self) -> Shape:
        """None for each unknown dimension, or in place of the tuple for an unknown rank."""
        return operators.shape_of(self._writer, self._target)

    @property
    def op(self) -> Operation:
        """The node that gives it."""
        return Operation(self._writer, self._target.written)

    def _build(self, write: Callable[..., Value], *given: Any) -> "Tensor":
        __tracebackhide__ = True
        made: Tensor = build(self._writer, lambda *inputs: write(self._writer, *inputs), *given)
        return made

    __add__, __radd__ = _binary("AddV2", "add")
    __sub__, __rsub__ = _binary("Sub", "sub")
    __mul__, __rmul__ = _binary("Mul", "mul")
    __truediv__, __rtruediv__ = _both_ways(operators.divide)
    __floordiv__, __rfloordiv__ = _binary("FloorDiv", "floordiv")
    __mod__, __rmod__ = _binary("FloorMod", "mod")
    __pow__, __rpow__ = _binary("Pow", "pow")
    __matmul__, __rmatmul__ = _both_ways(operators.multiply_matrices)
    __and__, __rand__ = _both_ways(partial(operators.logical, word="And"))
    __or__, __ror__ = _both_ways(partial(operators.logical, word="Or"))
    __xor__, __rxor__ = _both_ways(partial(operators.logical, word="Xor"))
    __lt__ = _binary("Less")[0]
    __le__ = _binary("LessEqual")[0]
    __gt__ = _binary("Greater")[0]
    __ge__ = _binary("GreaterEqual")[0]

    def __neg__(self) -> "Tensor":
        return self._build(lambda writer, x: writer.op("Neg", x), self)

    def __pos__(self) -> "Tensor":
        return self

    def __abs__(self) -> "Tensor":
        return self._build(operators.absolute, self)

    def __invert__(self) -> "Tensor":
        return self._build(lambda writer, x: writer.op("Invert" if "int" in self.dtype else "LogicalNot", x), self)

    def __getitem__(self, key: Any) -> "Tensor":
        def own(item: Any) -> Any:
            return slice(*unwrap(self._writer, (item.start, item.stop, item.step))) if isinstance(item, slice) else item

        return self._build(lambda writer, x, key: operators.take_slice(writer, x, map_leaves(own, key)), self, key)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise NoValueError(f'"{self.name}" cannot be changed. Make a new tensor, with SelectV2 or TensorScatterUpdate.')

    def __eq__(self, other: object) -> bool:
        """Whether it is the same tensor, as in TensorFlow 1, which is what lets it be a key of the feeds."""
        if isinstance(other, Number | np.ndarray | np.generic):
            raise self._no_value("compared by == or !=", "For a node that compares, use Equal or NotEqual.")
        return super().__eq__(other)

    __hash__ = _Handle.__hash__

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            advice = (
                "" if self.shape == () else " A run knows it: use `g.Shape(x)[0]`, and `g.while_loop` to go over it."
            )
            raise NoValueError(f'"{self.name}" ({shape_text(self.shape)}) has no known length.{advice}')
        return self.shape[0]

    def __iter__(self) -> "Iterator[Tensor]":
        return (self[position] for position in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise self._no_value("True or False", "For `if` use `g.cond`, and for `and`, `or` and `not` use &, | and ~.")

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise self._no_value("an array", "Use the builder's ops on it, or get its value with `g.graph().run(...)`.")

    def __index__(self) -> NoReturn:
        raise self._no_value("a number", "Use the builder's ops on it, or get its value with `g.graph().run(...)`.")

    def _no_value(self, what: str, advice: str) -> NoValueError:
        return NoValueError(f'"{self.name}" has no value until the graph runs, so it cannot be {what}. {advice}')

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.dtype} {shape_text(self.shape)}>"


class Variable(Tensor):
    """A tensor that keeps its value from run to run."""

    @property
    def trainable(self) -> bool:
        return self._writer.variables[self._target].trainable

    def assign(self, value: Any, *, name: str | None = None) -> Tensor:
        """A tensor whose run gives the variable that value."""
        return self._assign("Assign", value, name)

    def assign_add(self, value: Any, *, name: str | None = None) -> Tensor:
        """A tensor whose run adds to the variable, and gives the sum."""
        return self._assign("AssignAdd", value, name)

    def assign_sub(self, value: Any, *, name: str | None = None) -> Tensor:
        """A tensor whose run subtracts from the variable, and gives the difference."""
        return self._assign("AssignSub", value, name)

    def _assign(self, op: str, value: Any, name: str | None) -> Tensor:
        return self._build(lambda writer, *given: variables.assign(writer, op, *given, name), self, value)  # type: ignore[call-arg]
