"""Freezes lookup tables: their contents go into the graph, which then needs no asset file and no init op."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

from graphwidget.build import NodeBuilder, Output
from graphwidget.errors import GraphError
from graphwidget.model.body import Body, split_port
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.schema import protos

Evaluator = Callable[[Model], Callable[[list[str]], list[Array | None]]]
"""Starts a session of a model, and gives a function that fetches tensors from it."""


def freeze_tables(model: Model, graph_def: protos.GraphDef, tables: Sequence[int], evaluator: Evaluator) -> None:
    """`graph_def` was cut from `model`, and keeps its names.

    Whatever uses a table waits for an import of its contents. TensorFlow allows that on every run.
    """
    if not tables:
        return
    body, builder = model.body, NodeBuilder(graph_def)
    users, importers = list(graph_def.node), {}
    for table, contents in zip(tables, _contents(model, tables, evaluator), strict=True):
        name, attrs = body.names[table], body.attrs(table)
        types = {"Tin": attrs["key_dtype"], "Tout": attrs["value_dtype"]}
        inputs = [_handle(body, table), *contents]
        importers[name] = builder.add(_table_op("Import", body, table), inputs, types, name=f"{name}/import").name
    for node_def in users:
        used = dict.fromkeys(split_port(name)[0] for name in node_def.input)
        node_def.input.extend(f"^{importers[name]}" for name in used if name in importers)


def _handle(body: Body, table: int) -> Output:
    return Output(body.names[table], "resource" if body.ops[table].endswith("V2") else "string")


def _table_op(action: str, body: Body, table: int) -> str:
    return f"LookupTable{action}V2" if body.ops[table].endswith("V2") else f"LookupTable{action}"


def _contents(model: Model, tables: Sequence[int], evaluator: Evaluator) -> list[list[Array]]:
    """The keys and values that a new session would find in each table."""
    body, meta_graph = model.body, deepcopy(model.meta)
    if model.meta_graph is None:
        meta_graph.graph_def.CopyFrom(model.graph_def)
    builder, exporters = NodeBuilder(meta_graph.graph_def), []
    for table in tables:
        name, attrs = body.names[table], body.attrs(table)
        if "Dense" in body.ops[table]:  # it imports only TensorFlow's own arrangement of buckets
            raise GraphError(f'Cannot freeze "{name}", which is a {body.ops[table]}. Pass `freeze=False`.')
        types = {"Tkeys": attrs["key_dtype"], "Tvalues": attrs["value_dtype"]}
        exporters.append(builder.add(_table_op("Export", body, table), [_handle(body, table)], types).name)
    fetch = evaluator(replace(model, graph_def=meta_graph.graph_def, meta_graph=meta_graph))
    contents = []
    for table, exporter in zip(tables, exporters, strict=True):
        try:
            exported = fetch([f"{exporter}:0", f"{exporter}:1"])
        except GraphError as error:
            raise GraphError(f'Cannot freeze the table "{body.names[table]}". {error}') from error
        contents.append([value for value in exported if value is not None])
    return contents
