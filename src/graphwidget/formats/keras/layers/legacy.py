"""Layers that Keras 3 dropped."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from google.protobuf import json_format

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.config import leaves
from graphwidget.formats.keras.layers.activations import activate
from graphwidget.formats.keras.layers.windows import channels_last, is_channels_first, ranks
from graphwidget.formats.keras.use import Unsupported, Use, layer
from graphwidget.model.attrs import Attrs
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.schema import protos


@layer("TensorFlowOpLayer", kind="operation")
def stored_node(use: Use, inputs: Any) -> Tensor | list[Tensor]:
    """Up to TensorFlow 2.3, an op outside any layer was saved as its NodeDef, with its constant inputs beside it."""
    try:
        node_def = json_format.ParseDict(use["node_def"], protos.NodeDef(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise Unsupported(f"its NodeDef cannot be read ({error})") from None
    if (op_def := catalogue_op_def(node_def.op)) is None:
        raise Unsupported(f"its op, {node_def.op}, is not known")
    attrs, given = Attrs(node_def.name, node_def.attr, op_def.defaults), list(leaves(inputs))
    dtypes = [dtype for arg in op_def.input_arg for dtype in arg.dtypes(attrs)]
    for position, value in sorted((int(key), value) for key, value in use.get("constants", {}).items()):
        given.insert(position, use.g.constant(np.asarray(value), dtypes[position]))
    flat = iter(given)
    grouped = [
        list(islice(flat, len(arg.dtypes(attrs)))) if arg.is_list else next(flat, None) for arg in op_def.input_arg
    ]
    results = use.g.ops(node_def.op, *grouped, **{key: attrs[key] for key in node_def.attr if key in op_def.attrs})
    return results if len(results) > 1 else results[0]


@layer("AddLoss", "AddMetric", kind="identity")
def training_record(use: Use, x: Tensor) -> Tensor:
    use.ignore("unconditional", "aggregation", "metric_name")
    return use.g.op("Identity", x)


@layer(*ranks("LocallyConnected{}D", 1, 2), kind="convolution")
def locally_connected(use: Use, x: Tensor) -> Tensor:
    use.require(implementation=1, padding="valid")
    if is_channels_first(use):
        raise Unsupported("its channels are first")

    def compute(x: Tensor) -> Tensor:
        g, filters, extra = use.g, use["filters"], [1] * (4 - x.rank)
        sides, strides = (use.each_axis(key, x.rank - 2, 1) for key in ("kernel_size", "strides"))
        counts = _window_counts(x.dims[1:-1], sides, strides)
        sizes = {"ksizes": [1, *extra, *sides, 1], "strides": [1, *extra, *strides, 1], "rates": [1] * 4}
        image = g.op("ExpandDims", x, 1) if extra else x
        patches = g.op("ExtractImagePatches", image, padding="VALID", name=None, **sizes)
        width = math.prod(sides) * (x.dims[-1] or 0)
        kernel = use.weight("kernel", math.prod(counts), width, filters)
        y = g.op("Einsum", [g.reshape(patches, [-1, math.prod(counts), width]), kernel], equation="bpi,pio->bpo")
        y = g.reshape(y, [-1, *counts, filters])
        return y + use.weight("bias", *counts, filters) if use.get("use_bias", True) else y

    return activate(use, channels_last(use, use.floats(x), compute))


def _window_counts(sizes: Sequence[int | None], sides: Sequence[int], strides: Sequence[int]) -> list[int]:
    if None in sizes:
        raise Unsupported("the size of its input is not known")
    return [((size or 0) - side) // stride + 1 for size, side, stride in zip(sizes, sides, strides, strict=True)]
