"""Replaces calls by the nodes of their functions, under the call's name as a scope."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from graphwidget.build import NodeBuilder
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.edges import CONTROL
from graphwidget.model.model import Model, editable_copy
from graphwidget.model.paths import BodyInstance, is_plain_call, tensor_path
from graphwidget.runtime.effects import effects, worth_awaiting
from graphwidget.schema import protos

MOST_INLINED_NODES = 1_000_000


def inline_calls(model: Model, wanted: Callable[[BodyInstance], bool] = lambda _: True) -> Model:
    """The call stays, as the node that gives its outputs. A path into it goes on naming the same node."""
    if not any(_plain_callees(model, BodyInstance(model.body), wanted)):
        return model
    inlined = replace(editable_copy(model), pinned_shapes={})
    _Inliner(model, inlined.graph_def).inline(wanted)
    return replace(
        inlined, pinned_shapes={tensor_path(inlined, path): pin for path, pin in model.pinned_shapes.items()}
    )


def _plain_callees(model: Model, outer: BodyInstance, wanted: Callable[[BodyInstance], bool]) -> Iterator[BodyInstance]:
    return (inner for inner in outer.called(model) if is_plain_call(inner) and wanted(inner))


class _Inliner:
    def __init__(self, model: Model, graph_def: protos.GraphDef) -> None:
        self._model = model
        self._builder = NodeBuilder(graph_def)
        self._nodes: dict[str, Mapping[int, protos.NodeDef]] = {"": dict(enumerate(graph_def.node))}
        """By the prefix of each instance that has been written, and then by node."""
        self._count = 0

    def inline(self, wanted: Callable[[BodyInstance], bool]) -> None:
        instances = [BodyInstance(self._model.body)]
        for outer in instances:
            for inner in _plain_callees(self._model, outer, wanted):
                self._check(inner)
                self._write(inner)
                instances.append(inner)

    def _check(self, inner: BodyInstance) -> None:
        self._count += len(inner.body)
        if self._count > MOST_INLINED_NODES:
            raise GraphError(
                f"With its calls opened, {self._model.origin.label} has over {MOST_INLINED_NODES:,} nodes."
            )
        outer = inner
        while outer.caller:
            outer = outer.caller[0]
            if outer.body is inner.body:
                raise GraphError(f"The {inner.body.label} calls itself, so it cannot be written out.")

    def _write(self, inner: BodyInstance) -> None:
        assert inner.caller is not None
        body, call = inner.body, self._nodes[inner.caller[0].prefix][inner.caller[1]]
        if body.ghosts:
            raise GraphError(f'The {body.label} takes "{body.names[body.ghosts[0]]}", which it does not have.')
        given = [name for name in call.input if not name.startswith("^")][kinds.PASSED_INPUTS.get(call.op, slice(None))]
        if len(given) != len(body.arguments):
            raise GraphError(f'"{call.name}" passes {len(given)} inputs, but {body.label} takes {len(body.arguments)}.')
        names = [self._builder.names.take(f"{call.name}/{name}") for name in body.names]
        awaited = worth_awaiting(self._model, body)
        held_back = [name for name in call.input if name.startswith("^")]
        # In a loop or a branch of the older kind, a constant belongs only through an input.
        is_in_frame = not (kinds.SWITCH | kinds.ENTER).isdisjoint(self._model.body.op_types)
        anchors = [f"^{names[node]}" for node in body.arguments[:1] if is_in_frame]
        written = self._nodes[inner.prefix] = {}
        for node, name in enumerate(names):
            inputs = [
                f"^{names[source]}" if port == CONTROL else f"{names[source]}:{port}" if port else names[source]
                for source, port in body.edges.into(node)
                if port != CONTROL or awaited[source]
            ]
            if node in body.arguments:
                inputs = [given[node - body.arguments[0]], *held_back]
            written[node] = self._copy(inner, node, name, inputs or anchors or held_back, call)
        types = [written[node].attr["T"].type for node in body.results]
        call.op = "IdentityN" if types else "NoOp"
        call.input[:] = [
            *(names[node] for node in body.results),
            *(f"^{names[node]}" for node in effects(body) if awaited[node]),
        ]
        call.ClearField("attr")
        call.ClearField("experimental_type")
        if types:
            call.attr["T"].list.type.extend(types)

    def _copy(
        self, inner: BodyInstance, node: int, name: str, inputs: list[str], call: protos.NodeDef
    ) -> protos.NodeDef:
        source, bound = inner.body.node_def(node), call.attr["f"].func.attr if "f" in call.attr else call.attr
        attrs = {
            key: bound.get(value.placeholder, value)
            for key, value in source.attr.items()
            if key != "_class"  # it names nodes as the function does
        }
        op = source.op
        if node >= inner.body.size:
            assert inner.body.function is not None
            signature = inner.body.function.signature
            arg = [*signature.input_arg, *signature.output_arg][node - inner.body.size]
            op, attrs = "Identity", {"T": bound[arg.type_attr] if arg.type_attr in bound else attrs["T"]}
        elif op in kinds.ENTER:
            attrs["frame_name"] = protos.AttrValue(s=f"{call.name}/".encode() + source.attr["frame_name"].s)
        copy = self._builder.copy(name, op, inputs, attrs, source.device or call.device)
        copy.experimental_debug_info.original_node_names.append(inner.path(node))
        return copy
