"""Writes a model in each of the formats that it can leave in."""

from graphwidget.export.table import FORMATS, Format, choose_format, save_model

__all__ = ["FORMATS", "Format", "choose_format", "save_model"]
