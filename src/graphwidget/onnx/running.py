"""Runs ONNX in onnxruntime."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array

CPU = ("CPUExecutionProvider",)
_ONLY_FATAL = 4
_decoded, _encoded = (np.vectorize(each, otypes=[object]) for each in (bytes.decode, str.encode))


class OnnxSession:
    """Strings are bytes on our side, and text on onnxruntime's. Its errors have no base class of their own."""

    def __init__(
        self, source: Path | bytes, providers: Sequence[Any] = CPU, external: Mapping[str, Array] | None = None
    ) -> None:
        """`external` gives the values of external initializers, in place of their file."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ONLY_FATAL
        try:
            self._external = {  # onnxruntime only borrows them
                name: onnxruntime.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(each))
                for name, each in (external or {}).items()
            }
            if self._external:
                options.add_external_initializers(list(self._external), list(self._external.values()))
            self._session = onnxruntime.InferenceSession(source, options, providers, enable_fallback=False)
        except Exception as error:
            raise GraphError(f"onnxruntime says: {error}") from None

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        try:
            texts = {name: _decoded(each) if each.dtype == object else each for name, each in feeds.items()}
        except UnicodeDecodeError:
            raise GraphError("onnxruntime takes only strings that are UTF-8 text.") from None
        try:
            results = self._session.run(None, texts)
        except Exception as error:
            raise GraphError(f"onnxruntime says: {error}") from None
        return [_encoded(each) if each.dtype == object else each for each in results]


def check_providers(providers: object) -> None:
    """onnxruntime itself would go on without one that it lacks."""
    if not isinstance(providers, list | tuple) or not providers:
        raise GraphError(f'`providers` must be a list such as ["{CPU[0]}"], not {providers!r}.')
    available = onnxruntime.get_available_providers()
    for each in providers:
        if (name := each[0] if isinstance(each, tuple) and each else each) not in available:
            raise GraphError(f"The installed onnxruntime has no provider {name!r}. It has {', '.join(available)}.")
