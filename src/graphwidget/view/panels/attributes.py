"""A node's attrs, merged with what its OpDef says about them."""

import math
from typing import Any, TypedDict

from graphwidget.errors import GraphError
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.op_defs import OpDef
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import decode_shape, decode_tensor, shape_text
from graphwidget.schema import protos
from graphwidget.view.panels.links import named_node
from graphwidget.view.panels.spelling import counted, element_text

_MOST_ELEMENTS_SPELLED = 8
_MOST_ITEMS_SEARCHED = 1000
_CHARACTERS_PER_ITEM = 10
_COLOCATION = "loc:@"
_TYPE_NAMES = {"s": "string", "i": "int", "f": "float", "b": "bool"}


class AttrRow(TypedDict, total=False):
    name: str
    type: str
    value: str
    """Absent if the node does not set it and it has no default."""
    omitted: bool
    """The node leaves it to the default."""
    default: str
    minimum: str
    allowed: list[tuple[str, bool]]
    """Each allowed value, and whether it is in use."""
    fault: str
    undeclared: bool
    """The OpDef does not have it."""
    nodes: list[str]
    """The paths of the nodes that it names."""
    cut: bool
    """There is more of the value."""


def attr_rows(instance: BodyInstance, node: int, limit: int) -> list[AttrRow]:
    given, op_def = instance.body.node_def(node).attr, instance.body.op_def(node)
    declared = {attr.name: attr for attr in op_def.proto.attr} if op_def else {}
    others = sorted(set(given) - set(declared), key=lambda name: (name.startswith("_"), name))
    return [_row(instance, name, given.get(name), declared.get(name), op_def, limit) for name in [*declared, *others]]


def _row(
    instance: BodyInstance,
    name: str,
    given: protos.AttrValue | None,
    declared: protos.OpDef.AttrDef | None,
    op_def: OpDef | None,
    limit: int,
) -> AttrRow:
    default = declared.default_value if declared is not None and declared.HasField("default_value") else None
    value = default if given is None else given
    row: AttrRow = {"name": name, "type": _type_of(value) if declared is None else declared.type}
    if value is not None:
        row["value"] = attr_text(value, limit)
        if len(_items(value)) > limit or "…" in row["value"]:
            row["cut"] = True
        if name == "_class":
            names = (item.decode(errors="replace").removeprefix(_COLOCATION) for item in value.list.s[:limit])
            row["nodes"] = [instance.prefix + found for each in names if (found := named_node(instance.body, each))]
    if default is not None:
        row["default"] = attr_text(default, limit)
        if given is None:
            row["omitted"] = True
    if declared is not None:
        _add_constraints(row, value, declared, limit)
    elif op_def is not None and not name.startswith("_"):
        row["undeclared"] = True
    return row


def _add_constraints(row: AttrRow, value: protos.AttrValue | None, declared: protos.OpDef.AttrDef, limit: int) -> None:
    items = [] if value is None else _items(value)
    allowed = _items(declared.allowed_values)
    if allowed:
        row["allowed"] = [(_item_text(kind, item, limit), (kind, item) in items) for kind, item in allowed]
    if declared.has_minimum:
        row["minimum"] = str(declared.minimum)
    if value is None:
        row["fault"] = "The op needs this attr, and the node does not set it."
    elif value.HasField("placeholder"):
        return
    elif (found := _type_of(value)) != declared.type and not (found == "list" and declared.type.startswith("list")):
        row["fault"] = f"The op takes {declared.type} here, not {found}."
    elif allowed and (outside := [item for item in items if item not in allowed]):
        row["fault"] = f"{_item_text(*outside[0], limit)} is not among the allowed values."
    elif declared.has_minimum and (len(items) if value.HasField("list") else value.i) < declared.minimum:
        row["fault"] = f"This is below the minimum of {declared.minimum}."


def _items(value: protos.AttrValue) -> list[tuple[str, Any]]:
    """The kind and value of a list's items, or of a lone value."""
    kind = value.WhichOneof("value")
    if kind == "list":
        return [(field.name, item) for field, items in value.list.ListFields() for item in items]
    return [(kind, getattr(value, kind))] if kind else []


def _type_of(value: protos.AttrValue | None) -> str:
    if value is None or not (kind := value.WhichOneof("value")):
        return "nothing"
    if kind != "list":
        return _TYPE_NAMES.get(kind, kind)
    kinds = [field.name for field, _ in value.list.ListFields()]
    return f"list({_TYPE_NAMES.get(kinds[0], kinds[0])})" if kinds else "list"


def attr_text(value: protos.AttrValue, limit: int) -> str:
    items = _items(value)
    texts = [_item_text(kind, item, limit) for kind, item in items[:limit]]
    if not value.HasField("list"):
        return texts[0] if texts else "(empty)"
    return f"[{', '.join(texts)}{f', … {len(items) - limit:,} more' if len(items) > limit else ''}]"


class AttrTexts:
    """Values as a search sees them. Most nodes share theirs, so each is spelled once."""

    def __init__(self) -> None:
        self._known: dict[bytes, str] = {}

    def of(self, value: protos.AttrValue) -> str:
        if value.list.tensor or element_count(value.tensor) > _MOST_ELEMENTS_SPELLED:
            return attr_text(value, _MOST_ITEMS_SEARCHED)
        if (stored := value.SerializeToString()) not in self._known:
            self._known[stored] = attr_text(value, _MOST_ITEMS_SEARCHED)
        return self._known[stored]


def _item_text(kind: str, item: Any, limit: int) -> str:
    if kind == "type":
        return dtype_name(item)
    if kind == "shape":
        return shape_text(decode_shape(item))
    if kind == "tensor":
        return tensor_text(item)
    if kind == "func":
        bound = ", ".join(f"{name}={attr_text(value, limit)}" for name, value in sorted(item.attr.items()))
        return f"{item.name}({bound})" if bound else str(item.name)
    return f"${item}" if kind == "placeholder" else element_text(item, limit * _CHARACTERS_PER_ITEM)


def element_count(tensor: protos.TensorProto) -> int:
    return math.prod(abs(dim.size) for dim in tensor.tensor_shape.dim)


def tensor_text(tensor: protos.TensorProto) -> str:
    kind = f"{dtype_name(tensor.dtype)} {shape_text(decode_shape(tensor.tensor_shape))}"
    if (count := element_count(tensor)) > _MOST_ELEMENTS_SPELLED:
        return f"{kind}, {counted(count, 'value')}"
    try:
        values = ", ".join(map(element_text, decode_tensor(tensor).ravel()))
    except GraphError as error:
        return f"{kind}: {error}"
    return f"{kind}: {values}" if values else kind
