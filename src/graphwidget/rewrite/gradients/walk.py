"""Goes through a region from its results to its inputs, and has each node's rule write its gradients."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from graphwidget.build.tracing import Tensor
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.edges import Endpoint
from graphwidget.ops.backward import Step, all_rules
from graphwidget.rewrite.gradients.dependence import called_bodies
from graphwidget.rewrite.gradients.frames import Frame
from graphwidget.rewrite.gradients.functions import through_branches
from graphwidget.rewrite.gradients.loops import through_frame, through_while
from graphwidget.rewrite.gradients.regions import Region, Shares


def walk(
    region: Region, path: Collection[Endpoint], seeds: Shares, starts: Collection[Endpoint]
) -> dict[Endpoint, Tensor]:
    """The gradient of each start that one reaches. `path` has the tensors between the starts and the seeds.

    Recurses once per level of nested functions and loops.
    """
    with region.tracer.writing():
        return _Walk(region, path).run(seeds, starts)


class _Walk:
    def __init__(self, region: Region, path: Collection[Endpoint]) -> None:
        self._region, self._path = region, path
        self._body, self._frames, self._shared = region.forward.body, region.forward.frames, region.forward.shared
        self._shares: dict[Endpoint, list[Tensor]] = defaultdict(list)

    def run(self, seeds: Shares, starts: Collection[Endpoint]) -> dict[Endpoint, Tensor]:
        self._add(seeds)
        for pop in self._body.nodes_with_op(kinds.STACK_POP) if self._region.frame is None else ():
            if (pop, 0) in self._path:  # by way of its stack, so its inputs do not show that it matters
                self._refuse(pop, "")
        for unit in self._backward_order():
            nodes = unit.exits if isinstance(unit, Frame) else [unit]
            outputs = [(node, port) for node in nodes for port in range(len(self._body.output_dtypes(node)))]
            if (arrived := self._totals(outputs)) and any(each in self._path for each in self._inputs(unit)):
                with self._scope(unit):
                    self._add(self._through(unit, arrived))
        return self._totals(starts)

    def _add(self, shares: Shares) -> None:
        for tensor, share in shares:
            self._shares[tensor].append(share)

    def _totals(self, tensors: Iterable[Endpoint]) -> dict[Endpoint, Tensor]:
        totals = {}
        for tensor in tensors:
            if shares := self._shares.get(tensor):
                shares[:] = [self._region.tracer.op("AddN", shares)] if len(shares) > 1 else shares
                forward, total = self._region.tensor(tensor), self._region.tracer.own(shares[0])
                totals[tensor] = total if forward.dtype == "resource" else total.shaped(forward.shape)
        return totals

    def _unit(self, node: int) -> int | Frame | None:
        """The node, or the loop around it in this region. None for what is outside, or starts a turn of this loop."""
        frame, own = self._frames.of(node), self._region.frame
        if frame is own:
            ends_turn = self._body.ops[node] in kinds.NEXT_ITERATION
            return None if own and (ends_turn or node in own.merges or node in own.enters) else node
        while frame is not None and frame.outer is not own:
            frame = frame.outer
        return frame

    def _inputs(self, unit: int | Frame) -> list[Endpoint]:
        nodes = unit.enters if isinstance(unit, Frame) else [unit]
        return [tensor for node in nodes for tensor in self._body.edges.data_inputs(node)]

    def _backward_order(self) -> list[int | Frame]:
        def units(tensors: Iterable[Endpoint]) -> list[int | Frame]:
            found = dict.fromkeys(self._unit(tensor[0]) for tensor in tensors if tensor in self._path)
            return [unit for unit in found if unit is not None]

        sorter = TopologicalSorter({unit: units(self._inputs(unit)) for unit in units(sorted(self._path))})
        try:
            return list(sorter.static_order())[::-1]
        except CycleError as error:
            raise GraphError(f'"{self._name(error.args[1][0])}" depends on itself, so it has no gradient.') from None

    def _name(self, unit: int | Frame) -> str:
        return (
            unit.name.removesuffix("/while_context").rstrip("/") if isinstance(unit, Frame) else self._body.names[unit]
        )

    @contextmanager
    def _scope(self, unit: int | Frame) -> Iterator[None]:
        with self._region.tracer.builder.scope(
            re.sub(r"^[_/-]+|[^\w./-]", ".", self._name(unit), flags=re.A) + "_grad"
        ):
            yield

    def _through(self, unit: int | Frame, arrived: Mapping[Endpoint, Tensor]) -> Shares:
        region, body = self._region, self._body
        try:
            if isinstance(unit, Frame):
                return through_frame(walk, region, unit, self._path, arrived)
            if self._frames.is_turn(unit):
                return [(self._inputs(unit)[0], arrived[unit, 1])]
            if called_bodies(self._shared.model, body, unit):
                through = through_while if body.ops[unit] in kinds.WHILE else through_branches
                return through(walk, region, unit, self._path, arrived)
            return self._by_rule(unit, arrived)
        except NotImplementedError as reason:
            node = unit.enters[0] if isinstance(unit, Frame) else unit
            self._refuse(node, str(reason))
            return self._stand_ins(self._inputs(unit))

    def _refuse(self, node: int, reason: str) -> None:
        op = f"{self._body.ops[node]} {reason}".strip()
        self._shared.refused.setdefault(op, []).append(self._region.forward.instance.path(node))

    def _stand_ins(self, inputs: Iterable[Endpoint]) -> Shares:
        """They let the walk go on, to find every op that is refused. The pass is then thrown away."""
        tensors = {each: self._region.tensor(each) for each in inputs if each in self._path}
        dtypes = {each: "float32" if x.dtype == "resource" else x.dtype for each, x in tensors.items()}
        return [(each, self._region.tracer.op("Placeholder", dtype=dtype)) for each, dtype in dtypes.items()]

    def _by_rule(self, node: int, arrived: Mapping[Endpoint, Tensor]) -> Shares:
        region, body = self._region, self._body
        rule, op_def = all_rules().get(body.ops[node]), body.op_defs.current(body.ops[node])
        if rule is None or rule.write is None or op_def is None:
            raise NotImplementedError
        if body.ops[node] in self._shared.replaced:
            raise NotImplementedError("as replaced by your function")
        sources, attrs = self._inputs(node), body.current_attrs(node)
        inputs = [region.tensor(source) for source in sources]
        outputs = [region.tensor((node, port)) for port in range(len(body.output_dtypes(node)))]
        if not rule.takes_complex and any(each.dtype.startswith("complex") for each in (*inputs, *outputs)):
            raise NotImplementedError("of complex numbers")
        if not rule.every_output and (later := max(port for _, port in arrived)):
            raise NotImplementedError(f"through its output {later}")
        flat = iter(inputs)
        if len(inputs) != sum(len(arg.dtypes(attrs)) for arg in op_def.input_arg):
            raise NotImplementedError(f"with {len(inputs)} inputs")
        arguments = [
            list(islice(flat, len(arg.dtypes(attrs)))) if arg.is_list else next(flat) for arg in op_def.input_arg
        ]
        wanted = [source in self._path for source in sources]
        dy = [arrived.get((node, port)) for port in range(len(outputs))]
        step = Step(region.tracer, body.ops[node], attrs, outputs, wanted, self._shared.scope)
        written: Any = rule.write(step, dy if rule.every_output else dy[0], *arguments)
        gradients = written if isinstance(written, list | tuple) else [written]
        if any(wanted[len(gradients) :]):
            names = [arg.name for arg in op_def.input_arg for _ in arg.dtypes(attrs)]
            raise NotImplementedError(f'with respect to its input "{names[wanted.index(True, len(gradients))]}"')
        chosen = (
            each for each, is_wanted in zip(zip(sources, gradients, strict=False), wanted, strict=False) if is_wanted
        )
        return [(source, each() if callable(each) else each) for source, each in chosen if each is not None]
