"""A graph function that lets TensorFlow open the model's own assets and no other file.

A file's name may be computed during the run, so the check has to be part of the graph.
"""

import os
from contextlib import suppress

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array, dtype_number, dtype_of
from graphwidget.model.model import Model
from graphwidget.model.tensors import encode_tensor
from graphwidget.runtime.assets import find_asset
from graphwidget.schema import protos

GUARD_NAME = "graphwidget_asset"
_STRING = protos.AttrValue(type=dtype_number("string"))


def asset_guard(model: Model) -> protos.FunctionDef:
    """Maps a name to the path of the asset with the same last part, or to "" if there is none."""
    paths = {}
    for path in sorted(model.origin.assets.glob("*")) if model.origin.assets else ():
        with suppress(GraphError):
            paths[os.fsencode(path.name)] = os.fsencode(find_asset(model, os.fsencode(path)).absolute())
    strip = {"pattern": protos.AttrValue(s=rb"^.*[/\\]"), "rewrite": protos.AttrValue(s=b"")}
    nodes = [
        _constant("names", np.array(list(paths), object)),
        _constant("paths", np.array(list(paths.values()), object)),
        _constant("blanks", np.array([b""] * len(paths), object)),
        _constant("axis", np.array([0], np.int32)),
        protos.NodeDef(name="last_part", op="StaticRegexReplace", input=["name"], attr=strip),
        protos.NodeDef(name="hits", op="Equal", input=["names:output:0", "last_part:output:0"], attr={"T": _STRING}),
        protos.NodeDef(
            name="kept", op="Select", input=["hits:z:0", "paths:output:0", "blanks:output:0"], attr={"T": _STRING}
        ),
        protos.NodeDef(name="joined", op="ReduceJoin", input=["kept:output:0", "axis:output:0"]),
    ]
    signature = {
        "name": GUARD_NAME,
        "input_arg": [{"name": "name", "type": _STRING.type}],
        "output_arg": [{"name": "path", "type": _STRING.type}],
    }
    return protos.FunctionDef(signature=signature, node_def=nodes, ret={"path": "joined:output:0"})


def _constant(name: str, value: Array) -> protos.NodeDef:
    attrs = {
        "dtype": protos.AttrValue(type=dtype_number(dtype_of(value))),
        "value": protos.AttrValue(tensor=encode_tensor(value)),
    }
    return protos.NodeDef(name=name, op="Const", attr=attrs)
