"""Finds nodes by what they are."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from graphwidget.errors import UnknownNameError, needs_package, unknown_name
from graphwidget.model.body import Body, split_port
from graphwidget.model.edges import CONTROL
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import Shape, decode_shape
from graphwidget.schema.catalogue import catalogue

if TYPE_CHECKING:
    import networkx as nx

NamePattern = str | re.Pattern[str]


def find_nodes(
    instances: Sequence[BodyInstance],
    name: NamePattern | None,
    ops: Collection[str] | None,
    scope: str | None,
    attr: str | Mapping[str, Any] | None,
) -> list[tuple[BodyInstance, int]]:
    """Those that meet every condition. A scope or an op is an error only if none of the bodies knows it."""
    found: list[tuple[BodyInstance, int]] = []
    refusals = []
    for instance in instances:
        body, nodes = instance.body, list(range(instance.body.size))
        try:
            nodes = nodes if ops is None else nodes_of_type(body, nodes, ops)
            if scope is not None and not instance.prefix.startswith(f"{scope.rstrip('/')}/"):
                nodes = nodes_in_scope(body, nodes, scope.removeprefix(instance.prefix))
        except UnknownNameError as refusal:
            refusals.append(refusal)
            continue
        nodes = nodes if name is None else nodes_named(body, nodes, name)
        found += [(instance, node) for node in (nodes if attr is None else nodes_with_attrs(body, nodes, attr))]
    if refusals and len(refusals) == len(instances):
        raise refusals[0]
    return found


def nodes_named(body: Body, nodes: Sequence[int], pattern: NamePattern) -> list[int]:
    """Plain text matches any part of a name, a pattern with * or ? all of it, and a regex wherever it is found."""
    matches = _name_test(body, pattern)
    return [node for node in nodes if matches(body.names[node])]


def _name_test(body: Body, pattern: NamePattern) -> Callable[[str], object]:
    if isinstance(pattern, re.Pattern):
        return pattern.search
    if pattern not in body.index and (name := split_port(pattern)[0]) != pattern:
        if name in body.index:
            return name.__eq__
        pattern = name
    if "*" in pattern or "?" in pattern:
        # Brackets are ordinary characters in the names of PyTorch graphs.
        glob = pattern.replace("[", "[[]")
        return lambda name: fnmatchcase(name, glob)
    return lambda name: pattern in name


def nodes_of_type(body: Body, nodes: Sequence[int], ops: Collection[str]) -> list[int]:
    """An op that this body does not use matches nothing, but one that does not exist is an error."""
    wanted: set[str] = set()
    for op in ops:
        if "*" in op or "?" in op:
            wanted |= {used for used in body.op_types if fnmatchcase(used, op)}
        elif op in body.op_types or body.op_defs.get(op) is not None:
            wanted.add(op)
        else:
            raise unknown_name("op", op, body.label, [*body.op_types, *catalogue()])
    return [node for node in nodes if body.ops[node] in wanted]


def nodes_in_scope(body: Body, nodes: Sequence[int], scope: str) -> list[int]:
    """At any depth, with the node that has the scope's own name."""
    scope = scope.rstrip("/")
    inside = [not scope or name == scope or name.startswith(f"{scope}/") for name in body.names]
    if scope and not any(inside):
        scopes = {name[: slash.start()] for name in body.names for slash in re.finditer("/", name)}
        raise unknown_name("scope", scope, body.label, sorted(scopes))
    return [node for node in nodes if inside[node]]


def nodes_with_attrs(body: Body, nodes: Sequence[int], wanted: str | Mapping[str, Any]) -> list[int]:
    """Those that have the attr, or all of the values. A default counts."""
    if isinstance(wanted, str):
        return _nodes_with_attr(body, nodes, wanted)
    for key, value in wanted.items():
        nodes = _nodes_with_attr(body, nodes, key, partial(_same, wanted=value), _shape(value))
    return list(nodes)


def _shape(value: Any) -> Shape:
    return value.shape if isinstance(value, np.ndarray) else np.asarray(value, object).shape


def _nodes_with_attr(
    body: Body, nodes: Iterable[int], key: str, fits: Callable[[Any], bool] | None = None, shape: Shape = None
) -> list[int]:
    """Those that have the attr, with a value that `fits`. Most nodes share their values, so each is decoded once.

    A tensor is decoded only if it has that `shape`, since a few bytes can stand for gigabytes.
    """
    defaults = {op: op_def.defaults.get(key) for op in body.op_types if (op_def := body.op_defs.get(op))}
    verdicts: dict[bytes, bool] = {}

    def has_attr(node: int) -> bool:
        value = body.node_def(node).attr.get(key, defaults.get(body.ops[node]))
        if value is None or fits is None:
            return value is not None
        if value.HasField("tensor"):
            return decode_shape(value.tensor.tensor_shape) == shape and fits(body.attrs(node)[key])
        if (stored := value.SerializeToString()) not in verdicts:
            verdicts[stored] = fits(body.attrs(node)[key])
        return verdicts[stored]

    return list(filter(has_attr, nodes))


def _same(stored: Any, wanted: Any) -> bool:
    if isinstance(wanted, np.dtype) or (isinstance(wanted, type) and issubclass(wanted, np.generic)):
        wanted = np.dtype(wanted).name
    if isinstance(stored, str):
        return isinstance(wanted, str | bytes) and wanted in (stored, stored.encode())
    if isinstance(stored, list | tuple):
        same_length = isinstance(wanted, list | tuple | np.ndarray) and len(stored) == len(wanted)
        return same_length and all(map(_same, stored, wanted))
    if isinstance(stored, float):
        stored = np.asarray(stored, np.float32)  # as the file holds it
    if not isinstance(stored, np.ndarray):
        return np.ndim(wanted) == 0 and bool(stored == wanted)
    given = np.asarray(wanted)
    if stored.dtype.kind == "O":
        return given.shape == stored.shape and all(map(_same_text, stored.flat, given.flat))
    if stored.dtype.kind == "f" and given.dtype.kind == "f":
        given = given.astype(stored.dtype)
    return given.dtype.kind not in "OSU" and bool(np.array_equal(stored, given))


def _same_text(stored: bytes, wanted: Any) -> bool:
    return bool(stored == (wanted.encode() if isinstance(wanted, str) else wanted))


def to_networkx(body: Body) -> "nx.MultiDiGraph[str]":
    with needs_package("networkx", "to_networkx"):
        import networkx as nx

    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(name=body.label)
    for node, name in enumerate(body.names):
        graph.add_node(name, op=body.ops[node], device=body.node_def(node).device)
    for node, name in enumerate(body.names):
        for slot, (source, port) in enumerate(body.edges.data_inputs(node)):
            graph.add_edge(body.names[source], name, port=port, slot=slot, control=False)
        for source in body.edges.control_inputs(node):
            graph.add_edge(body.names[source], name, port=CONTROL, slot=CONTROL, control=True)
    return graph
