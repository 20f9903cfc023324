"""Runs a written file in onnxruntime beside the built-in engine."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError, needs_package
from graphwidget.export.comparison import Comparison
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.onnx import EXTRA
from graphwidget.onnx.terminals import example_feeds, terminals

_TOLERANCE = 1e-3
"""Of an output's largest value. Rounding in float32 stays well below it."""


def compare(model: Model, path: Path) -> Comparison:
    """The file is already written, so a failure here is a warning."""
    (inputs, outputs), feeds = terminals(model), example_feeds(model)
    try:
        ours = Runner(model).run(list(outputs.values()), feeds)
        theirs = run_file(path, {name: feeds[tensor] for name, tensor in inputs.items()})
    except GraphError as error:
        return Comparison(warning=f"{path.name} could not be tried on made-up inputs. {error}")
    largest, differing = 0.0, []
    for name, mine, other in zip(outputs, map(np.asarray, ours), theirs, strict=True):
        difference, scale = _difference(mine, other)
        largest = max(largest, difference)
        differing += [f'"{name}"'] * (difference > _TOLERANCE * scale)
    summary = f"ran it in onnxruntime on made-up inputs, with a largest difference of {largest:.2g}"
    warning = f"onnxruntime and the built-in engine disagree on {', '.join(differing)}. Unless it is random, check it."
    return Comparison(summary, largest if np.isfinite(largest) else None, warning if differing else "")


def _difference(ours: Array, theirs: Array) -> tuple[float, float]:
    """With the size of the values, which is 0 for those that must be equal."""
    if ours.shape != theirs.shape or ours.dtype == object:
        return (0 if np.array_equal(ours, theirs) else np.inf), 0
    is_exact, ours, theirs = ours.dtype.kind in "biu", ours.astype(float), theirs.astype(float)
    apart = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    gaps = np.abs(ours[apart] - theirs[apart])
    scale = 0 if is_exact else np.abs(ours[np.isfinite(ours)]).max(initial=_TOLERANCE)
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0)), float(scale)


def run_file(path: Path, feeds: Mapping[str, Array]) -> list[Array]:
    with needs_package(EXTRA, "running ONNX"):
        from graphwidget.onnx.running import OnnxSession
    return OnnxSession(path).run(feeds)
