"""Recognizes the input that sets a dropout's strength."""

from collections.abc import Iterator

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint

_MOST_STEPS = 8
_MOST_USES_FOLLOWED = 50
_PASSING = kinds.PASS_THROUGH | kinds.MERGE | {"Cast"}
_MASKING = kinds.ADD | {"GreaterEqual"}
_SCALING = kinds.ADD | {"Mul"}


def value_without_dropout(body: Body, node: int) -> float | None:
    """1 for a probability of keeping and 0 for one of dropping. None if the node is neither."""
    reached = [(node, False)]
    for _ in range(_MOST_STEPS):
        uses = [(user, flipped) for source, flipped in reached for user in body.edges.consumers[source]]
        reached = []
        for user, flipped in uses[:_MOST_USES_FOLLOWED]:
            op, operands = body.ops[user], body.edges.producers[user]
            if op in _MASKING and any(_is_uniform_noise(body, each) for each in operands):
                # The mask is either floor(keep + noise) or noise >= rate.
                return float((op != "GreaterEqual") != flipped)
            if op in _PASSING or (op == "Sub" and body.ops[operands[0]] in kinds.CONSTANT):
                reached.append((user, flipped != (op == "Sub")))
    return None


def dropout_settings(body: Body) -> Iterator[tuple[int, Endpoint, float]]:
    """Each node that makes a dropout's mask, the tensor that sets its strength, and the value that turns it off."""
    for node in body.nodes_with_op(_MASKING):
        is_rate, operands = body.ops[node] == "GreaterEqual", body.edges.data_inputs(node)
        settings = [each for each in operands if not _is_uniform_noise(body, each[0])]
        is_mask = is_rate or any(body.ops[user] == "Floor" for user in body.edges.consumers[node])
        if is_mask and len(operands) == 2 and len(settings) == 1:
            yield node, settings[0], float(not is_rate)


def _is_uniform_noise(body: Body, node: int) -> bool:
    """The op itself, or its result scaled and shifted."""
    for _ in range(3):
        if body.ops[node] in kinds.RANDOM:
            return "Uniform" in body.ops[node]
        if body.ops[node] not in _SCALING or not body.edges.producers[node]:
            break
        node = body.edges.producers[node][0]
    return False
