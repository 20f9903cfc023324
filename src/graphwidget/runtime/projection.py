"""Multiplies all the steps of a sequence by a recurrent layer's input weights at once, and not in each iteration."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.ops.binding import Binding
from graphwidget.ops.control.tensor_lists import TensorList
from graphwidget.ops.matrix.products import matmul, multiply
from graphwidget.runtime.instructions import Instruction, Loop
from graphwidget.runtime.steady import MAX_KEPT_BYTES

_MOST_PRODUCTS = 8


def project_sequences(items: list[Instruction | Loop], fixed: set[int], arguments: Sequence[int]) -> None:
    """Replaces each product of steady weights and an element of a list that a loop's body is passed."""
    elements: dict[int, Sequence[int]] = {}
    for position, item in enumerate(items):
        if isinstance(item, Loop) or not item.is_pure or item.to_read:
            continue
        body, caller = item.task.instance.body, item.task.instance.caller
        if item.task.op == "TensorListGetItem" and item.inputs[0] in arguments:
            if caller and caller[0].body.ops[caller[1]] in kinds.WHILE:
                elements[item.outputs[0]] = item.inputs[:2]
        elif item.task.op == "MatMul" and item.inputs[0] in elements and item.inputs[1] in fixed:
            attrs = body.current_attrs(item.task.node)
            if not (attrs["transpose_a"] or attrs["transpose_b"]):
                inputs = [*item.inputs, *elements[item.inputs[0]]]
                # Its result is a view of the whole product, so nothing may write over it.
                items[position] = replace(item, kernel=Binding(_product), inputs=inputs, is_pure=False)


def _product(element: Array, weights: Array, sequence: TensorList, index: Array) -> Any:
    if sequence.products is None:
        sequence.products = {}
    if (known := sequence.products.get(id(weights))) is None:
        whole = sequence.whole
        fits = whole is not None and element.ndim == weights.ndim == 2 and element.shape[1] == len(weights)
        if whole is None or not fits or whole[..., :1].nbytes * weights.shape[1] > MAX_KEPT_BYTES:
            return matmul(element, weights, transpose_a=False, transpose_b=False)
        if len(sequence.products) == _MOST_PRODUCTS:  # the loop's caller keeps changing the weights
            sequence.products.clear()
        known = sequence.products[id(weights)] = weights, multiply(whole, weights)
    return known[1][index.item()]
