"""Freezes lookup tables: their contents go into the graph, which then needs no asset file and no init op."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace

from graphwidget.build import NodeBuilder, Output
from graphwidget.errors import GraphError
from graphwidget.model.body import split_port
from graphwidget.model.dtypes import Array
from graphwidget.model.library import copy_used_functions
from graphwidget.model.model import Model
from graphwidget.runtime.setup import TableMaker
from graphwidget.schema import protos

Evaluator = Callable[[Model], Callable[[list[str]], list[Array | None]]]
"""Starts a session of a model, and gives a function that fetches tensors from it."""


def freeze_tables(
    model: Model, graph_def: protos.GraphDef, tables: Mapping[str, TableMaker], evaluator: Evaluator
) -> None:
    """`graph_def` was cut from `model`, and keeps its names. `tables` has those of the nodes that give a handle.

    Whatever uses a table waits for an import of its contents. TensorFlow allows that on every run.
    """
    if not tables:
        return
    builder, nodes, importers = NodeBuilder(graph_def), {each.name: each for each in graph_def.node}, {}
    for (name, table), contents in zip(tables.items(), _contents(model, tables, evaluator), strict=True):
        body = table.instance.body
        attrs = {key: value for key, value in body.attrs(table.node).items() if not key.startswith("_")}
        if body.function is not None:  # the table takes the place of the call that returns it
            builder.define(nodes[name], table.op, attrs=attrs)
        types = {"Tin": attrs["key_dtype"], "Tout": attrs["value_dtype"]}
        inputs = [_handle(name, table), *contents]
        importers[name] = builder.add(_table_op("Import", table), inputs, types, name=f"{name}/import").name
    for node_def in nodes.values():
        used = dict.fromkeys(split_port(name)[0] for name in node_def.input)
        node_def.input.extend(f"^{importers[name]}" for name in used if name in importers)
    if any(table.instance.caller for table in tables.values()):
        copy_used_functions(graph_def, graph_def.library)


def _handle(name: str, table: TableMaker) -> Output:
    return Output(name, "resource" if table.op.endswith("V2") else "string")


def _table_op(action: str, table: TableMaker) -> str:
    return f"LookupTable{action}V2" if table.op.endswith("V2") else f"LookupTable{action}"


def _contents(model: Model, tables: Mapping[str, TableMaker], evaluator: Evaluator) -> list[list[Array]]:
    """The keys and values that a new session would find in each table."""
    meta_graph = deepcopy(model.meta)
    if model.meta_graph is None:
        meta_graph.graph_def.CopyFrom(model.graph_def)
    builder, exporters = NodeBuilder(meta_graph.graph_def), {}
    for name, table in tables.items():
        if "Dense" in table.op:  # it imports only TensorFlow's own arrangement of buckets
            raise GraphError(f'Cannot freeze "{name}", which is a {table.op}. Use `subgraph` with `freeze=False`.')
        attrs = table.instance.body.attrs(table.node)
        types = {"Tkeys": attrs["key_dtype"], "Tvalues": attrs["value_dtype"]}
        exporters[name] = builder.add(_table_op("Export", table), [_handle(name, table)], types).name
    fetch = evaluator(replace(model, graph_def=meta_graph.graph_def, meta_graph=meta_graph))
    contents = []
    for name, exporter in exporters.items():
        try:
            exported = fetch([f"{exporter}:0", f"{exporter}:1"])
        except GraphError as error:
            raise GraphError(f'Cannot freeze the table "{name}". {error}') from error
        contents.append([value for value in exported if value is not None])
    return contents
