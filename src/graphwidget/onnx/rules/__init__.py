"""How each op is written in ONNX, in a file for each family."""

import pkgutil
from importlib import import_module

from graphwidget.onnx.rules.registry import RULES

for _family in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")

__all__ = ["RULES"]
