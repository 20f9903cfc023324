"""Compares the nodes of two graphs, and of the functions that they call."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from graphwidget.analysis.diff.attrs import differing_attrs
from graphwidget.model.body import Body
from graphwidget.model.edges import CONTROL
from graphwidget.model.model import Model

ABSENT = "(none)"
_WIRING = ("inputs", "control inputs")

FunctionPair = tuple[str, str]


@dataclass(frozen=True)
class Difference:
    """One thing that changed, with both sides as text."""

    what: str
    """For a node, one of "op", "device", "inputs", "control inputs", "attr <name>" or "function <attr>"."""
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.what}: {self.before} -> {self.after}"


@dataclass(frozen=True)
class NodeChanges:
    added: list[str]
    removed: list[str]
    details: dict[str, list[Difference]] = field(default_factory=dict)

    @property
    def changed(self) -> list[str]:
        """Nodes of both graphs that differ in any way."""
        return list(self.details)

    @property
    def rewired(self) -> list[str]:
        """Those of the changed nodes whose inputs differ."""
        return [name for name, found in self.details.items() if any(each.what in _WIRING for each in found)]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.details)


@dataclass(frozen=True)
class FunctionChanges:
    added: list[str]
    removed: list[str]
    changed: dict[str, NodeChanges]
    """By the function's later name."""

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)


class _Side:
    """A body whose arguments and results go by position, since tracing numbers their names afresh."""

    def __init__(self, model: Model, body: Body) -> None:
        self.body, self._functions = body, model.functions
        self.names = list(body.names)
        for label, nodes in (("argument", body.arguments), ("result", body.results)):
            for position, node in enumerate(nodes):
                self.names[node] = f"({label} {position})"
        self.nodes = {name: node for node, name in enumerate(self.names[: body.ghosts.start])}

    def callees(self, node: int) -> dict[str, str]:
        return self.body.callees(node) if self._functions else {}

    def facts(self, node: int) -> dict[str, str]:
        inputs = self.body.edges.into(node)
        waits_for = sorted({self.names[source] for source, port in inputs if port == CONTROL})
        return {
            "op": "a function" if self.body.ops[node] in self._functions else self.body.ops[node],
            "inputs": ", ".join(f"{self.names[source]}:{port}" for source, port in inputs if port != CONTROL),
            "control inputs": ", ".join(waits_for),
            "device": self.body.node_def(node).device,
        }


class _BodyComparison:
    def __init__(self, before: _Side, after: _Side) -> None:
        self._before, self._after = before, after
        self.changes = NodeChanges(
            added=[name for name in after.nodes if name not in before.nodes],
            removed=[name for name in before.nodes if name not in after.nodes],
        )
        self.calls: list[tuple[str, str, FunctionPair]] = []
        """The node, attr and functions of each call that both sides make."""
        for name, new in after.nodes.items():
            if (old := before.nodes.get(name)) is not None:
                if differences := list(self._differences(old, new)):
                    self.changes.details[name] = differences
                earlier, later = before.callees(old), after.callees(new)
                self.calls += [(name, attr, (earlier[attr], later[attr])) for attr in later if attr in earlier]

    def _differences(self, old: int, new: int) -> Iterator[Difference]:
        before, after = self._before.body, self._after.body
        # In a function, the same text can name another argument.
        if before.function is None and before.node_def(old) == after.node_def(new):
            return
        earlier, later = self._before.facts(old), self._after.facts(new)
        for what, text in later.items():
            if earlier[what] != text:
                yield Difference(what, earlier[what] or ABSENT, text or ABSENT)
        for name, old_text, new_text in differing_attrs(before, old, after, new):
            yield Difference(f"attr {name}", old_text, new_text)


def compare_nodes(before: Model, after: Model) -> tuple[NodeChanges, FunctionChanges]:
    """The changes to the main graph and to the functions.

    Functions are paired by the nodes that call them, since each export numbers their names afresh.
    """
    main = _BodyComparison(_Side(before, before.body), _Side(after, after.body))
    compared = _compare_functions(before, after, [pair for _, _, pair in main.calls])
    _mark_callers(main, compared)
    paired_before, paired_after = {old for old, _ in compared}, {new for _, new in compared}
    return main.changes, FunctionChanges(
        added=[name for name in after.functions if name not in paired_after],
        removed=[name for name in before.functions if name not in paired_before],
        changed={new: comparison.changes for (_, new), comparison in compared.items() if comparison.changes},
    )


def _compare_functions(before: Model, after: Model, pairs: list[FunctionPair]) -> dict[FunctionPair, _BodyComparison]:
    compared: dict[FunctionPair, _BodyComparison] = {}

    def follow(waiting: list[FunctionPair]) -> None:
        for old, new in waiting:
            if (old, new) not in compared and old in before.functions and new in after.functions:
                sides = _Side(before, before.functions[old]), _Side(after, after.functions[new])
                compared[old, new] = _BodyComparison(*sides)
                waiting += [pair for _, _, pair in compared[old, new].calls]

    follow(pairs)
    paired = {name for pair in compared for name in pair}
    follow([(name, name) for name in after.functions if name not in paired])
    return compared


def _mark_callers(main: _BodyComparison, compared: dict[FunctionPair, _BodyComparison]) -> None:
    """A call has changed if its function has, at any depth."""
    callers = defaultdict(list)
    for own_pair, comparison in [(None, main), *compared.items()]:
        for name, attr, pair in comparison.calls:
            callers[pair].append((own_pair, comparison, name, attr))
    waiting = [pair for pair, comparison in compared.items() if comparison.changes]
    waiting += [(old, new) for old, new in callers if (old, new) not in compared and old != new]
    while waiting:
        old, new = waiting.pop()
        for own_pair, comparison, name, attr in callers.pop((old, new), ()):
            difference = Difference(f"function {attr}", old, f"{new}, whose nodes differ")
            comparison.changes.details.setdefault(name, []).append(difference)
            waiting += [own_pair] if own_pair else []
