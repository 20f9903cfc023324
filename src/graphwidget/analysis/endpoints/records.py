"""The features that a graph parses from a serialized tf.Example, and plain records written as such."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphwidget.analysis.shapes import shape_of
from graphwidget.errors import GraphError, near_names
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape, decode_tensor, shape_text
from graphwidget.runtime.pruning import GraphElement
from graphwidget.schema import protos


@dataclass(frozen=True)
class Feature:
    name: str
    dtype: str
    shape: Shape
    """None if it can have any number of values."""
    required: bool
    per_step: bool
    """It is a list in a SequenceExample."""
    port: int
    """The parser's output that gives its values."""

    @property
    def type_text(self) -> str:
        size = "list" if self.shape is None else shape_text(self.shape) if self.shape not in ((), (1,)) else ""
        return " ".join(filter(None, [self.dtype, size, "per step" * self.per_step]))


def parsed_features(model: Model, parser: GraphElement) -> Iterator[Feature]:
    """All the parsers give a group such as "dense" the output `dense_values`, and an input or attr `dense_keys`."""
    instance, body, node = parser.instance, parser.instance.body, parser.node
    op_def, attrs = body.op_defs.current(parser.op), body.current_attrs(node)
    if op_def is None:
        return
    sources = iter(body.edges.data_inputs(node))
    inputs = {arg.name: [each for _, each in zip(arg.dtypes(attrs), sources, strict=False)] for arg in op_def.input_arg}
    first_port, dtypes = 0, body.output_dtypes(node)
    for arg in op_def.output_arg:
        ports = range(first_port, first_port := first_port + len(arg.dtypes(attrs)))
        if not ports or (group := arg.name.removesuffix("_values")) == arg.name:
            continue
        keys: list[Any] = list(attrs.get(f"{group}_keys") or ())
        for source in inputs.get(f"{group}_keys", ()):
            keys += decode_tensor(body.node_def(body.source_of(source)[0]).attr["value"].tensor).ravel().tolist()
        shapes = attrs.get(f"{group}_shapes") or [() if "dense" in group else None] * len(ports)
        lacks_default = [0 in (shape_of(model, instance, *each) or ()) for each in inputs.get(f"{group}_defaults", ())]
        for at, (key, port, shape) in enumerate(zip(keys, ports, shapes, strict=False)):
            is_fixed = shape is not None and None not in shape
            yield Feature(
                key.decode(errors="replace") if isinstance(key, bytes) else key,
                dtypes[port] or "float32",
                shape if is_fixed else None,
                is_fixed and any(lacks_default[at : at + 1]),
                group.startswith("feature_list"),
                port,
            )


def as_records(given: Any) -> list[Mapping[Any, Any]] | None:
    """From a list of dicts, one dict, or a table such as a DataFrame. None for anything else."""
    if hasattr(given, "columns") and hasattr(given, "__getitem__"):
        columns = {name: list(given[name]) for name in given.columns}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if isinstance(given, Mapping):
        return [given]
    is_list = isinstance(given, list | tuple) and bool(given) and all(isinstance(each, Mapping) for each in given)
    return list(given) if is_list else None


def unread_keys(features: Sequence[Feature], records: Iterable[Mapping[Any, Any]]) -> str:
    """Names the keys that no feature has, which may be labels or slips. Empty if there are none."""
    names = dict.fromkeys(feature.name for feature in features)
    unread = [str(key) for key in dict.fromkeys(key for record in records for key in record) if key not in names]
    hints = ((key, near_names(key, names)) for key in unread)
    return ", ".join(f'"{key}"' + (f' (did you mean "{near[0]}"?)' if near else "") for key, near in hints)


def serialize_records(features: Sequence[Feature], records: Sequence[Mapping[Any, Any]]) -> list[bytes]:
    """None and NaN count as missing. An Example is a SequenceExample with no lists, byte for byte."""
    serialized = []
    for number, record in enumerate(records, 1):
        example = protos.SequenceExample()
        for feature in features:
            try:
                _write(example, feature, record.get(feature.name))
            except (ValueError, TypeError, OverflowError) as error:
                raise GraphError(f'"{feature.name}" in record {number:,}: {error}.') from None
        serialized.append(example.SerializeToString(deterministic=True))
    return serialized


def _write(example: protos.SequenceExample, feature: Feature, value: Any) -> None:
    if _is_missing(value):
        if feature.required:
            raise ValueError("it has no value, and the graph has no default for it")
    elif feature.per_step:
        for step in value:
            _fill(example.feature_lists.feature_list[feature.name].feature.add(), feature, step)
    else:
        _fill(example.context.feature[feature.name], feature, value)


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _fill(target: protos.Feature, feature: Feature, value: Any) -> None:
    items = np.asarray(value, object).ravel().tolist()
    if feature.shape is not None and len(items) != (count := math.prod(size or 0 for size in feature.shape)):
        raise ValueError(f"the graph takes {count:,} value{'s' * (count != 1)}, not {len(items):,}")
    if feature.dtype == "string":
        target.bytes_list.value.extend(map(_text, items))
    elif feature.dtype == "int64":
        target.int64_list.value.extend(map(_whole_number, items))
    else:
        target.float_list.value.extend(map(to_number, items))


def _text(item: Any) -> bytes:
    # A table holds a column of codes with gaps as floats.
    plain = int(item) if isinstance(item, float) and item.is_integer() else item
    return plain if isinstance(plain, bytes) else str(plain).encode()


def to_number(item: Any) -> float | int:
    """Text is read as Python writes numbers, and whole ones stay exact."""
    if not isinstance(item, str):
        return item if isinstance(item, int) else float(item) if not isinstance(item, np.integer) else int(item)
    text = {"true": "1", "false": "0"}.get(item.strip().lower(), item.strip().replace("−", "-"))
    try:
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        advice = ". Write a point for decimals, and nothing between thousands" if any(map(str.isdigit, text)) else ""
        raise ValueError(f'"{item[:40]}" is not a number{advice}') from None


def _whole_number(item: Any) -> int:
    if (number := to_number(item)) != int(number):
        raise ValueError(f"{number} is not a whole number")
    return int(number)
