"""Finds what a graph is fed, and tells data from flags and labels."""

from graphwidget.analysis.endpoints.flags import flag_kind
from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.analysis.endpoints.terminals import Input, InputKind
from graphwidget.analysis.flow import members
from graphwidget.analysis.roles import ROLES, Role, has_role, node_roles
from graphwidget.analysis.roles import vocabulary as words
from graphwidget.analysis.roles.layers import forward_pass
from graphwidget.model import kinds
from graphwidget.model.body import GHOST
from graphwidget.model.edges import CONTROL, Endpoint
from graphwidget.model.model import Model

_SOURCES = {GHOST: "A tensor missing from the file", words.TORCH_BOUNDARY: "A traced input"}
_USE_BY_ROLE: dict[Role, str] = {
    "model": "that the network reads",
    "loss": "that only a loss or metric reads",
    "gradient": "that only the gradients read",
    "optimizer": "that only the optimizer reads",
    "input": "that feeds the input pipeline",
    "summary": "that only a summary reads",
}
"""In the order of rank. A saver's and an initializer's placeholders are not inputs."""


def find_inputs(model: Model) -> list[Input]:
    judge = _Judge(model)
    found: dict[Endpoint, Input] = {}
    for signature in find_signatures(model):
        for tensor, alias in signature.inputs.items():
            reason = f'Input "{alias}" of the signature "{signature.key}".'
            found.setdefault(tensor, Input(model, *tensor, reason, judge.kind(tensor)))
    for tensor in sorted(judge.candidates(), key=judge.rank):
        found.setdefault(tensor, Input(model, *tensor, judge.reason(tensor), judge.kind(tensor)))
    return list(found.values())


class _Judge:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._body = model.body
        self._roles = node_roles(model, model.body)
        self._evidence = model.derive(forward_pass).evidence

    def candidates(self) -> list[Endpoint]:
        evidence, flow = self._evidence, self._evidence.flow
        ghosts = self._body.has_op({GHOST})
        feeds = evidence.feeds & has_role(self._model, self._body, *_USE_BY_ROLE)
        # Neither a new value for a weight nor a stage inside a pipeline is an input.
        feeds &= ~flow.consumed | flow.producers(~self._body.has_op(kinds.ASSIGN))
        feeds &= ~(
            evidence.pipeline_ends & flow.upstream(evidence.pipeline) & has_role(self._model, self._body, "input")
        )
        if (feeds & ~ghosts).any():
            feeds &= ~ghosts
        if self._model.meta.signature_def:
            # An export keeps the placeholders of the graphs that were spliced into it.
            forward = self._model.derive(forward_pass)
            feeds &= flow.upstream(forward.layers | evidence.training | has_role(self._model, self._body, "loss"))
        nodes = (node for node in members(feeds) if self._body.output_dtypes(node) != ["resource"])
        return [(node, port) for node in nodes for port in self._ports(node)]

    def _ports(self, node: int) -> list[int]:
        used = {port for port, _ in self._body.edges.out_of(node)} - {CONTROL}
        return sorted(used) or list(range(len(self._body.output_dtypes(node))))

    def _role(self, tensor: Endpoint) -> Role | None:
        """The role of what uses the tensor, since one pipeline gives both data and labels. None if nothing does."""
        node, port = tensor
        users = {ROLES[self._roles[user]] for used, user in self._body.edges.out_of(node) if used == port}
        return next((role for role in _USE_BY_ROLE if role in users), None)

    def kind(self, tensor: Endpoint) -> InputKind:
        if flag_kind(self._model, tensor):
            return "flag"
        return "label" if self._role(tensor) == "loss" else "data"

    def reason(self, tensor: Endpoint) -> str:
        op, role = self._body.ops[tensor[0]], self._role(tensor)
        if self._evidence.pipeline_ends[tensor[0]]:
            what = f"An output of the input pipeline ({op})"
        else:
            what = flag_kind(self._model, tensor) or _SOURCES.get(op, "A placeholder")
        default = " It has a default." if op == "PlaceholderWithDefault" else ""
        return f"{what} {_USE_BY_ROLE[role] if role else 'that nothing reads'}.{default}"

    def rank(self, tensor: Endpoint) -> tuple[bool, int, bool, Endpoint]:
        """The network's data, then labels, the network's flags, and the rest."""
        role, is_flag = self._role(tensor), self.kind(tensor) == "flag"
        order = list(_USE_BY_ROLE).index(role) if role else len(_USE_BY_ROLE)
        return role not in ("model", "loss"), is_flag if role in ("model", "loss") else order, role != "model", tensor
