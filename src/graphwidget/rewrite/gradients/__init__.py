"""Adds a backward pass to a graph."""

from graphwidget.rewrite.gradients.adding import add_gradients

__all__ = ["add_gradients"]
