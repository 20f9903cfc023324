"""Walks a graph for inference, and writes each node that the outputs need by its rule."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from graphwidget.analysis.shapes import dtype_of
from graphwidget.analysis.shapes.inference import Inference
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.onnx.dataflow import Dataflow
from graphwidget.onnx.fusing import fused
from graphwidget.onnx.recurrence import Iteration, recurrent_results
from graphwidget.onnx.rules import RULES
from graphwidget.onnx.writer import DTYPES, UnwritableError, Value, Writer
from graphwidget.ops.binding import bind, kernel_keywords
from graphwidget.ops.registry import all_ops
from graphwidget.scheduler import checkpoint

_FORWARDING = kinds.SWITCH | kinds.ENTER | kinds.NEXT_ITERATION | kinds.RESULT | {"LoopCond"}
_TABLE_CHANGES = kinds.TABLE_WRITE | {"LookupTableRemoveV2"}
_UNUSED = Value("", "variant")
_UNPACKING = frozenset({"Dequantize"})
"""Written as their result, which needs constant inputs."""
_REARRANGING = kinds.SPLIT | kinds.SLICE | kinds.RESHAPE
"""Also written as their result where they can be, since a loop's body may cut up its weights anew in each step."""
STRUCTURAL_OPS = _FORWARDING | _UNPACKING | kinds.MERGE | kinds.EXIT | kinds.BRANCH | kinds.WHILE | kinds.TABLE
"""The ops that need no rule."""


@dataclass(frozen=True)
class Refusal:
    instance: BodyInstance
    node: int
    reason: str
    """Empty if the op has no rule."""


def _arguments_behind(function: Body, results: Sequence[int]) -> set[int]:
    reached = function.edges.producers.reach(results)
    return {at for at, argument in enumerate(function.arguments) if reached[argument]}


class Translation:
    """Of one body into one ONNX graph. It goes on past a node that cannot be written, to find them all."""

    def __init__(
        self,
        model: Model,
        writer: Writer,
        instance: BodyInstance,
        values: ChainMap[Endpoint, Value],
        refusals: list[Refusal],
        dataflow: Dataflow | None = None,
    ) -> None:
        self._model, self._writer, self._instance, self._body = model, writer, instance, instance.body
        self._values, self._refusals = values, refusals
        self._dataflow = dataflow or Dataflow(instance.body)
        self._asked: set[Endpoint] = set()
        self._ports: dict[int, list[int]] = {}

    def values(self, tensors: Sequence[Endpoint]) -> list[Value]:
        self._asked.update(tensors)
        stack, entered = list(reversed(tensors)), set()
        while stack:
            node = stack[-1][0]
            if stack[-1] in self._values:
                stack.pop()
            elif node not in entered:
                entered.add(node)
                stack += reversed(self._needs(node))
            else:
                self._write(*stack.pop())
        return [self._values[tensor] for tensor in tensors]

    def _needs(self, node: int) -> list[Endpoint]:
        inputs = self._dataflow.needs(node)
        return [inputs[at] for at in self._live_ports(node)] if self._body.ops[node] in kinds.WHILE else inputs

    def _live_ports(self, node: int) -> list[int]:
        """Of a loop or a branch. One that was differentiated also gives all its intermediate values, in vain."""
        if node not in self._ports:
            edges = self._body.edges
            needed = edges.producers.reach(each for each, _ in self._asked)
            ports = {port for port, user in edges.out_of(node) if port >= 0 and needed[user]}
            ports |= {port for each, port in self._asked if each == node}
            self._ports[node] = self._loop_ports(node, ports) if self._body.ops[node] in kinds.WHILE else sorted(ports)
        return self._ports[node]

    def _loop_ports(self, node: int, ports: set[int]) -> list[int]:
        """With those that the condition reads, and those that the body reads to give any of them."""
        count = len(self._body.edges.data_inputs(node))
        test, step = (self._model.functions.get(self._body.callees(node)[attr]) for attr in ("cond", "body"))
        if not (test and step and len(test.arguments) == len(step.arguments) == len(step.results) == count):
            return list(range(count))
        ports |= _arguments_behind(test, test.results)
        while more := _arguments_behind(step, [step.results[at] for at in ports]) - ports:
            ports |= more
        return sorted(ports)

    def _write(self, node: int, wanted: int) -> None:
        checkpoint()
        model, writer, instance = self._model, self._writer, self._instance
        frame = model.derive(Inference).frame(instance, [node])
        count = max(len(self._body.output_dtypes(node)), wanted + 1)
        known = [frame.known((node, port)) for port in range(count)]
        writer.source, writer.shapes = instance.path(node), [each.shape for each in known]
        try:
            if (node, 0) in self._values:
                raise UnwritableError(f"with its output {wanted} in use")
            results = self._results(node)
            if wanted >= len(results):
                raise UnwritableError(f"with its output {wanted} in use")
        except UnwritableError as error:
            if not any(self._values[each].name == "" for each in self._opaque_inputs(node)):
                self._refusals.append(Refusal(instance, node, str(error)))
            dtypes = (dtype_of(model, instance, node, port) or "float32" for port in range(count))
            results = [Value("", dtype) for dtype in dtypes]
        for port, (value, facts) in enumerate(zip(results, known, strict=False)):
            if not value.is_list and value.constant is None:
                is_settled = facts.value is not None and value.name and value.dtype in DTYPES
                value = writer.constant(facts.value, value.dtype) if is_settled else replace(value, shape=facts.shape)
            self._values.setdefault((node, port), value)

    def _opaque_inputs(self, node: int) -> list[Endpoint]:
        """Handles and the like. If their maker was refused, an op that has a rule is not to blame for failing."""
        inputs = self._body.edges.data_inputs(node) if self._body.ops[node] in RULES else []
        return [each for each in inputs if each in self._values and self._values[each].dtype in ("resource", "variant")]

    def _results(self, node: int) -> Sequence[Value]:
        body, op = self._body, self._body.ops[node]
        if op in kinds.EXIT:
            return self._dataflow_loop(node)
        if op in kinds.MERGE:
            return self._dataflow_condition(node)
        if not all(each in self._values for each in self._needs(node)):
            raise UnwritableError("on a cycle")
        inputs = [self._values[each] for each in self._needs(node)]
        if op in _FORWARDING:
            return inputs[:1] * 2
        if op in kinds.WHILE:
            return self._spread(node, self._while(node, inputs))
        if op in kinds.BRANCH:
            return self._spread(node, self._branch(node, inputs))
        if op in kinds.TABLE:
            return [self._table(node)]
        if op in kinds.VARIABLE and body is self._model.body:  # frozen, but too large for a GraphDef
            return [self._writer.constant(self._model.variables[body.names[node]].value)]
        if op in _UNPACKING | _REARRANGING and all(each.constant is not None for each in inputs):
            kernel = all_ops()[op].kernel
            assert kernel is not None
            with suppress(ValueError, IndexError):  # which is for the run to report
                arrays = bind(kernel, body, node, None)([each.constant for each in inputs])
                return [self._writer.constant(each) for each in arrays]
        if op in _UNPACKING:
            raise UnwritableError("of values that are not constant")
        if op not in RULES:
            raise UnwritableError
        attrs = body.current_attrs(node)
        settings = {name: attrs[name] for name in kernel_keywords(RULES[op]).named if name in attrs}
        results = RULES[op](self._writer, *inputs, **settings)
        results = [results] if isinstance(results, Value) else results
        return [fused(self._writer, each) for each in results] if op in kinds.ARITHMETIC | kinds.SUM else results

    def _spread(self, node: int, live: Sequence[Value]) -> list[Value]:
        """Puts the value of each live port in its place."""
        by_port = dict(zip(self._live_ports(node), live, strict=True))
        return [by_port.get(port, _UNUSED) for port in range(len(self._body.output_dtypes(node)))]

    def _table(self, node: int) -> Value:
        body = self._body
        writes = [user for user in set(body.edges.consumers[node]) if body.ops[user] in _TABLE_CHANGES]
        contents = self.values(body.edges.data_inputs(writes[0])[1:]) if len(writes) == 1 else []
        arrays = [each.constant for each in contents if each.constant is not None]
        if len(arrays) != 2:
            raise UnwritableError("whose contents are not fixed")
        return Value(body.names[node], "resource", table=(arrays[0], arrays[1]))

    def _call(self, node: int, attr: str, arguments: Sequence[Value], ports: Sequence[int]) -> list[Value]:
        model, callee = self._model, self._instance.enter(self._model, node, attr)
        if callee is None or any(each.body is callee.body for each in self._instance.with_callers()):
            raise UnwritableError("whose function is missing or calls itself")
        if callee.body.nodes_with_op(_TABLE_CHANGES):
            raise UnwritableError("that changes a table")
        frame = model.derive(Inference).frame(callee, callee.body.arguments)
        given = {
            (argument, 0): value if value.shape is not None else replace(value, shape=frame.known((argument, 0)).shape)
            for argument, value in zip(callee.body.arguments, arguments, strict=True)
        }
        inner, source = Translation(model, self._writer, callee, ChainMap(given), self._refusals), self._writer.source
        results = inner.values([(callee.body.results[at], 0) for at in ports])
        self._writer.source = source
        return results

    def _branch(self, node: int, inputs: list[Value]) -> list[Value]:
        w, (chooser, *arguments) = self._writer, inputs
        calls = {
            attr: partial(self._call, node, attr, arguments, self._live_ports(node))
            for attr in self._body.callees(node)
        }
        if self._body.ops[node] in kinds.IF:
            return w.branch(self._truth(chooser), calls["then_branch"], calls["else_branch"])
        cases = list(calls.values())

        def choose(at: int) -> list[Value]:
            if at == len(cases) - 1:
                return cases[at]()
            return w.branch(w.Equal(chooser, at), cases[at], partial(choose, at + 1))

        return choose(0)

    def _truth(self, value: Value) -> Value:
        if value.dtype == "string" or value.shape:
            raise UnwritableError("with a condition that is not a single number or bool")
        return self._writer.cast(value, "bool")

    def _while(self, node: int, inputs: list[Value]) -> list[Value]:
        """What the body hands back unchanged is read from outside the loop, so weights stay constants."""
        function = self._model.functions.get(self._body.callees(node)["body"])
        given = dict(zip(self._live_ports(node), inputs, strict=True))
        changing = [at for at in given if not (function and function.hands_back(at))]

        def live(state: Sequence[Value]) -> list[Value]:
            return list((given | dict(zip(changing, state, strict=True))).values())

        def call(attr: str, ports: Sequence[int], state: Sequence[Value]) -> list[Value]:
            return self._call(node, attr, self._spread(node, live(state)), ports)

        first = [given[at] for at in changing]
        return live(
            self._repeat(first, lambda state: call("cond", [0], state)[0], partial(call, "body", changing))
            if first
            else []
        )

    def _repeat(
        self,
        first: Sequence[Value],
        test: Callable[[Sequence[Value]], Value],
        step: Callable[[Sequence[Value]], Sequence[Value]],
    ) -> list[Value]:
        def iteration(_: Value, state: list[Value]) -> list[Value]:
            following = step(state)
            written.append(Iteration(state, following, self._truth(test(following))))
            return [written[0].condition, *following]

        w, written, start = self._writer, list[Iteration](), self._writer.position
        last = w.loop(None, self._truth(test(first)), first, iteration)
        quicker = recurrent_results(w, start, first, written[0])
        return [quicker.get(at, each) for at, each in enumerate(last)]

    def _inside(self, given: Mapping[Endpoint, Value], tensors: Sequence[Endpoint]) -> list[Value]:
        """Writes part of the same body, and forgets its values, which are not visible outside an inner graph."""
        values, source = self._values.new_child(dict(given)), self._writer.source
        inner = Translation(self._model, self._writer, self._instance, values, self._refusals, self._dataflow)
        results = inner.values(tensors)
        self._writer.source = source
        return results

    def _dataflow_condition(self, merge: int) -> list[Value]:
        found = self._dataflow.condition(merge)
        sides = (partial(self._inside, {}, [side]) for side in (found.if_true, found.if_false))
        return self._writer.branch(self._values[found.predicate], *sides)

    def _dataflow_loop(self, exit_node: int) -> list[Value]:
        loop = self._dataflow.loop(exit_node)
        frame = self._model.derive(Inference).frame(self._instance, [*loop.merges, *loop.exits])

        def shaped(value: Value, node: int) -> Value:
            return replace(value, shape=frame.known((node, 0)).shape)

        def given(state: Sequence[Value]) -> dict[Endpoint, Value]:
            return {(merge, 0): shaped(value, merge) for merge, value in zip(loop.merges, state, strict=True)}

        last = self._repeat(
            self.values(loop.first),
            lambda state: self._inside(given(state), [loop.condition])[0],
            lambda state: self._inside(given(state), loop.following),
        )
        self._values.update({(node, 0): shaped(last[at], node) for node, at in loop.exits.items()})
        return [last[loop.exits[exit_node]]]
