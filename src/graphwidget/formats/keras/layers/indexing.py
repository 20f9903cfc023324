"""Python's `x[...]` as one StridedSlice."""

from typing import Any

from graphwidget.build.tracing import Size, Tensor, Tracer
from graphwidget.formats.keras.use import Unsupported

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def get_item(g: Tracer, x: Tensor, key: Any) -> Tensor:
    if isinstance(key, Tensor) and key.shape != ():
        raise Unsupported("indexing by a tensor is not covered")
    masks: dict[str, Any] = dict.fromkeys(_MASKS, 0)
    bounds: list[tuple[Size, Size, Size]] = []
    for axis, item in enumerate(key if isinstance(key, list | tuple) else [key]):
        if isinstance(item, dict):  # as Keras 2 stores a slice
            item = slice(item["start"], item["stop"], item["step"])
        if isinstance(item, slice):
            bounds.append((item.start or 0, item.stop or 0, item.step or 1))
            flags = ["begin_mask"] * (item.start is None) + ["end_mask"] * (item.stop is None)
        elif item is None or item is ...:
            bounds.append((0, 0, 1))
            flags = ["new_axis_mask" if item is None else "ellipsis_mask"]
        else:
            bounds.append((item, item + 1, 1))
            flags = ["shrink_axis_mask"]
        for flag in flags:
            masks[flag] |= 1 << axis
    return g.op("StridedSlice", x, *map(g.vector, zip(*bounds, strict=True)), **masks)
