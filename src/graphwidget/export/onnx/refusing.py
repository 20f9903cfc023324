"""Names all that cannot be written, and looks for the largest part of the graph that can."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from graphwidget.engines.runner import evaluator
from graphwidget.errors import GraphError
from graphwidget.export.onnx.terminals import terminals
from graphwidget.export.onnx.translation import Refusal
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint, Mask
from graphwidget.model.model import Model
from graphwidget.rewrite.cautions import some_names
from graphwidget.rewrite.inference import for_inference


def refusal_message(model: Model, refusals: Sequence[Refusal], converts: Callable[[Model], bool]) -> str:
    paths: dict[str, dict[str, None]] = defaultdict(dict)
    for each in refusals:
        paths[f"{each.instance.body.ops[each.node]} {each.reason}".strip()][each.instance.path(each.node)] = None
    listed = "; ".join(f"{what} (at {some_names(paths[what])})" for what in sorted(paths))
    return f"Cannot write {model.origin.label} as ONNX, because of {listed}. {_advice(model, refusals, converts)}"


def _advice(model: Model, refusals: Sequence[Refusal], converts: Callable[[Model], bool]) -> str:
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
            if not converts(part):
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
