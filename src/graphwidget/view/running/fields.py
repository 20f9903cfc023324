"""One feed's text field: what it starts with, and the value that its text stands for."""

import ast
import json
import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphwidget.analysis.endpoints.examples import example_for
from graphwidget.analysis.endpoints.hints import likely_shape
from graphwidget.analysis.pixel_scale import reason_for_bytes
from graphwidget.analysis.shapes import shape_of
from graphwidget.errors import GraphError, near_names
from graphwidget.formats.images import PreparedImage, Recipe, prepare_image
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape
from graphwidget.runtime.feeds import convert, declared_shape, fed_dtype
from graphwidget.runtime.pruning import GraphElement
from graphwidget.view.running.literals import parse_literal
from graphwidget.view.running.starting_values import EXAMPLE, starting_text
from graphwidget.view.running.uploads import UPLOADED, Uploads, read_npy, read_recipe

FROM_PYTHON = "widget.feeds"
"""The text of a field whose value was set in Python and is too long to spell out."""
MOST_GENERATED_ELEMENTS = 50_000_000

_GENERATOR = re.compile(r"(?:np\.)?(zeros|ones|random|range)\s*(?:\((.*)\))?")
_USE_OF_VARIABLE = re.compile(r"\$?([^\W\d]\w*)(.*)", re.DOTALL)
_LITERAL_WORDS = {"true", "false", "nan", "inf", "infinity"}
_MOST_SPELLED_ELEMENTS = 32


@dataclass(frozen=True)
class Sources:
    """What a field's text can refer to."""

    presets: Mapping[str, Any]
    uploads: Uploads
    namespace: Mapping[str, Any]


@dataclass(frozen=True)
class Reading:
    value: Any
    note: str = ""
    """Where it came from, or what was done to make it fit."""
    image: tuple[PreparedImage, Recipe] | None = None


class Field:
    def __init__(self, model: Model, element: GraphElement) -> None:
        self.element = element
        self._model = model
        self.name = element.path
        self.has_default = element.op == "PlaceholderWithDefault"
        self.dtype = fed_dtype(element)
        self._declared = declared_shape(element)
        inferred = (
            None if element.op == "VarHandleOp" else shape_of(model, element.instance, element.node, element.port or 0)
        )
        self.shape: Shape = self._declared if inferred is None else inferred
        self._example = example_for(model, element)
        self._sizes = self._example.sizes

    def starting_text(self, presets: Mapping[str, Any]) -> str:
        if self.name in presets:
            try:
                return spell(self.fit(presets[self.name]))
            except (ValueError, GraphError):
                return spell(presets[self.name])  # a run says why it does not fit
        return starting_text(self._example)

    def read(self, text: str, sources: Sources) -> Reading:
        """Raises ValueError with the reason if it does not fit."""
        reading = self._interpret(text.strip(), sources)
        return replace(reading, value=self.fit(reading.value))

    def fit(self, value: Any) -> Array:
        try:
            return convert(value, self.dtype, self._declared)
        except (TypeError, OverflowError) as error:
            raise ValueError(str(error)) from None

    def _interpret(self, text: str, sources: Sources) -> Reading:
        if text == FROM_PYTHON and self.name in sources.presets:
            return Reading(sources.presets[self.name], "set in Python")
        if text.startswith(UPLOADED) and not text.startswith("file:/"):  # that is a URL, for a string
            return self._read_upload(text, sources.uploads.content(text))
        if text == EXAMPLE and self.dtype == "string" and math.prod(self._sizes) <= MOST_GENERATED_ELEMENTS:
            return Reading(np.tile(np.array(self._example.item, object), self._sizes), self._example.remark)
        if self.dtype != "string" and (generator := _GENERATOR.fullmatch(text)):
            return Reading(self._generate(generator[1], generator[2]))
        name, rest = used.groups() if (used := _USE_OF_VARIABLE.fullmatch(text)) else ("", "")
        if is_feedable(name, sources.namespace.get(name)) and (rest[:1] in ("", "[") or self.dtype != "string"):
            return Reading(_indexed(name, sources.namespace[name], rest.strip()), "a notebook variable")
        if self.dtype == "string" and not re.match(r"""b?['"]|[\[(“]""", text):
            return Reading(np.array(text, object).reshape([1] * len(self._sizes)))
        if name and rest[:1] in ("", "[") and name.lower() not in _LITERAL_WORDS:
            near = near_names(name, [key for key, value in sources.namespace.items() if is_feedable(key, value)])
            hint = f'. Did you mean "{near[0]}"?' if near else ""
            raise ValueError(f'the notebook has no array or number called "{name}"{hint}')
        return Reading(parse_literal(text))

    def _read_upload(self, text: str, content: bytes) -> Reading:
        if (array := read_npy(content)) is not None:
            return Reading(array)
        if self.dtype == "string":
            return Reading(np.array(content, object).reshape([1] * len(self._sizes)), "the file's bytes")
        model, (instance, node, _) = self._model, self.element
        is_integer = "int" in (self.dtype or "")
        reason = None if is_integer else reason_for_bytes(model, instance.body, node)
        recipe, is_chosen = read_recipe(text, "0..255" if reason or is_integer else "0..1")
        shape = likely_shape(model, self.element, self.shape)
        image = prepare_image(content, recipe, self.dtype, shape, self._unflattened(shape))
        guess = [f"{recipe.scale} is a guess: {reason}"] if reason and not is_chosen else []
        return Reading(image.value, "; ".join([*image.notes, *guess]), (image, recipe))

    def _unflattened(self, shape: Shape) -> Shape:
        """A flat input that the graph reshapes into pictures has their layout."""
        instance, node, _ = self.element
        for user in instance.body.edges.consumers[node] if shape and len(shape) <= 2 else ():
            reshaped = shape_of(self._model, instance, user, 0) if instance.body.ops[user] == "Reshape" else None
            if shape and reshaped and len(reshaped) == 4 and None not in reshaped[1:]:
                return reshaped[0] or (shape[0] if len(shape) == 2 else 1), *reshaped[1:]
        return shape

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


def _indexed(name: str, value: Any, subscripts: str) -> Any:
    """Takes `[0]`, `[:8, 2]` and their like. Nothing is evaluated."""
    indices: list[Any] = []
    try:
        tree = ast.parse(f"_{subscripts}", mode="eval").body
        while isinstance(tree, ast.Subscript):
            indices.insert(0, _index(tree.slice))
            tree = tree.value
        if not isinstance(tree, ast.Name):
            raise SyntaxError
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(
            f"a field takes a variable, or an index into one such as {name}[0:8]. Compute anything else in a cell"
        ) from None
    try:
        for index in indices:
            value = (np.asarray(value) if isinstance(index, tuple | None) else value)[index]
    except (LookupError, TypeError) as error:
        raise ValueError(f"{name}{subscripts} fails with {type(error).__name__}: {error}") from None
    return value


def _index(tree: ast.expr) -> Any:
    if isinstance(tree, ast.Tuple):
        return tuple(map(_index, tree.elts))
    if isinstance(tree, ast.Slice):
        return slice(*(part and ast.literal_eval(part) for part in (tree.lower, tree.upper, tree.step)))
    return ast.literal_eval(tree)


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
