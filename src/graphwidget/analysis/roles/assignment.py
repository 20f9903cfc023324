"""Gives every node its role. Each role claims what its evident nodes need, unless an earlier role has."""

from functools import cached_property
from itertools import takewhile
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.flow import members
from graphwidget.analysis.roles import vocabulary as words
from graphwidget.analysis.roles.evidence import RoleEvidence
from graphwidget.analysis.roles.layers import ForwardPass, forward_pass
from graphwidget.analysis.roles.network import Network
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Mask
from graphwidget.model.model import Model

Role = Literal["model", "loss", "gradient", "optimizer", "initializer", "saver", "summary", "input"]
ROLES: tuple[Role, ...] = get_args(Role)
Roles = NDArray[np.uint8]

_UNDECIDED = len(ROLES)
_FOLLOWING_ORDER: tuple[Role, ...] = ("summary", "optimizer", "gradient", "loss", "initializer", "saver", "input")
"""A node that nothing needs takes the first of these that it comes from."""


def node_roles(model: Model, body: Body) -> Roles:
    """An index into ROLES for each node of the main graph or of a function."""
    known = model.derive(_roles_by_body)
    if body not in known:
        known[body] = _RoleAssigner(model, body).assign()
        known[body].flags.writeable = False
    return known[body]


def has_role(model: Model, body: Body, *roles: Role) -> Mask:
    return np.isin(node_roles(model, body), [ROLES.index(role) for role in roles])


def _roles_by_body(_: Model) -> dict[Body, Roles]:
    return {}


def _shared_depth(name: str, other: str) -> int:
    pairs = zip(name.split("/")[:-1], other.split("/")[:-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


class _RoleAssigner:
    def __init__(self, model: Model, body: Body) -> None:
        self._body = body
        self._forward = model.derive(forward_pass) if body is model.body else ForwardPass(RoleEvidence(model, body))
        self._evidence = self._forward.evidence
        self._flow = self._evidence.flow
        self._network = Network(self._forward)
        self._roles = np.full(len(body), _UNDECIDED, np.uint8)

    @property
    def _open(self) -> Mask:
        return np.equal(self._roles, _UNDECIDED)

    def _having(self, role: Role) -> Mask:
        return np.equal(self._roles, ROLES.index(role))

    def _give(self, role: Role, nodes: Mask) -> None:
        self._roles[nodes & self._open] = ROLES.index(role)

    def _claim(self, role: Role, spared: Mask | None = None) -> None:
        """Extends a role to the undecided nodes that it needs."""
        within = self._open if spared is None else self._open & ~spared
        self._give(role, self._flow.upstream(self._having(role), within))

    def assign(self) -> Roles:
        if self._body.function is not None and self._body.has_op(kinds.SAVE | kinds.RESTORE).any():
            self._give("saver", self._open)
        elif self._has_machinery():
            self._assign_by_evidence()
            self._assign_network()
            self._assign_training()
            self._assign_idle_variables()
            self._assign_the_rest()
            self._assign_bare_objective()
        self._give("model", self._open)
        return self._roles

    def _has_machinery(self) -> bool:
        evidence = self._evidence
        machinery = (
            evidence.variables,
            evidence.training,
            evidence.saver,
            evidence.summaries,
            evidence.initializers,
            evidence.pipeline,
        )
        return any(nodes.any() for nodes in machinery)

    @cached_property
    def _weight_updates(self) -> Mask:
        return self._evidence.writes & self._network.core[self._evidence.subject]

    @cached_property
    def _pipeline_handles(self) -> Mask:
        """What only says where a pipeline's end takes its data from."""
        ends = self._evidence.pipeline_ends
        return self._flow.producers(ends) & ~self._flow.producers(~ends & ~self._evidence.pipeline)

    def _assign_by_evidence(self) -> None:
        evidence = self._evidence
        groups = self._body.has_op({"NoOp"}) & ~evidence.training
        self._give("initializer", self._flow.downstream(evidence.initializers, groups))
        self._give("initializer", self._unused_handles())
        self._give("saver", evidence.saver)
        self._give("summary", evidence.summaries)
        self._give("input", evidence.pipeline | self._pipeline_handles)
        self._give("gradient", self._flow.upstream(evidence.gradients, evidence.training & ~evidence.applies))
        self._give("loss", self._network.losses & ~self._weight_updates)

    def _unused_handles(self) -> Mask:
        """Importing a graph with its variables mapped to others leaves their placeholders behind."""
        unused = members(self._body.has_op(kinds.REQUIRED_PLACEHOLDER) & ~self._flow.consumed)
        return self._flow.mask(node for node in unused if self._body.output_dtypes(node) == ["resource"])

    def _assign_network(self) -> None:
        forward = self._forward
        ends = self._network.core | self._network.predictions
        if not forward.trains:
            ends |= self._plain_results()
        awaited_updates = self._evidence.writes & ~forward.values.consumed & ~ends
        if not forward.trains:
            awaited_updates &= self._weight_updates
        within = self._open & forward.nodes & ~awaited_updates
        self._give("model", self._flow.upstream(ends & within, within))

    def _plain_results(self) -> Mask:
        """In a graph that does not train: what is computed from the feeds and goes nowhere."""
        evidence, values = self._evidence, self._forward.values
        inner_ends = self._flow.upstream(evidence.pipeline) & evidence.pipeline_ends
        within = self._open & ~self._network.tail & self._forward.carries_values
        fed = values.downstream(evidence.feeds & ~inner_ends & self._open, within)
        return fed & evidence.dead_ends & ~values.downstream(self._weight_updates)

    def _assign_training(self) -> None:
        evidence = self._evidence
        after_gradients = evidence.training & self._open
        applied = self._flow.upstream(evidence.applies | evidence.writes, after_gradients)
        self._give("summary", self._flow.upstream(evidence.summaries, after_gradients) & ~applied)
        self._give("optimizer" if applied[evidence.training].any() else "gradient", evidence.training)
        self._claim(
            "input",
            spared=evidence.variables & ~self._flow.mask(evidence.subject[evidence.writes & ~evidence.initializers]),
        )
        self._give("optimizer", evidence.writes if self._forward.trains else self._weight_updates)
        self._claim("loss")
        # A loss with no label has nothing but its gradient to show for it.
        differentiated = self._flow.upstream(self._having("gradient"), self._open) & self._network.tail
        self._give("loss", differentiated & ~self._body.has_op(kinds.PASS_THROUGH | kinds.EXIT))
        self._claim("gradient")
        self._claim("optimizer")

    def _assign_idle_variables(self) -> None:
        """Variables that neither the network nor its training reads."""
        idle = self._evidence.variables & self._open
        self._give("optimizer", self._flow.named(words.OPTIMIZER_STATE_NAME, idle))
        self._claim("summary", spared=None if self._having("model").any() else self._state)
        if (idle & self._open).any() and self._having("model").any():
            results = self._open & ~self._state & ~self._flow.consumed & ~self._body.has_op({"ReadVariableOp"})
            unused = idle & ~self._flow.upstream(results, self._open)
            self._give("loss", self._flow.named(words.METRIC_STATE_NAME, unused))
            self._give("loss", self._flow.named(words.LOSS_NAME, unused))
            self._give("saver", unused)

    @cached_property
    def _state(self) -> Mask:
        """Variables, each with the op that reads it for all."""
        variables = self._evidence.variables
        return variables | (self._body.has_op({"Identity"}) & variables[self._evidence.first_input])

    def _assign_the_rest(self) -> None:
        self._claim("initializer", spared=self._state)
        self._claim("saver", spared=self._state)
        for role in _FOLLOWING_ORDER:
            self._give(role, self._flow.downstream(self._having(role), self._open))
            self._claim(role, spared=self._state)
        if self._forward.layers.any():
            self._assign_strays()

    def _assign_bare_objective(self) -> None:
        """A graph that optimizes its variables with no data, as in style transfer, is a model up to its sums."""
        forward = self._forward
        if forward.trains and not forward.layers.any() and not self._evidence.feeds.any():
            summed = forward.values.downstream(self._body.has_op(kinds.REDUCTION))
            needed = self._having("loss") & ~summed
            ends = needed & forward.values.downstream(self._evidence.variables & needed)
            self._roles[forward.values.upstream(ends, needed)] = ROLES.index("model")

    def _assign_strays(self) -> None:
        """What is connected to no feed, variable or decided node goes with its neighbour in the file."""
        anchors = ~self._open | self._evidence.variables | self._evidence.feeds
        anchored = self._flow.upstream(self._flow.downstream(anchors, self._open), self._open)
        self._give("model", anchored)
        decided, strays = np.flatnonzero(anchored), np.flatnonzero(~anchored)
        names = self._body.names
        for stray, place in zip(strays.tolist(), np.searchsorted(decided, strays).tolist(), strict=True):
            before, after = decided[max(place - 1, 0)], decided[min(place, len(decided) - 1)]
            nearer_before = _shared_depth(names[stray], names[before]) > _shared_depth(names[stray], names[after])
            self._roles[stray] = self._roles[before if nearer_before else after]
