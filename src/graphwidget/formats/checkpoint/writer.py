"""Writes checkpoints that TensorFlow reads."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.atomic import Replacement
from graphwidget.formats.checkpoint.bundle import BUNDLE_VERSION, Entry, fixed_width, read_index
from graphwidget.formats.checkpoint.encoding import checksum, slice_key, varints
from graphwidget.formats.checkpoint.files import data_file, index_file
from graphwidget.formats.checkpoint.reader import opened_table
from graphwidget.formats.checkpoint.table import encode_table, is_table
from graphwidget.model.dtypes import dtype_number, numpy_dtype
from graphwidget.model.tensors import encode_shape
from graphwidget.model.weights import Region, SavedTensor
from graphwidget.schema import protos

# The list of a TensorProto in which V1 keeps each dtype, and the type that the values are viewed as.
_V1_LISTS = {
    **dict.fromkeys(["int8", "int16", "int32", "uint8", "uint16", "qint8", "quint8", "qint32"], ("int_val", None)),
    **{dtype: (f"{dtype}_val", None) for dtype in ["bool", "int64", "uint32", "uint64", "string"]},
    "float16": ("half_val", "u2"),
    "float32": ("float_val", None),
    "float64": ("double_val", None),
    "complex64": ("scomplex_val", "f4"),
    "complex128": ("dcomplex_val", "f8"),
}


def write_checkpoint(prefix: Path, tensors: Sequence[SavedTensor], *, legacy: bool = False) -> None:
    """Writes a V2 checkpoint or, if `legacy`, a V1 file. Either replaces an earlier checkpoint of that name."""
    if legacy:
        write_slice_tables({prefix: tensors})
    else:
        _make_folder(prefix.parent)
        with Replacement() as replacement:
            _write_bundle(replacement, prefix, tensors)


def write_slice_tables(shards: Mapping[Path, Sequence[SavedTensor]]) -> None:
    """Writes the files of a V1 checkpoint, all or none."""
    with Replacement() as replacement:
        for path, tensors in shards.items():
            _make_folder(path.parent)
            _write_slice_table(replacement, path, tensors)


def merge_checkpoints(prefixes: Sequence[Path], destination: Path) -> None:
    """Makes V2 checkpoints the shards of one, by moving their files."""
    merged: dict[bytes, Entry] = {}
    shards: list[Path] = []
    for prefix in prefixes:
        with opened_table(index_file(prefix)) as table:
            header, index = read_index(table)
        own_shards = sorted({entry.shard_id for entry in index.values() if not entry.slices})
        for key, entry in index.items():
            if not entry.slices:
                entry.shard_id = len(shards) + own_shards.index(entry.shard_id)
            _add_entry(merged, key, entry)
        shards += [data_file(prefix, shard, header.num_shards) for shard in own_shards]
    _make_folder(destination.parent)
    with Replacement() as replacement:
        for shard, path in enumerate(shards):
            replacement.move(path, data_file(destination, shard, len(shards)))
        _write_index(replacement, destination, merged, len(shards))
    for prefix in prefixes:
        if os.path.realpath(index_file(prefix)) != os.path.realpath(index_file(destination)):
            index_file(prefix).unlink(missing_ok=True)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GraphError(f"Cannot create the folder {folder}: {error.strerror}.") from None


def _box(tensor: SavedTensor) -> protos.TensorSliceProto:
    if tensor.region is None:
        return protos.TensorSliceProto(extent=[{}] * len(tensor.full_shape))
    spans = zip(tensor.region.offset, tensor.region.shape, strict=True)
    return protos.TensorSliceProto(extent=[{"start": start, "length": length} for start, length in spans])


def _add_entry(index: dict[bytes, Entry], key: bytes, entry: Entry) -> None:
    earlier = index.setdefault(key, entry)
    if earlier is not entry:
        if not (earlier.slices and entry.slices and (earlier.dtype, earlier.shape) == (entry.dtype, entry.shape)):
            raise _saved_twice(key.decode(errors="replace"))
        earlier.slices.extend(entry.slices)


def _saved_twice(key: str) -> GraphError:
    return GraphError(f"Two different values would be saved under the key {key!r}.")


def _write_bundle(replacement: Replacement, prefix: Path, tensors: Sequence[SavedTensor]) -> None:
    index: dict[bytes, Entry] = {}
    with replacement.file(data_file(prefix, 0, 1)) as file:
        for tensor in tensors:
            dtype, key = dtype_number(tensor.dtype), tensor.key.encode()
            if tensor.region not in (None, Region.whole(tensor.full_shape)):
                _add_entry(index, key, Entry(dtype=dtype, shape=encode_shape(tensor.full_shape), slices=[_box(tensor)]))
                key = slice_key(tensor.key, _box(tensor))
            content, crc = _bundle_content(tensor)
            shape = encode_shape(tensor.value.shape)
            _add_entry(index, key, Entry(dtype=dtype, shape=shape, offset=file.tell(), size=len(content), crc32c=crc))
            file.write(content)
    _write_index(replacement, prefix, index, shard_count=1)


def _bundle_content(tensor: SavedTensor) -> tuple[bytes, int]:
    """The bytes in the data file, and their checksum."""
    if tensor.dtype != "string":
        content = tensor.value.astype(numpy_dtype(tensor.dtype), copy=False).tobytes()
        return content, checksum(content)
    lengths = [len(item) for item in tensor.value.flat]
    rest = checksum(fixed_width(lengths)).to_bytes(4, "little") + b"".join(tensor.value.flat)
    return varints(*lengths) + rest, checksum(fixed_width(lengths), rest)


def _write_index(replacement: Replacement, prefix: Path, index: dict[bytes, Entry], shard_count: int) -> None:
    header = protos.BundleHeaderProto(num_shards=shard_count, version={"producer": BUNDLE_VERSION})
    items = {key: entry.SerializeToString() for key, entry in index.items()} | {b"": header.SerializeToString()}
    with replacement.file(index_file(prefix)) as file:
        file.write(encode_table(items))


def _write_slice_table(replacement: Replacement, path: Path, tensors: Sequence[SavedTensor]) -> None:
    if os.path.lexists(path) and not is_table(path):
        raise GraphError(f"{path} exists and is not a checkpoint, so it is left as it is. Feed another file name.")
    listed: dict[str, protos.SavedSliceMeta] = {}
    items: dict[bytes, bytes] = {}
    for tensor in tensors:
        box, dtype, shape = _box(tensor), dtype_number(tensor.dtype), encode_shape(tensor.full_shape)
        meta = listed.setdefault(tensor.key, protos.SavedSliceMeta(name=tensor.key, shape=shape, type=dtype))
        key = slice_key(tensor.key, box)
        if key in items or (meta.type, meta.shape) != (dtype, shape):
            raise _saved_twice(tensor.key)
        meta.slice.append(box)
        saved = protos.SavedSlice(name=tensor.key, slice=box, data=_listed_values(tensor))
        items[key] = protos.SavedTensorSlices(data=saved).SerializeToString()
    contents = protos.SavedTensorSliceMeta(tensor=listed.values(), versions={"producer": 1})
    items[b""] = protos.SavedTensorSlices(meta=contents).SerializeToString()
    with replacement.file(path) as file:
        file.write(encode_table(items))


def _listed_values(tensor: SavedTensor) -> protos.TensorProto:
    if tensor.dtype not in _V1_LISTS:
        raise GraphError(f'A V1 checkpoint cannot hold "{tensor.key}", whose type is {tensor.dtype}.')
    field, item_type = _V1_LISTS[tensor.dtype]
    values = np.ravel(tensor.value)
    return protos.TensorProto(**{field: (values.view(item_type) if item_type else values).tolist()})
