"""Writes nodes as expressions, and works out each one's shape as it is added."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphwidget.build.builder import NodeBuilder
from graphwidget.build.inputs import Output
from graphwidget.model.attrs import Attrs
from graphwidget.model.conversion import to_array
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.tensors import Shape
from graphwidget.ops.registry import all_ops
from graphwidget.ops.shapes import MAX_TRACKED_ITEMS, Known, Site
from graphwidget.schema import protos


class UnknownRank(Exception):
    """What is being written depends on a rank that is not known."""


@dataclass(frozen=True, eq=False)
class Tensor(Output):
    tracer: "Tracer" = field(repr=False)
    known: Known = field(repr=False)

    @property
    def shape(self) -> Shape:
        return self.known.shape

    @property
    def dims(self) -> tuple[int | None, ...]:
        if self.shape is None:
            raise UnknownRank
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    def shaped(self, shape: Sequence[int | None] | None) -> "Tensor":
        """The same tensor, of which the writer knows more than its op's rule can tell."""
        return Tensor(self.name, self.dtype, self.tracer, Known(None if shape is None else tuple(shape)))

    def resolved(self) -> "Tensor":
        """What a node takes when it is given this tensor. A subclass can put off writing it until then."""
        return self

    def _with(self, op: str, *inputs: Any) -> "Tensor":
        return self.tracer.innermost.op(op, *inputs)

    def __add__(self, other: Any) -> "Tensor":
        return self._with("AddV2", self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return self._with("Sub", self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return self._with("Sub", other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return self._with("Mul", self, other)

    def __rmul__(self, other: Any) -> "Tensor":
        return self._with("Mul", other, self)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return self._with("RealDiv", other, self)

    def __truediv__(self, other: Any) -> "Tensor":
        return self._with("RealDiv", self, other)

    def __neg__(self) -> "Tensor":
        return self._with("Neg", self)

    def __matmul__(self, other: "Tensor") -> "Tensor":
        is_plain = all(each.shape is not None and each.rank == 2 for each in (self, other))
        return self._with("MatMul" if is_plain else "BatchMatMulV2", self, other)


Size = int | Tensor


class Tracer:
    """While a loop's body is being traced, `op` writes into that body, whichever tracer it is asked of."""

    def __init__(self, target: protos.GraphDef | protos.FunctionDef, outer: "Tracer | None" = None) -> None:
        self.target = target
        self.builder = NodeBuilder(target)
        self._nodes = target.node if isinstance(target, protos.GraphDef) else target.node_def
        self.library: protos.FunctionDefLibrary = outer.library if outer else target.library  # type: ignore[union-attr]
        self._open: list[Tracer] = outer._open if outer else [self]  # noqa: SLF001
        self.captured: dict[Tensor, Tensor] = {}

    @property
    def innermost(self) -> "Tracer":
        return self._open[-1]

    def op(self, op: str, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Tensor:
        return self.ops(op, *inputs, name=name, **attrs)[0]

    def ops(
        self, op: str, /, *inputs: Any, name: str | None = None, after: Sequence[str] = (), **attrs: Any
    ) -> list[Tensor]:
        """All of the new node's outputs."""
        if self is not self.innermost:
            return self.innermost.ops(op, *inputs, name=name, after=after, **attrs)
        op_def = catalogue_op_def(op)
        listed = [arg.is_list for arg in op_def.input_arg] if op_def else []
        groups = [
            list(map(self.own, given if is_list else [given])) for given, is_list in zip(inputs, listed, strict=False)
        ]
        given = [group if is_list else group[0] for group, is_list in zip(groups, listed, strict=False)]
        first = len(self._nodes)
        built = self.builder.add(op, [*given, *inputs[len(given) :]], attrs, name=name, after=after)
        stored = Attrs(built.name, self._nodes[first].attr, op_def.defaults if op_def else {})
        site = Site([_known(each) for group in groups for each in group], stored, len(built.outputs))
        return [
            Tensor(each.name, each.dtype, self, known)
            for each, known in zip(built.outputs, _infer(op, site), strict=True)
        ]

    def constant(self, value: Any, dtype: str | None = None, name: str | None = None) -> Tensor:
        tracer = self.innermost
        output = tracer.builder.constant(value, dtype, name=name)
        return Tensor(output.name, output.dtype, tracer, _known(to_array(value, output.dtype)))

    def own(self, value: Any) -> Any:
        """A tensor from outside a loop becomes an argument of its body."""
        if not isinstance(value, Tensor) or (value := value.resolved()).tracer is self:
            return value
        if value not in self.captured:
            self.captured[value] = self.argument(value.node.rpartition("/")[2] or "captured", value)
        return self.captured[value]

    def argument(self, name: str, like: Tensor) -> Tensor:
        plain = "".join(each if each.isascii() and each.isalnum() else "_" for each in name.lower()).strip(
            "_0123456789"
        )
        return Tensor(self.builder.argument(plain or "value", like.dtype).name, like.dtype, self, Known(like.shape))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes this the innermost tracer."""
        self._open.append(self)
        try:
            yield
        finally:
            self._open.pop()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        nodes, functions = len(self._nodes), len(self.library.function)
        try:
            yield
        except BaseException:
            del self._nodes[nodes:], self.library.function[functions:]
            raise

    def size(self, tensor: Tensor, axis: int) -> Size:
        """A number if it is known, and otherwise a scalar that gives it."""
        if tensor.shape is not None and (known := tensor.shape[axis]) is not None:
            return known
        return self.op("GatherV2", self.op("Shape", tensor), axis % tensor.rank if tensor.shape else axis, 0)

    def sizes(self, tensor: Tensor) -> list[Size]:
        return [self.size(tensor, axis) for axis in range(tensor.rank)]

    def vector(self, sizes: Sequence[Size]) -> Any:
        return (
            self.op("Pack", list(sizes))
            if any(isinstance(size, Tensor) for size in sizes)
            else np.array(sizes, np.int32)
        )

    def reshape(self, tensor: Tensor, sizes: Sequence[Size]) -> Tensor:
        """One size that is not known is left to the op, which spares the nodes that would measure it."""
        reshaped = self.op("Reshape", tensor, self.vector(sizes))
        wanted = [size if isinstance(size, int) and size >= 0 else None for size in sizes]
        return reshaped if reshaped.shape is not None else reshaped.shaped(wanted)

    def repeat(self, count: Size, start: dict[str, Tensor], step: Callable[..., Sequence[Tensor]]) -> list[Tensor]:
        """Calls `step(index, *values)` that many times. The values keep their shapes, and are returned."""
        outer = self.innermost
        stem = f"loop_{len(self.library.function) // 2}"
        body_def, cond_def = (
            self.library.function.add(signature={"name": f"{stem}_{part}"}) for part in ("body", "cond")
        )
        body = Tracer(body_def, outer)
        limit = count if isinstance(count, Tensor) else self.constant(count, "int32", "steps")
        initial = {"index": self.constant(0, "int32", "first"), "limit": limit, **start}
        with body.writing():
            index, same_limit, *values = (body.argument(name, value) for name, value in initial.items())
            results = [index + 1, same_limit, *map(body.own, step(index, *values))]
        captured = body.captured
        for arg, result in zip(body_def.signature.input_arg[:], [*results, *captured.values()], strict=True):
            body.builder.result(f"next_{arg.name}", result)
        cond = NodeBuilder(cond_def)
        inputs = [*initial.values(), *captured]
        arguments = [
            cond.argument(arg.name, each.dtype) for arg, each in zip(body_def.signature.input_arg, inputs, strict=True)
        ]
        cond.result("goes_on", cond.add("Less", arguments[:2])[0])
        shapes = [each.shape for each in inputs]
        ends = self.ops(
            "StatelessWhile", inputs, name="while", cond=f"{stem}_cond", body=f"{stem}_body", output_shapes=shapes
        )
        return [end.shaped(value.shape) for end, value in zip(ends[2:], start.values(), strict=False)]


def _known(value: Any) -> Known:
    if isinstance(value, Tensor):
        return value.known
    array = np.asarray(value)
    return Known(array.shape, array if array.size <= MAX_TRACKED_ITEMS and array.dtype.kind in "biuf" else None)


def _infer(op: str, site: Site) -> list[Known]:
    entry = all_ops().get(op)
    try:
        claims = list(entry.shape(site)) if entry and entry.shape else []
    except (ValueError, IndexError, TypeError):  # as rules do when they cannot tell
        claims = []
    known = [each if isinstance(each, Known) else Known(None if each is None else tuple(each)) for each in claims]
    return [*known, *[Known()] * site.output_count][: site.output_count]
