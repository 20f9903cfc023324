"""The widget as one HTML file, which needs neither Python nor a network."""

import hashlib
import json
import os
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphError
from graphwidget.formats.atomic import atomic_file
from graphwidget.model.model import Model
from graphwidget.scheduler import finish
from graphwidget.view.settings import Packed
from graphwidget.view.snapshot.last_run import ended_job
from graphwidget.view.snapshot.names import node_total
from graphwidget.view.snapshot.recorder import RECORDED_COLOURINGS, Recorder
from graphwidget.view.snapshot.updater import Subject
from graphwidget.widget.bundle import static_file

MOST_EXPORTED_NODES = 30_000
_MOST_RUN_BYTES = 30_000_000
"""Before compression."""
_SEAL = b"<!-- graphwidget "


def write_page(path: Any, subject: Subject, traits: Mapping[str, Any], *, weights: bool, overwrite: bool) -> Path:
    if not isinstance(path, str | os.PathLike) or not Path(path).name or "\0" in os.fspath(path):
        raise GraphError(f'Expected the path of a file to write, such as "graph.html", but got {path!r}.')
    target, model = Path(os.path.expanduser(path)), subject.view.model
    label = model.origin.label
    if (count := node_total(model)) > MOST_EXPORTED_NODES:
        raise GraphError(
            f"{label} has {count:,} nodes, and a page can hold {MOST_EXPORTED_NODES:,}. "
            "Cut out a part with `graph.subgraph(...)`, and export that."
        )
    if os.path.isdir(target):
        raise GraphError(f"{target} is a folder. Name a file, such as {target / 'graph.html'}.")
    with atomic_file(target, overwrite=overwrite or _is_earlier_page(target, model)) as file:
        content = page_html({**traits, **_snapshot(subject, weights)}).encode(errors="replace")
        file.write(_seal(content, _identity(model, target)) + content)
    return target


def _snapshot(subject: Subject, weights: bool) -> dict[str, Packed]:
    recorder = Recorder(subject.view, weights=weights)
    parts = {
        "_snapshot_scopes": finish(recorder.scopes()),
        "_snapshot_details": finish(recorder.details()),
        "_snapshot_latest": finish(
            recorder.latest(subject.options, RECORDED_COLOURINGS, ended_job(subject.view), _MOST_RUN_BYTES)
        ),
    }
    return {trait: {"generation": subject.generation, "data": data} for trait, data in parts.items()}


def page_html(traits: Mapping[str, Any]) -> str:
    # With no "<" in it, no text can end the script element that holds it.
    payload = json.dumps({"bundle": static_file("widget.js"), "traits": traits}).replace("<", "\\u003c")
    before, between, after = static_file("page.html").split("{{}}")
    return before + escape(traits["_start"]["label"]) + between + payload + after


def _identity(model: Model, page: Path) -> object:
    """Many models are called model.ckpt.meta. The way from the page to the file survives moving their folder."""
    origin = model.origin
    if origin.path is None:
        return [origin.label, model.body.names, model.body.ops]
    source, folder = origin.path.resolve(), page.resolve().parent
    return [
        origin.label,
        origin.index,
        os.path.relpath(source, folder) if source.drive == folder.drive else str(source),
    ]


def _seal(content: bytes, identity: object) -> bytes:
    digest = hashlib.sha256(json.dumps(identity).encode() + content).hexdigest()
    return _SEAL + f"{digest} -->\n".encode()


def _is_earlier_page(path: Path, model: Model) -> bool:
    """Whether the file is an export of this model that nobody has edited, as after a notebook's last run."""
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            if file.read(len(_SEAL)) != _SEAL:
                return False
            seal, content = _SEAL + file.readline(), file.read()
    except OSError:
        return False
    # Release 0.1.0 sealed a page with the label alone, so there the size of the graph must tell.
    is_same_size = f'"node_count": {model.body.size},'.encode() in content
    return seal == _seal(content, _identity(model, path)) or (
        is_same_size and seal == _seal(content, model.origin.label)
    )
