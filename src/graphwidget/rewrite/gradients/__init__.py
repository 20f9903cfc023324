"""Adds a backward pass to a graph."""

from graphwidget.rewrite.gradients.adding import add_gradients
from graphwidget.rewrite.gradients.derived import differentiate, drop_stored_shapes

__all__ = ["add_gradients", "differentiate", "drop_stored_shapes"]
