"""Removes dropout, which is a random mask together with the scaling that makes up for it."""

import numpy as np

from graphwidget.analysis.endpoints.dropout import dropout_settings
from graphwidget.model import kinds
from graphwidget.model.edges import Endpoint
from graphwidget.rewrite.inference.draft import Draft

_TOLERANCE = 1e-2  # half precision rounds the rate and the scale apart


def remove_dropout(draft: Draft, only_idle: bool = False) -> int:
    """A mask with no such scaling may be meant, and stays. `only_idle` also spares those that drop something."""
    body, count = draft.body, 0
    for mask, setting, neutral in dropout_settings(body):
        if (value := draft.value(setting)) is None or value.size != 1:
            continue
        keep = float(value.item()) if neutral else 1 - float(value.item())
        if only_idle and keep != 1:
            continue
        for node, masked in _applications(draft, mask):
            if (original := _unscaled(draft, masked, keep)) is not None:
                draft.define(node, "Identity", [draft.tensor(original)])
                count += 1
    return count


def _applications(draft: Draft, mask: int) -> list[tuple[int, Endpoint]]:
    """Each node that applies the mask, and the tensor that it is applied to."""
    body, forms, found = draft.body, [mask], []
    for form in forms:
        for user in body.edges.consumers[form]:
            op, inputs = body.ops[user], body.edges.data_inputs(user)
            if op == "Floor" or op in kinds.IDENTITY | {"Cast"}:
                forms.append(user)
            elif op == "Mul" and (form, 0) in inputs:
                found.append((user, inputs[1 - inputs.index((form, 0))]))
            elif op in kinds.SELECT and inputs[0] == (form, 0):
                filler = draft.value(inputs[2])
                if body.ops[inputs[2][0]] == "ZerosLike" or (filler is not None and not filler.any()):
                    found.append((user, inputs[1]))
    return found


def _unscaled(draft: Draft, tensor: Endpoint, keep: float) -> Endpoint | None:
    op, inputs = draft.body.ops[tensor[0]], draft.body.edges.data_inputs(tensor[0])
    for position in (1, 0) if op == "Mul" else (1,) if op in kinds.SCALE else ():
        factor = draft.value(inputs[position])
        if factor is not None and factor.size == 1:
            scale = float(factor.item())
            if np.isclose(scale * keep, 1, _TOLERANCE) if op == "Mul" else np.isclose(scale, keep, _TOLERANCE):
                return inputs[1 - position]
    return None
