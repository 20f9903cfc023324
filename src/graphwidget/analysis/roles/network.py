"""Tells the network from the losses and metrics that are computed from it.

The *core* is everything that a layer needs. What comes after it is the *tail*: the network's last few ops, and then
the losses. A *label* is data that enters only in the tail.
"""

from functools import cached_property

import numpy as np

from graphwidget.analysis.flow import members, scope_of, scopes_around
from graphwidget.analysis.roles import vocabulary as words
from graphwidget.analysis.roles.layers import ForwardPass
from graphwidget.model import kinds
from graphwidget.model.body import RESULT
from graphwidget.model.edges import Mask


def _top_scope(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""


class Network:
    def __init__(self, forward: ForwardPass) -> None:
        self._forward = forward
        self._evidence = forward.evidence
        self._values = forward.values
        self._names = forward.evidence.body.names
        self._has_op = forward.evidence.body.has_op

    @cached_property
    def core(self) -> Mask:
        values, layers = self._values, self._forward.layers
        # A skip connection adds an input to the last layer's result.
        skips = self._has_op(kinds.SUM) & values.consumers(layers) & values.consumers(self._evidence.feeds)
        return values.upstream(layers | (skips & ~self._forward.scored))

    @cached_property
    def tail(self) -> Mask:
        return self._values.downstream(self.core & self._activations) & ~self.core

    @cached_property
    def _activations(self) -> Mask:
        return self._values.downstream(self._forward.layers)

    @cached_property
    def collapsed(self) -> Mask:
        """The nodes of the tail that see the network only through a sum or mean."""
        reductions = self.tail & self._has_op(kinds.REDUCTION)
        whole = self._values.downstream(self.core & self._activations, self._forward.carries_values & ~reductions)
        return self._values.downstream(reductions) & ~whole

    @cached_property
    def _differentiated(self) -> Mask:
        return self._evidence.flow.producers(self._evidence.gradients) & self.tail

    @cached_property
    def _derived(self) -> Mask:
        """The ends whose gradient needs none of their values, so that only its name, "gradients/x_grad", tells."""
        ends = self.collapsed & ~self._values.consumed
        if not ends.any():
            return ends
        scopes = {scope_of(self._names[node]).partition("/")[2] for node in members(self._evidence.gradients)}
        return self._values.with_name(lambda name: f"{name}_grad" in scopes, ends)

    @cached_property
    def _judged(self) -> Mask:
        """What a loss or a metric is computed from, short of the core."""
        watched = self._evidence.flow.producers(self._has_op(kinds.SCALAR_SUMMARY)) | self._evidence.writes
        ends = self._forward.scored | self._differentiated | self._hinted | (watched & self.tail)
        return self._values.upstream(ends | (self.collapsed & ~self._values.consumed), ~self.core)

    @cached_property
    def _hinted(self) -> Mask:
        """Named like a loss, and in a place where one could be."""
        values = self._values
        weights = values.downstream(self._evidence.variables & self.core, self._has_op(kinds.READ))
        possible = self.tail | (values.consumers(weights) & self._has_op(kinds.PENALTY))
        if self._forward.trains:
            possible |= self._forward.from_data & ~self._evidence.flow.upstream(
                self.tail | self._evidence.training, ~self.core
            )
        return values.named(words.LOSS_NAME, possible & ~self.core) & ~self._served

    @cached_property
    def _meetings(self) -> Mask:
        """The nodes where a label joins the network's results."""
        values, evidence = self._values, self._evidence
        sources, targets = values.sources, values.targets
        fed = values.downstream(evidence.feeds, ~self._activations & self._forward.carries_values)
        outside = (fed & ~self.core)[sources]
        for end in members(evidence.pipeline_ends & self.core):
            leaving = sources == end
            outside |= leaving & ~np.isin(values.ports, values.ports[leaving & self.core[targets]])
        outside &= (self.tail & ~self._has_op(kinds.SWITCH | kinds.DECISION) & ~self._served)[targets]
        joins = values.mask(targets[outside])
        meetings = joins & self._judged & ~self._inside_network(joins)
        # A label is one wherever else it is compared.
        labels = values.mask(sources[outside & meetings[targets]]) & ~self.core
        return meetings | (values.consumers(labels) & joins & self._has_op(kinds.COMPARISON))

    def _inside_network(self, nodes: Mask) -> Mask:
        """Those in a top scope that has layers and nothing like a loss, such as a critic that takes an action."""
        if not nodes.any():
            return nodes
        errors = self.collapsed | self._forward.scored | (self.tail & self._has_op(kinds.ERROR))
        scopes = {_top_scope(self._names[node]) for node in members(self._forward.layers)}
        scopes -= {"", *(_top_scope(self._names[node]) for node in members(errors))}
        return self._values.with_name(lambda name: _top_scope(name) in scopes, nodes)

    @cached_property
    def losses(self) -> Mask:
        """Losses, metrics and regularizers, from the op where they begin."""
        values, forward = self._values, self._forward
        if not forward.layers.any() and not forward.trains:
            return values.mask()
        objectives = self.collapsed & (values.downstream(self._differentiated) | self._derived) & ~values.consumed
        penalties = self._has_op({"L2Loss"}) & forward.nodes
        totals = self._has_op(kinds.INCREMENT) & self.tail & ~self.core[self._evidence.subject]
        seeds = forward.scored | forward.path_scores | self._meetings | objectives | penalties | totals | self._hinted
        return values.downstream(seeds & ~self.core) & ~self.core

    @cached_property
    def _served(self) -> Mask:
        """What a signature needs, short of the core."""
        outputs = self._evidence.signature_outputs & self._forward.nodes & ~self._forward.scored
        return self._values.upstream(outputs & ~self.collapsed, ~self.core)

    @cached_property
    def predictions(self) -> Mask:
        """The last nodes that belong to the network."""
        values, forward = self._values, self._forward
        free = self.tail & ~self.losses & ~forward.after_writes & forward.carries_values & ~self._has_op(kinds.CHECK)
        compared = values.producers((self._meetings & self._has_op(kinds.COMPARISON)) | self._has_op(kinds.SCORE))
        reshapes = self._has_op(kinds.RESHAPE)
        compared |= values.producers(values.upstream(compared & reshapes, reshapes))
        copies = free & self._has_op({"Identity"}) & values.upstream(self.losses) & ~self.collapsed
        named = values.with_name(lambda name: words.has_own_name(name, "Identity"), copies)  # its only use is the name
        ends = self._evidence.dead_ends | self._has_op(kinds.HEAD | {RESULT}) | compared | named
        layer_scopes = scopes_around(self._evidence.body, forward.layers)
        loss_scopes = scopes_around(self._evidence.body, self.losses & self.tail)
        ends &= ~self._in_scopes(free & ends, loss_scopes - layer_scopes)
        ends |= self._in_scopes(free, layer_scopes - loss_scopes)
        served = self._evidence.signature_outputs & forward.nodes & ~self.losses
        return (ends & free & values.downstream(self.core & self._activations, free)) | served

    def _in_scopes(self, nodes: Mask, scopes: set[str]) -> Mask:
        return self._values.with_name(lambda name: scope_of(name) in scopes, nodes)
