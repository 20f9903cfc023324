"""The nodes that run the model once."""

from collections.abc import Hashable

from graphwidget.analysis.costs.parameters import node_parameters
from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.analysis.flow import members
from graphwidget.analysis.roles import has_role
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Mask
from graphwidget.model.library import used_functions
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance


def forward_nodes(model: Model, body: Body) -> Mask:
    """The network's nodes, without the calls by which a later signature runs it again."""
    network = has_role(model, body, "model")
    return network & ~model.derive(_repeated_calls) if body is model.body else network


def _repeated_calls(model: Model) -> Mask:
    body = model.body
    calls = body.has_op(kinds.CALL)
    repeated, counted = calls & False, calls & False
    seen: set[Hashable] = set()
    for signature in find_signatures(model) if calls.any() else ():
        own = body.edges.producers.reach(node for node, _ in signature.outputs) & calls & ~counted
        used = {call: _ingredients(model, call) for call in members(own)}
        for call, amounts in used.items():
            repeated[call] = 2 * sum(amounts[key] for key in amounts.keys() & seen) > sum(amounts.values())
        seen.update(*used.values())
        counted |= own
    return repeated


def _ingredients(model: Model, call: int) -> dict[Hashable, float]:
    """The sizes of the weights that a call is given or, if it is given none, the products that it computes."""
    body = model.body
    weights = node_parameters(model, BodyInstance(body)).weights
    sources = (body.source_of(tensor, kinds.READ)[0] for tensor in body.edges.data_inputs(call))
    given: dict[Hashable, float] = {
        node: weights[node] for node in sources if weights[node] and body.ops[node] not in kinds.CALL
    }
    if given:
        return given
    # Each trace of a Python function is another function in the file, with the same nodes.
    functions = used_functions([body.node_def(call)], model.graph_def.library)
    nodes = [tuple((node.name, node.op) for node in function.node_def) for function in functions]
    return {each: sum(op in kinds.PRODUCT or op in kinds.CONVOLUTION for _, op in each) for each in nodes}
