"""How each op is written in ONNX, in a file for each family."""

from graphwidget.export.onnx.rules import array, elementwise, indexing, lists, matrix, neural, reductions, tables
from graphwidget.export.onnx.rules.registry import RULES

__all__ = ["RULES", "array", "elementwise", "indexing", "lists", "matrix", "neural", "reductions", "tables"]
