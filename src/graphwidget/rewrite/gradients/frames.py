"""The loops that TensorFlow 1 spells with Enter, Merge and Switch: which nodes are in each, and its variables."""

from dataclasses import dataclass, field

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint


@dataclass(eq=False)
class Frame:
    name: str
    outer: "Frame | None"
    enters: list[int] = field(default_factory=list)
    merges: list[int] = field(default_factory=list)
    """One for each variable."""
    exits: list[int] = field(default_factory=list)
    condition: Endpoint | None = None


class Frames:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._frames: dict[int, Frame] = {}
        named: dict[str, Frame] = {}
        for node in body.flow_order if not kinds.ENTER.isdisjoint(body.op_types) else ():
            op, sources = body.ops[node], body.edges.producers[node]
            frame = next(filter(None, map(self.of_outputs, sources)), None)
            if op in kinds.ENTER:
                name = str(body.attrs(node)["frame_name"])
                frame = named.setdefault(name, Frame(name, frame))
                frame.enters.append(node)
            if frame is None:
                continue
            self._frames[node] = frame
            if op in kinds.EXIT:
                frame.exits.append(node)
            elif op in kinds.MERGE and any(body.ops[source] in kinds.NEXT_ITERATION for source in sources):
                frame.merges.append(node)
            elif op == "LoopCond":
                frame.condition = (node, 0)

    def of(self, node: int) -> Frame | None:
        """The innermost loop of a node. Enter and Exit belong to the loop whose border they are."""
        return self._frames.get(node)

    def of_outputs(self, node: int) -> Frame | None:
        frame = self.of(node)
        return frame.outer if frame and self._body.ops[node] in kinds.EXIT else frame

    def is_turn(self, node: int) -> bool:
        """Whether it is the Switch that sends a variable into its loop's body or out of the loop."""
        body, frame = self._body, self.of(node)
        return bool(frame and body.ops[node] in kinds.SWITCH and body.edges.data_inputs(node)[1] == frame.condition)

    def first_and_next(self, merge: int) -> list[Endpoint]:
        """What a variable's Enter and its NextIteration take."""
        body = self._body
        sources = [source for source, _ in body.edges.data_inputs(merge)]
        sources.sort(key=lambda source: body.ops[source] in kinds.NEXT_ITERATION)
        return [body.edges.data_inputs(source)[0] for source in sources]

    def merge_of(self, exit_node: int) -> int | None:
        body = self._body
        switch = body.source_of(body.edges.data_inputs(exit_node)[0], kinds.IDENTITY)[0]
        return body.edges.data_inputs(switch)[0][0] if self.is_turn(switch) else None
