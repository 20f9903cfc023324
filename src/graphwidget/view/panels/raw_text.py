"""NodeDefs and OpDefs in protobuf's text format."""

from typing import Any, TypedDict

from google.protobuf import text_format

from graphwidget.errors import GraphError
from graphwidget.model.paths import find_node
from graphwidget.schema import protos
from graphwidget.view.panels.attributes import element_count
from graphwidget.view.panels.node import PathQuery
from graphwidget.view.panels.spelling import counted
from graphwidget.view.protocol import request
from graphwidget.view.view import View

MOST_ELEMENTS_PRINTED = 64
_MOST_CHARACTERS = 100_000


class OpQuery(TypedDict):
    op: str


class RawText(TypedDict):
    text: str


@request("node_text", slow=True)
def node_text(view: View, query: PathQuery) -> RawText:
    instance, node, _ = find_node(view.model, query["path"])
    stored = instance.body.node_def(node)
    # Printing copies each attr, so large tensors are dropped first.
    shown = protos.NodeDef(name=stored.name, op=stored.op, input=stored.input, device=stored.device)
    for field in filter(stored.HasField, ("experimental_debug_info", "experimental_type")):
        getattr(shown, field).CopyFrom(getattr(stored, field))
    for name, value in stored.attr.items():
        is_large = element_count(value.tensor) > MOST_ELEMENTS_PRINTED
        shown.attr[name].CopyFrom(protos.AttrValue(tensor=_without_values(value.tensor)) if is_large else value)
    return _text(shown)


@request("op_text")
def op_text(view: View, query: OpQuery) -> RawText:
    if (op_def := view.model.op_defs.get(query["op"])) is None:
        raise GraphError(f'Neither the file nor the catalogue has an OpDef for "{query["op"]}".')
    return _text(op_def.proto)


def _without_values(tensor: protos.TensorProto) -> protos.TensorProto:
    return protos.TensorProto(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape)


def _elide(message: Any, indent: int, _as_one_line: bool) -> str | None:
    if not isinstance(message, protos.TensorProto) or element_count(message) <= MOST_ELEMENTS_PRINTED:
        return None
    head = text_format.MessageToString(_without_values(message), indent=indent).lstrip()
    return f"{head}{' ' * indent}# {counted(element_count(message), 'value')} left out"


def _text(message: protos.NodeDef | protos.OpDef) -> RawText:
    text = text_format.MessageToString(message, as_utf8=True, message_formatter=_elide)
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}\n# {counted(len(text) - _MOST_CHARACTERS, 'character')} left out\n"
    return {"text": text}
