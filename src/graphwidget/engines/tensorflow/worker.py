"""The child process: one TensorFlow session, whose graph grows by a part for each new request."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphwidget.engines.process.messages import Message
from graphwidget.engines.process.serving import serve
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.tensors import decode_tensor, encode_tensor
from graphwidget.schema import protos


class Worker:
    def __init__(self, target: str) -> None:
        import tensorflow as tf

        self._tf = tf
        config = tf.compat.v1.ConfigProto(allow_soft_placement=not target, isolate_session_state=True)
        self.session = tf.compat.v1.Session(target, tf.Graph(), config)

    def extend(self, header: dict[str, Any], parts: Sequence[bytes]) -> Message:
        with self.session.graph.as_default():
            self._tf.import_graph_def(self._tf.compat.v1.GraphDef.FromString(parts[0]), name=header["scope"])
        return {}, []

    def run(self, header: dict[str, Any], parts: Sequence[bytes]) -> Message:
        feeds = {name: self._decode(name, part) for name, part in zip(header["feeds"], parts, strict=True)}
        results, _ = self.session.run([header["fetches"], header["targets"]], feeds)
        return {}, [self._encode(name, result) for name, result in zip(header["fetches"], results, strict=True)]

    def read(self, header: dict[str, Any], parts: Sequence[bytes]) -> Message:
        """Gives empty bytes for a variable that has no value."""
        ready = self.session.run(header["checks"])
        names = [name for name, is_ready in zip(header["fetches"], ready, strict=True) if is_ready]
        values = dict(zip(names, self.session.run(names), strict=True))
        return {}, [self._encode(name, values[name]) if name in values else b"" for name in header["fetches"]]

    def close(self, header: dict[str, Any], parts: Sequence[bytes]) -> Message:
        self.session.close()
        return {}, []

    def _decode(self, name: str, part: bytes) -> Any:
        value, dtype = (
            decode_tensor(protos.TensorProto.FromString(part)),
            self.session.graph.get_tensor_by_name(name).dtype,
        )
        return value.view(dtype.as_numpy_dtype) if dtype.is_quantized else value

    def _encode(self, name: str, result: Any) -> bytes:
        dtype = dtype_name(self.session.graph.get_tensor_by_name(name).dtype.as_datatype_enum)
        value = np.asarray(result, object if dtype == "string" else None)
        return encode_tensor(value[value.dtype.names[0]] if value.dtype.names else value, dtype).SerializeToString()


if __name__ == "__main__":
    serve(lambda: Worker(sys.argv[1]))
