"""Changes to the nodes of a graph or function that is being frozen."""

from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array, dtype_number
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.tensors import encode_tensor
from graphwidget.rewrite.extraction import unused_name
from graphwidget.schema import protos

_HANDLE_HINTS = ("_handle_dtypes", "_handle_shapes", "_read_only_resource_inputs")


def type_attr(dtype: str) -> protos.AttrValue:
    return protos.AttrValue(type=dtype_number(dtype))


def make_constant(node_def: protos.NodeDef, value: Array, dtype: str) -> None:
    """Leaves the name and inputs."""
    _reset(node_def, "Const")
    node_def.attr["dtype"].CopyFrom(type_attr(dtype))
    node_def.attr["value"].tensor.CopyFrom(encode_tensor(value, dtype))


def drop_handle_hints(node_def: protos.NodeDef) -> None:
    """Removes what still describes a tensor as a handle."""
    node_def.ClearField("experimental_type")
    for name in _HANDLE_HINTS:
        if name in node_def.attr:
            del node_def.attr[name]


def _reset(node_def: protos.NodeDef, op: str) -> None:
    node_def.op = op
    node_def.ClearField("attr")
    node_def.ClearField("experimental_type")


class Editor:
    """Edits a body's protos in place. The body goes on describing them as they were."""

    def __init__(self, body: Body, nodes: "protos.GraphDef | protos.FunctionDef") -> None:
        self._body = body
        self._listed = nodes.node if isinstance(nodes, protos.GraphDef) else nodes.node_def
        self._renamed_outputs: dict[str, str] = {}

    def change_op(self, node: int, op: str, **attrs: protos.AttrValue) -> None:
        node_def = self._body.node_def(node)
        _reset(node_def, op)
        for name, value in attrs.items():
            node_def.attr[name].CopyFrom(value)
        self._note_new_op(node, op)

    def replace_with_constant(self, node: int, value: Array, dtype: str) -> None:
        node_def = self._body.node_def(node)
        make_constant(node_def, value, dtype)
        # Outside functions, it is the inputs that hold a node in its loop or branch.
        sources = [] if self._body.function else self._body.edges.producers[node]
        node_def.input[:] = [f"^{self._body.names[source]}" for source in sources]
        self._note_new_op(node, "Const")

    def add_constant_input(self, node: int, label: str, value: Array, dtype: str) -> None:
        """Makes a constant the node's last data input."""
        body, inputs = self._body, self._body.edges.data_inputs(node)
        constant = self._listed.add(name=unused_name(f"{body.names[node]}/{label}", body.index))
        make_constant(constant, value, dtype)
        if "Enter" in body.op_types or "RefEnter" in body.op_types:
            constant.input.append(f"^{body.names[inputs[-1][0]]}")  # which puts it in the node's loop
        body.node_def(node).input.insert(len(inputs), constant.name + (":output:0" if body.function else ""))

    def _note_new_op(self, node: int, op: str) -> None:
        old, new = self._body.op_def(node), catalogue_op_def(op)
        if old and new and old.output_arg:
            name = self._body.names[node]
            self._renamed_outputs[f"{name}:{old.output_arg[0].name}"] = f"{name}:{new.output_arg[0].name}"

    def finish(self) -> None:
        """In a function, an input names its producer's output_arg, which changes with the op."""
        if (function := self._body.function) is not None:
            for node_def in function.node_def:
                node_def.input[:] = map(self._respell, node_def.input[:])
            for name, tensor in list(function.ret.items()):
                function.ret[name] = self._respell(tensor)

    def _respell(self, tensor: str) -> str:
        output, colon, position = tensor.rpartition(":")
        return self._renamed_outputs.get(output, output) + colon + position
