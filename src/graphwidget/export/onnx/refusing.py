"""Looks for the largest part of a refused graph that can be written."""

from collections.abc import Sequence

import numpy as np

from graphwidget.engines.runner import evaluator
from graphwidget.errors import GraphError
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint, Mask
from graphwidget.model.model import Model
from graphwidget.onnx.assembling import translate
from graphwidget.onnx.terminals import terminals, with_ranks
from graphwidget.onnx.translation import Refusal
from graphwidget.rewrite.inference import for_inference


def nearest_cut(model: Model, refusals: Sequence[Refusal]) -> str:
    body = model.body
    inputs, outputs = ([body.find_tensor(name) for name in side.values()] for side in terminals(model))
    refused = [_outermost(each) for each in refusals]
    before, after = body.edges.producers.reach(refused), body.edges.consumers.reach(refused)
    fed = body.edges.consumers.reach(node for node, _ in inputs)
    cuts = [
        (
            np.sum(fed & ~after),
            [*(each for each in outputs if not after[each[0]]), *_crossing(body, fed & ~after, after)],
            [],
        ),
        (
            np.sum(after & ~before),
            [each for each in outputs if not before[each[0]]],
            _crossing(body, before & after, ~before),
        ),
    ]
    for _, ends, starts in sorted(cuts, key=lambda cut: -int(cut[0])):
        ends = [each for each in dict.fromkeys(ends) if each not in inputs]
        try:
            part = for_inference(model, [*map(body.tensor_name, ends)], [*map(body.tensor_name, starts)], {}, evaluator)
            part = with_ranks(part)[0]
            if translate(part, *terminals(part)).refusals:
                continue
        except GraphError:
            continue
        results, given = ([_source_name(body, each) for each in side] for side in (ends, starts))
        arguments = f"{results}, {given}" if given else f"{results}"
        return f"This part converts: `graph.for_inference({arguments})`, or those outputs as -o and inputs as -i."
    return "Choose other outputs or inputs with `for_inference`."


def _outermost(refusal: Refusal) -> int:
    calls = [each.caller[1] for each in refusal.instance.with_callers() if each.caller]
    return calls[-1] if calls else refusal.node


def _crossing(body: Body, sources: Mask, users: Mask) -> list[Endpoint]:
    tensors = (each for node in np.flatnonzero(users).tolist() for each in body.edges.data_inputs(node))
    return [each for each in dict.fromkeys(tensors) if sources[each[0]]]


def _source_name(body: Body, tensor: Endpoint) -> str:
    """A node that was written out of a function has its old path in both graphs."""
    paths = body.node_def(tensor[0]).experimental_debug_info.original_node_names
    return f"{paths[0]}:{tensor[1]}" if paths and ":" in paths[0] else body.tensor_name(tensor)
