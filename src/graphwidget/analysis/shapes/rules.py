"""What one ordinary node's outputs are, given its inputs: its shape rule, and its kernel for small constants."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from graphwidget.analysis.shapes.containers import follow_elements
from graphwidget.analysis.shapes.knowledge import UNKNOWN
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import MAX_OUTPUTS, Body
from graphwidget.model.dtypes import numpy_dtype
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.tensors import decode_shape, decode_tensor
from graphwidget.ops.binding import bind, kernel_keywords
from graphwidget.ops.registry import Kernel, Op, all_ops
from graphwidget.ops.shapes import Known, Site, element_count
from graphwidget.schema import protos

MAX_FOLDED_ELEMENTS = 256
"""Shape arithmetic is far smaller than this, and weights are not worth decoding."""

_FOLDED_FAMILIES = ("scalar", "array", "matrix")


def infer_node(body: Body, node: int, inputs: Sequence[Known]) -> list[Known]:
    op = body.ops[node]
    if op in kinds.CONSTANT:
        return [known_constant(body.node_def(node).attr.get("value"))]
    if op in kinds.REQUIRED_PLACEHOLDER:
        return [Known(body.declared_shape(node))]
    outputs = apply_rule(body, node, inputs)
    if outputs is None:
        return []
    if inputs and all(known.value is not None for known in inputs):
        return _fold(body, node, inputs, outputs) or outputs
    return outputs


def apply_rule(body: Body, node: int, inputs: Sequence[Known]) -> list[Known] | None:
    """None if the op has no rule, or the rule cannot make sense of the inputs."""
    entry = all_ops().get(body.ops[node])
    if entry is None or entry.shape is None:
        return None
    if len(dtypes := body.output_dtypes(node)) == MAX_OUTPUTS:
        return None
    try:
        return rule_outputs(entry, Site(inputs, body.current_attrs(node), len(dtypes)), dtypes)
    except Exception:  # a file can hold any attrs and inputs, and viewing it must not fail
        return None


def rule_outputs(entry: Op, site: Site, dtypes: Sequence[str | None]) -> list[Known]:
    """Raises what the op's rule raises."""
    claims = entry.shape(site) if entry.shape else []
    outputs = [_checked(claim, dtype) for claim, dtype in zip(claims, dtypes, strict=False)]
    if entry.name in kinds.CONTAINER:
        follow_elements(entry.name, site.inputs, outputs)
    return outputs


def _checked(claim: Known | Sequence[int | None] | None, dtype: str | None) -> Known:
    known = claim if isinstance(claim, Known) else Known(None if claim is None else tuple(claim))
    if known.shape and not all(size is None or (type(size) is int and size >= 0) for size in known.shape):
        shape = tuple(None if size is None or size < 0 else int(size) for size in known.shape)
        return Known(shape, holds=known.holds)
    items = known.items
    if items is None or known.value is not None or None in items or dtype not in ("int32", "int64"):
        return known
    if known.shape is None or element_count(known.shape) != len(items):
        return known
    value = np.array(items).astype(numpy_dtype(dtype))
    return Known(known.shape, value.reshape([size or 0 for size in known.shape]))


def known_constant(stored: protos.AttrValue | None) -> Known:
    if stored is None or not stored.HasField("tensor"):
        return UNKNOWN
    known = Known(decode_shape(stored.tensor.tensor_shape))
    try:
        return Known(known.shape, decode_tensor(stored.tensor)) if _is_small(known) else known
    except (GraphError, ValueError):
        return known


def _is_small(known: Known) -> bool:
    shape = known.shape
    return shape is not None and None not in shape and math.prod(size or 1 for size in shape) <= MAX_FOLDED_ELEMENTS


@cache
def pure_kernel(op: str) -> Kernel | None:
    entry, op_def = all_ops().get(op), catalogue_op_def(op)
    if entry is None or entry.kernel is None or op_def is None or entry.family not in _FOLDED_FAMILIES:
        return None
    impure = op_def.is_stateful or "Random" in op or "context" in kernel_keywords(entry.kernel).named
    return None if impure else entry.kernel


def _fold(body: Body, node: int, inputs: Sequence[Known], outputs: Sequence[Known]) -> list[Known] | None:
    op = body.ops[node]
    kernel = pure_kernel(op)
    if kernel is None or all(known.value is not None for known in outputs):
        return None
    if op not in kinds.BOUNDED_BY_INPUTS and not all(map(_is_small, outputs)):
        return None
    try:
        with np.errstate(all="ignore"):
            values = bind(kernel, body, node, None)([known.value for known in inputs])
        return [Known(value.shape, value) for value in values]
    except Exception:  # the run would fail here too, which is for the run to report
        return None
