"""Freezes lookup tables: their contents go into the graph, which then needs no asset file and no init op."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

from graphwidget.errors import GraphError
from graphwidget.model.body import Body, split_port
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.rewrite.edits import make_constant, type_attr
from graphwidget.rewrite.extraction import unused_name
from graphwidget.schema import protos

Evaluator = Callable[[Model], Callable[[list[str]], list[Array | None]]]
"""Starts a session of a model, and gives a function that fetches tensors from it."""


def freeze_tables(model: Model, graph_def: protos.GraphDef, tables: Sequence[int], evaluator: Evaluator) -> None:
    """`graph_def` was cut from `model`, and keeps its names.

    Whatever uses a table waits for an import of its contents. TensorFlow allows that on every run.
    """
    if not tables:
        return
    body = model.body
    importers = {body.names[table]: unused_name(f"{body.names[table]}/import", body.index) for table in tables}
    for node_def in graph_def.node:
        used = dict.fromkeys(split_port(name)[0] for name in node_def.input)
        node_def.input.extend(f"^{importers[name]}" for name in used if name in importers)
    for table, contents in zip(tables, _contents(model, tables, evaluator), strict=True):
        name, attrs = body.names[table], body.attrs(table)
        inputs = [name]
        for part, value, dtype in zip(("keys", "values"), contents, ("key_dtype", "value_dtype"), strict=True):
            inputs.append(unused_name(f"{importers[name]}/{part}", body.index))
            make_constant(graph_def.node.add(name=inputs[-1]), value, attrs[dtype])
        types = {"Tin": type_attr(attrs["key_dtype"]), "Tout": type_attr(attrs["value_dtype"])}
        graph_def.node.add(name=importers[name], op=_table_op("Import", body, table), input=inputs, attr=types)


def _table_op(action: str, body: Body, table: int) -> str:
    return f"LookupTable{action}V2" if body.ops[table].endswith("V2") else f"LookupTable{action}"


def _contents(model: Model, tables: Sequence[int], evaluator: Evaluator) -> list[list[Array]]:
    """The keys and values that a new session would find in each table."""
    body, meta_graph = model.body, deepcopy(model.meta)
    if model.meta_graph is None:
        meta_graph.graph_def.CopyFrom(model.graph_def)
    exporters = [unused_name(f"{body.names[table]}/export", body.index) for table in tables]
    for table, exporter in zip(tables, exporters, strict=True):
        name, attrs = body.names[table], body.attrs(table)
        if "Dense" in body.ops[table]:  # it imports only TensorFlow's own arrangement of buckets
            raise GraphError(f'Cannot freeze "{name}", which is a {body.ops[table]}. Pass `freeze=False`.')
        types = {"Tkeys": type_attr(attrs["key_dtype"]), "Tvalues": type_attr(attrs["value_dtype"])}
        meta_graph.graph_def.node.add(name=exporter, op=_table_op("Export", body, table), input=[name], attr=types)
    fetch = evaluator(replace(model, graph_def=meta_graph.graph_def, meta_graph=meta_graph))
    contents = []
    for table, exporter in zip(tables, exporters, strict=True):
        try:
            exported = fetch([f"{exporter}:0", f"{exporter}:1"])
        except GraphError as error:
            raise GraphError(f'Cannot freeze the table "{body.names[table]}". {error}') from error
        contents.append([value for value in exported if value is not None])
    return contents
