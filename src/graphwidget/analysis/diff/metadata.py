"""Compares what a MetaGraph holds beside its nodes. The version of TensorFlow that wrote it does not count."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.protobuf.message import Message

from graphwidget.analysis.diff.nodes import ABSENT, Difference
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_shape, shape_text
from graphwidget.schema import protos

_CONVERTER_NOTES = ("converter", "min_runtime_version", "CONVERSION_METADATA", "buffer_location")
_MOST_ITEMS_NAMED = 4
_MOST_CHARACTERS_SHOWN = 80


def compare_metadata(before: Model, after: Model) -> list[Difference]:
    if before.meta_graph is None or after.meta_graph is None:  # a GraphDef has no place for any of it
        return []
    found = list(_differences(_settings(before), _settings(after)))
    for key in sorted({*before.meta.collection_def, *after.meta.collection_def}):
        found += _collection_differences(f"collection {key}", before.collection(key), after.collection(key))
    return found


def _differences(before: Mapping[str, str], after: Mapping[str, str], prefix: str = "") -> Iterator[Difference]:
    for what in dict.fromkeys([*after, *before]):
        if before.get(what) != after.get(what):
            yield Difference(prefix + what, before.get(what, ABSENT), after.get(what, ABSENT))


def _settings(model: Model) -> dict[str, str]:
    meta, settings = model.meta, {}
    for key, signature in sorted(meta.signature_def.items()):
        settings[f"signature {key}"] = signature.method_name or "(no method)"
        for side, tensors in (("input", signature.inputs), ("output", signature.outputs)):
            settings |= {
                f"signature {key}, {side} {name}": _tensor_text(each) for name, each in sorted(tensors.items())
            }
    settings |= _fields(meta.saver_def, "saver_def ")
    settings |= {f"asset {each.filename}": each.tensor_info.name for each in meta.asset_file_def}
    if meta.meta_info_def.tags:
        settings["tags"] = ", ".join(sorted(meta.meta_info_def.tags))
    if model.tflite:
        described = {key: value for key, value in model.tflite.metadata.items() if key not in _CONVERTER_NOTES}
        settings |= _fields(described, "metadata")
        for path, labels in model.tflite.labels.items():
            settings |= {f"label {number} of {path}": name for number, name in enumerate(labels.names)}
    return settings


def _tensor_text(info: protos.TensorInfo) -> str:
    if not info.name:
        return ", ".join(f"{name} {text}" for name, text in _fields(info).items())
    return f"{info.name} {dtype_name(info.dtype)} {shape_text(decode_shape(info.tensor_shape))}"


def _fields(message: Message | Mapping[str, object], prefix: str = "") -> dict[str, str]:
    """Every value that is set, by its path."""
    found: dict[str, str] = {}
    waiting: list[tuple[str, Any]] = [(prefix, message)]
    for path, value in waiting:
        if isinstance(value, protos.ValuesDef):  # TensorFlow writes these from a set
            waiting += [(f"{path}.values", sorted(value.values)), (f"{path}.external_values", value.external_values)]
        elif isinstance(value, Message):
            dot = "" if path == prefix else "."
            waiting += [(f"{path}{dot}{field.name}", each) for field, each in value.ListFields()]
        elif isinstance(value, Mapping):
            waiting += [(f"{path}[{key}]", value[key]) for key in sorted(value)]
        elif isinstance(value, str | bytes | int | float):
            found[path] = str(value)
        else:
            waiting += [(f"{path}[{position}]", each) for position, each in enumerate(value)]
    return found


def _collection_differences(what: str, before: Sequence[Any], after: Sequence[Any]) -> Iterator[Difference]:
    if before == after:
        return
    old, new = [_item_name(item) for item in before], [_item_name(item) for item in after]
    if old == new:
        for name, first, second in zip(new, before, after, strict=True):
            if isinstance(first, Message) and isinstance(second, Message):
                yield from _differences(_fields(first), _fields(second), f"{what}, {name} ")
        return
    lost, gained = Counter(old) - Counter(new), Counter(new) - Counter(old)
    order = "" if lost or gained else " in another order"
    yield Difference(what, _items_text(len(old), list(lost)), _items_text(len(new), list(gained)) + order)


def _item_name(item: Any) -> str:
    if isinstance(item, Message):  # each kind that TensorFlow collects starts with a name
        return next(iter(_fields(item).values()), "")
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)


def _items_text(count: int, own: Sequence[str]) -> str:
    """`own` are the items that the other side lacks."""
    if not count:
        return ABSENT
    named = ", ".join(name[:_MOST_CHARACTERS_SHOWN] for name in own[:_MOST_ITEMS_NAMED])
    others = f" and {len(own) - _MOST_ITEMS_NAMED:,} more" * (len(own) > _MOST_ITEMS_NAMED)
    return (
        named + others
        if len(own) == count
        else f"{count:,} item{'s' * (count > 1)}" + (named and f", with {named}{others}")
    )
