"""The files that a SavedModel carries with it, which are the only ones that a run may read."""

import os
from pathlib import Path, PureWindowsPath

from graphwidget.errors import GraphError
from graphwidget.model.body import split_port
from graphwidget.model.model import Model
from graphwidget.schema import protos


def asset_tensors(model: Model) -> dict[tuple[int, int], bytes]:
    """The path of each asset, by the tensor that a loader feeds it to."""
    if model.origin.assets is None:
        return {}
    listed = [*model.meta.asset_file_def, *model.collection("saved_model_assets")]
    paths = {}
    for asset in listed:
        if isinstance(asset, protos.AssetFileDef):
            name, port = split_port(asset.tensor_info.name)
            if name in model.body.index:
                paths[model.body.index[name], port or 0] = os.fsencode(model.origin.assets / asset.filename)
    return paths


def find_asset(model: Model, filename: bytes) -> Path:
    """A graph often names the file as it was on the machine that exported it, so its last part is tried too."""
    folder, name = model.origin.assets, os.fsdecode(filename)
    if folder is not None and "\0" not in name:
        for spelling in (name, PureWindowsPath(name).name):
            # Judged as text first, since on Windows even a look at //host/share contacts that host.
            candidate = Path(os.path.normpath(folder / spelling))
            if candidate.is_relative_to(os.path.normpath(folder)) and os.path.isfile(candidate):
                _check_link(model, folder, candidate)
                return candidate
    raise GraphError(
        f'The file "{name}" is not in the assets folder of {model.origin.label}, and a run reads no other files. '
        "Copy it there, or feed the tensors that are made from it."
    )


def _check_link(model: Model, folder: Path, asset: Path) -> None:
    """In a model hub's cache, all of a model's files are links into one folder, the graph's own among them."""
    target, graph = asset.resolve(), model.origin.path
    is_cached = graph is not None and graph.is_symlink() and target.parent == graph.resolve().parent
    if not (is_cached or target.is_relative_to(folder.resolve())):
        raise GraphError(
            f'The asset "{asset.name}" is a link to {target}, outside {model.origin.label}, and a run reads no other '
            "files. If you trust it, put a copy of the file in place of the link."
        )
