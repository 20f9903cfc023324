"""Computes now what every run would compute alike."""

import math

import numpy as np

from graphwidget.analysis.shapes.inference import Inference
from graphwidget.analysis.shapes.rules import apply_rule, pure_kernel
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.edges import Endpoint
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import decode_tensor
from graphwidget.ops.binding import bind
from graphwidget.ops.registry import Kernel, all_ops
from graphwidget.ops.shapes import Known
from graphwidget.rewrite.inference.draft import Draft

_MOST_NEW_ELEMENTS = 1024
"""Past this, a result that is larger than its inputs is cheaper to compute than to store."""


def fold_constants(draft: Draft) -> int:
    body, count = draft.body, 0
    for node in body.flow_order:
        op, inputs = body.ops[node], body.edges.data_inputs(node)
        if not inputs or op in kinds.NO_CHANGE | kinds.PLACEHOLDER or _kernel(op) is None:
            continue
        sources = [_constant_behind(draft, each) for each in inputs]
        constants = [each for each in sources if each is not None]
        if len(constants) < len(inputs) or (results := _computed(draft, node, constants)) is None:
            continue
        after = draft.awaited(node)
        for (source, _), constant in zip(inputs, constants, strict=True):
            after += draft.awaited(source) if source == constant else [body.names[source]]
        if len(results) == 1:
            draft.define_constant(node, results[0], after)
        elif draft.is_kept(node) or all(port < 0 for port, _ in body.edges.out_of(node)):
            continue
        else:
            for port, value in enumerate(results):
                dtype, name = draft.tensor((node, port)).dtype, f"{body.names[node]}/output_{port}"
                draft.forward((node, port), draft.builder.constant(value, dtype, name=name, after=after).name)
        count += 1
    return count


def _kernel(op: str) -> Kernel | None:
    return all_ops()[op].kernel if op == "Dequantize" else pure_kernel(op)


def _constant_behind(draft: Draft, tensor: Endpoint) -> int | None:
    """A loop's invariant is as good as the constant that enters it. The node may have become one in this pass."""
    body, node = draft.body, tensor[0]
    while body.ops[node] in kinds.IDENTITY or (body.ops[node] in kinds.ENTER and body.attrs(node).get("is_constant")):
        node = body.edges.producers[node][0]
    return node if body.node_def(node).op in kinds.CONSTANT else None


def _computed(draft: Draft, node: int, constants: list[int]) -> list[Array] | None:
    body, kernel = draft.body, _kernel(draft.body.ops[node])
    values = [decode_tensor(body.node_def(each).attr["value"].tensor) for each in constants]
    limit = max(sum(value.size for value in values), _MOST_NEW_ELEMENTS)
    if body.ops[node] == "Dequantize" and values[0].ndim > 1:
        return None  # weights were quantized to keep the file small
    shapes = [known.shape for known in apply_rule(body, node, [Known(each.shape, each) for each in values]) or ()]
    if kernel is None or any(shape and math.prod(size or 1 for size in shape) > limit for shape in shapes):
        return None
    try:
        with np.errstate(all="ignore"):
            results = list(bind(kernel, body, node, None)(values))
    except Exception:  # the run would fail here too, which is for the run to report
        return None
    return results if results and all(isinstance(each, np.ndarray) and each.size <= limit for each in results) else None


def fold_sizes(draft: Draft) -> int:
    """What the shapes of the inputs settle."""
    body = draft.body
    if kinds.SIZE_READ.isdisjoint(body.op_types):
        return 0
    candidates = body.has_op(kinds.SIZE_READ | kinds.SLICE | kinds.GATHER) & draft.unconditional
    nodes = [node for node in np.flatnonzero(candidates).tolist() if body.output_dtypes(node) in (["int32"], ["int64"])]
    frame = Inference(draft.model).frame(BodyInstance(body), nodes)
    known = {node: value for node in nodes if (value := frame.known((node, 0)).value) is not None}
    for node, value in known.items():
        draft.define_constant(node, value, draft.awaited(node))
    return len(known)
