"""Finds the tensors that a graph was built to compute, and ranks them."""

import re
from functools import cached_property

import numpy as np

from graphwidget.analysis.endpoints.fetching import fetchable
from graphwidget.analysis.endpoints.generators import generated
from graphwidget.analysis.endpoints.needs import is_handle
from graphwidget.analysis.endpoints.signatures import declares_order, find_signatures
from graphwidget.analysis.endpoints.terminals import Output
from graphwidget.analysis.flow import members
from graphwidget.analysis.roles import has_role
from graphwidget.analysis.roles.layers import forward_pass
from graphwidget.analysis.roles.vocabulary import has_own_name
from graphwidget.model import kinds
from graphwidget.model.body import GHOST
from graphwidget.model.edges import Endpoint, Mask
from graphwidget.model.model import Model
from graphwidget.ops.registry import all_ops

MOST_LISTED = 20
"""Of each kind, beyond what signatures name."""
_PRODUCT_DEPTH = 10
"""A matrix product or convolution makes a network as much deeper as this many other ops."""

# What a candidate's score is made of. Depth runs from 0 to _DEEPEST.
_DEEPEST = 4.0
_LAST = 1.0
_INTERMEDIATE = -3.0
_FEEDS_LOSS = 1.0
_NOT_FOR_TRAINING = 2.0
"""What a training graph computes and never uses is there to be fetched."""
_HEAD = 1.0
_OWN_NAME = 0.5
_TELLING_NAME = 0.5
_GENERATED = 6.0
_HELD_BACK = -1.5
_LEFT_OVER = -2.5
_LEAST_DEPTH_OF_LEFT_OVER = 0.9
"""As a share of the deepest candidate's. Shallower ones are not listed."""

_OUTPUT_WORDS = re.compile(r"(?i)(?<![a-z])(out(put)?s?|pred(ict(ion)?)?s?|prob(a|abilit(y|ies))?s?|logits?|scores?)\b")
_MOVING_FAMILIES = ("array", "control")


def find_outputs(model: Model) -> list[Output]:
    ranking = _Ranking(model)
    places = {node: place for place, node in enumerate(ranking.best())}

    def order(tensor: Endpoint) -> tuple[bool, int, int]:
        # A classifier's list of classes is less of an answer than its scores.
        return not ranking.activations[tensor[0]], places.get(tensor[0], len(places)), tensor[1]

    found: dict[Endpoint, Output] = {}
    for signature in find_signatures(model):
        for tensor in signature.outputs if declares_order(model) else sorted(signature.outputs, key=order):
            reason = f'Output "{signature.outputs[tensor]}" of the signature "{signature.key}".'
            found.setdefault(tensor, Output(model, *tensor, reason, "output", tuple(signature.inputs)))
    if found and declares_order(model):
        return list(found.values())
    nodes = [node for node in places if not found or ranking.activations[node]]
    guessed = [(node, port) for node in nodes for port in ranking.ports(node) if (node, port) not in found]
    guessed = [tensor for tensor in guessed if not is_handle(model, tensor)]
    return [*found.values(), *(Output(model, *at, ranking.reason(at[0]), "output") for at in guessed[:MOST_LISTED])]


class _Ranking:
    def __init__(self, model: Model) -> None:
        self._body = body = model.body
        self._forward = forward = model.derive(forward_pass)
        self._flow = forward.evidence.flow
        self._network = has_role(model, body, "model")
        self._values = forward.values.among(self._network)
        self.activations = self._values.downstream(forward.layers, forward.carries_values)
        self._watchers = has_role(model, body, "summary", "input")
        self._losses = has_role(model, body, "loss") & forward.carries_values
        self._losses |= self._flattening_for_loss()
        self._feeds_loss = forward.values.producers(self._losses)
        self._fetchable = model.derive(fetchable)

    def _flattening_for_loss(self) -> Mask:
        """A loss op takes a matrix, so TensorFlow puts a Reshape before it, to a shape that it works out."""
        body, values = self._body, self._forward.values
        only_scored = values.consumed & ~values.producers(~body.has_op(kinds.SCORE))
        return body.has_op({"Reshape"}) & only_scored & ~values.consumers(body.has_op(kinds.CONSTANT))

    @cached_property
    def _results(self) -> Mask:
        """The nodes whose value could be an output."""
        forward, body = self._forward, self._body
        computed = (
            self._network & forward.carries_values & ~body.has_op(kinds.NO_RESULT | {GHOST}) & ~forward.evidence.feeds
        )
        # TensorFlow leaves a copy of each branch's predicate, whether or not the branch takes anything in.
        predicates = self._flow.producers(body.has_op(kinds.SWITCH))[forward.evidence.first_input]
        computed &= self._fetchable & ~self._losses & ~self._averaging & ~(predicates & body.has_op(kinds.IDENTITY))
        weights = self._values.downstream(forward.evidence.variables, body.has_op(kinds.READ))
        for results in (computed & forward.from_data & ~weights, computed & ~weights & ~body.has_op(kinds.CONSTANT)):
            if results.any():
                return results
        return computed & ~weights

    @cached_property
    def _averaging(self) -> Mask:
        """The arithmetic between a variable's old value and its new one, as for a moving average."""
        evidence, values = self._forward.evidence, self._forward.values
        writes, arithmetic = evidence.writes & self._forward.nodes, self._body.has_op(kinds.UPDATE_ARITHMETIC)
        old = values.downstream(values.mask(evidence.subject[writes]), arithmetic | self._body.has_op(kinds.READ))
        rules = values.upstream(old & values.upstream(writes, arithmetic), arithmetic) & arithmetic
        return rules & ~values.upstream(values.producers(~rules & ~writes) & rules, rules)

    @cached_property
    def _last(self) -> Mask:
        """The results that lead to no other, and are not there for a check or a moving average."""
        carries, body, values = self._forward.carries_values, self._body, self._forward.values
        going_on = self._values.upstream(self._values.producers(self._results) & carries, carries)
        shown = self._flow.producers(self._watchers | body.has_op(kinds.SHAPE_READ) & self._network)
        assignments = body.has_op(kinds.ASSIGN) & self._forward.nodes
        stored = values.producers(values.upstream(assignments, body.has_op(kinds.REARRANGE)))
        last = self._results & ~going_on
        wanted = last & (self._feeds_loss | shown | stored | self._forward.evidence.dead_ends)
        return wanted if wanted.any() else last

    @cached_property
    def _scores_before_heads(self) -> Mask:
        """A final softmax or argmax, and what it is given."""
        heads = self._body.has_op(kinds.PROBABILITY | kinds.DECISION)
        final = heads & self._values.upstream(self._last, heads | self._body.has_op(kinds.REARRANGE))
        return (final | self._values.producers(final)) & self._results

    @cached_property
    def _generated(self) -> Mask:
        return generated(self._forward) & self._results

    @cached_property
    def _held_back(self) -> Mask:
        """What the loss takes only as a fixed target, such as the result of a Q-learner's slower copy."""
        values, stops = self._forward.values, self._body.has_op({"StopGradient"})
        if not self._forward.trains or not stops.any():
            return values.mask()
        differentiated = self._losses & ~values.upstream(stops)
        return values.upstream(stops) & ~values.upstream(differentiated, ~stops & self._forward.carries_values)

    @cached_property
    def _trained(self) -> Mask:
        """What comes from weights that an optimizer changes or, in a graph for evaluation, that a loss judges."""
        evidence = self._forward.evidence
        if not self._forward.trains:
            return self.activations & self._losses.any()
        steps = (evidence.applies | evidence.writes) & evidence.training
        return self._values.downstream(self._values.mask(evidence.subject[steps]))

    @cached_property
    def _from_first_input(self) -> Mask:
        first = members(self._forward.evidence.feeds & self._values.consumed)[:1]
        return self._values.downstream(self._values.mask(first))

    @cached_property
    def _depths(self) -> list[int]:
        body, counted = self._body, self._network & self._forward.from_data
        weights = np.where(body.has_op(kinds.LAYER_CORE), _PRODUCT_DEPTH, 1).tolist()
        is_counted, producers = counted.tolist(), body.edges.producers
        order = [node for node in body.flow_order if is_counted[node]]
        depths = [0] * len(body)
        # A second sweep carries the depth of a loop's body to its exits.
        for _ in range(1 if kinds.NEXT_ITERATION.isdisjoint(body.op_types) else 2):
            for node in order:
                depths[node] = weights[node] + max(map(depths.__getitem__, producers[node]), default=0)
        return depths

    def best(self) -> list[int]:
        scored = self._feeds_loss & self._results & self.activations
        nodes = members(self._last | self._scores_before_heads | scored | self._generated)
        if len(nodes) < 2:
            return nodes
        deepest = max(1, *(self._depths[node] for node in nodes))
        scores = {}
        for node in nodes:
            depth = self._depths[node] / deepest
            if not self._left_over[node] or depth >= _LEAST_DEPTH_OF_LEFT_OVER or self._is_named(node):
                scores[node] = _DEEPEST * depth + self._merit(node)
        ranked = sorted(scores, key=lambda node: (scores[node], self._from_first_input[node]), reverse=True)
        return ranked[:MOST_LISTED]

    def _is_named(self, node: int) -> bool:
        return has_own_name(self._body.names[node], self._body.ops[node])

    @cached_property
    def _left_over(self) -> Mask:
        """What only rearranges something from before the last layer, such as an RNN's other results."""
        forward, body, known = self._forward, self._body, all_ops()
        layers = forward.layers | (body.has_op(kinds.LAYER_CORE) & forward.from_data)
        moving = {op for op in body.op_types if op in known and known[op].family in _MOVING_FAMILIES}
        inner = self._values.upstream(self._values.producers(layers))
        moved = self._values.downstream(inner, (body.has_op(moving | kinds.COPY) & ~layers) | ~self._fetchable)
        # Whatever takes a later result too is not left over.
        layered = self._values.downstream(layers, forward.carries_values)
        later = self._values.downstream(layered & ~moved, forward.carries_values)
        unlayered = ~layered & layers.any()
        return ((moved & ~later) | unlayered) & ~self._feeds_loss & ~self._generated

    @cached_property
    def _heads(self) -> Mask:
        heads = self._body.has_op(kinds.SQUASH | kinds.DECISION)
        return self._values.downstream(heads, self._body.has_op(kinds.REARRANGE))

    def _merit(self, node: int) -> float:
        name = self._body.names[node]
        merits = (
            (self._last[node], _LAST),
            (self._feeds_loss[node], _FEEDS_LOSS),
            (self._trained[node] and not self._flow.consumed[node], _NOT_FOR_TRAINING),
            (self._heads[node], _HEAD),
            (self._generated[node], _GENERATED),
            (self._held_back[node], _HELD_BACK),
            (self._is_named(node), _OWN_NAME),
            (_OUTPUT_WORDS.search(name.rpartition("/")[2].replace("_", " ")), _TELLING_NAME),
            (self._left_over[node], _LEFT_OVER),
            (not (self._last[node] or self._feeds_loss[node] or self._generated[node]), _INTERMEDIATE),
        )
        return sum(weight for applies, weight in merits if applies)

    def ports(self, node: int) -> list[int]:
        count = len(self._body.output_dtypes(node))
        if self._body.ops[node] in kinds.ONE_RESULT:
            return [0]
        used = sorted({port for port, _ in self._body.edges.out_of(node) if 0 <= port < count})
        return used or list(range(min(count, MOST_LISTED)))

    def reason(self, node: int) -> str:
        op = self._body.ops[node] or "node"
        if self._generated[node]:
            return f"A generator's last step ({op}). Another network takes it in place of data."
        if not self._last[node]:
            where = "The loss is computed from it" if self._feeds_loss[node] else "It leads to a later output"
            return f"A result of the network ({op}) before its last step. {where}."
        if self._feeds_loss[node]:
            return f"The network's last step ({op}). The loss is computed from it."
        if self._flow.consumed[node]:
            return f"The network's last step ({op}). No other result comes from it."
        source = "from the inputs " if self._forward.from_data[node] else ""
        return f"Computed {source}({op}), and nothing uses it."
