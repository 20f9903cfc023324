"""Finds the losses, the metrics and the ops that train."""

from graphwidget.analysis.endpoints.fetching import fetchable
from graphwidget.analysis.endpoints.outputs import MOST_LISTED
from graphwidget.analysis.endpoints.terminals import Output, OutputKind
from graphwidget.analysis.flow import members
from graphwidget.analysis.roles import has_role
from graphwidget.analysis.roles.layers import forward_pass
from graphwidget.analysis.roles.vocabulary import has_own_name
from graphwidget.model import kinds
from graphwidget.model.edges import Mask
from graphwidget.model.model import Model


def find_losses_and_metrics(model: Model) -> tuple[list[Output], list[Output]]:
    body, forward = model.body, model.derive(forward_pass)
    evidence, values = forward.evidence, forward.values
    scoring = has_role(model, body, "loss") & forward.carries_values & ~forward.after_writes
    if not scoring.any():
        return [], []
    activations = values.downstream(forward.layers, forward.carries_values)
    results = scoring & activations
    totals = (
        evidence.variables
        & scoring
        & evidence.flow.mask(evidence.subject[evidence.writes & ~evidence.initializers & ~evidence.saver])
    )
    running = values.downstream(totals, scoring) & ~values.downstream(totals, body.has_op(kinds.READ)) & ~results

    valued = ~body.has_op(kinds.NO_RESULT | kinds.EXIT)
    last = (results | running) & valued & ~values.upstream(values.producers((results | running) & valued), scoring)
    last &= ~values.upstream(evidence.writes & forward.nodes, scoring) | forward.scored
    last &= ~values.upstream(body.has_op(kinds.CHECK), scoring)
    last &= (
        evidence.flow.among(~evidence.flow.mask(), data_only=True).consumed | ~evidence.flow.consumed | forward.scored
    )
    differentiated = values.downstream(evidence.flow.producers(evidence.gradients) & results, scoring)
    # A loop inside a loss also collects its state at each step, which nothing reads.
    computed = last & ~body.has_op(kinds.LOOP_RECORD)
    if (computed & differentiated).any():
        last = computed
    matched = values.downstream(body.has_op(kinds.EQUALITY | kinds.METRIC) & results, scoring) & ~differentiated
    listed = evidence.collected("losses") & results & ~last

    losses = _outputs(model, last & differentiated, "loss", "The gradients are taken of it.")
    losses += _outputs(model, last & results & ~differentiated & ~matched, "loss", "It scores the network's results.")
    losses += _outputs(model, listed, "loss", 'It is in the collection "losses".')
    metrics = _outputs(model, last & matched, "metric", "It counts how often the network is right.")
    metrics += _outputs(model, last & running, "metric", "It is worked out from running totals.")
    return losses[:MOST_LISTED], metrics[:MOST_LISTED]


def find_train_ops(model: Model) -> list[Output]:
    body, evidence = model.body, model.derive(forward_pass).evidence
    flow, updating = evidence.flow, has_role(model, body, "optimizer")
    listed = evidence.collected("train_op")
    if not updating.any() and not listed.any():
        return []
    steps = flow.downstream((evidence.applies | evidence.writes) & evidence.training & updating, updating)
    acting = updating & ~(body.has_op({"ReadVariableOp"}) & ~flow.consumed)
    last = acting & ~flow.producers(acting) & ~flow.downstream(listed) & ~body.has_op({"ReadVariableOp"})
    syncs = body.has_op({"NoOp"}) & flow.consumers(evidence.writes & updating) & ~steps
    found = _outputs(model, listed, "train op", 'It is in the collection "train_op".')
    found += _outputs(model, last & steps, "train op", "It applies the gradients to the weights.")
    found += _outputs(model, last & syncs, "train op", "It updates variables without gradients.")
    return found[:MOST_LISTED]


def _outputs(model: Model, nodes: Mask, kind: OutputKind, reason: str) -> list[Output]:
    """Those that a person named come first."""
    body = model.body
    ranked = sorted(
        members(nodes & model.derive(fetchable)), key=lambda node: not has_own_name(body.names[node], body.ops[node])
    )
    return [Output(model, node, None if kind == "train op" else 0, reason, kind) for node in ranked[:MOST_LISTED]]
