"""String tensors, which are arrays of `bytes` objects."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphwidget.model.dtypes import Array

Text = str | bytes
"""A string attr."""


def as_bytes(text: Text) -> bytes:
    return text.encode() if isinstance(text, str) else text


def quoted(text: bytes) -> str:
    """For messages."""
    return f'"{text[:80].decode(errors="replace")}"'


def string_array(items: Iterable[bytes], shape: tuple[int, ...] = (-1,)) -> Array:
    return np.array(list(items), object).reshape(shape)


def map_items(function: Callable[[Any], Any], tensor: Array, dtype: Any = object) -> Array:
    return np.array([function(item) for item in tensor.ravel().tolist()], dtype).reshape(tensor.shape)


def only_item(tensor: Array, name: str) -> Any:
    if tensor.ndim:
        raise ValueError(f"{name} must be a scalar, but has the shape {list(tensor.shape)}")
    return tensor.item()


def row_splits(lengths: Iterable[int], dtype: Any = np.int64) -> Array:
    """Where each row of a ragged tensor starts, and where the last one ends."""
    return np.cumsum([0, *lengths]).astype(dtype)


def checked_splits(splits: Array, count: int) -> list[int]:
    if splits.ndim != 1 or not len(splits) or splits[0] != 0 or splits[-1] != count or (np.diff(splits) < 0).any():
        raise ValueError(f"the row splits must rise from 0 to {count}, the number of values")
    return [int(split) for split in splits]


def row_indices(lengths: Iterable[int]) -> tuple[Array, Array]:
    """The indices and dense shape of a sparse matrix whose rows, of those lengths, are packed to the left."""
    splits = row_splits(lengths)
    counts = np.diff(splits)
    rows = np.repeat(np.arange(len(counts), dtype=np.int64), counts.astype(np.intp))
    indices = np.stack([rows, np.arange(len(rows)) - splits[rows]], axis=1)
    return indices, np.array([len(counts), counts.max(initial=0)], np.int64)
