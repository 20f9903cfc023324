"""Writes weights by name, for other frameworks."""

import json
import math
import zipfile
from pathlib import Path

import numpy as np

from graphwidget.errors import GraphError, warn
from graphwidget.formats.atomic import atomic_file
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array, dtype_name, dtype_of
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_tensor
from graphwidget.model.variables import partitions
from graphwidget.rewrite.cautions import some_names

_SAFETENSORS_TYPES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
_ALIGNMENT = 8


def write_safetensors(model: Model, path: Path, overwrite: bool) -> None:
    with atomic_file(path, overwrite=overwrite) as file:
        arrays = _weights(model)
        arrays = _without(arrays, [name for name in arrays if dtype_of(arrays[name]) not in _SAFETENSORS_TYPES], path)
        # Wide types first, so that each array starts at a multiple of its item size.
        header, start, names = {}, 0, sorted(arrays, key=lambda name: -arrays[name].itemsize)
        for name in names:
            array, end = arrays[name], start + arrays[name].nbytes
            header[name] = {
                "dtype": _SAFETENSORS_TYPES[dtype_of(array)],
                "shape": array.shape,
                "data_offsets": (start, end),
            }
            start = end
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % _ALIGNMENT)
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.write(arrays[name].tobytes())


def write_npz(model: Model, path: Path, overwrite: bool) -> None:
    """Not through `np.savez`, which takes some names for its own options."""
    with atomic_file(path, overwrite=overwrite) as file, zipfile.ZipFile(file, "w") as archive:
        arrays = _weights(model)
        for name, array in _without(arrays, [name for name in arrays if arrays[name].dtype == object], path).items():
            is_numpys = array.dtype.type.__module__ == "numpy"  # bfloat16 is not, and fits in float32
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array if is_numpys else array.astype(np.float32), allow_pickle=False)


def _without(arrays: dict[str, Array], names: list[str], path: Path) -> dict[str, Array]:
    if names:
        warn(f"{path.name} leaves out {some_names(names)}, since the format has no type for such values.")
    return {name: array for name, array in arrays.items() if name not in names}


def _weights(model: Model) -> dict[str, Array]:
    if model.variables:
        arrays = _variables(model)
    elif not model.body.size:  # a checkpoint with no graph
        arrays = {key: model.weights.read(key) for key in model.weights.entries}
    else:
        arrays = _constants(model)
    if not arrays:
        raise GraphError(f"{model.origin.label} has no weights to save.")
    return arrays


def _variables(model: Model) -> dict[str, Array]:
    """Without slots, and without those that checkpoints never hold, such as a metric's."""
    wanted = [each for each in model.variables.values() if not each.slot_of]
    variables = [each for each in wanted if each.key] or wanted  # reading one of those says why it has no value
    if lacking := [each.name for each in wanted if each.problem and any(other.key for other in variables)]:
        warn(f"{some_names(lacking)} had no usable value in {model.weights.label}, and will not be saved.")
    arrays = {each.name: each.value for each in variables}
    for name, parts in partitions(variables).items():
        first = parts[0][0]
        assert first.slice_info is not None
        whole = np.empty(tuple(first.slice_info.full_shape), arrays[first.name].dtype)
        if sum(math.prod(region.shape) for _, region in parts) == whole.size:  # a cut may have left only some
            for variable, region in parts:
                region.view(whole)[...] = arrays.pop(variable.name)
            arrays[name] = whole
    return arrays


def _constants(model: Model) -> dict[str, Array]:
    """A frozen graph's arrays, other than shapes, axes and tables."""
    body = model.body
    tensors = {body.names[node]: body.node_def(node).attr.get("value") for node in body.nodes_with_op(kinds.CONSTANT)}
    return {
        name: decode_tensor(stored.tensor)
        for name, stored in tensors.items()
        if stored
        and stored.tensor.tensor_shape.dim
        and dtype_name(stored.tensor.dtype) not in ("int32", "int64", "string")
    }
