"""Paths address nodes at any depth of calls: `call_node:attr/inner_name` is a node inside a function.

A function that nothing calls is reached with an empty call node: `:function_name/inner_name`.
A node that was written out of its function also answers to the path that it had, and so does a placeholder that
stands for a later output of a node.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from graphwidget.model import kinds
from graphwidget.model.body import Body, split_port
from graphwidget.model.model import Model
from graphwidget.model.op_defs import takes_function


@dataclass(frozen=True)
class BodyInstance:
    """The main graph, or a function as one call site uses it."""

    body: Body
    prefix: str = ""
    """What goes before a name of `body` to make its path: "" or "call_node:attr/"."""
    caller: "tuple[BodyInstance, int, str] | None" = None
    """The instance, node and attr (a key of `Body.callees`) of the call."""

    def path(self, node: int) -> str:
        return self.prefix + self.body.names[node]

    def enter(self, model: Model, node: int, attr: str) -> "BodyInstance | None":
        """None if the node has no such attr, or the file lacks the function."""
        function = self.body.callees(node).get(attr)
        if function is None or function not in model.functions:
            return None
        return BodyInstance(model.functions[function], f"{self.path(node)}:{attr}/", (self, node, attr))

    def with_callers(self) -> "Iterator[BodyInstance]":
        """Itself, and then each instance further out."""
        instance: BodyInstance | None = self
        while instance:
            yield instance
            instance = instance.caller and instance.caller[0]

    def called(self, model: Model, nodes: Iterable[int] | None = None) -> "Iterator[BodyInstance]":
        """The functions that these nodes use, or that any node does."""
        body = self.body
        if nodes is None:
            nodes = body.nodes_with_op({op for op in body.op_types if model.functions and _can_call(model, op)})
        return filter(None, (self.enter(model, node, attr) for node in nodes for attr in body.callees(node)))


def is_plain_call(instance: BodyInstance) -> bool:
    """Whether it runs exactly once for each run of its caller, unlike a branch or a loop's body."""
    if instance.caller is None:
        return False
    outer, call, attr = instance.caller
    return attr == "op" or (attr == "f" and outer.body.ops[call] in kinds.CALL)


def uncalled_instance(model: Model, function: str) -> BodyInstance:
    return BodyInstance(model.functions[function], f":{function}/")


def first_instances(model: Model) -> Sequence[BodyInstance]:
    """The main graph, then each function once, at the call that is fewest calls deep."""
    return model.derive(_first_instances)


def _first_instances(model: Model) -> tuple[BodyInstance, ...]:
    instances, seen = [BodyInstance(model.body)], set()
    unvisited = iter(model.functions)
    for instance in instances:
        for called in instance.called(model):
            if called.body.function_name not in seen:
                seen.add(called.body.function_name)
                instances.append(called)
        if instance is instances[-1] and (function := next((name for name in unvisited if name not in seen), "")):
            seen.add(function)
            instances.append(uncalled_instance(model, function))
    return tuple(instances)


def first_call_sites(model: Model) -> Mapping[str, BodyInstance]:
    """The same by function, without those that the main graph never leads to."""
    return model.derive(_first_call_sites)


def _first_call_sites(model: Model) -> dict[str, BodyInstance]:
    # Functions that nothing calls come last, and the first of them has no caller.
    return {
        each.body.function_name or "": each for each in takewhile(lambda each: each.caller, first_instances(model)[1:])
    }


def _can_call(model: Model, op: str) -> bool:
    op_def = model.op_defs.get(op)
    return op_def is None or op_def.source == "function" or takes_function(op_def)


def split_path(model: Model, path: str) -> tuple[BodyInstance, str]:
    """The innermost instance that a path enters, and what is left of the path there."""
    path = _by_file_name(model, path)
    instance, rest, searched = BodyInstance(model.body), path, 0
    function, slash, inner = path[1:].partition("/")
    if path.startswith(":") and slash and function in model.functions:
        instance, rest = uncalled_instance(model, function), inner
    while rest not in instance.body.index and (colon := rest.find(":", searched)) >= 0:
        call, (attr, slash, inner) = rest[:colon], rest[colon + 1 :].partition("/")
        entered = (
            instance.enter(model, instance.body.index[call], attr) if slash and call in instance.body.index else None
        )
        instance, rest, searched = (entered, inner, 0) if entered else (instance, rest, colon + 1)
    bare, port = split_port(rest)
    node = instance.body.index.get(bare)
    is_cut_off = port and (node is None or instance.body.ops[node] in kinds.REQUIRED_PLACEHOLDER)
    if not instance.prefix and (is_cut_off or (":" in bare and node is None)):
        return _follow_inlined(model, rest) or (instance, rest)
    return instance, rest


def _by_file_name(model: Model, path: str) -> str:
    """A TFLite file's tensors also answer to the names that they have in it."""
    if model.tflite is None or split_port(path)[0] in model.body.index:
        return path
    return model.tflite.aliases.get(path) or model.tflite.aliases.get(path.removesuffix(":0"), path)


def _inlined_nodes(model: Model) -> dict[str, str]:
    """The name of each node that was written out of a function, by the path that it had."""
    body = model.body
    origins = ((body.node_def(node).experimental_debug_info.original_node_names, node) for node in range(body.size))
    return {paths[0]: body.names[node] for paths, node in origins if paths and ":" in paths[0]}


def _follow_inlined(model: Model, path: str) -> tuple[BodyInstance, str] | None:
    names = model.derive(_inlined_nodes)
    ends = [len(path), *(at for at, character in reversed(list(enumerate(path))) if character == ":")]
    end = next((end for end in ends if path[:end] in names), None)
    if end is None or ":" in names[path[:end]]:
        return None
    return split_path(model, names[path[:end]] + path[end:])


def find_node(model: Model, path: str) -> tuple[BodyInstance, int, int | None]:
    """The instance, node and port (None for an op's name) that a path names."""
    instance, name = split_path(model, path)
    return instance, *instance.body.find(name)


def tensor_path(model: Model, path: str) -> str:
    """The path with its port: "x:0" for "x"."""
    instance, name = split_path(model, path)
    return instance.prefix + instance.body.tensor_name(instance.body.find_tensor(name))
