"""Cuts a part out of a model, and freezes or renames it."""

from graphwidget.rewrite.cutting import cut

__all__ = ["cut"]
