"""The child process: an interpreter for each recent choice of fetches and feeds, and the state that they share."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from graphwidget.engines.litert.cutting import Cut, Original
from graphwidget.engines.process.messages import Message
from graphwidget.engines.process.serving import serve
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import decode_tensor, encode_tensor
from graphwidget.schema import protos

_MOST_INTERPRETERS = 8
_MOST_KEPT_BYTES = 2**30
_BLAME = re.compile(r"Node number (\d+) \(\w+\) failed to \w+\.")


class Program:
    def __init__(self, cut: Cut, resolver: str) -> None:
        self.cut = cut
        kernels = OpResolverType[resolver]
        self._interpreter = Interpreter(model_content=cut.content(), experimental_op_resolver_type=kernels)
        self._inputs = {each["index"]: each for each in self._interpreter.get_input_details()}
        self._shapes = {index: tuple(each["shape"]) for index, each in self._inputs.items()}

    def call(self, signature: str, *values: Array) -> list[Array]:
        runner = self._interpreter.get_signature_runner(signature)
        return list(runner(**dict(zip(runner.get_input_details(), values, strict=True))).values())

    def first_state(self, index: int) -> Array:
        details = self._inputs[index]
        zero = details["quantization"][1] if details["dtype"] == np.int8 else 0  # as LiteRT resets it
        return np.full(details["shape"], zero, details["dtype"])

    def invoke(self, feeds: Mapping[int, Array], fetches: Sequence[int]) -> dict[int, Array]:
        for index, value in feeds.items():
            if value.shape != self._shapes[index]:
                self._interpreter.resize_tensor_input(index, value.shape)
                self._shapes[index] = value.shape
        self._interpreter.allocate_tensors()
        for index, value in feeds.items():
            self._interpreter.set_tensor(index, value)
        self._interpreter.invoke()
        return {index: np.asarray(self._interpreter.get_tensor(index)) for index in fetches}


class Worker:
    def __init__(self, resolver: str) -> None:
        self._resolver = resolver
        self._programs: dict[str, Program] = {}
        self._current: Program | None = None
        """The one that holds the resource variables' present values."""
        self._states: dict[tuple[int, int], Array] = {}

    def load(self, header: dict[str, Any], parts: Sequence[bytes]) -> Message:
        self._original = Original(parts[0])
        return {}, []

    def run(self, header: dict[str, Any], parts: Sequence[bytes]) -> Message:
        """Each place starts with the number of its subgraph. The subgraphs run in turn."""
        values, results = [np.array(decode_tensor(protos.TensorProto.FromString(part))) for part in parts], {}
        for number in sorted({place[0] for place in header["fetches"] + header["targets"]}):
            fetches, targets = ([at[1] for at in header[side] if at[0] == number] for side in ("fetches", "targets"))
            program = self._program(number, header["feeds"], fetches, targets)
            cut = program.cut
            feeds = {index: self._states.get((number, index), program.first_state(index)) for index in cut.states}
            feeds |= {index: values[position] for index, position in cut.feeds.items()}
            try:
                results[number] = program.invoke(feeds, [*fetches, *cut.states])
            except (RuntimeError, ValueError) as error:
                self._programs = {key: each for key, each in self._programs.items() if each is not program}
                blamed = [int(position) for position in _BLAME.findall(str(error))[-1:]]
                node = [[number, cut.operators[each]] for each in blamed if each < len(cut.operators)]
                return {"error": _BLAME.sub(" ", str(error)).strip() or str(error), "node": [*node, None][0]}, []
            self._states |= {(number, index): results[number][index] for index in cut.states}
        return {}, [encode_tensor(results[number][index]).SerializeToString() for number, index, _ in header["fetches"]]

    def _program(self, *request: Any) -> Program:
        original, key = self._original, repr(request)
        if (program := self._programs.pop(key, None)) is None:
            program = Program(Cut(original, *request), self._resolver)
            for number in original.initializers:
                program.call(f"start {number}")
        self._programs[key] = program
        if len(self._programs) > max(1, min(_MOST_INTERPRETERS, _MOST_KEPT_BYTES // len(original.content))):
            del self._programs[next(iter(self._programs))]
        if self._current is not None and self._current is not program:
            for number in range(len(original.variables)):
                with suppress(RuntimeError):  # nothing has given it a value yet
                    program.call(f"set {number}", *self._current.call(f"get {number}"))
        self._current = program
        return program


if __name__ == "__main__":
    serve(lambda: Worker(sys.argv[1]))
