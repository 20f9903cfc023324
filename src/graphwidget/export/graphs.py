"""Writes a model as a GraphDef or a MetaGraph."""

from collections.abc import Callable, Iterator
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import EncodeError, Message

from graphwidget.errors import GraphError, warn
from graphwidget.formats.atomic import atomic_file
from graphwidget.model.model import Model, as_stored
from graphwidget.schema import protos

_MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit


def write_binary(model: Model, path: Path, overwrite: bool) -> None:
    _write(model, path, overwrite, lambda: serialized(as_stored(model).graph_def))


def write_text(model: Model, path: Path, overwrite: bool) -> None:
    graph_def = as_stored(model).graph_def
    _write(model, path, overwrite, lambda: text_format.MessageToString(graph_def, as_utf8=False).encode())


def write_meta_graph(model: Model, path: Path, overwrite: bool) -> None:
    meta_graph = protos.MetaGraphDef(graph_def=model.graph_def) if model.meta_graph is None else as_stored(model).meta
    _write(model, path, overwrite, lambda: serialized(meta_graph))


def _write(model: Model, path: Path, overwrite: bool, encode: Callable[[], bytes]) -> None:
    with atomic_file(path, overwrite=overwrite) as file:
        for caution in _cautions(model, path):
            warn(caution)
        file.write(encode())


def _cautions(model: Model, path: Path) -> Iterator[str]:
    if path.name in ("saved_model.pb", "saved_model.pbtxt"):
        yield (
            f"{path} holds a plain GraphDef in spite of its name, so `tf.saved_model.load` and TensorFlow Serving "
            f'cannot open it. Give it another name, such as "graph{path.suffix}", or the format "saved_model".'
        )
    for tensor in model.pinned_shapes:
        yield f'The pin on "{tensor}" is not saved, since a file keeps only the shapes of placeholders.'


def serialized(message: Message) -> bytes:
    try:
        content = message.SerializeToString(deterministic=True)
        if len(content) <= _MAX_MESSAGE_BYTES:
            return content
    except EncodeError:
        pass
    raise GraphError("The graph is larger than 2 GiB, the most that TensorFlow can read. Save a smaller subgraph.")
