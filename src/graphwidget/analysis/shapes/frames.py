"""The nodes of one graph or function call, and the order in which they are inferred."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from graphwidget.analysis.shapes.knowledge import UNKNOWN
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint
from graphwidget.model.tensors import Shape
from graphwidget.ops.shapes import Known

T = TypeVar("T")


@dataclass(eq=False)
class Frame:
    """A body with what is known of its arguments. Calls that pass the same share one."""

    body: Body
    arguments: Sequence[Known]
    pins: Mapping[str, Shape]
    """By tensor path, relative to this body."""
    outputs: dict[int, list[Known]] = field(default_factory=dict)
    """Of the nodes inferred so far. Outputs past the end of a list are unknown."""
    callees: "dict[tuple[int, str], Frame]" = field(default_factory=dict)

    def known(self, endpoint: Endpoint) -> Known:
        outputs = self.outputs.get(endpoint[0], ())
        return outputs[endpoint[1]] if 0 <= endpoint[1] < len(outputs) else UNKNOWN

    def inputs(self, node: int) -> list[Known]:
        return [self.known(source) for source in self.body.edges.data_inputs(node)]


Steps = Generator[tuple[Frame, Sequence[int]], None, T]
"""A computation that pauses to have nodes of another frame inferred, so that nested calls need no recursion."""


def pending_ancestors(frame: Frame, targets: Iterable[int]) -> tuple[dict[int, list[Endpoint]], bool]:
    """The inputs of each node that the targets still need, producers first, and whether a loop is among them."""
    body, done = frame.body, frame.outputs
    order: dict[int, list[Endpoint]] = {}
    entered: dict[int, list[Endpoint]] = {}
    roots, has_loop = list(targets), False
    for root in roots:
        stack = [root]
        while stack:
            node = stack[-1]
            if node in entered:
                order.setdefault(stack.pop(), entered[node])
            elif node in done:
                stack.pop()
            else:
                entered[node] = body.edges.data_inputs(node)
                sources = [source for source, _ in entered[node] if source not in done]
                if body.ops[node] in kinds.MERGE and (
                    ends := [s for s in sources if body.ops[s] in kinds.NEXT_ITERATION]
                ):
                    has_loop = True
                    roots += ends
                    sources = [source for source in sources if source not in ends]
                stack += [source for source in sources if source not in entered]
    return order, has_loop
