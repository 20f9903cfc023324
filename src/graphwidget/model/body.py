"""The nodes of a graph or of a function. One type serves both."""

from collections.abc import Container, Iterator
from functools import cached_property

import numpy as np

from graphwidget.errors import UnknownNameError, unknown_name
from graphwidget.model import kinds
from graphwidget.model.attrs import Attrs
from graphwidget.model.edges import CONTROL, Edges, Endpoint, Indices, Mask
from graphwidget.model.op_defs import OpDef, OpDefs
from graphwidget.model.tensors import Shape, decode_shape
from graphwidget.schema import protos

# The ops of nodes that the file implies but does not list.
ARGUMENT = "_Arg"
RESULT = "_Retval"
GHOST = "_Missing"

_LAST_PRODUCER_WITH_AMBIGUOUS_SHAPES = 21
_MAX_PORT_DIGITS = 6
MAX_OUTPUTS = 2**16
"""A node that claims this many or more shows only these, and has no shapes and does not run."""


def split_port(name: str) -> tuple[str, int | None]:
    """Splits "x:1" into ("x", 1), and "x" into ("x", None)."""
    node, colon, port = name.rpartition(":")
    is_port = colon and port.isascii() and port.isdigit() and len(port) <= _MAX_PORT_DIGITS
    return (node, int(port)) if is_port else (name, None)


class Body:
    """Nodes are numbered. The first `size` are the file's own, in its order.

    After them come a function's `arguments` and `results`, and then the `ghosts`: producers that an input
    names but the file lacks. `names` are unique: a repeated or empty one is changed, and noted in `renamed`.
    """

    def __init__(
        self, label: str, source: protos.GraphDef | protos.FunctionDef, op_defs: OpDefs, producer: int
    ) -> None:
        self.label = label
        self.function = source if isinstance(source, protos.FunctionDef) else None
        self.function_name = None if self.function is None else self.function.signature.name
        self.op_defs = op_defs
        self._producer = producer
        self._listed = source.node_def if isinstance(source, protos.FunctionDef) else source.node
        self._implied: list[protos.NodeDef] = []
        self.size = len(self._listed)
        self.names: list[str] = []
        self.ops: list[str] = []
        self.renamed: list[int] = []

        inputs: list[str] = []
        input_counts: list[int] = []
        shared_ops: dict[str, str] = {}
        for node_def in self._listed:
            op, own_inputs = node_def.op, node_def.input[:]
            self.names.append(node_def.name)
            self.ops.append(shared_ops.setdefault(op, op))
            inputs += own_inputs
            input_counts.append(len(own_inputs))
        self.index: dict[str, int] = dict(zip(self.names, range(self.size), strict=True))
        if len(self.index) < self.size or "" in self.index:
            self._make_names_unique()

        self.arguments = [self._imply(node_def) for node_def in self._argument_defs()]
        self.results = [self._imply(node_def) for node_def in self._result_defs()]
        for node_def in self._implied:
            inputs += node_def.input
            input_counts.append(len(node_def.input))
        first_ghost = len(self.names)
        sources, ports = self._connect(inputs)
        self.ghosts = range(first_ghost, len(self.names))
        self.edges = Edges(input_counts + [0] * len(self.ghosts), sources, ports)

    def __len__(self) -> int:
        return len(self.names)

    def _unused_name(self, name: str, node: int) -> str:
        while name in self.index:
            name = f"{name} ({node})"
        return name

    def _make_names_unique(self) -> None:
        self.index = {name: node for node, name in reversed(list(enumerate(self.names))) if name}
        for node, name in enumerate(self.names):
            if self.index.get(name) != node:
                self.names[node] = self._unused_name(name or "(unnamed)", node)
                self.index[self.names[node]] = node
                self.renamed.append(node)

    def _imply(self, node_def: protos.NodeDef) -> int:
        node = len(self.names)
        self.names.append(self._unused_name(node_def.name or "(unnamed)", node))
        self.ops.append(node_def.op)
        self.index[self.names[node]] = node
        self._implied.append(node_def)
        return node

    def _argument_defs(self) -> Iterator[protos.NodeDef]:
        if self.function is not None:
            for position, arg in enumerate(self.function.signature.input_arg):
                attrs = dict(self.function.arg_attr[position].attr) if position in self.function.arg_attr else {}
                attrs |= {"T": protos.AttrValue(type=arg.type), "index": protos.AttrValue(i=position)}
                yield protos.NodeDef(name=arg.name, op=ARGUMENT, attr=attrs)

    def _result_defs(self) -> Iterator[protos.NodeDef]:
        if self.function is not None:
            for position, arg in enumerate(self.function.signature.output_arg):
                attrs = {"T": protos.AttrValue(type=arg.type), "index": protos.AttrValue(i=position)}
                returned = self.function.ret.get(arg.name, f"{arg.name} (not returned)")
                yield protos.NodeDef(name=f"{arg.name}_RetVal", op=RESULT, input=[returned], attr=attrs)

    def _connect(self, inputs: list[str]) -> tuple[list[int], list[int]]:
        # Most inputs are a bare node name, which one look-up settles.
        find = self.index.get
        sources = [find(name, -1) for name in inputs]
        ports = [0] * len(inputs)
        for edge in np.flatnonzero(np.array(sources, np.int32) < 0).tolist():
            sources[edge], ports[edge] = self._parse_input(inputs[edge])
        return sources, ports

    def _parse_input(self, text: str) -> Endpoint:
        name, port = (text[1:], CONTROL) if text.startswith("^") else split_port(text)
        if self.function is not None and name not in self.index:
            owner, _, output_arg = name.rpartition(":")
            if owner in self.index:
                return self.index[owner], self._first_port(self.index[owner], output_arg) + (port or 0)
            name = owner or name
        if name not in self.index:
            self.index[name] = self._imply(protos.NodeDef(name=name, op=GHOST))
        return self.index[name], port or 0

    def _first_port(self, node: int, output_arg: str) -> int:
        op_def, port = self.op_def(node), 0
        for arg in op_def.output_arg if op_def else ():
            if arg.name == output_arg:
                return port
            port += len(arg.dtypes(self.current_attrs(node))) if arg.is_list else 1
        return 0

    def node_def(self, node: int) -> protos.NodeDef:
        return self._listed[node] if node < self.size else self._implied[node - self.size]

    def op_def(self, node: int) -> OpDef | None:
        return self.op_defs.get(self.ops[node])

    def attrs(self, node: int) -> Attrs:
        """The node's attrs, with the defaults of `op_def(node)`."""
        op_def = self.op_def(node)
        return Attrs(self.names[node], self.node_def(node).attr, op_def.defaults if op_def else {})

    def current_attrs(self, node: int) -> Attrs:
        """The node's attrs with today's defaults, as kernels and shape rules expect them."""
        op_def = self.op_defs.current(self.ops[node])
        return Attrs(self.names[node], self.node_def(node).attr, op_def.defaults if op_def else {})

    def output_dtypes(self, node: int) -> list[str | None]:
        """One item per output. An unknown op has as many as the graph uses, and at least one."""
        op_def, attrs = self.op_def(node), self.current_attrs(node)
        if op_def is not None:
            dtypes = [dtype for arg in op_def.output_arg for dtype in arg.dtypes(attrs)]
            if dtypes or not op_def.output_arg:
                return dtypes[:MAX_OUTPUTS]
        used = min(max((port for port, _ in self.edges.out_of(node)), default=CONTROL) + 1, MAX_OUTPUTS)
        return [None] * (used if op_def else max(used, len(self.stored_shapes(node)), 1))

    def stored_shapes(self, node: int) -> list[Shape]:
        """The `_output_shapes` attr, which can be absent or stale."""
        stored = self.node_def(node).attr.get("_output_shapes")
        return [] if stored is None else [decode_shape(shape) for shape in stored.list.shape]

    def declared_shape(self, node: int) -> Shape:
        """The `shape` attr of a placeholder or variable."""
        declared = self.node_def(node).attr.get("shape")
        if declared is None or not declared.HasField("shape"):
            return None
        shape = decode_shape(declared.shape)
        ambiguous = self.ops[node] == "Placeholder" and self._producer <= _LAST_PRODUCER_WITH_AMBIGUOUS_SHAPES
        return None if ambiguous and shape == () else shape

    def required_shape(self, node: int) -> Shape:
        """The shape that a value must fit to be fed or assigned to a placeholder or variable."""
        shape = self.declared_shape(node)
        return None if self.ops[node] == "Variable" and not shape else shape  # it writes scalar and unknown alike

    def callees(self, node: int) -> dict[str, str]:
        """The functions that a node uses, by attr: "f", "branches[1]", or "op" for an op named after a function."""
        op_def = self.op_def(node)
        found = {"op": op_def.name} if op_def and op_def.source == "function" else {}
        for key, value in sorted(self.node_def(node).attr.items()):
            if value.HasField("func"):
                found[key] = value.func.name
            elif value.HasField("list"):
                found |= {f"{key}[{position}]": each.name for position, each in enumerate(value.list.func)}
        return found

    def source_of(self, tensor: Endpoint, through: Container[str] = kinds.PASS_THROUGH) -> Endpoint:
        """Follows a tensor back along first inputs, for as long as it comes from one of those ops."""
        seen = set()
        while self.ops[tensor[0]] in through and tensor not in seen:
            seen.add(tensor)
            tensor = next(iter(self.edges.data_inputs(tensor[0])), tensor)
        return tensor

    def hands_back(self, position: int) -> bool:
        """Whether a function returns that argument in the same place, as a loop's body does with an invariant."""
        returned = self.edges.into(self.results[position])[0]
        return self.source_of(returned, kinds.IDENTITY) == (self.arguments[position], 0)

    def tensor_name(self, endpoint: Endpoint) -> str:
        return f"{self.names[endpoint[0]]}:{endpoint[1]}"

    def find(self, name: str) -> tuple[int, int | None]:
        """The node and port that "x:1" names. The port is None for "x"."""
        if name in self.index:
            return self.index[name], None
        node_name, port = split_port(name)
        if port is None:
            raise unknown_name("node", name, self.label, self.names)
        if node_name not in self.index:
            raise unknown_name("tensor", node_name, self.label, self.names, suffix=f":{port}")
        node = self.index[node_name]
        if port >= (count := len(self.output_dtypes(node))):
            outputs = {0: "no outputs", 1: "one output"}.get(count, f"{count} outputs")
            raise UnknownNameError(f'No tensor "{name}" in {self.label}: "{node_name}" has {outputs}.')
        return node, port

    def find_tensor(self, name: str) -> Endpoint:
        """Takes "x" for "x:0"."""
        node, port = self.find(name)
        return node, port if port is not None else self.find(f"{name}:0")[1] or 0

    @cached_property
    def op_types(self) -> list[str]:
        return list(dict.fromkeys(self.ops))

    @cached_property
    def op_codes(self) -> Indices:
        """Each node's position in `op_types`."""
        codes = {op: code for code, op in enumerate(self.op_types)}
        return np.fromiter(map(codes.__getitem__, self.ops), np.int32, len(self.ops))

    def has_op(self, ops: Container[str]) -> Mask:
        wanted = [op in ops for op in self.op_types]
        return np.array(wanted, bool).take(self.op_codes) if any(wanted) else np.zeros(len(self), bool)

    def nodes_with_op(self, ops: Container[str]) -> list[int]:
        nodes: list[int] = np.flatnonzero(self.has_op(ops)).tolist()
        return nodes

    @cached_property
    def flow_order(self) -> list[int]:
        """Producers before consumers, with loops cut at NextIteration. Nodes on or past other cycles are left out."""
        return self.edges.flow_order(self.nodes_with_op(kinds.NEXT_ITERATION))
