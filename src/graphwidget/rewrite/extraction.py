"""Copies the nodes that some outputs need into a new GraphDef."""

from collections.abc import Collection, Container, Iterable, Mapping

from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.build import NodeBuilder, UniqueNames
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import CONTROL, EVERY_PORT, Endpoint
from graphwidget.model.library import copy_used_functions
from graphwidget.model.model import Model
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import Shape
from graphwidget.schema import protos

# Stored shapes can be stale, which TensorFlow rejects. They are kept only where it has no others.
_OPAQUE_OPS = kinds.CALL | kinds.PYTHON_CALL
FIRST_PRODUCER_WITH_SCALARS = 22  # before it, a Placeholder of shape () had any shape


class Extraction:
    """A growing set of nodes, closed under their inputs except at the `fed` tensors."""

    def __init__(self, model: Model, fed: Collection[Endpoint], shapes: Mapping[Endpoint, Shape] | None = None) -> None:
        """`shapes` are for the placeholders, in place of those that are inferred."""
        self._model, self._body, self._shapes = model, model.body, shapes or {}
        self._fed_ports: dict[int, list[int]] = {}
        for node, port in dict.fromkeys(fed):
            self._fed_ports.setdefault(node, []).append(port)
        self._given: dict[int, Container[int]] = dict.fromkeys(self._body.ghosts, EVERY_PORT)
        self._given |= {node: {CONTROL, *ports} for node, ports in self._fed_ports.items() if node < self._body.size}
        self.nodes: set[int] = set()
        names = UniqueNames(self._body.names if fed else ())
        self._spare_names = {
            (node, port): names.take(f"{self._body.names[node]}/output_{port}") for node, port in dict.fromkeys(fed)
        }
        _refuse_inputs_in_loops(self._body, self._fed_ports)

    def add(self, endpoints: Iterable[Endpoint]) -> list[int]:
        """Returns the nodes that are new. The port CONTROL stands for the operation."""
        return self._body.edges.prune(endpoints, self._given, self.nodes)[0]

    def name_of(self, endpoint: Endpoint) -> str:
        """The node of the new graph that gives this tensor. Only a first output can take over its node's name."""
        node, port = endpoint
        name, fed_ports = self._body.names[node], self._fed_ports.get(node, [])
        if port == CONTROL and fed_ports and node not in self.nodes:
            port = min(fed_ports)
        if port not in fed_ports or (port == 0 and node not in self.nodes):
            return name
        return self._spare_names[node, port]

    def graph_def(self) -> protos.GraphDef:
        source = self._model.graph_def
        graph_def = protos.GraphDef(version=source.version)
        if source.HasField("versions"):
            graph_def.versions.CopyFrom(source.versions)
        builder = NodeBuilder(graph_def)
        for node in sorted({*self.nodes, *self._fed_ports}):
            if node in self.nodes:
                self._copy(node, graph_def.node.add())
            for port in self._fed_ports.get(node, ()):
                op = self._body.ops[node] if self._body.ops[node] in kinds.REQUIRED_PLACEHOLDER else "Placeholder"
                place = graph_def.node.add(name=self.name_of((node, port)), device=self._body.node_def(node).device)
                attrs = self._placeholder_attrs(node, port)
                if attrs["shape"] == () and source.versions.producer < FIRST_PRODUCER_WITH_SCALARS:
                    op = "PlaceholderV2"
                builder.define(place, op, attrs=attrs)
                if port:
                    place.experimental_debug_info.original_node_names.append(self._body.tensor_name((node, port)))
                elif place.name == self._body.names[node] and self._body.node_def(node).HasField(
                    "experimental_debug_info"
                ):
                    place.experimental_debug_info.CopyFrom(self._body.node_def(node).experimental_debug_info)
        copy_used_functions(graph_def, source.library)
        return graph_def

    def _copy(self, node: int, copy: protos.NodeDef) -> None:
        body = self._body
        copy.CopyFrom(body.node_def(node))
        copy.name = body.names[node]
        for position, (source, port) in enumerate(body.edges.into(node)):
            if port == CONTROL and source in self._fed_ports:
                copy.input[position] = f"^{self.name_of((source, port))}"
            elif port in self._fed_ports.get(source, ()):
                self._refuse_fed_reference(node, position, source)
                copy.input[position] = self.name_of((source, port))
        if "_output_shapes" in copy.attr and copy.op not in _OPAQUE_OPS and catalogue_op_def(copy.op):
            del copy.attr["_output_shapes"]

    def _refuse_fed_reference(self, node: int, position: int, source: int) -> None:
        op_def, names = self._body.op_def(node), self._body.names
        if op_def and position < len(op_def.input_arg) and op_def.input_arg[position].is_ref:
            raise GraphError(
                f'"{names[source]}" cannot be an input, because "{names[node]}" needs a reference to it and not a '
                "value. Name a tensor that is read from it instead."
            )

    def _placeholder_attrs(self, node: int, port: int) -> dict[str, object]:
        model, body = self._model, self._body
        dtype = dtype_of(model, BodyInstance(body), node, port)
        if dtype is None or dtype.startswith(("unknown", "invalid")):
            raise GraphError(
                f'"{body.tensor_name((node, port))}" cannot be an input, because the file does not give its dtype. '
                "Name a tensor before or after it."
            )
        if dtype == "resource":
            raise GraphError(
                f'"{body.tensor_name((node, port))}" is a handle, which cannot be fed. '
                "Name a tensor that is read from it instead."
            )
        return {
            "dtype": dtype,
            "shape": self._shapes.get((node, port), shape_of(model, BodyInstance(body), node, port)),
        }


def _refuse_inputs_in_loops(body: Body, inputs: Collection[int]) -> None:
    if not inputs or kinds.ENTER.isdisjoint(body.op_types):
        return
    depths: dict[int, int] = {}
    for node in body.flow_order:
        outer = next((depths[source] for source in body.edges.producers[node] if source in depths), 0)
        depths[node] = outer + (body.ops[node] in kinds.ENTER) - (body.ops[node] in kinds.EXIT)
        if node in inputs and depths[node] > 0:
            raise GraphError(
                f'"{body.names[node]}" is inside a while loop, so it cannot be an input. '
                "Name a tensor that enters or leaves the loop."
            )
