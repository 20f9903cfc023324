"""Finds a generator's result, which is in the middle of the graph because a second network goes on to judge it."""

from graphwidget.analysis.flow import members
from graphwidget.analysis.roles.layers import ForwardPass
from graphwidget.model import kinds
from graphwidget.model.edges import Mask

_MOST_WEIGHTS_TRIED = 8
"""Each costs a few walks over the graph."""


def generated(forward: ForwardPass) -> Mask:
    """The results that stand in for data: a first layer's weights are applied once to the data and once to them.

    That holds for the generator of a GAN, and for an actor whose critic also sees recorded actions.
    """
    values, layers = forward.values, forward.layers
    activations = values.downstream(layers, forward.carries_values)
    later = layers & values.consumers(activations)
    weights_only = ~forward.from_data & forward.carries_values
    shared = values.upstream(layers & ~later, weights_only) & values.upstream(later, weights_only)
    found = values.mask()
    for variable in members(shared & forward.evidence.variables)[:_MOST_WEIGHTS_TRIED]:
        users = layers & values.consumers(values.downstream(values.mask([variable]), weights_only))
        # A recurrent cell or a tied decoder also uses its weights again, but on its own results.
        foreign = activations & ~values.downstream(users)
        found |= _last_steps(forward, values.producers(users) & foreign, foreign)
    return found


def _last_steps(forward: ForwardPass, ends: Mask, activations: Mask) -> Mask:
    """The nearest layers or activation functions, before any reshaping, mixing or noise on the way to the judge."""
    values = forward.values
    steps = activations & (forward.layers | forward.evidence.body.has_op(kinds.HEAD))
    between = values.upstream(ends & ~steps, activations & ~steps)
    return steps & (ends | values.producers(between))
