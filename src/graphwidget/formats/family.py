"""Tells the rest of the TensorFlow family by content. Each reader is imported only when a file needs it."""

import os
import re
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.formats.disk import read_whole
from graphwidget.formats.sources import Choice, SourceGraph

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*("\s*)?\{\s*\\?"')
_YAML = re.compile(rb"(?m)^class_name: *(Sequential|Model|Functional)\s*$")


def logged_keras_graph(text: bytes, label: str, path: Path | None) -> SourceGraph:
    from graphwidget.formats.keras import containers

    if (config := containers.config_in(containers.parse_json(text, label))) is None:
        raise GraphError(f"{label} logs a Keras model, but not its config.")
    return containers.config_graph(config, label, "Event file", path, None)


def unpacked_keras_choices(folder: Path) -> list[Choice]:
    if not all(os.path.isfile(folder / name) for name in ("config.json", "model.weights.h5")):
        return []
    from graphwidget.formats.keras import containers

    return [Choice.of(containers.unpacked_graph(folder))]


def family_choices(head: bytes, source: Path | bytes, label: str, path: Path | None) -> list[Choice] | None:
    """None if it is none of those formats. `head` is the start of `source`."""
    if head[4:8] == b"TFL3":
        from graphwidget.formats.tflite import tflite_graph

        return [Choice.of(tflite_graph(source, label, path))]
    is_json = _JSON.match(head)
    if not (head.startswith((b"\x89HDF\r\n", b"PK\x03\x04")) or is_json or _YAML.search(head)):
        return None
    from graphwidget.formats.keras import containers

    if head.startswith(b"\x89HDF"):
        return [Choice.of(containers.hdf5_graph(source, label, path))]
    if head.startswith(b"PK"):
        is_keras = label.endswith(".keras") or containers.is_keras_archive(source, head[:100])
        return [Choice.of(containers.archive_graph(source, label, path))] if is_keras else None
    text = read_whole(source) if isinstance(source, Path) else source
    parsed = containers.parse_json(text, label) if is_json else containers.parse_yaml(text, label)
    if isinstance(parsed, dict) and "modelTopology" in parsed:
        from graphwidget.formats.tfjs import tfjs_graph

        return [Choice.of(tfjs_graph(parsed, label, path))]
    if config := containers.config_in(parsed):
        return [Choice.of(containers.config_graph(config, label, "Keras config", path, None))]
    raise GraphError(f"{label} is JSON, but neither a Keras config nor a TensorFlow.js model.")
