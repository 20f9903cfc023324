"""Reads a vector of scores as classes: the best five, and their names."""

import ast
import csv
import json
import re
from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.view.panels.spelling import element_text

_BEST = 5
_MOST_ROWS = 16
_MOST_NAMES = 100_000
_NUMBERED = re.compile(r"(\d+)(?:\s*[:,;\t]\s*|\s+)(\S.*)")


class ScoredClass(TypedDict):
    index: int
    text: str
    share: float
    """The bar's length: the score if all lie in 0..1, and otherwise its softmax."""


class Classes(TypedDict):
    count: int
    rows: list[list[ScoredClass]]
    """For the first items of the batch; only one if they are all the same."""
    likely: bool
    """Whether the graph treats it as classes. Otherwise they show on request."""


def best_classes(model: Model, instance: BodyInstance, node: int, value: Array) -> Classes | None:
    """None unless the value is one vector of floats, or a batch of them."""
    long_axes = [size for size in value.shape[1:] if size > 1]
    count = long_axes[0] if len(long_axes) == 1 else value.size if value.ndim == 1 else 0
    if value.dtype.kind != "f" or count < 2 or not value.size:
        return None
    scores = value.reshape(-1, count)[:_MOST_ROWS].astype(float)
    if not np.isfinite(scores).all():
        return None
    if np.allclose(scores, scores[0]):
        scores = scores[:1]
    is_probability = bool((scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=0.01))
    # Rounding to 8 bits loses the many small probabilities.
    is_probability |= bool(model.tflite) and kinds.TFLITE_TWINS.get(instance.body.ops[node]) == "Softmax"
    likely = is_probability or _is_scored(model, instance, node, count)
    return {"count": count, "rows": [_best(row, is_probability) for row in scores], "likely": likely}


def _best(scores: Array, is_probability: bool) -> list[ScoredClass]:
    odds = np.exp(scores - scores.max())
    shares = scores if 0 <= scores.min() <= scores.max() <= 1 else odds / odds.sum()
    return [
        {
            "index": index,
            "text": f"{scores[index]:.1%}" if is_probability else element_text(np.float32(f"{scores[index]:.4g}")),
            "share": float(shares[index]),
        }
        for index in np.argsort(-scores, kind="stable")[:_BEST].tolist()
    ]


def _is_scored(model: Model, instance: BodyInstance, node: int, count: int) -> bool:
    body = instance.body
    if any(body.ops[user] in kinds.CLASS_READER for user in body.edges.consumers[node]):
        return True
    is_output = (
        count >= _BEST and body is model.body and any(output.node == node for output in find_endpoints(model).outputs)
    )
    return is_output and body.ops[node] in kinds.PROBABILITY | kinds.CALL | kinds.IDENTITY | kinds.SUM


def class_names(source: Any) -> list[str]:
    """From a list, a dict by index, or the text of a labels file. An index that has no name gets an empty one."""
    entries = _parse(source) if isinstance(source, str) else source
    try:
        by_index = _by_index(entries.tolist() if hasattr(entries, "tolist") else entries)
    except (TypeError, ValueError, IndexError):
        raise GraphError("Class names must be a list, or a dict from each class's number to its name.") from None
    if not by_index or not 0 <= min(by_index) <= max(by_index) < _MOST_NAMES:
        raise GraphError(f"Expected from 1 to {_MOST_NAMES:,} class names, numbered from 0.")
    return [by_index.get(index, "") for index in range(max(by_index) + 1)]


def _by_index(entries: Any) -> dict[int, str]:
    if not isinstance(entries, Mapping):
        return {index: _name(entry) for index, entry in enumerate(entries)}
    if all(isinstance(index, int) for index in entries.values()):  # as Keras's class_indices
        return {index: str(name) for name, index in entries.items()}
    return {int(index): _name(entry) for index, entry in entries.items()}


def _name(entry: Any) -> str:
    """ImageNet's index pairs each name with its WordNet id."""
    name = entry[-1] if isinstance(entry, list | tuple) else entry
    return name.decode(errors="replace") if isinstance(name, bytes) else str(name)


def _parse(text: str) -> Any:
    text = text.rstrip()
    if text.lstrip()[:1] in ("[", "{"):
        for read in (json.loads, ast.literal_eval):
            try:
                return read(text.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    lines = [line.strip() for line in text.splitlines()]
    if len(lines) == 1:
        return [name.strip() for name in next(csv.reader(lines, skipinitialspace=True))]
    numbered = [_NUMBERED.fullmatch(line) for line in lines if line]
    # The first line may be a table's header.
    rows = [row for row in numbered if row]
    if len(rows) > 1 and all(numbered[1:]) and int(rows[0][1]) <= 1:
        return {row[1]: row[2].strip('"') for row in rows}
    return lines
