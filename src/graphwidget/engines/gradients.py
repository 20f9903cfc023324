"""Runs gradients on a session's state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphwidget.engines.protocol import require
from graphwidget.engines.runner import Runner
from graphwidget.model.dtypes import Array
from graphwidget.model.paths import tensor_path
from graphwidget.model.tensors import Shape
from graphwidget.ops.control.flow import common_shape
from graphwidget.rewrite.gradients.derived import Differentiated, differentiate
from graphwidget.runtime.feeds import Feed
from graphwidget.runtime.pruning import element_named

_MOST_KEPT = 4
"""Each holds a copy of the graph, with the weights of a frozen one."""


@dataclass(frozen=True)
class _Backward:
    shapes: Mapping[str, Shape]
    """What the fed values must fit. Known sizes spare a gradient the nodes that would measure them."""
    graph: Differentiated
    runner: Runner


def run_gradients(
    runner: Runner, of: str, to: Sequence[str], feeds: Mapping[str, Any], weights: Array | None = None
) -> list[Array | None]:
    """`weights` multiplies `of` before it is summed, so one graph serves for the score of any class."""
    model = runner.model
    model.refuse_tflite("differentiated. Take the gradient in the model that it was converted from")
    require(runner.engine, "gradients", "computes gradients")
    key = (of, tuple(to), tuple(feeds), weights is None)
    with runner.lock:
        kept: dict[object, _Backward] = runner.derived
        backward = kept.get(key)
        if backward is None and (error := runner.requirements([tensor_path(model, of)], list(feeds)).error):
            raise error
        values = {path: Feed(element_named(model, path)).convert(value) for path, value in feeds.items()}
        values = {path: each if isinstance(each, np.ndarray) else each.value for path, each in values.items()}
        # A size that has differed once is left open from then on, so varying batches build the graph only twice.
        shapes = {
            path: common_shape([value.shape, backward.shapes[path] if backward else value.shape])
            for path, value in values.items()
        }
        if backward is None or shapes != backward.shapes:
            graph = differentiate(model, of, to, shapes, weights is not None, runner.custom_ops)
            backward = _Backward(shapes, graph, runner.sharing_state(graph.model))
        kept.pop(key, None)
        kept[key] = backward
        if len(kept) > _MOST_KEPT:
            del kept[next(iter(kept))]
        fed = {tensor: value for path, value in values.items() for tensor in backward.graph.feeds[path]}
        fed |= {backward.graph.weights: weights} if backward.graph.weights else {}
        return runner.run_extended(backward.runner, backward.graph.gradients, fed)
