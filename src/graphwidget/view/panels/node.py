"""One node: its NodeDef merged with its OpDef. Nothing here looks further than the node's own edges."""

from collections import defaultdict
from itertools import chain, repeat
from typing import Literal, TypedDict

from graphwidget.analysis.roles import ROLES, Role, node_roles
from graphwidget.model import kinds
from graphwidget.model.attrs import Attrs
from graphwidget.model.body import ARGUMENT, Body
from graphwidget.model.edges import CONTROL
from graphwidget.model.model import Model
from graphwidget.model.op_defs import ArgDef, OpDef
from graphwidget.model.paths import BodyInstance, find_node
from graphwidget.model.weights import NoWeights
from graphwidget.ops.registry import Family, all_ops
from graphwidget.schema.catalogue import TENSORFLOW_VERSION
from graphwidget.view.panels.attributes import AttrRow, attr_rows
from graphwidget.view.panels.layer_config import LayerDetails, layer_of_node
from graphwidget.view.panels.links import NodeLinks, list_limit, node_links
from graphwidget.view.protocol import request
from graphwidget.view.view import View

_SOURCES = {
    "file": "from the file's stripped_op_list",
    "catalogue": f"from the bundled catalogue of TensorFlow {TENSORFLOW_VERSION}",
    "function": "from the signature of a function in the file",
}
_OP_FLAGS = ("is_stateful", "is_commutative", "is_aggregate", "allows_uninitialized_input")


class PathQuery(TypedDict):
    path: str


class NodeQuery(TypedDict):
    path: str
    more: int
    """How often the user has asked for longer lists."""


class PortRow(TypedDict):
    """An input or an output."""

    arg: str
    """Its name in the OpDef, with its position if that stands for a list."""
    type: str
    """As the OpDef gives it: a dtype, or the attrs that decide it."""
    node: str | None
    """The producer; None for an input that the OpDef wants and the node lacks."""
    port: int
    consumers: NodeLinks | None


class CalleeRow(TypedDict):
    attr: str
    function: str
    scope: str | None
    """None if the file lacks the function."""


class NodeDetails(TypedDict):
    path: str
    op: str
    kind: Literal["op", "ghost", "argument", "result"]
    summary: str
    family: Family | None
    role: Role
    device: str
    caller: str | None
    function: str | None
    """The function that it is in."""
    op_source: str | None
    """Where the OpDef is from; None for an unknown op."""
    op_flags: list[str]
    inputs: list[PortRow]
    input_count: int
    outputs: list[PortRow]
    output_count: int
    control_inputs: NodeLinks
    control_consumers: NodeLinks
    attrs: list[AttrRow]
    callees: list[CalleeRow]
    value: Literal["constant", "variable"] | None
    layer: LayerDetails | None
    """Of the Keras layer that it stands for."""


@request("node")
def node_details(view: View, query: NodeQuery) -> NodeDetails:
    model, limit = view.model, list_limit(query["more"])
    instance, node, _ = find_node(model, query["path"])
    body, op_def = instance.body, instance.body.op_def(node)
    consumers = defaultdict(list)
    for port, consumer in body.edges.out_of(node):
        consumers[port].append(consumer)
    (inputs, input_count), count = _inputs(instance, node, limit), output_count(body, node)
    known, value = all_ops().get(body.ops[node]), value_kind(instance, node)
    return {
        "path": instance.path(node),
        "op": body.ops[node],
        "kind": _kind(body, node),
        "summary": _implied_summary(body, node) or (known.summary if known else _fallback_summary(op_def)),
        "family": known.family if known else None,
        "role": ROLES[node_roles(model, body)[node]],
        "device": body.node_def(node).device,
        "caller": instance.caller[0].path(instance.caller[1]) if instance.caller else None,
        "function": body.function_name,
        "op_source": _SOURCES[op_def.source] if op_def else None,
        "op_flags": [flag for flag in _OP_FLAGS if op_def and getattr(op_def.proto, flag)],
        "inputs": inputs,
        "input_count": input_count,
        "outputs": _outputs(instance, node, count, consumers, limit),
        "output_count": count,
        "control_inputs": node_links(instance, body.edges.control_inputs(node), limit),
        "control_consumers": node_links(instance, consumers[CONTROL], limit),
        "attrs": attr_rows(instance, node, limit),
        "callees": _callees(model, instance, node),
        "layer": layer_of_node(model, instance, node),
        "value": None if value == "variable" and isinstance(model.weights, NoWeights) else value,
    }


def value_kind(instance: BodyInstance, node: int) -> Literal["constant", "variable"] | None:
    value = instance.body.node_def(node).attr.get("value")
    if instance.body.ops[node] in kinds.STORED_CONSTANT or (value is not None and value.HasField("tensor")):
        return "constant"
    return "variable" if instance.body.ops[node] in kinds.VARIABLE and instance.caller is None else None


def output_count(body: Body, node: int) -> int:
    """Includes ports that the op lacks and a consumer names."""
    used = max((port for port, _ in body.edges.out_of(node)), default=CONTROL) + 1
    return 0 if node in body.results else max(used, len(body.output_dtypes(node)))


def _kind(body: Body, node: int) -> Literal["op", "ghost", "argument", "result"]:
    if node < body.size:
        return "op"
    return "ghost" if node in body.ghosts else "argument" if body.ops[node] == ARGUMENT else "result"


def _implied_summary(body: Body, node: int) -> str:
    return {
        "op": "",
        "ghost": "Other nodes name this as an input, but the file has no such node.",
        "argument": "An argument of the function: the caller supplies its value.",
        "result": "A result of the function: its value goes back to the caller.",
    }[_kind(body, node)]


def _fallback_summary(op_def: OpDef | None) -> str:
    if op_def is None:
        return "Neither the file nor the catalogue describes this op. It may be a custom op."
    return "Calls the function of the same name." if op_def.source == "function" else op_def.proto.summary


def _arg_type(arg: ArgDef) -> str:
    element = arg.type_list_attr or arg.type_attr or arg.type or "?"
    spelled = f"{arg.number_attr} * {element}" if arg.number_attr else element
    return f"Ref({spelled})" if arg.is_ref else spelled


def _arg_labels(args: tuple[ArgDef, ...], attrs: Attrs, count: int) -> list[tuple[str, str]]:
    """The name and type of each tensor, for at least `count` of them."""
    labels = []
    for arg in args:
        if not arg.is_list:
            labels.append((arg.name, _arg_type(arg)))
            continue
        is_sized = (arg.number_attr or arg.type_list_attr) in attrs
        length = len(arg.dtypes(attrs)) if is_sized else count - len(args) + 1
        spelled = _arg_type(arg)
        labels += [(f"{arg.name}[{position}]", spelled) for position in range(length)]
    return labels + [(str(position), "") for position in range(len(labels), count)]


def _inputs(instance: BodyInstance, node: int, limit: int) -> tuple[list[PortRow], int]:
    """The first of them, and how many there are."""
    body = instance.body
    op_def, sources = body.op_def(node), body.edges.data_inputs(node)
    labels = _arg_labels(op_def.input_arg if op_def else (), body.current_attrs(node), len(sources))
    if (own := body.node_def(node).attr.get("_input_names")) is not None and len(own.list.s) == len(labels):
        labels = [(name.decode(errors="replace"), "") for name in own.list.s]  # a TFLite op may leave some out
    named = chain(((instance.path(source), port) for source, port in sources), repeat((None, 0)))
    rows: list[PortRow] = [
        {"arg": arg, "type": spelled, "node": source, "port": port, "consumers": None}
        for (arg, spelled), (source, port) in zip(labels[:limit], named, strict=False)
    ]
    return rows, len(labels)


def _outputs(
    instance: BodyInstance, node: int, count: int, consumers: dict[int, list[int]], limit: int
) -> list[PortRow]:
    body, path = instance.body, instance.path(node)
    op_def = body.op_def(node)
    labels = _arg_labels(op_def.output_arg if op_def else (), body.current_attrs(node), count)[: min(count, limit)]
    return [
        {
            "arg": arg,
            "type": kind,
            "node": path,
            "port": port,
            "consumers": node_links(instance, consumers[port], limit),
        }
        for port, (arg, kind) in enumerate(labels)
    ]


def _callees(model: Model, instance: BodyInstance, node: int) -> list[CalleeRow]:
    return [
        {"attr": attr, "function": name, "scope": f"{instance.path(node)}:{attr}" if name in model.functions else None}
        for attr, name in instance.body.callees(node).items()
    ]
