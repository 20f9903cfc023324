"""Writes ONNX. Only these functions import the packages of the `onnx` extra, so that all else works without them."""

from pathlib import Path

from graphwidget.errors import needs_package
from graphwidget.export.comparison import Comparison
from graphwidget.model.model import Model
from graphwidget.onnx import EXTRA


def write_onnx(model: Model, path: Path, overwrite: bool) -> None:
    with needs_package(EXTRA, "ONNX"):
        from graphwidget.export.onnx.saving import save
    save(model, path, overwrite)


def compare_onnx(model: Model, path: Path) -> Comparison:
    from graphwidget.export.onnx.comparing import compare

    return compare(model, path)
