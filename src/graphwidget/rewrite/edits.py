"""Changes to the nodes of a graph or function that is being frozen."""

from collections.abc import Sequence
from typing import Any

from graphwidget.build import NodeBuilder, Output, constant_attrs
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import encode_tensor
from graphwidget.schema import protos

_HANDLE_HINTS = ("_handle_dtypes", "_handle_shapes", "_read_only_resource_inputs")


def drop_handle_hints(node_def: protos.NodeDef) -> None:
    """Removes what still describes a tensor as a handle."""
    node_def.ClearField("experimental_type")
    for name in _HANDLE_HINTS:
        if name in node_def.attr:
            del node_def.attr[name]


class Editor:
    """Edits a body's protos in place. The body goes on describing them as they were."""

    def __init__(self, body: Body, nodes: "protos.GraphDef | protos.FunctionDef") -> None:
        self._body = body
        self._builder = NodeBuilder(nodes)
        self._respelled: dict[str, str] = {}

    def input(self, node: int, position: int, dtype: str) -> Output:
        """One of the node's inputs, with the dtype that it has from now on."""
        body, name = self._body, self._body.names[node]
        if position >= len(body.edges.data_inputs(node)):
            raise GraphError(f'Cannot freeze {body.label}, because "{name}" ({body.ops[node]}) lacks an input.')
        return Output(body.node_def(node).input[position], dtype)

    def change_op(self, node: int, op: str, inputs: Sequence[Any], **attrs: Any) -> None:
        self._define(node, op, inputs, attrs, self._body.edges.control_inputs(node))

    def replace_with_constant(self, node: int, value: Array, dtype: str) -> None:
        # Outside functions, it is the inputs that hold a node in its loop or branch.
        sources = [] if self._body.function else self._body.edges.producers[node]
        self._define(node, "Const", [], constant_attrs(encode_tensor(value, dtype)), sources)

    def constant_for(self, node: int, label: str, value: int) -> Output:
        """A constant in the node's loop."""
        body = self._body
        has_loops = not kinds.ENTER.isdisjoint(body.op_types)
        after = [body.names[body.edges.data_inputs(node)[-1][0]]] if has_loops else []
        return self._builder.constant(value, name=f"{body.names[node]}/{label}", after=after)

    def _define(self, node: int, op: str, inputs: Sequence[Any], attrs: dict[str, Any], after: list[int]) -> None:
        body = self._body
        built = self._builder.define(body.node_def(node), op, inputs, attrs, after=[body.names[each] for each in after])
        if body.function is not None and (old := body.op_def(node)) and old.output_arg:
            prefix = f"{built.name}:{old.output_arg[0].name}"
            self._respelled |= {f"{prefix}:{port}": output.name for port, output in enumerate(built.outputs)}

    def finish(self) -> None:
        """In a function, an input names its producer's output_arg, which changes with the op."""
        if (function := self._body.function) is not None:
            for node_def in function.node_def:
                node_def.input[:] = [self._respelled.get(tensor, tensor) for tensor in node_def.input]
            for name, tensor in list(function.ret.items()):
                function.ret[name] = self._respelled.get(tensor, tensor)
