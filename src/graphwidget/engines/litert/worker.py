"""The child process: an interpreter for each recent choice of fetches and feeds, and the state that they share."""

import re
import sys
from collections.abc import Sequence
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
        self.parts = cut.parts
        content = cut.content()
        self._interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType[resolver])
        self._runners: dict[str, Any] = {}

    def runner(self, key: str) -> Any:
        if key not in self._runners:
            self._runners[key] = self._interpreter.get_signature_runner(key)
        return self._runners[key]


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
        program, results = self._program(header), {}
        values = [np.array(decode_tensor(protos.TensorProto.FromString(part))) for part in parts]
        for number, part in program.parts.items():
            runner = program.runner(f"run {number}")
            feeds = {index: self._state(runner, number, index) for index in part.states}
            feeds |= {index: values[position] for index, position in part.feeds.items()}
            try:
                results[number] = runner(**{str(index): value for index, value in feeds.items()})
            except (RuntimeError, ValueError) as error:
                blamed = [int(each) for each in _BLAME.findall(str(error))[-1:]]
                node = [[number, part.operators[each]] for each in blamed if each < len(part.operators)]
                return {"error": _BLAME.sub(" ", str(error)).strip() or str(error), "node": [*node, None][0]}, []
            self._states |= {(number, index): results[number][str(index)] for index in part.states}
        fetched = (np.asarray(results[number][str(index)]) for number, index, _ in header["fetches"])
        return {}, [encode_tensor(value).SerializeToString() for value in fetched]

    def _state(self, runner: Any, number: int, index: int) -> Array:
        if (number, index) not in self._states:
            details = runner.get_input_details()[str(index)]
            zero = details["quantization"][1] if details["dtype"] == np.int8 else 0  # as LiteRT resets it
            self._states[number, index] = np.full(details["shape"], zero, details["dtype"])
        return self._states[number, index]

    def _program(self, header: dict[str, Any]) -> Program:
        original, key = self._original, repr(header)
        if (program := self._programs.pop(key, None)) is None:
            program = Program(Cut(original, header["feeds"], header["fetches"], header["targets"]), self._resolver)
            for number in original.initializers:
                program.runner(f"start {number}")()
        self._programs[key] = program
        if len(self._programs) > max(1, min(_MOST_INTERPRETERS, _MOST_KEPT_BYTES // len(original.content))):
            del self._programs[next(iter(self._programs))]
        if self._current is not None and self._current is not program:
            for number in range(len(original.variables)):
                with suppress(RuntimeError):  # nothing has given it a value yet
                    value = self._current.runner(f"get {number}")()["1"]
                    program.runner(f"set {number}")(**{"1": value})
        self._current = program
        return program


if __name__ == "__main__":
    serve(lambda: Worker(sys.argv[1]))
