"""Nodes that let TensorFlow open the model's own assets and no other file.

A file's name may be computed during the run, so the check has to be part of the graph.
"""

import os
from contextlib import suppress
from functools import partial

from graphwidget.build import NodeBuilder, Output
from graphwidget.errors import GraphError
from graphwidget.model.model import Model
from graphwidget.runtime.assets import find_asset


def add_asset_guard(builder: NodeBuilder, model: Model, name: Output) -> Output:
    """Maps a name to the path of the asset with the same last part, or to "" if there is none."""
    paths = {}
    for path in sorted(model.origin.assets.glob("*")) if model.origin.assets else ():
        with suppress(GraphError):
            paths[os.fsencode(path.name)] = os.fsencode(find_asset(model, os.fsencode(path)).absolute())
    # The constants wait for the name, which may be inside a loop.
    add = partial(builder.add, after=[name.node])
    last_part = add("StaticRegexReplace", [name], {"pattern": rb"^.*[/\\]", "rewrite": b""})[0]
    hits = add("Equal", [list(paths), last_part])[0]
    kept = add("Select", [hits, list(paths.values()), [b""] * len(paths)], {"T": "string"})[0]
    return add("ReduceJoin", [kept, [0]])[0]
