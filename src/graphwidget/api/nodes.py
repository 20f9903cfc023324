"""Handles on one node, tensor or function."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.api.names import Addressed, Lookup
from graphwidget.model.body import Body
from graphwidget.model.model import Model
from graphwidget.model.op_defs import OpDef
from graphwidget.model.paths import BodyInstance, first_call_sites, uncalled_instance
from graphwidget.model.tensors import Shape
from graphwidget.schema import protos


@dataclass(frozen=True, repr=False)
class Node(Addressed):
    """An operation."""

    _model: Model
    _instance: BodyInstance
    _index: int

    @property
    def _body(self) -> Body:
        return self._instance.body

    @property
    def path(self) -> str:
        """Its name with the calls that lead to it, which is taken wherever a name is."""
        return self._instance.path(self._index)

    @property
    def name(self) -> str:
        return self._body.names[self._index]

    @property
    def op(self) -> str:
        return self._body.ops[self._index]

    @property
    def device(self) -> str:
        return self._body.node_def(self._index).device

    @property
    def inputs(self) -> list[str]:
        """Data inputs in order, always with the port."""
        return [self._body.tensor_name(source) for source in self._body.edges.data_inputs(self._index)]

    @property
    def control_inputs(self) -> list[str]:
        return [self._body.names[source] for source in self._body.edges.control_inputs(self._index)]

    @property
    def outputs(self) -> list["Tensor"]:
        return [Tensor(self, port) for port in range(len(self._body.output_dtypes(self._index)))]

    @property
    def attrs(self) -> Mapping[str, Any]:
        """Python values, with the OpDef's defaults filled in."""
        return self._body.attrs(self._index)

    @property
    def op_def(self) -> OpDef | None:
        """None for an unknown op."""
        return self._body.op_def(self._index)

    @property
    def node_def(self) -> protos.NodeDef:
        """A copy of the NodeDef as the file has it."""
        return deepcopy(self._body.node_def(self._index))

    def __repr__(self) -> str:
        return f"<Node {self.path!r} {self.op}>"


def _locate(node: Node) -> tuple[Model, BodyInstance, int]:
    return node._model, node._instance, node._index  # noqa: SLF001


@dataclass(frozen=True, repr=False)
class Tensor(Addressed):
    """One output of a node."""

    node: Node
    port: int

    @property
    def name(self) -> str:
        return f"{self.node.name}:{self.port}"

    @property
    def path(self) -> str:
        return f"{self.node.path}:{self.port}"

    @property
    def consumers(self) -> list[Node]:
        model, instance, node = _locate(self.node)
        users = (user for port, user in instance.body.edges.out_of(node) if port == self.port)
        return [Node(model, instance, user) for user in dict.fromkeys(users) if user < instance.body.size]

    @property
    def dtype(self) -> str | None:
        return dtype_of(*_locate(self.node), self.port)

    @property
    def shape(self) -> Shape:
        """None for each unknown dimension, or in place of the tuple for an unknown rank."""
        return shape_of(*_locate(self.node), self.port)

    def __repr__(self) -> str:
        return f"<Tensor {self.path!r} {self.dtype}>"


def node_lookup(model: Model, instance: BodyInstance) -> Mapping[str, Node]:
    body = instance.body
    own_names = dict.fromkeys(body.names[: body.size])
    return Lookup("node", body.label, own_names, lambda name: Node(model, instance, body.index[name]))


class Function:
    """A function of the graph's library."""

    def __init__(self, model: Model, name: str) -> None:
        self.name = name
        # With no caller, shapes are those that hold for every call.
        prefix = (first_call_sites(model).get(name) or uncalled_instance(model, name)).prefix
        self.nodes = node_lookup(model, BodyInstance(model.functions[name], prefix))
        self.signature = model.op_defs.get(name)

    def __repr__(self) -> str:
        return f"<Function {self.name!r} with {len(self.nodes):,} nodes>"
