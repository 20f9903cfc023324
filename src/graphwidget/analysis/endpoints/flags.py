"""Recognizes the inputs that are settings and not data, and gives each a harmless value."""

from graphwidget.analysis.endpoints.dropout import value_without_dropout
from graphwidget.analysis.roles import ROLES, node_roles
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model

_LEARNING_RATE = 0.01
_SHRINKING_FACTOR = 0.5


def flag_kind(model: Model, tensor: Endpoint) -> str | None:
    """What kind of flag a tensor of the main graph is, if it is one."""
    body, (node, port) = model.body, tensor
    if body.ops[node] not in kinds.PLACEHOLDER or body.declared_shape(node) or any(body.stored_shapes(node)):
        return None
    dtype = body.output_dtypes(node)[port : port + 1]
    if dtype == ["bool"]:
        return "A switch"
    if value_without_dropout(body, node) is not None:
        return "A dropout probability"
    is_scalar = body.declared_shape(node) == () or body.stored_shapes(node) == [()]
    roles = {ROLES[node_roles(model, body)[user]] for user in body.edges.consumers[node]}
    is_setting = "optimizer" in roles and roles.isdisjoint({"model", "loss", "gradient"})
    is_count = any(
        body.ops[user] in kinds.TAKES_COUNT and body.edges.data_inputs(user)[1:] == [tensor]
        for user in body.edges.consumers[node]
    )
    return "A single number" if (is_scalar or is_setting or is_count) and dtype != ["string"] else None


def harmless_number(body: Body, node: int) -> tuple[float, str]:
    """For a single float, with a remark on why."""
    if (neutral := value_without_dropout(body, node)) is not None:
        return neutral, "no dropout"
    users = body.edges.consumers[node]
    if any(body.ops[user] in kinds.OPTIMIZER_STEP for user in users):
        return _LEARNING_RATE, ""
    # A loop that scales something until it is small enough would never end with a factor of 1.
    looped = (inner for user in users if body.ops[user] in kinds.ENTER for inner in body.edges.consumers[user])
    return _SHRINKING_FACTOR if any(body.ops[inner] == "Mul" for inner in looped) else 1.0, ""
