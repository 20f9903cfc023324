"""Looks through functions that only call another, as each signature of a SavedModel does."""

from dataclasses import dataclass

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Indices
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance

_IDLE_OPS = kinds.IDENTITY | kinds.ARGUMENT | kinds.RESULT | {"NoOp"}


@dataclass(frozen=True)
class Unwrapped:
    instance: BodyInstance
    """The function that does the work."""
    arguments: Indices
    """For each argument of the outermost function, the node that it becomes in `instance`, or -1."""
    results: Indices


def wrapped_call(model: Model, body: Body) -> int | None:
    """The call that is all that a function does."""
    if body.function is None or sum(op not in _IDLE_OPS for op in body.op_types) != 1:
        return None
    calls = body.nodes_with_op(kinds.CALL)
    if len(calls) != 1 or body.callees(calls[0]).get("f") not in model.functions:
        return None
    gives_all = all(body.source_of((node, 0), kinds.IDENTITY | kinds.RESULT)[0] == calls[0] for node in body.results)
    return calls[0] if gives_all else None


def unwrap(model: Model, instance: BodyInstance, fold: bool = True) -> Unwrapped:
    arguments, results, seen = instance.body.arguments, instance.body.results, set()
    while fold and instance.body not in seen and (call := wrapped_call(model, instance.body)) is not None:
        body = instance.body
        seen.add(body)
        instance = instance.enter(model, call, "f") or instance
        passed = (body.source_of(tensor, kinds.IDENTITY)[0] for tensor in body.edges.data_inputs(call))
        becomes = dict(zip(passed, instance.body.arguments, strict=False))
        arguments = [becomes.get(node, -1) for node in arguments]
        made = dict(enumerate(instance.body.results))
        ports = {node: body.source_of((node, 0), kinds.IDENTITY | kinds.RESULT)[1] for node in body.results}
        results = [made.get(ports.get(node, -1), -1) for node in results]
    return Unwrapped(instance, np.array(arguments, np.int32), np.array(results, np.int32))
