"""Uses name scopes, where a graph has them, to give the remaining steps to layers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from os.path import commonprefix

from graphwidget.analysis.flow import scope_of
from graphwidget.analysis.layers.groups import Group, Groups
from graphwidget.analysis.layers.recurrence import RECURRENT_KINDS
from graphwidget.analysis.layers.steps import Step, reach
from graphwidget.model import kinds

_TENSORFLOW_SCOPE = re.compile(
    r"(?<=[^/])/(Tensordot|batchnorm|moments|cond|while|einsum|embedding_lookup(_sparse)?|convolution|Conv1D"
    r"|separable_conv2d|depthwise|xw_plus_b)(_\d+)?(/.*)?$"
)
"""What TensorFlow's own functions open inside a layer's scope."""
_OP_SCOPE = re.compile(r"conv1d(_\d+)?")
"""The name of a layer, and also of the scope around its op."""


def gather_by_scope(groups: Groups) -> None:
    for group in groups.all():
        if group.kind:
            group.scope = _home(group)
    _join_separable(groups)
    _join_directions(groups)
    holders = _holders(groups)
    strays = defaultdict(list)
    for group in groups.all():
        if group.kind:
            continue
        for scope in _outermost_first(_common_scope(group.steps)):
            held = holders.get(scope, [])
            if not held:
                strays[scope].append(group.steps[0])
                break
            if len(held) == 1 and groups.of[held[0]].scope == scope:
                groups.join([held[0], group.steps[0]])
                break
    for scope, steps in strays.items():
        groups.join(steps).scope = scope


def _common_scope(steps: Iterable[Step]) -> str:
    return scope_of(commonprefix([step.label for step in steps]))


def _home(group: Group) -> str:
    telling = [step for step in group.steps if step.op not in kinds.UNCHANGED] or group.steps
    scope = _TENSORFLOW_SCOPE.sub("", _common_scope(telling))
    if group.core and _OP_SCOPE.fullmatch(scope.rpartition("/")[2]) and "/" in scope:
        # The op's scope is also the name of the op, or of the node that ends it.
        if group.core.label == scope or _OP_SCOPE.fullmatch(scope_of(scope).rpartition("/")[2]):
            return scope_of(scope)
    return scope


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
        if step.op == "DepthwiseConv2dNative" and len(step.users) == 1 and step.users[0].op == "Conv2D":
            if groups.of[step].scope == groups.of[step.users[0]].scope:
                groups.join([step, *step.users])


def _join_directions(groups: Groups) -> None:
    """Two recurrent layers side by side, alone in a scope, are one bidirectional layer."""
    for scope, held in sorted(_holders(groups).items(), reverse=True):
        pair = list(dict.fromkeys(groups.of[step] for step in held))
        if len(pair) == 2 and pair[0].kind == pair[1].kind and pair[0].kind in RECURRENT_KINDS:
            if not any(b.steps[0] in reach(a.steps, upstream=False) for a, b in (pair, pair[::-1])):
                groups.join(held).scope = scope
