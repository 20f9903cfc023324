"""Which of a call's inputs becomes which argument of its function."""

from graphwidget.model.body import CALL_OPS, Body
from graphwidget.model.paths import Place

# How many inputs come before those that go to the function.
_OWN_INPUTS = {
    **dict.fromkeys((*CALL_OPS, "While", "StatelessWhile"), 0),
    **dict.fromkeys(("If", "StatelessIf", "Case", "StatelessCase"), 1),
}


def own_inputs(body: Body, node: int, attr: str) -> int | None:
    """None if the function's arguments are not the node's inputs, as for a dataset."""
    return 0 if attr == "op" else _OWN_INPUTS.get(body.ops[node])


def passed_value(place: Place, node: int) -> tuple[Place, int]:
    """Follows an argument back through the calls that pass it, to the node that makes it."""
    while place.caller and node in place.body.arguments:
        outer, call, attr = place.caller
        skipped = own_inputs(outer.body, call, attr)
        inputs = outer.body.edges.data_inputs(call)[skipped:]
        position = place.body.arguments.index(node)
        if skipped is None or position >= len(inputs):
            break
        place, node = outer, inputs[position][0]
    return place, node
