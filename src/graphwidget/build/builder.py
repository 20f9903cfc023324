"""Adds checked nodes to a graph or a function."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from graphwidget.build.attrs import encode_attr
from graphwidget.build.inputs import Output, fit_inputs
from graphwidget.build.names import UniqueNames, check_name
from graphwidget.errors import GraphError, unknown_name
from graphwidget.model.attrs import Attrs, decode_attr
from graphwidget.model.conversion import to_array
from graphwidget.model.dtypes import dtype_name, dtype_number
from graphwidget.model.op_defs import OpDef, OpDefs, catalogue_op_def
from graphwidget.model.tensors import encode_tensor
from graphwidget.schema import protos
from graphwidget.schema.catalogue import catalogue


@dataclass(frozen=True)
class Built:
    """A node that was written. Indexing gives its outputs."""

    name: str
    outputs: Sequence[Output]

    def __getitem__(self, port: int) -> Output:
        return self.outputs[port]


class NodeBuilder:
    """Writes into `target`, whose names must from then on change only through it. What it refuses leaves no trace."""

    def __init__(
        self, target: protos.GraphDef | protos.FunctionDef, op_defs: OpDefs | None = None, reserved: Iterable[str] = ()
    ) -> None:
        """`op_defs` adds a file's own ops and functions to the catalogue. New nodes avoid the `reserved` names."""
        self._function = target if isinstance(target, protos.FunctionDef) else None
        self._nodes = target.node_def if isinstance(target, protos.FunctionDef) else target.node
        self._find_op = catalogue_op_def if op_defs is None else op_defs.current
        self._arguments = set() if self._function is None else {arg.name for arg in self._function.signature.input_arg}
        results = [] if self._function is None else [arg.name for arg in self._function.signature.output_arg]
        self.names = UniqueNames([*reserved, *self._arguments, *results, *(node_def.name for node_def in self._nodes)])
        self._prefix = ""

    def add(
        self,
        op: str,
        inputs: Sequence[Any] = (),
        attrs: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        after: Iterable[str] = (),
        device: str = "",
    ) -> Built:
        """`inputs` has an Output or a Python value for each input_arg, or a list of them where it takes a list.

        `after` names the nodes to wait for. The constants wait too, which keeps them in the same loop or branch.
        """
        wanted = self._prefix + (name or op.lstrip("_"))
        if name:
            check_name(wanted)
        checked = self.check(wanted, op, inputs, attrs)
        return self._write(self._nodes.add(name=self.names.take(wanted), device=device), *checked, after)

    def define(
        self,
        node_def: protos.NodeDef,
        op: str,
        inputs: Sequence[Any] = (),
        attrs: Mapping[str, Any] | None = None,
        *,
        after: Iterable[str] = (),
    ) -> Built:
        """Like `add`, but in place of a node of the target, which keeps its name, device and position."""
        checked = self.check(node_def.name, op, inputs, attrs)
        self.names.reserve(node_def.name)
        return self._write(node_def, *checked, after)

    def constant(
        self, value: Any, dtype: str | None = None, *, name: str | None = None, after: Iterable[str] = ()
    ) -> Output:
        try:
            tensor = encode_tensor(to_array(value, dtype), dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise GraphError(f'Cannot add "{self._prefix}{name or "Const"}" (Const): {error}.') from None
        return self.add("Const", attrs=constant_attrs(tensor), name=name, after=after)[0]

    def copy(
        self, name: str, op: str, inputs: Iterable[str], attrs: Mapping[str, protos.AttrValue], device: str = ""
    ) -> protos.NodeDef:
        """Adds a node from a file as it is, unchecked: its op may be unknown, and its inputs yet to come."""
        self.names.reserve(name)
        return self._nodes.add(name=name, op=op, input=inputs, attr=attrs, device=device)

    @contextmanager
    def scope(self, name: str) -> Iterator[str]:
        """Puts the nodes that are added meanwhile under a scope, which is made unique as a node's name is."""
        check_name(self._prefix + name)
        with self.inside(self.names.take(self._prefix + name) + "/"):
            yield self._prefix[:-1]

    @contextmanager
    def inside(self, prefix: str) -> Iterator[None]:
        """Goes back into a scope, given in full with its slash, or with "" to the top."""
        outer, self._prefix = self._prefix, prefix
        try:
            yield
        finally:
            self._prefix = outer

    def unique_name(self, name: str) -> str:
        """Takes it, under the open scope."""
        return self.names.take(self._prefix + name)

    def argument(self, name: str, dtype: str) -> Output:
        """Gives the function one more input."""
        assert self._function is not None
        arg = self._function.signature.input_arg.add(name=self.names.take(name), type=dtype_number(dtype))
        self._arguments.add(arg.name)
        return Output(arg.name, dtype)

    def result(self, name: str, value: Output) -> None:
        """Gives the function one more output."""
        assert self._function is not None
        arg = self._function.signature.output_arg.add(name=self.names.take(name), type=dtype_number(value.dtype))
        self._function.ret[arg.name] = value.name

    def check(
        self, name: str, op: str, inputs: Sequence[Any], attrs: Mapping[str, Any] | None
    ) -> tuple[OpDef, list[tuple[str, Output | protos.TensorProto]], dict[str, protos.AttrValue]]:
        """What `add` would write, with the inputs flat and Python values encoded."""
        if (op_def := self._find_op(op)) is None:
            raise unknown_name("op", op, "the catalogue", catalogue())
        values = dict(attrs or {})
        if unknown := [key for key in values if key not in op_def.attrs]:
            raise unknown_name("attr", unknown[0], f"the op {op}", op_def.attrs)
        try:
            encoded = {key: encode_attr(op_def.attrs[key], value) for key, value in values.items()}
            values |= {key: decode_attr(proto) for key, proto in encoded.items() if "type" in op_def.attrs[key].type}
            fitted = fit_inputs(op_def, inputs, values)
            encoded |= {key: encode_attr(op_def.attrs[key], values[key]) for key in values if key not in encoded}
            if lacking := [key for key, attr in op_def.attrs.items() if key not in encoded and not attr.has_default]:
                raise ValueError(f"it needs a value for {' and '.join(lacking)}")
        except (ValueError, TypeError, OverflowError) as error:
            raise GraphError(f'Cannot add "{name}" ({op}): {error}.') from None
        return op_def, fitted, encoded

    def _write(
        self,
        node_def: protos.NodeDef,
        op_def: OpDef,
        inputs: Sequence[tuple[str, Output | protos.TensorProto]],
        attrs: Mapping[str, protos.AttrValue],
        after: Iterable[str],
    ) -> Built:
        name, after = node_def.name, [other for other in after if other not in self._arguments]  # none can be awaited
        tensors = [
            item if isinstance(item, Output) else self._input_constant(f"{name}/{label}", item, after)
            for label, item in inputs
        ]
        node_def.op = op_def.name
        node_def.input[:] = [*(tensor.name for tensor in tensors), *(f"^{other}" for other in after)]
        node_def.ClearField("experimental_type")
        node_def.ClearField("attr")
        for key, value in attrs.items():
            node_def.attr[key].CopyFrom(value)
        outputs: list[Output] = []
        for arg in op_def.output_arg:
            for position, dtype in enumerate(arg.dtypes(Attrs(name, attrs, op_def.defaults))):
                in_graph = f"{name}:{len(outputs)}" if outputs else name
                spelled = in_graph if self._function is None else f"{name}:{arg.name}:{position}"
                outputs.append(Output(spelled, str(dtype)))
        return Built(name, outputs)

    def _input_constant(self, name: str, tensor: protos.TensorProto, after: Iterable[str]) -> Output:
        node_def = self._nodes.add(name=self.names.take(name))
        return self.define(node_def, "Const", attrs=constant_attrs(tensor), after=after)[0]


def constant_attrs(tensor: protos.TensorProto) -> dict[str, Any]:
    return {"value": tensor, "dtype": dtype_name(tensor.dtype)}
