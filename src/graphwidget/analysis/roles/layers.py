"""Finds the layers: the ops of the forward pass where weights meet data."""

from functools import cached_property

from graphwidget.analysis.roles import vocabulary as words
from graphwidget.analysis.roles.evidence import RoleEvidence
from graphwidget.model import kinds
from graphwidget.model.edges import Mask
from graphwidget.model.model import Model


def forward_pass(model: Model) -> "ForwardPass":
    """Of the main graph."""
    return ForwardPass(RoleEvidence(model, model.body))


class ForwardPass:
    def __init__(self, evidence: RoleEvidence) -> None:
        self.evidence = evidence
        self._has_op = evidence.body.has_op
        self.trains = bool(evidence.training.any())
        self.nodes = ~(
            evidence.training | evidence.saver | evidence.initializers | evidence.summaries | evidence.pipeline
        )
        self.values = evidence.flow.among(self.nodes, data_only=True)
        """The data edges between `nodes`."""
        self.carries_values = ~self._has_op(kinds.SHAPE_READ) & ~evidence.writes

    @cached_property
    def from_data(self) -> Mask:
        """The nodes whose values depend on a feed, or on noise as a generator's do."""
        evidence = self.evidence
        noise = self._has_op(kinds.RANDOM)
        if noise.any():
            noise &= ~evidence.flow.upstream(evidence.initializers, ~evidence.variables & ~self._has_op(kinds.CONSTANT))
        return self.values.downstream((evidence.feeds | noise) & self.nodes, self.carries_values)

    @cached_property
    def after_writes(self) -> Mask:
        return self.values.downstream(self.evidence.writes & self.nodes)

    @cached_property
    def scored(self) -> Mask:
        """The ops that are made for losses, the listed losses, and all that follows."""
        seeds = self._has_op(kinds.SCORE) | self.evidence.collected("losses", "regularization_losses")
        return self.values.downstream(seeds & self.nodes)

    @cached_property
    def _weighted(self) -> Mask:
        weighted = self._meetings(self._weights(self.evidence.variables & ~self._counters))
        return weighted & ~self._update_rules(weighted)

    @cached_property
    def layers(self) -> Mask:
        layers = self._weighted & ~self.path_scores
        unhinted = layers & ~self.values.named(words.LOSS_NAME, layers)
        return unhinted if unhinted.any() else layers

    def _weights(self, variables: Mask) -> Mask:
        # A reduced weight is a regularizer. A branch's predicate does not turn its weights into data.
        keeps_weights = self.carries_values & ~self._has_op(kinds.REDUCTION) & ~self.from_data
        weights = self.values.downstream(variables & self.nodes, keeps_weights)
        return weights | (self._has_op(kinds.PASS_THROUGH) & weights[self.evidence.subject])

    def _meetings(self, weights: Mask) -> Mask:
        return self.values.consumers(weights) & self.from_data & ~weights & self.carries_values & ~self.scored

    @property
    def _counters(self) -> Mask:
        """The global step and a metric's totals: state that is added to, and not by an optimizer."""
        evidence = self.evidence
        additions = self._has_op(kinds.INCREMENT) & ~evidence.training
        return evidence.flow.mask(evidence.subject[additions]) | evidence.nodes_named(["global_step"])

    def _update_rules(self, layers: Mask) -> Mask:
        """Moving averages and step sizes mix state with data only to store it again."""
        evidence, flow = self.evidence, self.evidence.flow
        updates = (evidence.writes & self.nodes) | (evidence.training & ~evidence.gradients)
        rules = flow.upstream(updates, self._has_op(kinds.UPDATE_ARITHMETIC) & self.nodes)
        if not (layers & rules).any():
            return flow.mask()
        other_uses = ~rules & ~self.after_writes & ~evidence.summaries
        return layers & rules & ~flow.upstream(flow.producers(other_uses) & rules & ~updates, rules)

    @cached_property
    def path_scores(self) -> Mask:
        """The likelihood of a CRF, which has weights of its own. Its labels pick from the network's results."""
        values, evidence, layers = self.values, self.evidence, self._weighted
        gathers = self._has_op(kinds.GATHER)
        products = layers & self._has_op(kinds.LAYER_CORE)
        if not (self.trains and products.any() and (gathers & self.from_data[evidence.first_input]).any()):
            return values.mask()
        trunk = values.upstream(products)
        results = values.downstream(products, self.carries_values) & ~trunk
        indices = values.producers(gathers & results[evidence.first_input] & ~trunk) & ~results
        labels = values.upstream(indices, self.carries_values) & evidence.feeds & ~trunk
        labelled = values.downstream(labels, self.carries_values) & layers
        theirs = values.upstream(labelled, ~trunk) & evidence.variables & ~trunk
        theirs &= ~values.upstream(indices) & ~values.upstream(gathers & results[evidence.first_input] & ~trunk)
        differentiated = values.upstream(evidence.flow.producers(evidence.gradients) & results, ~trunk)
        return labelled | (self._meetings(self._weights(theirs)) & differentiated)
