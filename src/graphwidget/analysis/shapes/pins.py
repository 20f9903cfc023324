"""Fixing dimensions that a graph leaves open."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from graphwidget.analysis.shapes.inference import Inference, shape_of
from graphwidget.analysis.shapes.knowledge import compatible
from graphwidget.analysis.shapes.rules import apply_rule
from graphwidget.errors import GraphError
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, split_path
from graphwidget.model.tensors import Shape, shape_text

_MAX_SIZE = 2**63 - 1
_SHARED_INDEXES = ("op_defs", "body", "functions", "variables", "provenance")


def pin_shapes(model: Model, shapes: Mapping[str, Any]) -> Model:
    """The model with those tensors' shapes fixed. A tensor's new pin replaces its old one, and None removes it."""
    tensors, pins = {}, {}
    for name, shape in shapes.items():
        instance, rest = split_path(model, name)
        node, port = instance.body.find_tensor(rest)
        path = f"{instance.path(node)}:{port}"
        tensors[path], pins[path] = (instance, node, port), read_shape(path, shape)
    kept = {path: shape for path, shape in model.pinned_shapes.items() if path not in pins}
    before = model if len(kept) == len(model.pinned_shapes) else _with_pins(model, kept)
    pins = {path: shape for path, shape in pins.items() if shape is not None}
    for path, shape in pins.items():
        _check_fit(path, shape, shape_of(before, *tensors[path]))
    pinned = _with_pins(model, kept | pins)
    for path in pins:
        _check_consumers(before, pinned, *tensors[path])
    return pinned


def read_shape(path: str, shape: Any) -> Shape:
    """Takes None or -1 for a dimension that stays open."""
    if shape is None:
        return None
    try:
        if not isinstance(shape, Iterable) or isinstance(shape, str | bytes | Mapping | set):
            raise TypeError
        sizes = [-1 if size is None else operator.index(size) for size in shape]
        if not all(-1 <= size <= _MAX_SIZE for size in sizes):
            raise ValueError
    except (TypeError, ValueError):
        raise GraphError(
            f'Cannot pin "{path}" to {shape!r}. Give a whole number or None for each dimension, as in (1, None, 3).'
        ) from None
    return tuple(None if size < 0 else size for size in sizes)


def _with_pins(model: Model, pins: Mapping[str, Shape]) -> Model:
    pinned = dataclasses.replace(model, pinned_shapes=pins)
    vars(pinned).update({name: getattr(model, name) for name in _SHARED_INDEXES})
    return pinned


def _check_fit(path: str, pin: Shape, inferred: Shape) -> None:
    if not compatible(pin, inferred):
        raise GraphError(
            f'Cannot pin "{path}" to {shape_text(pin)}: the graph gives it the shape {shape_text(inferred)}. '
            "Only unknown dimensions can be pinned."
        )


def _check_consumers(before: Model, after: Model, instance: BodyInstance, node: int, port: int) -> None:
    """Refuses a pin that a node which takes the tensor cannot work with."""
    body = instance.body
    users = [user for used, user in body.edges.out_of(node) if used == port]
    old, new = (model.derive(Inference).frame(instance, users) for model in (before, after))
    for user in users:
        if apply_rule(body, user, new.inputs(user)) is None and apply_rule(body, user, old.inputs(user)) is not None:
            given = " and ".join(shape_text(known.shape) for known in new.inputs(user))
            raise GraphError(
                f'Cannot pin "{instance.path(node)}:{port}" to {shape_text(new.known((node, port)).shape)}: '
                f'"{instance.path(user)}" ({body.ops[user]}) cannot take {given}. Choose sizes that fit it.'
            )
