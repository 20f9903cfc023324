"""Constants and reads are drawn as part of the one node that uses them."""

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, RESULT
from graphwidget.model.edges import CONTROL, Indices, Mask
from graphwidget.model.paths import BodyInstance
from graphwidget.view.picture.arguments import passed_value
from graphwidget.view.picture.plumbing import Routes

_MOST_DOUBLINGS = 6  # of the way from a node to its owner


def find_owners(instance: BodyInstance, hosts: Indices, routes: Routes) -> Indices:
    """For each node, the node whose box draws it: itself, unless it is attached or has another host."""
    body, edges = instance.body, instance.body.edges
    used = routes.shown & (edges.ports != CONTROL)
    is_used = np.bincount(routes.sources[routes.shown], minlength=len(body)) > 0
    idle_reads = used & (body.has_op(["ReadVariableOp"]) & ~is_used)[edges.targets]
    sources, targets = routes.sources[used & ~idle_reads], edges.targets[used & ~idle_reads]
    # Targets ascend, and the last write to an index wins.
    first_user, last_user = np.full((2, len(body)), -1, np.int32)
    last_user[sources] = targets
    first_user[sources[::-1]] = targets[::-1]
    has_one_user = (first_user == last_user) & (first_user >= 0)

    def fed_by(kind: Mask) -> Mask:
        fed = np.zeros(len(body), bool)
        fed[targets[kind[sources]]] = True
        return fed

    constant = body.has_op(kinds.CONSTANT) & has_one_user
    identity = body.has_op(["Identity"]) & has_one_user
    attached = constant | (identity & fed_by(constant)) | (body.has_op(["ReadVariableOp"]) & has_one_user)
    unpacked = constant | (body.has_op(kinds.TFLITE_TENSOR) & has_one_user)
    for _ in kinds.TFLITE_UNPACK:  # sparse weights in half precision take both
        unpacked |= body.has_op(kinds.TFLITE_UNPACK) & has_one_user & fed_by(unpacked)
    attached |= unpacked
    # A TF2 model passes every variable to every call, which says nothing about the model.
    only_passed_on = first_user >= 0
    only_passed_on[sources[~body.has_op(kinds.CALL)[targets]]] = False
    attached |= body.has_op(kinds.CONSTANT | kinds.TABLE | {"VarHandleOp"}) & only_passed_on
    if body.function is not None:
        attached |= identity & body.has_op([RESULT])[first_user]
        is_called = bool(instance.caller and _is_plain_call(*instance.caller[:2]))
        attached |= _weight_arguments(instance) & (has_one_user | only_passed_on | (is_called & (first_user >= 0)))
        # The edge into a call goes straight on to the one node that takes it.
        attached |= body.has_op([ARGUMENT]) & has_one_user & (only_passed_on | is_called)

    itself = np.arange(len(body), dtype=np.int32)
    owner = np.where(attached, first_user, hosts)
    owner[edges.targets[idle_reads]] = routes.sources[idle_reads]
    if body.function is not None:
        # Tracing ends a function with a NoOp that holds its results back until its reads are done.
        waits = body.has_op(["NoOp"])[edges.sources] & routes.shown
        owner[edges.sources[waits]] = edges.targets[waits]
    for _ in range(_MOST_DOUBLINGS):
        owner = owner[owner]
    return np.where(owner[owner] == owner, owner, itself)  # a broken graph can attach in a ring


def _weight_arguments(instance: BodyInstance) -> Mask:
    """The arguments through which a function gets a variable or a captured constant."""
    found = np.zeros(len(instance.body), bool)
    for node in instance.body.arguments:
        outer, source = passed_value(instance, node)
        is_captured = (
            outer.body.ops[source] in kinds.CONSTANT and instance.caller and _is_plain_call(*instance.caller[:2])
        )
        found[node] = bool(is_captured) or instance.body.attrs(node).get("T") == "resource"
    return found


def _is_plain_call(instance: BodyInstance, node: int) -> bool:
    """A loop's arguments only start as their inputs."""
    return instance.body.ops[node] in kinds.CALL
