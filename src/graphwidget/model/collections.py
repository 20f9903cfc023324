"""A MetaGraph's collections, with bytes decoded where the key says what they are."""

from typing import Any

from google.protobuf.message import Message

from graphwidget.schema import PARSE_ERRORS, protos

ORDERED_TERMINALS = "inputs_and_outputs"
"""A signature has no order, so this collection keeps that of a format which has one."""
VARIABLE_KEYS = (
    "variables",
    "local_variables",
    "trainable_variables",
    "model_variables",
    "moving_average_variables",
    "metric_variables",
    "global_step",
    "resource_variables",
)
_MESSAGE_BY_KEY: dict[str, type[Message]] = {
    **dict.fromkeys(VARIABLE_KEYS, protos.VariableDef),
    "cond_context": protos.CondContextDef,
    "while_context": protos.WhileContextDef,
    "queue_runners": protos.QueueRunnerDef,
    "savers": protos.SaverDef,
}


def decode_collection(key: str, collection: protos.CollectionDef) -> list[Any]:
    """Names, numbers, bytes or messages. An item that does not decode stays as it is stored."""
    kind = collection.WhichOneof("kind")
    items = list(getattr(collection, kind).value) if kind else []
    if kind == "bytes_list" and key in _MESSAGE_BY_KEY:
        return [_parse(_MESSAGE_BY_KEY[key], item, otherwise=item) for item in items]
    if kind == "any_list":
        return [_unpack(item) for item in items]
    return items


def _unpack(packed: Any) -> Any:
    try:
        message_class = protos.message_class(packed.type_url.rpartition("/")[2])
    except KeyError:
        return packed
    return _parse(message_class, packed.value, otherwise=packed)


def _parse(message_class: type[Message], serialized: bytes, otherwise: Any) -> Any:
    try:
        return message_class.FromString(serialized)
    except PARSE_ERRORS:
        return otherwise
