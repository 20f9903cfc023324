"""The Overview tab's account of the file."""

from typing import TypedDict

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model.paths import first_call_sites
from graphwidget.view.panels.links import list_limit
from graphwidget.view.panels.trees import Branch, Trees
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

_MOST_WARNINGS = 50
_MOST_NODES_ANALYSED_AT_ONCE = 10_000


class FileSummary(TypedDict):
    label: str
    kind: str
    weights_note: str
    warnings: list[str]
    choices: list[str]
    choice: int
    node_count: int
    function_count: int
    signature_count: int
    asset_count: int
    is_meta_graph: bool
    is_tflite: bool
    has_saver: bool
    object_count: int
    lists_changes: bool
    is_large: bool
    """If so, a pass over the whole graph would slow the picture down, and waits until the user asks for it."""


class ChoiceQuery(TypedDict):
    index: int


class MoreQuery(TypedDict):
    more: int


class MetaFields(TypedDict):
    meta_info_def: list[Branch]
    versions: list[Branch]
    saver_def: list[Branch]
    signature_def: list[Branch]
    asset_file_def: list[Branch]
    tflite_metadata: list[Branch]


class OpCount(TypedDict):
    op: str
    count: int
    first: str | None
    """The path of a node that has it, unless all of them are in functions."""
    listed: bool
    """Whether the stripped op list has it."""


class OpCounts(TypedDict):
    ops: list[OpCount]
    has_list: bool


class FunctionRow(TypedDict):
    name: str
    node_count: int
    signature: str
    scope: str | None
    """Its path at one call site; None if nothing calls it."""


class FunctionList(TypedDict):
    functions: list[FunctionRow]


@request("file")
def file_summary(view: View, query: Empty) -> FileSummary:
    model, origin = view.model, view.model.origin
    in_functions = sum(len(function.node_def) for function in model.graph_def.library.function)
    return {
        "label": origin.label,
        "kind": origin.kind,
        "weights_note": origin.weights_note or (f"Changes: {', '.join(origin.changes)}." if origin.changes else ""),
        "warnings": list(model.file_warnings[:_MOST_WARNINGS]),
        "choices": list(origin.choices),
        "choice": origin.index,
        "node_count": model.body.size,
        "function_count": len(model.graph_def.library.function),
        "signature_count": len(model.meta.signature_def),
        "asset_count": len(model.meta.asset_file_def),
        "is_meta_graph": model.meta_graph is not None and not model.tflite,
        "is_tflite": model.tflite is not None,
        "object_count": len(model.meta.object_graph_def.nodes),
        "is_large": model.body.size + in_functions > _MOST_NODES_ANALYSED_AT_ONCE,
        "lists_changes": view.comparison is not None,
        "has_saver": model.meta.HasField("saver_def"),
    }


@request("choose_graph")
def choose_graph(view: View, query: ChoiceQuery) -> Empty:
    origin = view.model.origin
    if origin.reopen is None or query["index"] not in range(len(origin.choices)):
        raise GraphError(f"{origin.label} has no graph number {query['index']}.")
    chosen = origin.reopen(query["index"])
    chosen.provenance.record_choice(view.model.provenance, query["index"], chosen.origin.path)
    view.host.show(chosen, same_graph=False)
    return {}


@request("meta_fields")
def meta_fields(view: View, query: MoreQuery) -> MetaFields:
    model, meta = view.model, view.model.meta
    trees = Trees(model.body, list_limit(query["more"]))
    return {
        "meta_info_def": trees.fields(meta.meta_info_def, skip=["stripped_op_list"]),
        "versions": trees.fields(model.graph_def.versions),
        "saver_def": trees.fields(meta.saver_def),
        "signature_def": [{**trees.item(each), "name": key} for key, each in sorted(meta.signature_def.items())],
        "asset_file_def": [{**trees.item(each), "name": each.filename} for each in meta.asset_file_def],
        "tflite_metadata": trees.plain(model.tflite.metadata)["children"] if model.tflite else [],
    }


@request("op_counts", slow=True)
def op_counts(view: View, query: Empty) -> OpCounts:
    model, body = view.model, view.model.body
    listed = {op.name for op in model.meta.meta_info_def.stripped_op_list.op}
    rows: dict[str, OpCount] = {}

    def row(op: str) -> OpCount:
        return rows.setdefault(op, {"op": op, "count": 0, "first": None, "listed": op in listed})

    for op in listed:
        row(op)
    codes, firsts, counts = np.unique(body.op_codes[: body.size], return_index=True, return_counts=True)
    for code, first, count in zip(codes.tolist(), firsts.tolist(), counts.tolist(), strict=True):
        row(body.op_types[code]).update({"count": count, "first": body.names[first]})
    for function in model.graph_def.library.function:
        for node_def in function.node_def:
            row(node_def.op)["count"] += 1
    return {"ops": sorted(rows.values(), key=lambda each: (-each["count"], each["op"])), "has_list": bool(listed)}


@request("functions", slow=True)
def function_list(view: View, query: Empty) -> FunctionList:
    scopes = {name: instance.prefix[:-1] for name, instance in first_call_sites(view.model).items()}
    rows: list[FunctionRow] = []
    for function in view.model.graph_def.library.function:
        signature = function.signature
        rows.append(
            {
                "name": signature.name,
                "node_count": len(function.node_def),
                "signature": f"{len(signature.input_arg)} → {len(signature.output_arg)}",
                "scope": scopes.get(signature.name),
            }
        )
    return {"functions": sorted(rows, key=lambda row: (row["scope"] is None, -row["node_count"], row["name"]))}
