"""A new node's shapes, or the reason why its inputs cannot fit."""

from collections.abc import Sequence

from graphwidget.analysis.shapes.rules import rule_outputs
from graphwidget.api.building.values import Value
from graphwidget.errors import GraphError
from graphwidget.model.attrs import Attrs
from graphwidget.model.op_defs import OpDef
from graphwidget.model.tensors import shape_text
from graphwidget.ops.agreements import AGREEMENTS
from graphwidget.ops.registry import all_ops
from graphwidget.ops.shapes import CannotTell, Known, Site
from graphwidget.schema import protos

_MOST_INPUTS_SHOWN = 6
_MOST_ITEMS_SHOWN = 8


def checked_outputs(
    node_def: protos.NodeDef, op_def: OpDef, inputs: Sequence[Value], dtypes: Sequence[str]
) -> list[Known]:
    site = Site([each.known for each in inputs], Attrs(node_def.name, node_def.attr, op_def.defaults), len(dtypes))
    entry, outputs = all_ops().get(op_def.name), []
    try:
        outputs = rule_outputs(entry, site, dtypes) if entry else []
        if op_def.name in AGREEMENTS:
            AGREEMENTS[op_def.name](site)
    except (CannotTell, TypeError, ArithmeticError, NotImplementedError):
        pass
    except (ValueError, IndexError) as error:
        given = ", ".join(map(_described, inputs[:_MOST_INPUTS_SHOWN])) + ", ..." * (len(inputs) > _MOST_INPUTS_SHOWN)
        raise GraphError(f'Cannot add "{node_def.name}" ({op_def.name}): {_reason(error)}. It got {given}.') from None
    return [*outputs, *[Known()] * (len(dtypes) - len(outputs))]


def _reason(error: Exception) -> str:
    """Python's own complaints, from unpacking or indexing a shape, would mean nothing to the user."""
    text = str(error)
    is_pythons = any(words in text for words in ("to unpack", "zip()", "index out of range"))
    return "its inputs do not have the ranks or lengths that it takes" if is_pythons or not text else text


def _described(value: Value) -> str:
    held = value.known.value
    if held is not None and held.dtype.kind == "i" and held.size <= _MOST_ITEMS_SHOWN:
        return f'"{value.tensor_name}" = {held.tolist()}'
    return (
        f'"{value.tensor_name}" of shape {shape_text(value.shape)}'
        if value.shape
        else f'"{value.tensor_name}" ({shape_text(value.shape)})'
    )
