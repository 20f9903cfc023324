"""How far each weight moved."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from graphwidget.analysis.diff.attrs import unequal
from graphwidget.analysis.diff.nodes import ABSENT, Difference
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.constants import real_value, stored_constants, stored_key
from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.model import Model
from graphwidget.model.object_graph import OBJECT_GRAPH_KEY, slot_owner_key
from graphwidget.model.paths import find_node, split_path
from graphwidget.model.tensors import shape_text
from graphwidget.schema import protos

_OPTIMIZER_STATE = re.compile(r"^optimizer/|(^|/)beta\d_power(_\d+)?$")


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

    @property
    def text(self) -> str:
        counts = f"{self.moved:,} of {self.size:,} elements"
        if math.isnan(self.max_abs):
            return counts
        share = f", {100 * self.relative:.4g}% of its norm" if math.isfinite(self.relative) else ""
        return f"{counts}, by at most {self.max_abs:.4g}{share}"


def compare_weights(before: Model, after: Model, changed: Iterable[str]) -> tuple[dict[str, Movement], dict[str, str]]:
    """The weights that moved, the largest relative move first, and why others could not be compared.

    Weights are the variables of both models, and those `changed` nodes that are arrays of floats.
    If either has no graph, they are the values that both checkpoints store alike.
    """
    movements, reasons = {}, {}
    is_by_key = _is_by_key(before, after)
    changed = [*changed, *after.derive(stored_constants).values()]
    for name in _shared_keys(before, after) if is_by_key else dict.fromkeys([*after.variables, *changed]):
        try:
            if is_by_key:
                found = _movement(name, before.weights.read(name), after.weights.read(name))
            else:
                found = _move(before, after, name) if _is_weight(before, name) and _is_weight(after, name) else None
            if found:
                movements[name] = found
        except GraphError as error:
            reasons[name] = str(error)
    ranked = sorted(movements, key=lambda name: -np.nan_to_num(movements[name].relative, nan=np.inf, posinf=np.inf))
    return {name: movements[name] for name in ranked}, reasons


def _is_by_key(before: Model, after: Model) -> bool:
    return not (before.body.size and after.body.size)


def _stored_types(model: Model) -> dict[str, str]:
    entries = model.weights.entries.items()
    return {key: f"{each.dtype} {shape_text(each.shape)}" for key, each in entries if key != OBJECT_GRAPH_KEY}


def _shared_keys(before: Model, after: Model) -> list[str]:
    earlier = _stored_types(before)
    return [key for key, text in _stored_types(after).items() if earlier.get(key) == text]


def key_differences(before: Model, after: Model) -> Iterator[Difference]:
    """Stored values that came, went or changed type, where no nodes say so."""
    if _is_by_key(before, after):
        old, new = _stored_types(before), _stored_types(after)
        for key in sorted({*old, *new}):
            if old.get(key) != new.get(key):
                yield Difference(f"checkpoint key {key}", old.get(key, ABSENT), new.get(key, ABSENT))


def is_optimizer_state(model: Model, name: str) -> bool:
    """Of a variable or a key. Without a graph, a slot is known by having its owner's shape and a name under it."""
    if (variable := model.variables.get(name)) is not None:
        is_named_so = _OPTIMIZER_STATE.search(variable.key or name) is not None
        return variable.slot_of is not None or (is_named_so and not variable.trainable)
    if (stored := model.weights.entries.get(name)) is None:
        return False
    owner = model.weights.entries.get(name.rpartition("/")[0])
    return bool(owner == stored or slot_owner_key(name) or _OPTIMIZER_STATE.search(name))


def _is_weight(model: Model, name: str) -> bool:
    if name in model.variables:
        return True
    if _is_in_tflite_buffer(model, name):
        return True
    node = model.body.index.get(name)
    if node is None or model.body.ops[node] not in kinds.CONSTANT:
        return False
    attrs = model.body.attrs(node)
    stored = attrs.proto("value")
    return "float" in str(attrs.get("dtype")) and stored is not None and len(stored.tensor.tensor_shape.dim) > 0


def _is_in_tflite_buffer(model: Model, path: str) -> bool:
    instance, name = split_path(model, path)
    return name in instance.body.index and stored_key(instance.body, instance.body.index[name]) is not None


def _is_never_stored(model: Model, name: str) -> bool:
    return name in model.variables and model.variables[name].key is None and model.variables[name].problem is None


def _value(model: Model, name: str) -> Array:
    if name in model.variables:
        return model.variables[name].value
    instance, node, _ = find_node(model, name)
    return real_value(model, instance.body, node)


def _stored(model: Model, name: str) -> protos.TensorProto:
    return model.body.node_def(model.body.index[name]).attr["value"].tensor


def _move(before: Model, after: Model, name: str) -> Movement | None:
    if _is_never_stored(before, name) and _is_never_stored(after, name):
        return None
    is_in_nodes = not any(name in each.variables or _is_in_tflite_buffer(each, name) for each in (before, after))
    if is_in_nodes and _stored(before, name) == _stored(after, name):
        return None
    return _movement(name, _value(before, name), _value(after, name))


def _movement(name: str, old: Array, new: Array) -> Movement | None:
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
