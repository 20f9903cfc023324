"""A convolution's stored weights as pictures."""

import numpy as np

from graphwidget.model.paths import find_node
from graphwidget.model.quantization import real_numbers
from graphwidget.view.panels.gallery import GalleryPlace, GalleryReply, kernels
from graphwidget.view.panels.variables import ValueSource, read_stored
from graphwidget.view.protocol import request
from graphwidget.view.view import View

_LARGEST_WINDOW = 32


class KernelsQuery(GalleryPlace):
    source: ValueSource
    name: str


@request("kernels", slow=True)
def stored_kernels(view: View, query: KernelsQuery) -> GalleryReply:
    value, _ = read_stored(view.model, query["source"], query["name"])
    if value.ndim != 4 or not value.size or value.dtype.kind not in "fiu":
        return {"gallery": None}
    if view.model.tflite and query["source"] == "node":
        instance, node, _ = find_node(view.model, query["name"])
        value = real_numbers(view.model, instance.body, node, 0, value)
    filters = value if view.model.tflite else np.moveaxis(value, -1, 0)
    if len(filters) == 1:  # a depthwise kernel has one for each input
        filters = filters.swapaxes(0, -1)
    height, width = filters.shape[1:3]
    is_window = height * width > 1 and max(height, width) <= _LARGEST_WINDOW
    return {"gallery": kernels(filters, query) if is_window else None}
