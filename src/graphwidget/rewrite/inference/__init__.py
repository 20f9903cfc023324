"""Makes a graph for inference, in small passes that each keep its values."""

from graphwidget.rewrite.inference.pipeline import for_inference, is_for_inference

__all__ = ["for_inference", "is_for_inference"]
