"""What a function does besides computing its results, and so which of its control edges matter."""

from enum import IntEnum

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Mask
from graphwidget.model.model import Model


class _Effect(IntEnum):
    NONE = 0
    CHECKS = 1
    ORDERED = 2
    """It changes state, or steers by control edges."""


def effects(body: Body) -> list[int]:
    """The nodes of a function that run even if no result needs them."""
    stateful = {op for op in body.op_types if (op_def := body.op_defs.current(op)) and op_def.is_stateful}
    listed = body.function.control_ret.values() if body.function is not None else ()
    nodes = {*body.nodes_with_op(stateful), *(body.index[name] for name in listed if name in body.index)}
    return sorted(node for node in nodes if node < body.size)


def worth_awaiting(model: Model, body: Body) -> Mask:
    """The nodes of a function to which a control edge, or being an effect, makes a difference.

    TensorFlow makes each result wait for every read and every call. In a function that changes nothing, that would
    keep the first layers alive when a later tensor is fed.
    """
    known = model.derive(_awaited_by_body)
    if body not in known:
        by_function = _effects_of_functions(model, body)
        own = [_effect(body, node, by_function) for node in range(len(body))]
        is_ordered = _Effect.ORDERED in own
        known[body] = body.edges.consumers.reach(node for node, effect in enumerate(own) if effect or is_ordered)
    return known[body]


def _awaited_by_body(_: Model) -> dict[Body, Mask]:
    return {}


def _effects_of_functions(model: Model, root: Body) -> dict[str, _Effect]:
    bodies, found = [root], dict[str, _Effect]()
    for body in bodies:
        for name in (name for node in range(body.size) for name in body.callees(node).values()):
            if name not in found and name in model.functions:
                found[name] = _Effect.NONE
                bodies.append(model.functions[name])
    while True:
        before = dict(found)
        for body in reversed(bodies[1:]):
            own = (_effect(body, node, found) for node in range(body.size))
            found[body.function_name or ""] = max(own, default=_Effect.NONE)
        if found == before:
            return found


def _effect(body: Body, node: int, by_function: dict[str, _Effect]) -> _Effect:
    op, op_def = body.ops[node], body.op_def(node)
    if node >= body.size or op in kinds.RESOURCE_READ | kinds.TABLE_READ or op in kinds.RANDOM:
        return _Effect.NONE
    if op in kinds.CHECK:
        return _Effect.CHECKS
    if op in kinds.FUNCTIONAL or (op_def and op_def.source == "function"):
        return max(
            (by_function.get(name, _Effect.ORDERED) for name in body.callees(node).values()), default=_Effect.NONE
        )
    is_ordered = op_def is None or op_def.is_stateful or op in kinds.SWITCH | kinds.ENTER
    return _Effect.ORDERED if is_ordered else _Effect.NONE
