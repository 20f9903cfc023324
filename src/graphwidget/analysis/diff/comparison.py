"""A whole comparison, and the one graph that shows it."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Literal

from graphwidget.analysis.diff.nodes import FunctionChanges, NodeChanges, compare_nodes
from graphwidget.analysis.diff.weights import Movement, compare_weights
from graphwidget.model.library import used_functions
from graphwidget.model.model import Model, Origin

Change = Literal["added", "removed", "rewired", "changed"]


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Model
    after: Model
    nodes: NodeChanges
    functions: FunctionChanges
    weights: Mapping[str, Movement]
    uncompared: Mapping[str, str]
    """Why each of these weights could not be compared."""


def compare(before: Model, after: Model) -> Comparison:
    nodes, functions = compare_nodes(before, after)
    return Comparison(before, after, nodes, functions, *compare_weights(before, after, nodes.changed))


def union(before: Model, after: Model) -> tuple[Model, dict[str, Change]]:
    """`after` with the removed nodes put back, and the change of each node that differs."""
    return merge(compare(before, after))


def merge(comparison: Comparison) -> tuple[Model, dict[str, Change]]:
    """`union`, for models that are already compared."""
    nodes = comparison.nodes
    changes: dict[str, Change] = dict.fromkeys([*comparison.weights, *nodes.changed], "changed")
    changes.update(dict.fromkeys(nodes.rewired, "rewired"))
    changes.update(dict.fromkeys(nodes.added, "added"))
    changes.update(dict.fromkeys(nodes.removed, "removed"))
    before, after = comparison.before, comparison.after
    origin = Origin(f"{before.origin.label} → {after.origin.label}", "Comparison", assets=after.origin.assets)
    merged = _with_removed(before, after, nodes.removed) if nodes.removed else after
    return replace(merged, origin=replace(origin, weights_note=after.origin.weights_note)), changes


def _with_removed(before: Model, after: Model, names: list[str]) -> Model:
    meta_graph = deepcopy(after.meta_graph)
    graph_def = deepcopy(after.graph_def) if meta_graph is None else meta_graph.graph_def
    removed = [before.body.node_def(before.body.index[name]) for name in names]
    for name, node_def in zip(names, removed, strict=True):
        graph_def.node.append(node_def)
        graph_def.node[-1].name = name
    for function in used_functions(removed, before.graph_def.library):
        if function.signature.name not in after.functions:
            graph_def.library.function.append(function)
    if meta_graph is not None:
        unknown = {node_def.op for node_def in removed if after.op_defs.get(node_def.op) is None}
        signatures = before.meta.meta_info_def.stripped_op_list.op
        meta_graph.meta_info_def.stripped_op_list.op.extend(op for op in signatures if op.name in unknown)
    return replace(after, graph_def=graph_def, meta_graph=meta_graph)
