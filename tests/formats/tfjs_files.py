"""Writes TF.js files as its converter lays them out."""

import json

import numpy as np
from google.protobuf import json_format

from graphwidget.model.tensors import decode_tensor


def stored_weight(name, value, quantize=None):
    """Its entry in the manifest, and its bytes."""
    entry = {"name": name, "shape": list(value.shape)}
    if value.dtype == object:
        return entry | {"dtype": "string"}, b"".join(len(each).to_bytes(4, "little") + each for each in value.flat)
    value = value.astype({"f": "float32", "i": "int32", "b": "bool"}[value.dtype.kind])
    entry["dtype"] = value.dtype.name
    if quantize == "float16" and value.dtype.kind == "f":
        return entry | {"quantization": {"dtype": quantize}}, value.astype(quantize).tobytes()
    if quantize in ("uint8", "uint16"):
        low, scale = float(value.min()), float(np.ptp(value)) / np.iinfo(quantize).max or 1.0
        steps = np.round((value - low) / scale).astype(quantize)
        return entry | {"quantization": {"dtype": quantize, "min": low, "scale": scale}}, steps.tobytes()
    return entry, value.tobytes()


def write(folder, stored, weights, quantize=None, shard_bytes=50):
    entries, parts = zip(*(stored_weight(name, value, quantize) for name, value in weights.items()), strict=True)
    content, paths = b"".join(parts), []
    folder.mkdir(exist_ok=True)
    for start in range(0, len(content), shard_bytes):
        paths.append(f"shard{len(paths) + 1}.bin")
        (folder / paths[-1]).write_bytes(content[start : start + shard_bytes])
    (folder / "model.json").write_text(json.dumps(stored | {"weightsManifest": [{"paths": paths, "weights": entries}]}))
    return folder / "model.json"


def emptied(graph_def, weights):
    """Moves the constants' values into `weights`."""
    for node in [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]:
        if node.op == "Const":
            tensor = node.attr["value"].tensor
            weights[node.name] = decode_tensor(tensor)
            for field, _ in tensor.ListFields():
                if field.name not in ("dtype", "tensor_shape"):
                    tensor.ClearField(field.name)
    return json_format.MessageToDict(graph_def)


def write_graph(folder, graph_def, quantize=None, **stored):
    weights = {}
    graphs = {"modelTopology": graph_def} | {key: stored.pop(key) for key in ["modelInitializer"] if key in stored}
    return write(folder, {key: emptied(each, weights) for key, each in graphs.items()} | stored, weights, quantize)


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))
    return path
