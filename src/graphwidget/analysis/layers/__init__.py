"""A model as its layers."""

from graphwidget.analysis.layers.preprocessing import describe_preprocessing
from graphwidget.analysis.layers.table import Layer, LayerTable, find_layers

__all__ = ["Layer", "LayerTable", "describe_preprocessing", "find_layers"]
