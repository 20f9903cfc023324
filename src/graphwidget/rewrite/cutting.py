"""The steps of a cut: choose the nodes, freeze them, rename them, and carry over what describes them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.collections import VARIABLE_KEYS
from graphwidget.model.dtypes import Array
from graphwidget.model.edges import CONTROL
from graphwidget.model.library import all_nodes
from graphwidget.model.model import Model, Origin
from graphwidget.model.paths import BodyInstance, find_node, is_plain_call, split_path
from graphwidget.model.variables import rebind_weights
from graphwidget.model.weights import MemoryWeights, NoWeights, Weights
from graphwidget.rewrite.cautions import cautions
from graphwidget.rewrite.extraction import Extraction
from graphwidget.rewrite.freezing import freeze_variables
from graphwidget.rewrite.inlining import inline_calls
from graphwidget.rewrite.meta_graph import MetaGraphCut
from graphwidget.rewrite.scopes import Renaming
from graphwidget.rewrite.tables import Evaluator, freeze_tables
from graphwidget.runtime.setup import find_tables, setup_nodes
from graphwidget.runtime.state import resource_key, variables_by_key
from graphwidget.schema import protos

_TABLE_INITIALIZERS = "table_initializer"


def cut(
    model: Model,
    outputs: Sequence[str],
    inputs: Sequence[str],
    evaluator: Evaluator,
    *,
    freeze: bool = False,
    values: Mapping[str, Array] | None = None,
    export_scope: str | None = None,
    import_scope: str | None = None,
) -> Model:
    """`values` gives each variable's value by name, in place of the checkpoint."""
    model, outputs, inputs = with_calls_opened(model, outputs, inputs)
    body = model.body
    if not outputs:
        raise GraphError("A subgraph needs at least one output. `graph.outputs()` suggests some.")
    wanted = [(node, CONTROL if port is None else port) for node, port in map(body.find, outputs)]
    fed = [body.find_tensor(name) for name in inputs]
    if ghosts := [body.names[node] for node, _ in wanted if node in body.ghosts]:
        raise GraphError(f'"{ghosts[0]}" cannot be an output: {body.label} names it as an input, but has no such node.')
    extraction = Extraction(model, fed)
    added = extraction.add(wanted)
    setups = [] if freeze else _add_state(model, extraction, added, runs_init_op=values is None)
    graph_def = extraction.graph_def()
    lost_state: set[str] = set()
    if freeze:
        results = [extraction.name_of(endpoint) for endpoint in wanted]
        lost_state = freeze_variables(model, graph_def, results, values, evaluator).lost_state
        tables = {
            body.names[node]: made for node, made in model.derive(find_tables).items() if node in extraction.nodes
        }
        freeze_tables(model, graph_def, tables, evaluator)

    variables = [node_def.name for node_def in graph_def.node if node_def.op in kinds.VARIABLE]
    renaming = Renaming([node_def.name for node_def in graph_def.node], export_scope, import_scope)
    renaming.apply(graph_def)
    meta_graph = None
    if model.meta_graph is not None:
        meta_graph = protos.MetaGraphDef(graph_def=graph_def)
        new_inputs = any(body.ops[node] != "Placeholder" for node, _ in fed)
        MetaGraphCut(model, renaming, set(variables), new_inputs).fill(meta_graph)
        _list_setups(meta_graph, [renaming.rename(body.names[node]) for node in setups])
    needs_weights = variables or any(node_def.op in kinds.RESTORE for node_def in all_nodes(graph_def))
    weights = _weights(model, variables, renaming, values) if needs_weights else NoWeights()
    part = Model(
        graph_def if meta_graph is None else meta_graph.graph_def,
        _origin(model.origin, freeze, weights),
        meta_graph,
        weights,
        pinned_shapes={
            renaming.rename(name): shape for name, shape in model.pinned_shapes.items() if renaming.keeps(name)
        },
    )
    return (
        replace(part, file_warnings=found) if freeze and (found := [*cautions(part, lost_state, evaluator)]) else part
    )


def with_calls_opened(
    model: Model, outputs: Sequence[str], inputs: Sequence[str]
) -> tuple[Model, list[str], list[str]]:
    """Writes out the calls that the paths lead into, so that each names a node of the main graph."""
    prefixes = set()
    for path in (*outputs, *inputs):
        for instance in find_node(model, path)[0].with_callers():
            if instance.prefix and not is_plain_call(instance):
                how = "a loop or a branch" if instance.caller else "a function that no node calls"
                raise GraphError(f'"{path}" is inside {how}, so the graph cannot be cut there.')
            prefixes.add(instance.prefix)
    opened = inline_calls(model, lambda instance: instance.prefix in prefixes) if prefixes - {""} else model
    return opened, [split_path(opened, path)[1] for path in outputs], [split_path(opened, path)[1] for path in inputs]


def _add_state(model: Model, extraction: Extraction, added: list[int], runs_init_op: bool) -> list[int]:
    """Adds what the variables and tables need in order to run, and to be imported by TensorFlow.

    Returns those of the added nodes that a loader has to run. A session's variables are past their init op.
    """
    body, instance = model.body, BodyInstance(model.body)
    tables = model.derive(find_tables)
    if not tables and not model.variables:
        return []
    setups, holders, companions = model.derive(setup_nodes), variables_by_key(model), _described_nodes(model)
    loaders: list[int] = []
    while resources := [node for node in added if node in tables or body.ops[node] in kinds.VARIABLE]:
        needed: list[int | None] = []
        for node in resources:
            key = tables[node].key if node in tables else resource_key(instance, node)
            own_setups = setups.get(key, []) if node in tables or runs_init_op else []
            loaders += own_setups
            needed += [*own_setups, *companions.get(body.names[node], ())]
            needed += _saver_of_table(model, node) if node in tables and tables[node].is_mutable else []
            if key in holders:
                needed += [holders[key].node, holders[key].initializer]
        added = extraction.add((node, CONTROL) for node in needed if node is not None)
    restoring = body.edges.consumers.reach(body.nodes_with_op(kinds.RESTORE))
    return [node for node in dict.fromkeys(loaders) if not restoring[node]]


def _saver_of_table(model: Model, node: int) -> list[int | None]:
    """A TF2 model refills a mutable table in its saver's restore function, so the whole saver has to stay."""
    body, saver = model.body, model.meta.saver_def
    restore = body.index.get(saver.restore_op_name)
    if restore in body.edges.consumers[node]:
        return [restore, body.index.get(split_port(saver.save_tensor_name)[0])]
    return []


def _described_nodes(model: Model) -> dict[str, list[int | None]]:
    """The nodes that each variable's VariableDef names."""
    described = {}
    for item in (item for key in VARIABLE_KEYS for item in model.collection(key)):
        if isinstance(item, protos.VariableDef):
            names = (item.initializer_name, item.snapshot_name, item.initial_value_name)
            described[split_port(item.variable_name)[0]] = [model.body.index.get(split_port(each)[0]) for each in names]
    return described


def _list_setups(meta_graph: protos.MetaGraphDef, names: Iterable[str]) -> None:
    """The init op that ran them is usually gone."""
    for name in names:
        listed = meta_graph.collection_def[_TABLE_INITIALIZERS].node_list.value
        if name not in listed:
            listed.append(name)


def _weights(
    model: Model, variables: Collection[str], renaming: Renaming, values: Mapping[str, Array] | None
) -> Weights:
    if values is None:
        return rebind_weights(model.weights, {renaming.rename(name): model.variables[name] for name in variables})
    return MemoryWeights("the session", {renaming.rename(name): values[name] for name in variables if name in values})


def _origin(source: Origin, frozen: bool, weights: Weights) -> Origin:
    note = f"Weights are from {weights.label}." if weights.entries else ""
    kind = "Frozen subgraph" if frozen else "Subgraph"
    return Origin(f"a part of {source.label}", kind, assets=source.assets, weights_note=note)
