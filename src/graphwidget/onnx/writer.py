"""Adds checked ONNX nodes to a graph, and to the graphs inside it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from graphwidget.model.dtypes import Array, dtype_of, numpy_dtype
from graphwidget.model.tensors import Shape

OPSETS = {"": 21, "ai.onnx.ml": 3}
_MOST_EXACT_FLOAT = 2**24
_SPELLINGS = {"float32": "float", "float64": "double"}
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {
    name: _SPELLINGS.get(name, name) for name in ("bool", "string", "float16", "bfloat16", *_SPELLINGS, *_INTEGERS)
}


class UnwritableError(Exception):
    """Its text follows an op's name: "with a stride that is not constant"."""


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor, a list of tensors of that dtype, or a table."""

    name: str
    dtype: str
    shape: Shape = None
    constant: Array | None = None
    is_list: bool = False
    grows: bool = False
    """Whether a write past a list's end lengthens it."""
    blanks: "Value | None" = None
    """The length of a list that nothing has been written to."""
    rows: "Value | None" = None
    """A tensor that holds a list's items, which is cheaper to read."""
    table: tuple[Array, Array] | None = None

    @property
    def dims(self) -> tuple[int | None, ...]:
        if self.shape is None:
            raise UnwritableError("on a tensor of unknown rank")
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    def fixed(self, what: str) -> Any:
        """As a Python number or list."""
        if self.constant is None:
            raise UnwritableError(f"with {what} computed during the run")
        return self.constant.tolist()

    def varying(self) -> "Value":
        """What still holds when a loop or a branch may have put another value in its place."""
        return Value(self.name, self.dtype, is_list=self.is_list, grows=self.grows)


class Made(NamedTuple):
    """How a value came about. Later ones have greater positions."""

    op: str
    operands: list[Value]
    attrs: dict[str, Any]
    output: str
    port: int
    position: int


def element_type(dtype: str) -> int:
    if dtype not in DTYPES:
        raise UnwritableError(f"on {dtype} values")
    return int(onnx.TensorProto.DataType.Value(DTYPES[dtype].upper()))


def described(value: Value, dims: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
    describe = helper.make_tensor_sequence_value_info if value.is_list else helper.make_tensor_value_info
    return describe(value.name, element_type(value.dtype), dims)


@cache
def _signature(op: str, domain: str) -> tuple[list[str], list[str], dict[str, list[str]]]:
    """The type variable of each input and output, and the dtypes that each variable allows."""
    schema = onnx.defs.get_schema(op, OPSETS[domain], domain)
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    inputs, outputs = ([each.type_str for each in side] for side in (schema.inputs, schema.outputs))
    texts = {variable: " ".join(allowed.get(variable, [variable])) for variable in (*inputs, *outputs)}
    dtypes = {key: [name for name in DTYPES if f"({DTYPES[name]})" in text] for key, text in texts.items()}
    return inputs, outputs, dtypes


class Writer:
    """`writer.Add(x, 1)` adds that ONNX op. A Python value takes the dtype that the op's other inputs call for."""

    def __init__(self, seeds: np.random.Generator | None = None) -> None:
        self._seeds = seeds
        self.source = ""
        """The path of the node that is being written, after which its ONNX nodes are named."""
        self.shapes: Sequence[Shape] = ()
        """Of that node's outputs."""
        self.constants: dict[str, Array] = {}
        self._names: dict[str, int] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._makers: dict[str, Made] = {}

    def __getattr__(self, op: str) -> Callable[..., Value]:
        return lambda *inputs, **attrs: self.several(op, 1, *inputs, **attrs)[0]

    @property
    def position(self) -> int:
        """That of the next value."""
        return len(self._makers)

    def maker(self, value: Value) -> Made | None:
        return self._makers.get(value.name)

    def operands(self, value: Value, op: str) -> list[Value]:
        """Empty unless that op made the value. A rule may use them in its place, and what is left unused is dropped."""
        made = self.maker(value)
        return made.operands if made and made.op == op else []

    @staticmethod
    def is_scalar(value: Value, number: float) -> bool:
        return value.constant is not None and not value.constant.ndim and value.constant.item() == number

    def unique(self, wanted: str) -> str:
        name = wanted
        while name in self._names:
            self._names[wanted] += 1
            name = f"{wanted}_{self._names[wanted]}"
        self._names[name] = 0
        return name

    def constant(self, given: Any, dtype: str | None = None) -> Value:
        array = np.asarray(given, dtype and numpy_dtype(dtype))
        value = Value(self.unique(f"{self.source}/value"), dtype_of(array), array.shape, array)
        self.constants[value.name] = array
        return value

    def several(
        self, op: str, count: int, *inputs: Any, gives: str | None = None, domain: str = "", **attrs: Any
    ) -> list[Value]:
        """`gives` is the outputs' dtype, where the inputs do not settle it. An input of None is left out."""
        takes, returns, allowed = _signature(op, domain)
        variables = [takes[min(at, len(takes) - 1)] for at in range(len(inputs))]
        pairs = list(zip(variables, inputs, strict=True))
        bound = {variable: each.dtype for variable, each in pairs if isinstance(each, Value)}
        names, operands = [], []
        for variable, each in pairs:
            if each is not None and not isinstance(each, Value):
                usual = "int64" if "int64" in allowed[variable] else allowed[variable][0]
                each = self.constant(each, bound.setdefault(variable, usual))
            if each is not None and each.dtype not in allowed[variable]:
                raise UnwritableError(f"on {each.dtype} values")
            names.append("" if each is None else each.name)
            operands += [] if each is None else [each]
        name = self.unique(f"{self.source}/{op}")
        outputs = []
        for port in range(count):
            variable = returns[min(port, len(returns) - 1)]
            outputs.append(Value(self.unique(f"{name}:{port}"), gives or bound.get(variable) or allowed[variable][0]))
            self._makers[outputs[-1].name] = Made(op, operands, attrs, outputs[-1].name, port, self.position)
        self._nodes.append(helper.make_node(op, names, [each.name for each in outputs], name, None, domain, **attrs))
        return outputs

    def random(self, op: str, like: Value, own_seeds: Sequence[int]) -> Value:
        """With no seed of its own or of a session's, it is left to the runtime."""
        if like.dtype not in ("float32", "float64"):
            raise UnwritableError(f"on {like.dtype} values")
        seeds = np.random.default_rng([each % 2**64 for each in own_seeds]) if any(own_seeds) else self._seeds
        seed = None if seeds is None else float(seeds.integers(1, _MOST_EXACT_FLOAT))
        return self.several(op, 1, like, dtype=element_type(like.dtype), gives=like.dtype, seed=seed)[0]

    def cast(self, x: Value, dtype: str) -> Value:
        if x.dtype == dtype:
            return x
        if x.constant is not None and x.dtype == "int32":
            return self.constant(x.constant, dtype)
        return replace(self.Cast(x, to=element_type(dtype), gives=dtype), shape=x.shape)

    def int64(self, x: Value) -> Value:
        return self.cast(x, "int64")

    def vector(self, x: Value) -> Value:
        """Sizes or axes, in the form that ONNX takes them."""
        if x.constant is not None:
            return self.constant(x.constant.ravel(), "int64")
        return self.int64(x if x.shape and x.rank == 1 else self.Reshape(x, [-1]))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if x.constant is not None:
            return self.constant(x.constant.transpose(order))
        if list(order) == sorted(order):
            return x
        return replace(self.Transpose(x, perm=order), shape=x.shape and tuple(x.shape[axis] for axis in order))

    def filled(self, shape: Any, item: Any, dtype: str) -> Value:
        return self.Expand(self.constant(item, dtype), shape)

    def where(self, condition: Value, x: Value, y: Value) -> Value:
        if x.dtype == "bool":  # onnxruntime has no kernel for it
            return self.Or(self.And(condition, x), self.And(self.Not(condition), y))
        return self.Where(condition, x, y)

    def name_output(self, value: Value, name: str) -> Value:
        node = helper.make_node("Identity", [value.name], [name], self.unique(f"{self.source}/Identity"))
        self._nodes.append(node)
        return replace(value, name=name)

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
        """Of the nodes so far, those that the outputs need."""
        needed, kept = {each.name for each in outputs}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(names_read([node]))
        return helper.make_graph(kept[::-1], self.unique(f"{self.source}/graph"), inputs, outputs)

    def _inner_graph(
        self, inputs: Sequence[onnx.ValueInfoProto], write: Callable[[], Sequence[Value]]
    ) -> tuple[onnx.GraphProto, list[Value]]:
        outer, source, self._nodes = self._nodes, self.source, []
        try:
            results = list(write())
            self.source = source
            own = {name for node in self._nodes for name in node.output}
            for at, each in enumerate(results):  # each output needs a node of its own in this graph
                if each.name not in own:
                    results[at] = self.name_output(each, self.unique(f"{source}/result"))
                own.discard(each.name)
            return self.graph(inputs, [described(each) for each in results]), results
        finally:
            self._nodes, self.source = outer, source

    def branch(
        self, condition: Value, if_true: Callable[[], Sequence[Value]], if_false: Callable[[], Sequence[Value]]
    ) -> list[Value]:
        (first, results), (second, _) = self._inner_graph([], if_true), self._inner_graph([], if_false)
        outputs = self.several("If", len(results), condition, then_branch=first, else_branch=second)
        return [replace(like.varying(), name=each.name) for like, each in zip(results, outputs, strict=True)]

    def loop(
        self,
        count: Value | None,
        condition: Value | None,
        state: Sequence[Value],
        step: Callable[[Value, list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """`step` takes the iteration and the state. It gives the next condition if there is one, the next state, and
        then any values to stack."""
        index, going = (Value(self.unique(f"{self.source}/{kind}"), kind, ()) for kind in ("int64", "bool"))
        inner = [replace(each.varying(), name=self.unique(f"{self.source}/state")) for each in state]
        inputs = [described(index, ()), described(going, ()), *map(described, inner)]
        body, results = self._inner_graph(inputs, lambda: [*([] if condition else [going]), *step(index, inner)])
        outputs = self.several("Loop", len(results) - 1, count, condition or True, *state, body=body)
        return [replace(like.varying(), name=each.name) for like, each in zip(results[1:], outputs, strict=True)]


def names_read(nodes: Sequence[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attr in node.attribute:
            yield from names_read(attr.g.node)
