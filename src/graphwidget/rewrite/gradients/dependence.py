"""Which tensors vary with which, output by output and through functions."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.ops.backward import all_rules

_SMOOTH = ("float", "bfloat", "complex", "variant", "resource")


def can_vary(dtype: str | None) -> bool:
    """A handle or a list stands for what it holds. An unknown op's output may be anything."""
    return dtype is None or dtype.startswith(_SMOOTH)


def called_bodies(model: Model, body: Body, node: int) -> dict[str, Body]:
    """By attr, the functions whose results become the node's. Empty unless each fits the node."""
    op = body.ops[node]
    if op not in kinds.FUNCTIONAL:
        return {}
    names = {attr: name for attr, name in body.callees(node).items() if attr != "cond" and not attr.startswith("_")}
    bodies = {attr: model.functions[name] for attr, name in names.items() if name in model.functions}
    counts = len(passed_inputs(body, node)), len(body.output_dtypes(node))
    fit = all(
        (len(each.arguments), len(each.results)) == counts and each.function and not each.function.signature.attr
        for each in bodies.values()
    )
    return bodies if fit and len(bodies) == len(names) else {}


def passed_inputs(body: Body, node: int) -> list[Endpoint]:
    return body.edges.data_inputs(node)[kinds.PASSED_INPUTS[body.ops[node]]]


def returned(body: Body, position: int) -> Endpoint:
    return body.edges.into(body.results[position])[0]


class Dependence:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._arguments: dict[Body, list[set[int]] | None] = {}

    def between(self, body: Body, starts: Collection[Endpoint], ends: Iterable[Endpoint]) -> set[Endpoint]:
        """The tensors that vary with a start, and with which an end varies."""
        users = self._users(body, ends)
        found = {start for start in starts if start in users}
        waiting = list(found)
        for tensor in waiting:
            fresh = [user for user in users[tensor] if user not in found]
            found.update(fresh)
            waiting += fresh
        return found

    def _users(self, body: Body, ends: Iterable[Endpoint]) -> dict[Endpoint, set[Endpoint]]:
        """For each tensor with which an end varies, its users among them."""
        users: dict[Endpoint, set[Endpoint]] = defaultdict(set, {end: set() for end in ends})
        waiting = list(users)
        for tensor in waiting:
            for source in self.sources(body, tensor):
                if source not in users:
                    waiting.append(source)
                users[source].add(tensor)
        return users

    def sources(self, body: Body, tensor: Endpoint) -> list[Endpoint]:
        """The inputs with which one output of a node varies."""
        node, port = tensor
        op, dtypes = body.ops[node], body.output_dtypes(node)
        rule, inputs = all_rules().get(op), body.edges.data_inputs(node)
        if (rule and not rule.write) or port >= len(dtypes) or not can_vary(dtypes[port]):
            return []
        if op in kinds.NO_CHANGE:
            return inputs[port : port + 1]
        if op in kinds.STACK_POP:  # no edge shows what a stack hands on
            stack = body.source_of(inputs[0])
            pushes = (body.edges.data_inputs(push) for push in body.nodes_with_op(kinds.STACK_PUSH))
            return [value for handle, value in pushes if body.source_of(handle) == stack]
        if not (called := called_bodies(self._model, body, node)):
            return inputs
        if op in kinds.WHILE:
            positions = self.loop_positions(called["body"], [port])
        else:
            positions = {position for each in called.values() for position in self._arguments_by_result(each)[port]}
        passed = passed_inputs(body, node)
        return [passed[position] for position in positions]

    def loop_positions(self, body: Body, ends: Iterable[int]) -> set[int]:
        """The variables of a loop with which those at the `ends` vary, after any number of turns."""
        by_result, positions = self._arguments_by_result(body), list(ends)
        for position in positions:
            positions += by_result[position].difference(positions)
        return set(positions)

    def _arguments_by_result(self, body: Body) -> list[set[int]]:
        """Recurses once per level of nested functions."""
        if body not in self._arguments:
            self._arguments[body] = None
            reached = (self._users(body, [returned(body, position)]) for position in range(len(body.results)))
            self._arguments[body] = [
                {position for position, node in enumerate(body.arguments) if (node, 0) in each} for each in reached
            ]
        if (found := self._arguments[body]) is None:
            raise GraphError(f"The {body.label} calls itself, so no gradient can be taken through it.")
        return found
