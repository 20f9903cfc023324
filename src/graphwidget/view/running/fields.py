"""One feed's text field: what it starts with, and the value that its text stands for."""

import json
import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphwidget.analysis.shapes import shape_of
from graphwidget.errors import GraphError, near_names
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape
from graphwidget.runtime.feeds import convert, declared_shape, fed_dtype
from graphwidget.runtime.pruning import GraphElement
from graphwidget.view.running.literals import parse_literal
from graphwidget.view.running.starting_values import likely_sizes, starting_text
from graphwidget.view.running.uploads import read_upload

FROM_PYTHON = "widget.feeds"
"""The text of a field whose value was set in Python and is too long to spell out."""
UPLOADED = "file:"
MOST_GENERATED_ELEMENTS = 50_000_000

_GENERATOR = re.compile(r"(?:np\.)?(zeros|ones|random|range)\s*(?:\((.*)\))?")
_LITERAL_WORDS = {"true", "false", "nan", "inf", "infinity"}
_MOST_SPELLED_ELEMENTS = 32


@dataclass(frozen=True)
class Sources:
    """What a field's text can refer to."""

    presets: Mapping[str, Any]
    uploads: Mapping[str, bytes]
    namespace: Mapping[str, Any]


class Field:
    def __init__(self, model: Model, element: GraphElement) -> None:
        self.element = element
        self.name = element.path
        self.dtype = fed_dtype(element)
        self._declared = declared_shape(element)
        inferred = (
            None if element.op == "VarHandleOp" else shape_of(model, element.instance, element.node, element.port or 0)
        )
        self.shape: Shape = self._declared if inferred is None else inferred
        self._sizes = likely_sizes(model, element, self.shape)

    def starting_text(self, presets: Mapping[str, Any]) -> str:
        if self.name in presets:
            try:
                return spell(self.fit(presets[self.name]))
            except (ValueError, GraphError):
                return spell(presets[self.name])  # a run says why it does not fit
        return starting_text(self.element, self.dtype or "float32", self._sizes)

    def read(self, text: str, sources: Sources) -> tuple[Array, str]:
        """The value, and a note on where it came from. Raises ValueError with the reason if it does not fit."""
        value, note = self._interpret(text.strip(), sources)
        return self.fit(value), note

    def fit(self, value: Any) -> Array:
        try:
            return convert(value, self.dtype, self._declared)
        except (TypeError, OverflowError) as error:
            raise ValueError(str(error)) from None

    def _interpret(self, text: str, sources: Sources) -> tuple[Any, str]:
        if text == FROM_PYTHON and self.name in sources.presets:
            return sources.presets[self.name], "set in Python"
        if text.startswith(UPLOADED) and text in sources.uploads:
            return read_upload(sources.uploads[text], self.dtype, self.shape)
        if self.dtype != "string" and (generator := _GENERATOR.fullmatch(text)):
            return self._generate(generator[1], generator[2]), ""
        name = text.removeprefix("$")
        if is_feedable(name, sources.namespace.get(name)):
            return sources.namespace[name], "a notebook variable"
        if self.dtype == "string" and not re.match(r"""b?['"]|[\[(“]""", text):
            return np.array(text, object).reshape([1] * len(self._sizes)), ""
        if name.isidentifier() and name.lower() not in _LITERAL_WORDS:
            near = near_names(name, [key for key, value in sources.namespace.items() if is_feedable(key, value)])
            hint = f'. Did you mean "{near[0]}"?' if near else ""
            raise ValueError(f'the notebook has no array or number called "{name}"{hint}')
        return parse_literal(text), ""

    def _generate(self, kind: str, arguments: str | None) -> Array:
        sizes = np.ravel(parse_literal(arguments)).tolist() if arguments and arguments.strip() else self._sizes
        if not all(type(size) is int and size >= 0 for size in sizes):
            raise ValueError(f"{kind} takes a shape, as in {kind}(2, 3)")
        if math.prod(size or 1 for size in sizes) > MOST_GENERATED_ELEMENTS:
            raise ValueError(f"a generator makes at most {MOST_GENERATED_ELEMENTS:,} elements")
        if kind == "range":
            return np.arange(math.prod(sizes)).reshape(sizes)
        if kind != "random":
            return np.full(sizes, kind == "ones", np.int8 if self.dtype else np.float32)
        random = np.random.default_rng(zlib.crc32(self.name.encode()))  # the same values from run to run
        if self.dtype == "bool" or "int" in (self.dtype or ""):
            return np.asarray(random.integers(0, 2, sizes))
        return np.asarray(random.random(sizes, np.float32))


def is_feedable(name: str, value: Any) -> bool:
    is_data = isinstance(value, list | tuple | int | float | complex | str | bytes) or hasattr(type(value), "__array__")
    return is_data and not name.startswith("_") and name != "In"


def spell(value: Any) -> str:
    """Text that reads back as the same value."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return FROM_PYTHON
    if not 0 < array.size <= _MOST_SPELLED_ELEMENTS or array.dtype.kind not in "biuf":
        return FROM_PYTHON
    if array.dtype.kind == "f":
        array = array.astype(str).astype(float)  # the shortest digits that give the same float32
    return json.dumps(array.tolist())
