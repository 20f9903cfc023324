"""Binary graphs. Any of the three messages can parse as another, so the kind is read from the outline first."""

from itertools import islice
from typing import TypeVar, cast

from google.protobuf.message import Message

from graphwidget.errors import GraphError
from graphwidget.formats.refusals import not_a_graph, onnx_refusal
from graphwidget.formats.sources import GraphProto
from graphwidget.formats.wire import DELIMITED, VARINT, WireField, wire_fields
from graphwidget.schema import PARSE_ERRORS, protos

M = TypeVar("M", bound=Message)

_FIELDS_EXAMINED = 12  # enough for every field that comes before an ONNX model's graph
_MAX_FIELDS_WALKED = 2_000_000  # in search of the cut, in a file that does not parse
_ONNX_GRAPH = 7
_LAST_DELIMITED_IN_META_INFO = 6


def parse_binary_graph(data: bytes | memoryview, label: str) -> GraphProto:
    return parse_binary(data, _message_class(memoryview(data), label), label)


def parse_binary(data: bytes | memoryview, message_class: type[M], label: str) -> M:
    try:
        return message_class.FromString(cast(bytes, data))
    except PARSE_ERRORS:
        kind = message_class.__name__
    if any(field.missing for field in islice(wire_fields(memoryview(data)), _MAX_FIELDS_WALKED)):
        raise GraphError(
            f"{label} is truncated or damaged: it starts as a {kind}, but ends in the middle of a field "
            f"after {len(data):,} bytes. Copy or download it again."
        )
    raise GraphError(
        f"{label} is damaged: it starts as a {kind}, but part of it is malformed, nested too deeply, "
        "or a name that is not UTF-8. Copy or download it again, in binary mode."
    )


def _message_class(data: memoryview, label: str) -> type[GraphProto]:
    fields = _outline(data)
    starts_with_version = bool(fields) and fields[0][:2] == (1, VARINT)
    second = _child(data, 2)
    if starts_with_version and _child(_child(data, _ONNX_GRAPH), 1):
        raise onnx_refusal(label)
    if starts_with_version and _is_meta_info(_child(second, 1)):
        return protos.SavedModel
    if (starts_with_version or all(field.number == 2 for field in fields)) and _holds_nodes(_child(second, 2)):
        return protos.SavedModel
    if _holds_nodes(second):
        return protos.MetaGraphDef
    if _holds_nodes(data):
        return protos.GraphDef
    if _is_meta_info(_child(data, 1)):
        return protos.MetaGraphDef
    if _is_graph_without_nodes(data):
        return protos.GraphDef
    raise not_a_graph(label)


def holds_meta_graph(data: memoryview) -> bool:
    return _holds_nodes(_child(data, 2))


def _outline(data: memoryview) -> list[WireField]:
    return list(islice(wire_fields(data), _FIELDS_EXAMINED))


def _child(data: memoryview, number: int) -> memoryview:
    """The first delimited field of that number; empty if there is none."""
    return next((field.payload for field in _outline(data) if field[:2] == (number, DELIMITED)), data[:0])


def _is_name(data: memoryview) -> bool:
    """A nested message starts with a control character, where a name does not."""
    return len(data) > 0 and data[0] >= ord(" ")


def _holds_nodes(data: memoryview) -> bool:
    return any(_is_node(field.payload) for field in _outline(data) if field[:2] == (1, DELIMITED))


def _is_node(data: memoryview) -> bool:
    if any(field.wire_type != DELIMITED for field in _outline(data)):
        return False
    op = _child(data, 2)
    return _is_name(op) if op else _is_name(_child(data, 1))


def _is_meta_info(data: memoryview) -> bool:
    if any(field.wire_type != DELIMITED and field.number <= _LAST_DELIMITED_IN_META_INFO for field in _outline(data)):
        return False
    first_op_name = _child(_child(_child(data, 2), 1), 1)
    return any(map(_is_name, (first_op_name, _child(data, 4), _child(data, 5))))


def _is_graph_without_nodes(data: memoryview) -> bool:
    if not all(field.number in (2, 4, 5) and not field.missing for field in _outline(data)):
        return False
    first_function_name = _child(_child(_child(_child(data, 2), 1), 1), 1)
    return _is_name(first_function_name) or bytes(_child(data, 4)[:1]) == b"\x08"  # the producer's key
