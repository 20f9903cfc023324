"""Dtypes, which follow the inputs where a node leaves its type attr out."""

from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, RESULT, Body
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.op_defs import ArgDef
from graphwidget.model.paths import BodyInstance

_Found = dict[tuple[Body, Endpoint], str | None]


def _followed_dtypes(model: Model) -> _Found:
    return {}


def dtype_of(model: Model, instance: BodyInstance, node: int, port: int) -> str | None:
    """The dtype of one output; for a function's result node, that of what it returns."""
    body = instance.body
    if dtype := _stated_dtype(body, (node, port)):
        return dtype
    found = model.derive(_followed_dtypes)
    # Tensors that are tied by a type attr all have one dtype, so the first that states it settles them all.
    tied, seen = [(node, port)], {(node, port)}
    for tensor in tied:
        if dtype := found.get((body, tensor)) or _stated_dtype(body, tensor):
            break
        if (body, tensor) not in found:
            sources = [source for source in _inputs_of_same_type(body, tensor) if source not in seen]
            seen.update(sources)
            tied += sources
    found.update({(body, tensor): dtype for tensor in tied})
    return dtype


def _stated_dtype(body: Body, tensor: Endpoint) -> str | None:
    node, port = tensor
    attrs = body.node_def(node).attr
    if body.ops[node] in (ARGUMENT, RESULT):
        return dtype_name(attrs["T"].type) if "T" in attrs and attrs["T"].type else None
    dtypes = body.output_dtypes(node)
    dtype = dtypes[port] if 0 <= port < len(dtypes) else None
    if dtype is None and body.ops[node] in kinds.CONSTANT and "value" in attrs and attrs["value"].tensor.dtype:
        return dtype_name(attrs["value"].tensor.dtype)
    return dtype


def _inputs_of_same_type(body: Body, tensor: Endpoint) -> list[Endpoint]:
    node, port = tensor
    op_def, inputs = body.op_def(node), body.edges.data_inputs(node)
    if op_def is None:
        return []
    outputs = _spread(body, node, op_def.output_arg, len(body.output_dtypes(node)))
    if not 0 <= port < len(outputs):
        return []
    wanted, args = outputs[port], _spread(body, node, op_def.input_arg, len(inputs))
    pairs = list(zip(inputs, args, strict=False))
    if wanted.type_list_attr:
        position = port - outputs.index(wanted)
        return [source for source, arg in pairs if arg.type_list_attr == wanted.type_list_attr][position : position + 1]
    return [source for source, arg in pairs if wanted.type_attr and arg.type_attr == wanted.type_attr]


def _spread(body: Body, node: int, args: tuple[ArgDef, ...], total: int) -> list[ArgDef]:
    """The argument that each of `total` tensors belongs to. Lists of unstated length share what is left."""
    counts = [len(arg.dtypes(body.current_attrs(node))) for arg in args]
    share = max(0, total - sum(counts)) // max(1, counts.count(0))
    return [arg for arg, count in zip(args, counts, strict=True) for _ in range(count or share)]
