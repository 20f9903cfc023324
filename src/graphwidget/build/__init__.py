"""The one place that writes NodeDefs."""

from graphwidget.build.builder import Built, NodeBuilder, constant_attrs
from graphwidget.build.inputs import Output
from graphwidget.build.names import UniqueNames

__all__ = ["Built", "NodeBuilder", "Output", "UniqueNames", "constant_attrs"]
