"""Who reads and writes each variable, to tell whether the results survive the loss of the writes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import CONTROL, Endpoint

_PREDICATE_FORWARDING_OPS = kinds.PASS_THROUGH | {"Squeeze"}


@dataclass(frozen=True)
class FrozenVariable:
    name: str
    dtype: str
    shape: tuple[int, ...]
    is_resource: bool


@dataclass(frozen=True)
class Alias:
    """A tensor that stands for a variable: its handle, a reference to it, or a value that shares its memory."""

    variable: FrozenVariable
    branches: frozenset[tuple[Endpoint, int]] = frozenset()
    """The predicate and side of each Switch or If that it came through."""
    writer: int | None = None
    """The assign op that it came out of, whose effect it carries even when frozen."""

    def on_side(self, predicate: Endpoint, side: int) -> "Alias":
        return replace(self, branches=self.branches | {(predicate, side)})

    def excludes(self, other: "Alias") -> bool:
        return any((predicate, 1 - side) in other.branches for predicate, side in self.branches)


def original_predicate(body: Body, predicate: Endpoint) -> Endpoint:
    """The same tensor for every cond on one flag."""
    return body.source_of(predicate, _PREDICATE_FORWARDING_OPS)


def _read_after_write(variable: str, reader: str, writer: str) -> GraphError:
    return GraphError(
        f'Cannot freeze "{variable}": "{reader}" uses its value after "{writer}" has changed it, and a constant '
        "cannot change. Choose outputs or inputs that leave the update out, or use `subgraph` with `freeze=False`."
    )


class Accesses:
    def __init__(self, body: Body) -> None:
        self._body = body
        self.reads: list[tuple[int, Alias]] = []
        self.writes: list[tuple[int, Alias]] = []
        self.carried: set[FrozenVariable] = set()
        """After `check`, the variables that one run both reads and writes."""

    def check(self, results: Collection[int]) -> set[FrozenVariable]:
        """Returns the variables whose values reach the results. Refuses if a write would have changed one."""
        body = self._body
        contributing = self._contributors(results)
        reads = defaultdict(list)
        for reader, alias in self.reads:
            if reader in contributing:
                reads[alias.variable].append((reader, alias))
        for writer, written in self.writes:
            uses = reads.get(written.variable, ())
            if any(
                not alias.excludes(written)
                for reader, alias in uses
                if body.ops[reader] not in kinds.PASS_THROUGH or reader in results
            ):
                self.carried.add(written.variable)
            exposed = [
                reader
                for reader, alias in reads.get(written.variable, ())
                if alias.writer != writer and not alias.excludes(written)
            ]
            later = body.edges.consumers.reach(body.edges.consumers[writer]) if exposed else np.zeros(0, bool)
            for reader in exposed:
                if later[reader]:
                    raise _read_after_write(written.variable.name, body.names[reader], body.names[writer])
        return set(reads)

    def _contributors(self, results: Iterable[int]) -> set[int]:
        """The nodes whose values matter, as opposed to those that only have to run first."""
        edges = self._body.edges
        predicates = [
            source for node in self._body.nodes_with_op(kinds.SWITCH) for source in edges.producers[node][1:2]
        ]
        waiting = [*results, *predicates]
        found = set(waiting)
        while waiting:
            for source, port in edges.into(waiting.pop()):
                if port != CONTROL and source not in found:
                    found.add(source)
                    waiting.append(source)
        return found
