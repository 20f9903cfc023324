"""Attention layers."""

import math
from collections.abc import Sequence
from functools import reduce
from string import ascii_lowercase
from typing import Any

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.layers.activations import masked_softmax
from graphwidget.formats.keras.layers.core import last_size
from graphwidget.formats.keras.use import Unsupported, Use, layer

_PART = {"class_name": "EinsumDense", "config": {}}


def _causal_mask(query: Tensor, value: Tensor) -> Tensor:
    g = query.tracer
    rows, columns = (g.op("Range", 0, g.size(each, 1), 1) for each in (query, value))
    return g.op("ExpandDims", g.op("GreaterEqual", g.op("ExpandDims", rows, 1), columns), 0)


def _all_of(masks: Sequence[Tensor | None]) -> Tensor | None:
    given = [each if each.dtype == "bool" else each.tracer.op("Cast", each, DstT="bool") for each in masks if each]
    return reduce(lambda a, b: a.tracer.op("LogicalAnd", a, b), given) if given else None


def _projection(use: Use, name: str, attribute: str, x: Tensor, taken: int, sizes: Sequence[int | None]) -> Tensor:
    """Maps the last `taken` axes to new ones of those sizes."""
    part = use.part(_PART, attribute, name)
    kept, old, new = (
        ascii_lowercase[start:][:count] for start, count in ((0, x.rank - taken), (10, taken), (20, len(sizes)))
    )
    with use.g.builder.scope(name):
        kernel = part.weight("kernel", *x.dims[-taken:], *sizes)
        y = use.g.op("Einsum", [use.floats(x), kernel], equation=f"{kept}{old},{old}{new}->{kept}{new}")
        return y + part.weight("bias", *sizes) if use.get("use_bias", True) else y


@layer("MultiHeadAttention", "GroupedQueryAttention", kind="attention", keeps_mask=True)
def multi_head_attention(
    use: Use,
    query: Tensor,
    value: Tensor,
    key: Tensor | None = None,
    query_mask: Tensor | None = None,
    value_mask: Tensor | None = None,
    key_mask: Tensor | None = None,
    attention_mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    g, key, is_grouped = use.g, key or value, use.layer.kind.startswith("Grouped")
    use.ignore("query_shape", "key_shape", "value_shape", "softmax_robust_masking")
    use.require(use_gate=False)
    inner = list(range(1, query.rank - 1))
    given_axes = use.get("attention_axes", inner)
    if [axis % query.rank for axis in (given_axes if isinstance(given_axes, list | tuple) else [given_axes])] != inner:
        raise Unsupported("it attends over only some axes")
    heads, depth = (use["num_query_heads"], use["head_dim"]) if is_grouped else (use["num_heads"], use["key_dim"])
    shared = use["num_key_value_heads"] if is_grouped else heads
    sides = [
        (query_mask or use.mask_of(query), 2),
        (value_mask or use.mask_of(value), 1),
        (key_mask or use.mask_of(key), 1),
    ]
    masks = [g.op("ExpandDims", mask, axis) for mask, axis in dict.fromkeys(sides) if mask]
    explicit = attention_mask if isinstance(attention_mask, Tensor | None) else g.constant(attention_mask)
    mask = _all_of([*masks, _causal_mask(query, value) if use_causal_mask else None, explicit])
    q = _projection(use, "query", "query_dense", query, 1, [heads, depth])
    k = _projection(use, "key", "key_dense", key, 1, [shared, depth])
    v = _projection(use, "value", "value_dense", value, 1, [shared, use.get("value_dim", depth)])
    if shared != heads:
        k, v = (g.op("GatherV2", each, [head * shared // heads for head in range(heads)], 2) for each in (k, v))
    asking, asked = "ijk"[: len(inner)], "stu"[: len(inner)]
    scores = g.op(
        "Einsum", [q * (1 / math.sqrt(depth)), k], equation=f"b{asking}hd,b{asked}hd->bh{asking}{asked}", name="scores"
    )
    while mask and mask.rank < scores.rank:
        mask = g.op("ExpandDims", mask, -2 * len(inner) - 1)
    # Where it can, Keras 3 takes a fused op, which spreads a wholly masked row evenly as Keras 2 does.
    is_fused = not (use.get("dropout") or return_attention_scores) and len(inner) == 1
    weights = masked_softmax(scores, mask, list(range(-len(inner), 0)), use.generation == 3 and not is_fused)
    mixed = g.op("Einsum", [weights, v], equation=f"bh{asking}{asked},b{asked}hd->b{asking}hd", name="mixed")
    wanted = use.get("output_shape", last_size(query))
    y = _projection(
        use, "attention_output", "output_dense", mixed, 2, wanted if isinstance(wanted, list | tuple) else [wanted]
    )
    return [use.masked(y, sides[0][0]), weights] if return_attention_scores else use.masked(y, sides[0][0])


@layer("Attention", "AdditiveAttention", kind="attention", keeps_mask=True)
def attention(
    use: Use,
    inputs: Sequence[Tensor],
    mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    g, (query, value, key) = use.g, map(use.floats, [*inputs, inputs[1]][:3])
    query_mask, value_mask, *_ = mask or map(use.mask_of, inputs)
    is_additive = use.layer.kind == "AdditiveAttention"
    scale = use.weight("scale", *[last_size(value)] * is_additive) if use.get("use_scale", is_additive) else None
    if is_additive or use.choice("score_mode", {"dot": False, "concat": True}, "dot"):
        pairs = g.op("ExpandDims", query, -2) + g.op("ExpandDims", key, -3)
        terms = g.op("Tanh", pairs * scale if scale and not is_additive else pairs)
        scores = g.op("Sum", terms * scale if scale and is_additive else terms, -1)
        scores = scores if is_additive else scores * use.weight("concat_score_weight")
    else:
        scores = g.op("BatchMatMulV2", query, key, adj_y=True)
        scores = scores * scale if scale else scores
    is_causal = use_causal_mask or use.get("causal")
    allowed = _all_of(
        [value_mask and g.op("ExpandDims", value_mask, -2), _causal_mask(query, value) if is_causal else None]
    )
    weights = masked_softmax(scores, allowed, -1, zeroes_masked=False)
    y = weights @ value
    y = use.masked(y * g.op("Cast", g.op("ExpandDims", query_mask, -1), DstT=y.dtype) if query_mask else y, query_mask)
    return [y, weights] if return_attention_scores else y
