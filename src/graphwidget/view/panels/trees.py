"""Any message as a tree of fields, with the names of nodes as links."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypedDict

from google.protobuf.message import Message

from graphwidget.model.body import Body
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.tensors import decode_shape, shape_text
from graphwidget.schema import protos
from graphwidget.view.panels.attributes import tensor_text
from graphwidget.view.panels.links import named_node
from graphwidget.view.panels.spelling import clipped, element_text

# Strings that can equal the name of a node without meaning it.
_PLAIN_FIELDS = frozenset(
    {"context_name", "full_name", "filename", "method_name", "tags", "type_url", "meta_graph_version"}
)
_CHARACTERS_PER_ITEM = 10


class Branch(TypedDict, total=False):
    name: str
    field: str
    """The key of its explanation."""
    text: str
    node: str
    """The node that the text names."""
    note: str
    children: "list[Branch]"
    left_out: int
    """How many more children there are."""


class Trees:
    def __init__(self, body: Body, limit: int) -> None:
        self._body = body
        self._limit = limit

    def fields(self, message: Message, *, only_set: bool = False, skip: Iterable[str] = ()) -> list[Branch]:
        """Numbers and flags are listed even when they are zero or false, and so is the rest unless `only_set`."""
        present = {field.name for field, _ in message.ListFields()}
        branches: list[Branch] = []
        for field in message.DESCRIPTOR.fields:
            value = getattr(message, field.name)
            is_plain = isinstance(value, int | float) and field.containing_oneof is None
            if field.name not in skip and (field.name in present or is_plain or not only_set):
                branch: Branch = self._field(field, value) if field.name in present or is_plain else {"text": ""}
                branches.append({**branch, "name": field.name, "field": f"{message.DESCRIPTOR.name}.{field.name}"})
        return branches

    def item(self, value: Any, field: Any = None) -> Branch:
        if isinstance(value, protos.TensorShapeProto):
            return {"text": shape_text(decode_shape(value))}
        if isinstance(value, protos.TensorProto):
            return {"text": tensor_text(value)}
        if isinstance(value, protos.TensorInfo) and value.name:
            kind = f"{dtype_name(value.dtype)} {shape_text(decode_shape(value.tensor_shape))}"
            return {**self.item(value.name), "note": kind if value.dtype else ""}
        if isinstance(value, Message):
            return {"children": self.fields(value, only_set=True)}
        if isinstance(value, str):
            branch: Branch = {"text": clipped(value, self._limit * _CHARACTERS_PER_ITEM)}
            if (field is None or field.name not in _PLAIN_FIELDS) and (node := named_node(self._body, value)):
                branch["node"] = node
            return branch
        if field is not None and field.enum_type is not None:
            if field.enum_type.name == "DataType":
                return {"text": dtype_name(value)}
            named = field.enum_type.values_by_number.get(value)
            return {"text": named.name.removeprefix(f"VARIABLE_{field.name.upper()}_") if named else str(value)}
        return {"text": element_text(value, self._limit * _CHARACTERS_PER_ITEM)}

    def plain(self, value: Any) -> Branch:
        """Of nested dicts and lists. A list of one dict is shown as that dict."""
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], Mapping):
            value = value[0]
        if isinstance(value, list) and not any(isinstance(each, Mapping) for each in value):
            value = ", ".join(f"{each:.7g}" if isinstance(each, float) else str(each) for each in value)
        if not isinstance(value, Mapping | list):
            return {"text": clipped(str(value), self._limit * _CHARACTERS_PER_ITEM)}
        named = islice(value.items() if isinstance(value, Mapping) else enumerate(value), self._limit)
        children: list[Branch] = [{**self.plain(each), "name": str(key)} for key, each in named]
        return {"children": children, "left_out": len(value) - len(children)}

    def _field(self, field: Any, value: Any) -> Branch:
        if isinstance(value, str | bytes | int | float | Message):
            return self.item(value, field)
        if isinstance(value, Mapping):
            named = [(key, value[key]) for key in sorted(value)]
        elif isinstance(value[0], int | float) or field.name in _PLAIN_FIELDS:
            texts = [self.item(each, field)["text"] for each in value[: self._limit]]
            return {"text": f"[{', '.join(texts)}{', …' * (len(value) > self._limit)}]"}
        else:
            named = list(islice(enumerate(value), self._limit))
        children: list[Branch] = [{**self.item(each, field), "name": str(key)} for key, each in named[: self._limit]]
        return {"children": children, "left_out": len(value) - len(children)}
