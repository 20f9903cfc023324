"""Follows edges between nodes at any depth of calls."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from graphwidget.analysis.flow import members
from graphwidget.model import kinds
from graphwidget.model.edges import CONTROL, Edges
from graphwidget.model.paths import BodyInstance

Located = tuple[BodyInstance, int]


def relatives(start: Located, *, upstream: bool, control: bool) -> list[Located]:
    """Outer nodes first, each body in file order. Without the node itself, or any that the file does not list."""
    joined = _Joined([start[0]], control)
    first = joined.number(start)
    reached = (joined.edges.producers if upstream else joined.edges.consumers).reach([first])
    found = (joined.locate(number) for number in members(reached) if number != first)
    return [(instance, node) for instance, node in found if node < instance.body.size]


def shortest_path(start: Located, end: Located, *, control: bool) -> list[Located]:
    """Along the flow, with both ends. Empty if there is none."""
    joined = _Joined([start[0], end[0]], control)
    first, last = joined.number(start), joined.number(end)
    next_step, waiting = {last: last}, [last]
    for number in waiting:
        for source in joined.edges.producers[number]:
            if source not in next_step:
                next_step[source] = number
                waiting.append(source)
        if first in next_step:
            break
    path = [first] if first in next_step else []
    while path and path[-1] != last:
        path.append(next_step[path[-1]])
    return [each for each in map(joined.locate, path) if each in (start, end) or each[1] < each[0].body.size]


class _Joined:
    """The edges of some instances and of those around them, as one graph. Every other call stays a single node."""

    def __init__(self, instances: Iterable[BodyInstance], control: bool) -> None:
        by_prefix = {each.prefix: each for instance in instances for each in instance.with_callers()}
        self._instances = sorted(by_prefix.values(), key=lambda each: len(each.prefix))
        self._starts = [0, *accumulate(len(each.body) for each in self._instances)]
        self._offsets = {each.prefix: start for each, start in zip(self._instances, self._starts, strict=False)}
        self._opened: dict[int, list[BodyInstance]] = {}
        for each in self._instances:
            if each.caller:
                self._opened.setdefault(self.number(each.caller[:2]), []).append(each)
        self._control = control
        self.edges = self._instances[0].body.edges
        if len(self._instances) > 1 or not control:
            inputs = [list(self._sources(each, node)) for each in self._instances for node in range(len(each.body))]
            sources = [source for own in inputs for source in own]
            self.edges = Edges(list(map(len, inputs)), sources, [0] * len(sources))

    def number(self, located: Located) -> int:
        return self._offsets[located[0].prefix] + located[1]

    def locate(self, number: int) -> Located:
        position = bisect_right(self._starts, number) - 1
        return self._instances[position], number - self._starts[position]

    def _sources(self, instance: BodyInstance, node: int) -> Iterator[int]:
        body, offset = instance.body, self._offsets[instance.prefix]
        opened = self._opened.get(offset + node, [])
        is_replaced = bool(opened) and len(body.callees(node)) == 1
        for source, port in body.edges.into(node):
            if self._control if port == CONTROL else not is_replaced:
                yield offset + source
        yield from (self.number((inner, result)) for inner in opened for result in inner.body.results)
        if instance.caller and body.ops[node] in kinds.ARGUMENT and node >= body.size:
            (outer, call, attr), slot = instance.caller, node - body.size
            given = outer.body.edges.data_inputs(call)[kinds.PASSED_INPUTS.get(outer.body.ops[call], slice(None))]
            awaited = outer.body.edges.control_inputs(call) if self._control else []
            yield from (self.number((outer, each)) for each in [*(source for source, _ in given[slot:][:1]), *awaited])
            if attr == "body":  # a loop's results are its next arguments
                yield from (offset + result for result in body.results[slot:][:1])
