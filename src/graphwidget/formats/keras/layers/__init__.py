"""One function for each layer. `use.py` gives the contract."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from graphwidget.formats.keras.config import Layer
from graphwidget.formats.keras.use import LAYERS, Entry, Unsupported

OPERATION = "(operation)"


@cache
def all_layers() -> Mapping[str, Entry]:
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return LAYERS


def find_entry(layer: Layer) -> Entry:
    if layer.kind == "Lambda":
        raise Unsupported("it holds Python code, which is never run")
    if layer.is_custom:
        raise Unsupported("it is a custom layer")
    if (entry := all_layers().get(OPERATION if layer.is_operation else layer.kind)) is None:
        raise Unsupported("its class is custom, or not covered")
    return entry
