"""The values of a TFLite file's constants, read when they are asked for."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.tflite.contents import Sparsity, Tensor
from graphwidget.formats.tflite.flatbuffer import Span
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import MAX_CONSTANT_ELEMENTS, shape_text
from graphwidget.model.tflite import FileOnDisk, TFLiteFile
from graphwidget.model.weights import Region, StoredTensor, wanted_region

Read = Callable[[int, int], bytes]
_PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}


class Buffers:
    """The `Weights` of a TFLite file. Sparse ones are given dense, and 4-bit and 2-bit ones as bytes."""

    def __init__(self, label: str, file: TFLiteFile, tensors: Mapping[str, Tensor]) -> None:
        self.label = label
        self.entries = {key: StoredTensor(each.dtype, each.stored_shape) for key, each in tensors.items()}
        self.files: Sequence[Path] = [file.content.path] if isinstance(file.content, FileOnDisk) else []
        self._file = file
        self._tensors = tensors

    def read(self, key: str, region: Region | None = None) -> Array:
        region = wanted_region(self, key, region)
        try:
            return np.array(region.view(decode(self._tensors[key], self._file.read)))
        except ValueError as error:
            raise GraphError(f'The weights "{key}" of {self.label} cannot be read: {error}.') from None

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return None


def decode(tensor: Tensor, read: Read) -> Array:
    """Raises ValueError with a clause."""
    shape, count = tensor.stored_shape, math.prod(tensor.stored_shape)
    if tensor.is_external:
        raise ValueError("they are in another file")
    if min(shape, default=0) < 0 or math.prod(size or 1 for size in shape) > MAX_CONSTANT_ELEMENTS:
        raise ValueError(f"their shape {shape_text(shape)} is not within {MAX_CONSTANT_ELEMENTS:,} elements")
    data = read(*tensor.data)
    values = _strings(data) if tensor.dtype == "string" else _numbers(data, tensor.dtype)
    if tensor.sparsity:
        return _densified(values, shape, tensor.sparsity, read)
    if len(values) < count:
        raise ValueError(f"the file has {len(values):,} values for the shape {shape_text(shape)}")
    return values[:count].reshape(shape)


def _numbers(data: bytes, dtype: str) -> Array:
    if not (bits := _PACKED_BITS.get(dtype)):
        item = np.dtype("u1") if dtype == "bool" else numpy_dtype(dtype)
        values = np.frombuffer(data, item, len(data) // item.itemsize)
        return values != 0 if dtype == "bool" else values
    # The first element is in a byte's low bits. Moving each to the top and back extends its sign.
    at_top = np.frombuffer(data, np.uint8)[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return np.ravel(at_top.view(np.uint8 if dtype.startswith("u") else np.int8) >> (8 - bits))


def _strings(data: bytes) -> Array:
    """A count, where each string starts and the last one ends, and then the strings."""
    count = int.from_bytes(data[:4], "little")
    if data and 4 * (count + 2) > len(data):
        raise ValueError(f"{len(data):,} bytes cannot hold {count:,} strings")
    bounds = np.frombuffer(data[4 : 4 * (count + 2)], "<u4").tolist()
    if bounds != sorted(bounds):
        raise ValueError("their strings overlap")
    return np.array([data[start:end] for start, end in pairwise(bounds)], object)


def _densified(values: Array, shape: tuple[int, ...], sparsity: Sparsity, read: Read) -> Array:
    """Each stored axis is dense, or lists the indices in use under each entry of the axes before it."""

    def vector(code: str, span: Span) -> Array:
        return np.frombuffer(read(*span), code).astype(np.int64)

    rank, order, blocked = len(shape), list(sparsity.order), list(sparsity.block_map)
    is_whole = sorted(order) == list(range(rank + len(blocked))) and len(order) == len(sparsity.axes)
    if not rank or not is_whole or not set(blocked) <= set(range(rank)):
        raise ValueError("their sparse layout does not fit their shape")
    entries, columns = 1, list[Array]()
    for axis in sparsity.axes:
        if axis.segments and axis.indices:
            counts, indices = np.diff(vector(*axis.segments)), vector(*axis.indices)
            if len(counts) != entries or counts.sum() != len(indices):
                raise ValueError("their sparse indices do not fit together")
        elif 0 <= axis.size <= math.prod(shape) // max(entries, 1):
            counts, indices = np.full(entries, axis.size), np.tile(np.arange(axis.size), entries)
        else:
            raise ValueError("their sparse layout is larger than their shape")
        entries, columns = len(indices), [*(np.repeat(column, counts) for column in columns), indices]
    index = [columns[order.index(axis)] for axis in range(rank)]
    for block, axis_number in enumerate(blocked):
        place = order.index(rank + block)
        index[axis_number] = index[axis_number] * sparsity.axes[place].size + columns[place]
    dense = np.zeros(shape, values.dtype)
    dense.flat[np.ravel_multi_index(index, shape)] = values[:entries].reshape(entries)
    return dense
