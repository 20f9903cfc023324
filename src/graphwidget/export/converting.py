"""The step from a model as it was loaded to what a format should hold of it."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphwidget.engines.runner import evaluator
from graphwidget.export.table import Format
from graphwidget.model.model import Model
from graphwidget.rewrite import cut
from graphwidget.rewrite.inference import for_inference


def prepared(
    model: Model, chosen: Format, outputs: Sequence[str], inputs: Sequence[str], fix: Mapping[str, Any]
) -> Model:
    """Weights stay as they were trained, so they are at most cut down to those that the outputs need."""
    if chosen.holds_graph:
        return for_inference(model, outputs or None, inputs, fix, evaluator, must_fit=not chosen.holds_large_weights)
    return cut(model, outputs, inputs, evaluator) if outputs or inputs else model


def preparing_code(chosen: Format, outputs: Sequence[str]) -> str:
    """The same in the public methods, given each output as a literal."""
    listed = outputs[0] if len(outputs) == 1 else f"[{', '.join(outputs)}]" if outputs else ""
    return f".for_inference({listed})" if chosen.holds_graph else listed and f".subgraph({listed})"
