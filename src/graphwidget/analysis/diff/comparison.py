"""A whole comparison, and the one graph that shows it."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Literal

from graphwidget.analysis.diff.metadata import compare_metadata
from graphwidget.analysis.diff.nodes import Difference, FunctionChanges, NodeChanges, compare_nodes
from graphwidget.analysis.diff.sides import side_names
from graphwidget.analysis.diff.weights import Movement, compare_weights, is_optimizer_state, key_differences
from graphwidget.model.library import used_functions
from graphwidget.model.model import Model, Origin
from graphwidget.model.paths import first_call_sites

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
    slots: Mapping[str, Movement]
    """Those of the weights that belong to an optimizer."""
    metadata: list[Difference]
    names: tuple[str, str]

    def __bool__(self) -> bool:
        return bool(self.nodes or self.functions or self.weights or self.metadata)

    @property
    def summary(self) -> str:
        if not self:
            return "no differences" + (" in what could be compared" if self.uncompared else "")
        nodes, functions = self.nodes, self.functions
        counts = f"{len(nodes.added):,} added, {len(nodes.removed):,} removed, {len(nodes.changed):,} changed"
        others = [
            (len(functions.added) + len(functions.removed) + len(functions.changed), "function", " changed"),
            (len(self.weights) - len(self.slots), "weight", " moved"),
            (len(self.slots), "optimizer slot", " moved"),
            (len(self.metadata), "change", " beside the graph"),
        ]
        parts = [f"{counts} ({len(nodes.rewired):,} rewired)"] if nodes else []
        parts += [f"{count:,} {noun}{'s' * (count > 1)}{rest}" for count, noun, rest in others if count]
        return ", ".join(parts)


def compare(before: Model, after: Model) -> Comparison:
    nodes, functions = compare_nodes(before, after)
    weights, uncompared = compare_weights(before, after, nodes.changed)
    slots = {name: movement for name, movement in weights.items() if is_optimizer_state(after, name)}
    metadata = [*compare_metadata(before, after), *key_differences(before, after)]
    return Comparison(before, after, nodes, functions, weights, uncompared, slots, metadata, side_names(before, after))


def union(before: Model, after: Model) -> tuple[Model, dict[str, Change]]:
    """`after` with the removed nodes put back, and the change of each node that differs."""
    return merge(compare(before, after))


def merge(comparison: Comparison) -> tuple[Model, dict[str, Change]]:
    """`union`, for models that are already compared."""
    nodes = comparison.nodes
    changes: dict[str, Change] = dict.fromkeys(comparison.weights, "changed")
    changes |= _by_path(nodes, "")
    before, after = comparison.before, comparison.after
    origin = Origin(" → ".join(comparison.names), "Comparison", assets=after.origin.assets)
    merged = _with_removed(before, after, nodes.removed) if nodes.removed else after
    merged = replace(merged, origin=replace(origin, weights_note=after.origin.weights_note))
    for function, instance in first_call_sites(merged).items() if comparison.functions.changed else ():
        if function in comparison.functions.changed:
            changes |= _by_path(comparison.functions.changed[function], instance.prefix)
    return merged, changes


def _by_path(nodes: NodeChanges, prefix: str) -> dict[str, Change]:
    named: dict[Change, list[str]] = {
        "changed": nodes.changed,
        "rewired": nodes.rewired,
        "added": nodes.added,
        "removed": nodes.removed,
    }
    return {prefix + name: change for change, names in named.items() for name in names}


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
