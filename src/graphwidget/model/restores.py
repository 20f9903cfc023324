"""Follows restore ops to the variables that they set, since a checkpoint's keys often differ from node names."""

from collections import defaultdict
from dataclasses import dataclass, field

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, Body, split_port
from graphwidget.model.edges import Endpoint
from graphwidget.model.tensors import decode_tensor
from graphwidget.model.weights import Source, parse_slice_spec
from graphwidget.schema import protos

_FORWARDING_OPS = kinds.IDENTITY | kinds.RESHAPE | {"EnsureShape"}
# Savers stay far below these. They end the search in a file with cycles or with calls that multiply.
_MAX_STEPS = 64
_MAX_CALLS = 10_000
_MAX_KEYS = 2**20


@dataclass(frozen=True, eq=False)
class _Call:
    """The main graph, or one call of a function."""

    body: Body
    caller: "_Call | None" = None
    node: int = 0
    callees: "dict[int, _Call]" = field(default_factory=dict)


@dataclass(frozen=True)
class _Producer:
    call: _Call
    node: int
    port: int
    reshaped: bool

    @property
    def op(self) -> str:
        return self.call.body.ops[self.node]


def restore_sources(body: Body, graph_def: protos.GraphDef, saver_def: protos.SaverDef) -> dict[int, list[Source]]:
    """What each node is restored from. The MetaGraph's own saver comes first, and then a key that is its name."""
    restore_all = body.index.get(split_port(saver_def.restore_op_name)[0])
    is_main_saver = body.edges.producers.reach([] if restore_all is None else [restore_all])
    tracer = _Tracer()
    found: dict[int, list[tuple[tuple[bool, bool], Source]]] = defaultdict(list)
    for call, entrance in _restoring_calls(body, graph_def):
        for assign in call.body.nodes_with_op(kinds.ASSIGN):
            if restored := tracer.restored_by(call, assign):
                variable, source = restored
                is_main = is_main_saver[assign if entrance is None else entrance]
                found[variable].append(((not is_main, source.key != body.names[variable]), source))
    return {
        variable: [source for _, source in sorted(ranked, key=lambda pair: pair[0])]
        for variable, ranked in found.items()
    }


def _called_function(node_def: protos.NodeDef) -> str:
    return node_def.attr["f"].func.name if node_def.op in kinds.CALL and "f" in node_def.attr else node_def.op


def _restoring_functions(graph_def: protos.GraphDef) -> dict[str, protos.FunctionDef]:
    """The functions that hold a restore op, or call one that does."""
    users = defaultdict(list)
    for function in graph_def.library.function:
        for used in set(map(_called_function, function.node_def)):
            users[used].append(function)
    found: dict[str, protos.FunctionDef] = {}
    waiting = list(kinds.RESTORE)
    while waiting:
        for function in users.pop(waiting.pop(), ()):
            found[function.signature.name] = function
            waiting.append(function.signature.name)
    return found


def _restoring_calls(body: Body, graph_def: protos.GraphDef) -> list[tuple[_Call, int | None]]:
    """Each place that may restore, with the node of the main graph that leads there."""
    bodies = {
        name: Body(name, function, body.op_defs, graph_def.versions.producer)
        for name, function in _restoring_functions(graph_def).items()
    }
    calls: list[tuple[_Call, int | None]] = [(_Call(body), None)]
    for call, entrance in calls:
        for node in call.body.nodes_with_op(kinds.CALL | set(bodies)):
            callee = bodies.get(_called_function(call.body.node_def(node)))
            if callee is not None and len(calls) < _MAX_CALLS:
                call.callees[node] = _Call(callee, call, node)
                calls.append((call.callees[node], node if entrance is None else entrance))
    return calls


def _producer(call: _Call, endpoint: Endpoint) -> _Producer | None:
    """Where a tensor really comes from, past identities and in and out of calls."""
    (node, port), reshaped = endpoint, False
    for _ in range(_MAX_STEPS):
        op = call.body.ops[node]
        if op in _FORWARDING_OPS:
            position, reshaped = 0, reshaped or op in kinds.RESHAPE
        elif op == "IdentityN":
            position = port
        elif op == ARGUMENT and call.caller is not None and node in call.body.arguments:
            position, node, call = call.body.arguments.index(node), call.node, call.caller
        elif node in call.callees and port < len(call.callees[node].body.results):
            call = call.callees[node]
            position, node = 0, call.body.results[port]
        else:
            return _Producer(call, node, port, reshaped)
        inputs = call.body.edges.into(node)  # data inputs come first
        if position >= len(inputs):
            return None
        node, port = inputs[position]
    return None


class _Tracer:
    def __init__(self) -> None:
        self._arguments: dict[tuple[_Call, int], list[list[str]]] = {}

    def restored_by(self, call: _Call, assign: int) -> tuple[int, Source] | None:
        """The main graph's node that an assign op sets, and its source, if the value comes from a restore op."""
        inputs = call.body.edges.data_inputs(assign)
        value = _producer(call, inputs[1]) if len(inputs) == 2 else None
        if value is None or value.op not in kinds.RESTORE:
            return None
        variable = _producer(call, inputs[0])
        if variable is None or variable.call.caller is not None:
            return None
        try:
            key, *spec = (strings[value.port] for strings in self._keys_and_specs(value))
            full_shape, region = parse_slice_spec(spec[0]) if any(spec) else (None, None)
        except (IndexError, ValueError):
            return None
        return variable.node, Source(key, full_shape, region, value.reshaped)

    def _keys_and_specs(self, restore: _Producer) -> list[list[str]]:
        place = restore.call, restore.node
        if place not in self._arguments:
            _, *inputs = restore.call.body.edges.data_inputs(restore.node)
            self._arguments[place] = [_strings(_producer(restore.call, endpoint)) for endpoint in inputs]
        return self._arguments[place]


def _strings(constant: _Producer | None) -> list[str]:
    """Empty unless it is a constant that lists strings."""
    if constant is None or constant.op not in kinds.CONSTANT:
        return []
    stored = constant.call.body.node_def(constant.node).attr.get("value")
    try:
        value = None if stored is None else decode_tensor(stored.tensor)
    except GraphError:
        return []
    if value is None or value.dtype != object or value.size > _MAX_KEYS:
        return []
    return [item.decode(errors="backslashreplace") for item in value.flat]
