"""Writes a model as a GraphDef or a MetaGraph."""

from collections.abc import Iterator
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import EncodeError, Message

from graphwidget.errors import GraphError, warn
from graphwidget.formats.atomic import atomic_file
from graphwidget.model.model import Model
from graphwidget.schema import protos

_MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit


def save_model(model: Model, path: Path, *, overwrite: bool) -> Path:
    """The path's ending chooses the format."""
    encode = _ENCODERS.get(path.suffix.lower())
    if encode is None:
        raise GraphError(
            f'Cannot tell what to write to "{path.name}". End its name in .pb (a GraphDef), '
            ".pbtxt (a GraphDef as text) or .meta (a MetaGraph)."
        )
    with atomic_file(path, overwrite=overwrite) as file:
        for caution in _cautions(model, path):
            warn(caution)
        file.write(encode(model))
    return path


def _cautions(model: Model, path: Path) -> Iterator[str]:
    if path.name in ("saved_model.pb", "saved_model.pbtxt"):
        yield (
            f"{path} holds a plain GraphDef in spite of its name, so `tf.saved_model.load` and TensorFlow Serving "
            f'cannot open it. Give it another name, such as "graph{path.suffix}".'
        )
    for tensor in model.pinned_shapes:
        yield f'The pin on "{tensor}" is not saved, since a file keeps only the shapes of placeholders.'


def _binary(message: Message) -> bytes:
    try:
        content = message.SerializeToString(deterministic=True)
        if len(content) <= _MAX_MESSAGE_BYTES:
            return content
    except EncodeError:
        pass
    raise GraphError("The graph is larger than 2 GiB, the most that TensorFlow can read. Save a smaller subgraph.")


def _binary_graph(model: Model) -> bytes:
    return _binary(model.graph_def)


def _text_graph(model: Model) -> bytes:
    return text_format.MessageToString(model.graph_def, as_utf8=False).encode()


def _meta_graph(model: Model) -> bytes:
    return _binary(protos.MetaGraphDef(graph_def=model.graph_def) if model.meta_graph is None else model.meta_graph)


_ENCODERS = {".pb": _binary_graph, ".pbtxt": _text_graph, ".meta": _meta_graph}
