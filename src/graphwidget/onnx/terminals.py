"""The inputs and outputs of the ONNX file, and made-up values for the inputs."""

import numpy as np

from graphwidget.analysis.endpoints.examples import example_for
from graphwidget.analysis.shapes import shape_of
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.model import Model, editable_copy
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import encode_shape
from graphwidget.rewrite.extraction import FIRST_PRODUCER_WITH_SCALARS
from graphwidget.rewrite.inference.terminals import signed_tensors
from graphwidget.runtime.pruning import GraphElement


def terminals(model: Model) -> tuple[dict[str, str], dict[str, str]]:
    """Each tensor by its name in the file. An output that is named like an input gets a suffix."""
    inputs, outputs = (
        {key if key in signed else tensor: tensor for key, tensor in side.items()}
        for side, signed in zip(signed_tensors(model), model.origin.signed_keys, strict=True)
    )
    return inputs, {name + "/output" * (name in inputs): tensor for name, tensor in outputs.items()}


def example_feeds(model: Model) -> dict[str, Array]:
    random, feeds = np.random.default_rng(0), {}
    for tensor in terminals(model)[0].values():
        example = example_for(model, GraphElement(BodyInstance(model.body), *model.body.find_tensor(tensor)))
        items = random.random(example.sizes) if example.item is None else example.item
        feeds[tensor] = np.full(example.sizes, items, numpy_dtype(example.dtype))
    return feeds


def with_ranks(model: Model) -> tuple[Model, dict[str, int]]:
    """ONNX has no input of unknown rank. Also gives the ranks that had to be guessed."""
    body = model.body
    nodes = {tensor: body.find_tensor(tensor)[0] for tensor in terminals(model)[0].values()}
    unranked = [tensor for tensor, node in nodes.items() if shape_of(model, BodyInstance(body), node, 0) is None]
    if not unranked:
        return model, {}
    feeds, copy = example_feeds(model), editable_copy(model)
    ranks = {tensor: feeds[tensor].ndim for tensor in unranked}
    for tensor, rank in ranks.items():
        copy.graph_def.node[nodes[tensor]].attr["shape"].shape.CopyFrom(encode_shape((None,) * rank))
    copy.graph_def.versions.producer = max(copy.graph_def.versions.producer, FIRST_PRODUCER_WITH_SCALARS)
    return copy, ranks
