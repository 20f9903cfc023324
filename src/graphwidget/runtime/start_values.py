"""The values that initializers give: each worked out when first wanted, but as if all had run at the start."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.edges import Mask
from graphwidget.model.model import Model
from graphwidget.model.variables import Variable
from graphwidget.ops.state.cell import Cell

RunOnce = Callable[[Sequence[str], Mapping[str, Array]], list[Array | None]]


class StartValues:
    def __init__(self, model: Model, holder: Callable[[int], tuple[Variable, Cell]], run: RunOnce) -> None:
        """`holder` gives the variable that a node stands for, and its cell."""
        self._model, self._holder, self._run = model, holder, run
        self._draws: dict[str, Array] = {}
        self.values: dict[str, Array] = {}
        """For each variable whose initializer has run."""

    def of(self, variable: Variable) -> Array:
        upstream: dict[str, list[int]] = {}
        waiting = [variable]
        while waiting:
            current = waiting[-1]
            if current.name in self.values:
                waiting.pop()
            elif current.name in upstream:
                self._initialize(current, upstream[current.name])
            else:
                upstream[current.name] = self._upstream(current)
                read = (each for each, _ in self._holders(upstream[current.name]))
                waiting += [each for each in read if _needs_initializer(each) and each.name not in upstream]
        return self.values[variable.name]

    def _upstream(self, variable: Variable) -> list[int]:
        assert variable.initializer is not None
        found, seen = [variable.initializer], {variable.initializer}
        for node in found:
            found += (fresh := [each for each in self._model.body.edges.producers[node] if each not in seen])
            seen.update(fresh)
        return found

    def _holders(self, nodes: Sequence[int]) -> list[tuple[Variable, Cell]]:
        return [self._holder(node) for node in nodes if self._model.body.ops[node] in kinds.VARIABLE]

    def _initialize(self, variable: Variable, upstream: Sequence[int]) -> None:
        """The variables that it reads go back to their first values meanwhile."""
        name, own = self._model.body.names[upstream[0]], self._holder(variable.node)[1]
        cells = {cell: each for each, cell in self._holders([variable.node, *upstream])}
        before = [(cell, cell.value, cell.load) for cell in cells]
        try:
            for cell, each in cells.items():
                cell.value, cell.load = self.values.get(each.name) if each.key is None else each.value, None
            self._run([name], self._shared_draws(upstream))
            if own.value is None:
                raise RunError(f'The initializer "{name}" gives "{variable.name}" no value.', name)
            self.values[variable.name] = own.value
        finally:
            for cell, value, load in before:
                cell.value, cell.load = value, load

    def _shared_draws(self, nodes: Sequence[int]) -> dict[str, Array]:
        """A random tensor that several initializers use is drawn once."""
        body, draws = self._model.body, {}
        for node in nodes:
            op_def, tensor = body.op_def(node), body.tensor_name((node, 0))
            if tensor not in self._draws and op_def and "seed2" in op_def.attrs and self._is_shared(node):
                with suppress(RunError):  # one inside a loop or an untaken branch cannot be fetched
                    if (value := self._run([tensor], {})[0]) is not None:
                        self._draws[tensor] = value
            if tensor in self._draws:
                draws[tensor] = self._draws[tensor]
        return draws

    def _is_shared(self, node: int) -> bool:
        reached = self._model.body.edges.consumers.reach([node], self._beside_initializers)
        return bool(reached[self._initializers].sum() > 1)

    @cached_property
    def _initializers(self) -> list[int]:
        return list({each.initializer for each in self._model.variables.values() if each.initializer is not None})

    @cached_property
    def _beside_initializers(self) -> Mask:
        return ~self._model.body.edges.producers.reach(self._initializers)


def _needs_initializer(variable: Variable) -> bool:
    return variable.key is None and variable.initializer is not None
