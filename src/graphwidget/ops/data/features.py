"""Collects one named feature from a batch of parsed records into tensors."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message

from graphwidget.model.dtypes import Array, dtype_of, numpy_dtype
from graphwidget.model.tensors import Shape, shape_text
from graphwidget.ops.data.text import Text, as_bytes, quoted, row_indices, row_splits
from graphwidget.schema import PARSE_ERRORS, protos

M = TypeVar("M", bound=Message)
Row = list[Any] | None
"""One record's values of a feature; None if it lacks the feature."""

_LISTS = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}


def parse_records(message_class: type[M], serialized: Array) -> list[M]:
    if serialized.ndim > 1:
        raise ValueError(f"the records must be a scalar or a vector, but have the shape {list(serialized.shape)}")
    records = []
    for record in serialized.flat:
        try:
            records.append(message_class.FromString(record))
        except PARSE_ERRORS:
            raise ValueError(f"{quoted(record)} is not a serialized tf.train.{message_class.__name__}") from None
    return records


def key_names(keys: Sequence[Text] | Sequence[Array] | Array) -> list[str]:
    return [as_bytes(key.item() if isinstance(key, np.ndarray) else key).decode() for key in keys]


def feature_values(feature: protos.Feature | None, key: str, dtype: str) -> Row:
    kind = None if feature is None else feature.WhichOneof("kind")
    if kind is not None and kind != _LISTS[dtype]:
        raise ValueError(f'the feature "{key}" holds a {kind}, where a {_LISTS[dtype]} is expected')
    return None if kind is None else list(getattr(feature, kind).value)


def feature_rows(records: Sequence[protos.Features], key: str, dtype: str) -> list[Row]:
    return [feature_values(record.feature.get(key), key, dtype) for record in records]


def flat_values(rows: Sequence[Row], dtype: str) -> Array:
    return np.array([value for row in rows for value in row or ()], numpy_dtype(dtype))


def lengths(rows: Sequence[Row]) -> list[int]:
    return [len(row or ()) for row in rows]


def _dense_feature(rows: list[Row], key: str, default: Array, shape: Shape) -> Array:
    if shape is None or None in shape[1:]:
        raise ValueError(f'the feature "{key}" has {shape_text(shape)}; only its first dimension can be unknown')
    sizes = [size for size in shape if size is not None]
    count = math.prod(sizes)
    if len(sizes) < len(shape):
        if default.size != 1 or any(length % count for length in lengths(rows)):
            raise ValueError(f'the feature "{key}" needs one value to pad with, and a multiple of {count} values')
        longest = max(lengths(rows), default=0)
        padded = [(row or []) + [default.item()] * (longest - len(row or ())) for row in rows]
        return np.array(padded, default.dtype).reshape(len(rows), longest // count, *sizes)
    if default.size and default.shape != shape:
        raise ValueError(f'the feature "{key}" has the shape {shape_text(shape)}, which its default does not')
    if None in rows and not default.size and count:
        raise ValueError(f'the feature "{key}" is required, but record {rows.index(None)} lacks it')
    filled = [default.ravel().tolist() if row is None else row for row in rows]
    for number, row in enumerate(filled):
        if len(row) != count:
            raise ValueError(f'the feature "{key}" has {len(row)} values in record {number}, but needs {count}')
    return np.array(filled, default.dtype).reshape(len(rows), *sizes)


def dense_features(
    records: Sequence[protos.Features], keys: list[str], defaults: list[Array], shapes: list[Shape], batched: bool
) -> list[Array]:
    tensors = [
        _dense_feature(feature_rows(records, key, dtype_of(default)), key, default, shape)
        for key, default, shape in zip(keys, defaults, shapes, strict=True)
    ]
    return tensors if batched else [tensor[0, ...] for tensor in tensors]


def sparse_features(
    records: Sequence[protos.Features], keys: list[str], dtypes: list[str], batched: bool
) -> tuple[list[Array], list[Array], list[Array]]:
    all_indices, values, shapes = [], [], []
    for key, dtype in zip(keys, dtypes, strict=True):
        rows = feature_rows(records, key, dtype)
        indices, shape = row_indices(lengths(rows))
        all_indices.append(indices[:, not batched :])
        values.append(flat_values(rows, dtype))
        shapes.append(shape[not batched :])
    return all_indices, values, shapes


def ragged_features(
    records: Sequence[protos.Features], keys: list[str], dtypes: list[str], split_types: list[str]
) -> tuple[list[Array], list[Array]]:
    values, splits = [], []
    for key, dtype, split_type in zip(keys, dtypes, split_types, strict=True):
        rows = feature_rows(records, key, dtype)
        values.append(flat_values(rows, dtype))
        splits.append(row_splits(lengths(rows), split_type))
    return values, splits
