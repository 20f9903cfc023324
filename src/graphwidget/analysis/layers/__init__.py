"""A model as its layers."""

from graphwidget.analysis.layers.table import Layer, LayerTable, find_layers

__all__ = ["Layer", "LayerTable", "find_layers"]
