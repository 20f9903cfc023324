"""Uses name scopes, where a graph has them, to give the remaining steps to layers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from os.path import commonprefix

from graphwidget.analysis.flow import scope_of
from graphwidget.analysis.layers.groups import Group, Groups
from graphwidget.analysis.layers.network import Network
from graphwidget.analysis.layers.recurrence import RECURRENT_KINDS
from graphwidget.analysis.layers.steps import Step, reach
from graphwidget.model import kinds

_TENSORFLOW_SCOPE = re.compile(
    r"(Tensordot|batchnorm|moments|cond|while|einsum|embedding_lookup(_sparse)?|convolution|[Cc]onv1[Dd]"
    r"|separable_conv2d|depthwise|xw_plus_b|(Max|Avg)Pool1[Dd])(_\d+)?"
)
"""What TensorFlow's own functions open inside a layer's scope."""


def gather_by_scope(network: Network, groups: Groups) -> None:
    labels = {step: step.label for step in groups.of}
    scopes = {scope_of(label) for label in labels.values()}
    # A node "x" beside "x/y" is in the scope "x".
    labels = {step: f"{label}/" if label in scopes else label for step, label in labels.items()}
    for group in groups.all():
        group.scope = "/".join(commonprefix([labels[step].split("/")[:-1] for step in _telling_steps(group)]))  # noqa: RUF071
    _join_separable(groups)
    _leave_tensorflow_scopes(groups)
    _join_directions(groups)
    _join_repeats(network, groups)
    holders = _holders(groups)
    strays = defaultdict(list)
    for group in [group for group in groups.all() if not group.kind]:
        inner, group.scope = group.scope, ""
        for scope in _outermost_first(inner):
            held = holders.get(scope, [])
            if len(held) == 1 and groups.of[held[0]].scope == scope:
                groups.join([held[0], group.steps[0]])
                break
            if not held:
                strays[scope].append(group.steps[0])
                break
    for scope, steps in strays.items():
        groups.join(steps).scope = scope


def _telling_steps(group: Group) -> list[Step]:
    """Those that say which scope the group belongs to."""
    looping = [step for step in group.steps if step.loop_depth]
    return looping or [step for step in group.steps if step.op not in kinds.UNCHANGED] or group.steps


def _leave_tensorflow_scopes(groups: Groups) -> None:
    holders = _holders(groups)
    for group in groups.all():
        while group.kind:
            outer, _, own = group.scope.rpartition("/")
            # A model's only layer may well be called conv1d, and then its op has a scope of its own.
            is_layer = "/" not in outer and group.core and group.core.label.count("/") > 1 and own.startswith("conv1d")
            if is_layer or not _TENSORFLOW_SCOPE.fullmatch(own) or len(holders.get(outer, ())) != 1:
                break
            group.scope = outer


def _outermost_first(scope: str) -> Iterator[str]:
    parts = scope.split("/") if scope else []
    return ("/".join(parts[: end + 1]) for end in range(len(parts)))


def _holders(groups: Groups) -> dict[str, list[Step]]:
    """A step of each layer that a scope holds at any depth."""
    held = defaultdict(list)
    for group in groups.all():
        for scope in _outermost_first(group.scope) if group.kind else ():
            held[scope].append(group.steps[0])
    return held


def _join_separable(groups: Groups) -> None:
    for step in groups.of:
        if step.op == "DepthwiseConv2dNative" and [user.op for user in step.users] == ["Conv2D"]:
            scope, outer = groups.of[step].scope, groups.of[step.users[0]].scope
            if scope in (outer, step.users[0].label):
                groups.join([*step.users, step])


def _join_directions(groups: Groups) -> None:
    """Two recurrent layers side by side, alone in a scope, are one bidirectional layer."""
    for scope, held in sorted(_holders(groups).items(), reverse=True):
        pair = list(dict.fromkeys(groups.of[step] for step in held))
        if len(pair) != 2 or pair[0].kind != pair[1].kind or pair[0].kind not in RECURRENT_KINDS:
            continue
        if not any(b.steps[0] in reach(a.steps, upstream=False) for a, b in (pair, pair[::-1])):
            groups.join(held).scope = scope


def _join_repeats(network: Network, groups: Groups) -> None:
    """A scope that only applies the same weights again and again, as to each time step, is one layer."""
    for scope, held in _holders(groups).items():
        uses = [groups.of[step] for step in held]
        if len(uses) > 1 and all(use.scope == scope for use in uses) and (weights := network.weights(uses[0].steps)):
            is_same = all(network.weights(use.steps) == weights for use in uses[1:])
            if is_same and held[-1] not in reach(held[:1], upstream=False):
                groups.join(held)
