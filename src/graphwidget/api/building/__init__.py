"""`gw.Builder`. Users hold what `builder.py` and `handles.py` define, and the other files work on a `Writer`."""

from graphwidget.api.building.builder import Builder

__all__ = ["Builder"]
