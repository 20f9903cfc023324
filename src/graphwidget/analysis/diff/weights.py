"""How far each weight moved."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphwidget.analysis.diff.attrs import unequal
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_modest_tensor, shape_text
from graphwidget.schema import protos


@dataclass(frozen=True)
class Movement:
    """The distances are NaN for strings, and where a value became or stopped being NaN."""

    max_abs: float
    """The largest change of one element."""
    distance: float
    """The Euclidean norm of the change."""
    relative: float
    """That norm over the norm of the earlier value."""
    moved: int
    """How many elements differ."""
    size: int


def compare_weights(before: Model, after: Model, changed: Iterable[str]) -> tuple[dict[str, Movement], dict[str, str]]:
    """The weights that moved, the largest relative move first, and why others could not be compared.

    Weights are the variables of both models, and those `changed` nodes that are arrays of floats.
    """
    movements, reasons = {}, {}
    for name in dict.fromkeys([*after.variables, *changed]):
        try:
            if _is_weight(before, name) and _is_weight(after, name) and (found := _move(before, after, name)):
                movements[name] = found
        except GraphError as error:
            reasons[name] = str(error)
    ranked = sorted(movements, key=lambda name: -np.nan_to_num(movements[name].relative, nan=np.inf, posinf=np.inf))
    return {name: movements[name] for name in ranked}, reasons


def _is_weight(model: Model, name: str) -> bool:
    if name in model.variables:
        return True
    node = model.body.index.get(name)
    if node is None or model.body.ops[node] not in kinds.CONSTANT:
        return False
    attrs = model.body.attrs(node)
    stored = attrs.proto("value")
    return "float" in str(attrs.get("dtype")) and stored is not None and len(stored.tensor.tensor_shape.dim) > 0


def _is_never_stored(model: Model, name: str) -> bool:
    return name in model.variables and model.variables[name].key is None and model.variables[name].problem is None


def _value(model: Model, name: str) -> Array:
    if name in model.variables:
        return model.variables[name].value
    return decode_modest_tensor(_stored(model, name))


def _stored(model: Model, name: str) -> protos.TensorProto:
    return model.body.node_def(model.body.index[name]).attr["value"].tensor


def _move(before: Model, after: Model, name: str) -> Movement | None:
    if _is_never_stored(before, name) and _is_never_stored(after, name):
        return None
    if name not in before.variables and name not in after.variables and _stored(before, name) == _stored(after, name):
        return None
    old, new = _value(before, name), _value(after, name)
    if old.shape != new.shape or (old.dtype == object) != (new.dtype == object):
        described = [f"{dtype_of(value)} {shape_text(value.shape)}" for value in (old, new)]
        raise GraphError(f'"{name}" was {described[0]} and is now {described[1]}.')
    if old.dtype != new.dtype:
        old, new = _widened(old), _widened(new)
    differs = unequal(old, new)
    if not (moved := int(np.count_nonzero(differs))):
        return None
    if old.dtype == object:
        return Movement(np.nan, np.nan, np.nan, moved, old.size)
    with np.errstate(all="ignore"):
        change = np.abs(_widened(new[differs]) - _widened(old[differs]))
        distance = np.linalg.norm(change)
        relative = distance / np.linalg.norm(_widened(old).ravel())
    return Movement(float(change.max()), float(distance), float(relative), moved, old.size)


def _widened(values: Array) -> Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)
