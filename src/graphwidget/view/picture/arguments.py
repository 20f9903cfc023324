"""Which of a call's inputs becomes which argument of its function."""

from graphwidget.model.body import CALL_OPS, Body
from graphwidget.model.paths import BodyInstance

# How many inputs come before those that go to the function.
_OWN_INPUTS = {
    **dict.fromkeys((*CALL_OPS, "While", "StatelessWhile"), 0),
    **dict.fromkeys(("If", "StatelessIf", "Case", "StatelessCase"), 1),
}


def own_inputs(body: Body, node: int, attr: str) -> int | None:
    """None if the function's arguments are not the node's inputs, as for a dataset."""
    return 0 if attr == "op" else _OWN_INPUTS.get(body.ops[node])


def passed_value(instance: BodyInstance, node: int) -> tuple[BodyInstance, int]:
    """Follows an argument back through the calls that pass it, to the node that makes it."""
    while instance.caller and node in instance.body.arguments:
        outer, call, attr = instance.caller
        skipped = own_inputs(outer.body, call, attr)
        inputs = outer.body.edges.data_inputs(call)[skipped:]
        position = instance.body.arguments.index(node)
        if skipped is None or position >= len(inputs):
            break
        instance, node = outer, inputs[position][0]
    return instance, node
