"""A TFLite file that computes just what one run asks for. LiteRT itself can only run a whole subgraph.

It has new tables, followed by the original file, whose buffers it names by offset. This runs in the child process.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_OPS = schema.BuiltinOperator
_WRITERS = (_OPS.ASSIGN_VARIABLE, _OPS.HASHTABLE_IMPORT)
_ALIGNMENT = 64

TensorAddress = tuple[int, ...]


def _listed(vector: Any) -> list[Any]:
    return [] if vector is None else vector.tolist() if isinstance(vector, np.ndarray) else list(vector)


def _made(kind: Any, **fields: Any) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


def _changed(original: Any, **fields: Any) -> Any:
    return _made(lambda: copy(original), **fields)


class Original:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.model = model = schema.ModelT.InitFromPackedBuf(content, 0)
        start = np.frombuffer(content, np.uint8).ctypes.data
        for buffer in model.buffers or ():
            if buffer.data is not None and len(buffer.data):
                buffer.offset, buffer.size = buffer.data.ctypes.data - start, len(buffer.data)
            buffer.data = None
        for subgraph in model.subgraphs:
            subgraph.operators, subgraph.tensors = _listed(subgraph.operators), _listed(subgraph.tensors)
            for operator in subgraph.operators:
                operator.inputs, operator.outputs = _listed(operator.inputs), _listed(operator.outputs)
                if (offset := operator.largeCustomOptionsOffset) > 1:
                    operator.customOptions = np.frombuffer(content, np.uint8, operator.largeCustomOptionsSize, offset)
                    operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
        self.variables = dict(self._variables())
        """The options of each resource variable's handle and the type of its value, by its name."""
        self.initializers = list(
            dict.fromkeys(
                operator.builtinOptions.initSubgraphIndex
                for subgraph in model.subgraphs
                for operator in subgraph.operators
                if self.code(operator) == _OPS.CALL_ONCE
            )
        )

    def code(self, operator: Any) -> int:
        code = self.model.operatorCodes[operator.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def _variables(self) -> Iterator[tuple[tuple[bytes, bytes], tuple[Any, int]]]:
        for subgraph in self.model.subgraphs:
            handles = {
                op.outputs[0]: op.builtinOptions for op in subgraph.operators if self.code(op) == _OPS.VAR_HANDLE
            }
            for operator in subgraph.operators:
                if self.code(operator) in (_OPS.ASSIGN_VARIABLE, _OPS.READ_VARIABLE) and operator.inputs[0] in handles:
                    options, value = handles[operator.inputs[0]], (operator.inputs + operator.outputs)[1]
                    yield (options.container, options.sharedName), (options, subgraph.tensors[value].type)

    def reached(self, operators: Sequence[Any]) -> tuple[set[int], list[Any]]:
        """The subgraphs that those operators call at any depth, and all the operators on the way."""
        found, waiting = set[int](), list(operators)
        for operator in waiting:
            for name, value in getattr(operator.builtinOptions or operator.builtinOptions2, "__dict__", {}).items():
                if "subgraph" in name.lower() or name == "calledComputations":
                    new = set(np.ravel([] if value is None else value).tolist()) - found
                    found |= new
                    waiting += [each for number in new for each in self.model.subgraphs[number].operators]
        return found, waiting

    def changes_state(self, subgraph: Any, operator: Any) -> bool:
        in_place = any(subgraph.tensors[index].isVariable for index in operator.inputs if index >= 0)
        return in_place or any(self.code(each) in _WRITERS for each in self.reached([operator])[1])


class Cut:
    """A part of one subgraph is its first. Its signatures are "start N" for an initializer, and "get N" and "set N"
    for a variable.
    """

    def __init__(
        self, original: Original, number: int, feeds: Sequence[TensorAddress], fetches: list[int], targets: list[int]
    ) -> None:
        self._original = original
        self._codes: dict[tuple[int, bytes | None, int], int] = {}
        self._signatures: list[Any] = []
        empty = _made(schema.SubGraphT, tensors=[], inputs=[], outputs=[], operators=[])
        self._subgraphs = [empty for _ in original.model.subgraphs]
        subgraph = original.model.subgraphs[number]
        tensors, operators = list(subgraph.tensors), [copy(each) for each in subgraph.operators]
        fed = {_feed(tensors, operators, *place[1:]): at for at, place in enumerate(feeds) if place[0] == number}

        self.operators = self._chosen(subgraph, operators, fetches, targets)
        """The position that each has in the original."""
        kept = [operators[position] for position in self.operators]
        used = {*fetches, *(index for operator in kept for index in operator.inputs if index >= 0)}
        self.states = [index for index in sorted(used | set(fed)) if tensors[index].isVariable]
        """Tensors that an op such as an LSTM updates in place. They are passed in and out, and kept between runs."""
        self.feeds = {index: position for index, position in fed.items() if index in used or index in self.states}
        """The position among the run's feeds, by tensor."""

        self._keep_callees(kept)
        inputs, outputs = (list(dict.fromkeys([*side, *self.states])) for side in (self.feeds, fetches))
        self._subgraphs[0] = _changed(
            empty, tensors=tensors, operators=self._recoded(kept), inputs=inputs, outputs=outputs
        )
        for initializer in original.initializers:
            subgraph = original.model.subgraphs[initializer]
            self._add(f"start {initializer}", subgraph.tensors, self._recoded(subgraph.operators), [], [])
            self._keep_callees(subgraph.operators)
        for variable, (options, dtype) in enumerate(original.variables.values()):
            self._add_access(variable, options, dtype)

    def _chosen(self, subgraph: Any, operators: list[Any], fetches: list[int], targets: list[int]) -> list[int]:
        """As in a whole invocation, the state advances if what it takes was fed. Looking at it changes nothing."""
        original, lacking, able = self._original, set(_listed(subgraph.inputs)), []
        for position, operator in enumerate(operators):
            if not lacking.isdisjoint(operator.inputs):
                lacking.update(operator.outputs)
            elif original.code(operator) != _OPS.CALL_ONCE:
                able.append(position)
        needed, chosen = {index for index in fetches if not subgraph.tensors[index].isVariable}, []
        advances = bool(needed or targets)
        for position in reversed(able):
            operator = operators[position]
            is_wanted = position in targets or not needed.isdisjoint(operator.outputs)
            if is_wanted or (advances and original.changes_state(subgraph, subgraph.operators[position])):
                needed.update(operator.inputs)
                chosen.append(position)
        return chosen[::-1]

    def _keep_callees(self, operators: Sequence[Any]) -> None:
        for number in self._original.reached(operators)[0]:
            subgraph = self._original.model.subgraphs[number]
            self._subgraphs[number] = _changed(subgraph, operators=self._recoded(subgraph.operators))

    def _add_access(self, number: int, options: Any, dtype: int) -> None:
        def operator(code: int, inputs: list[int], outputs: list[int], **fields: Any) -> Any:
            return _made(schema.OperatorT, opcodeIndex=self._code(code), inputs=inputs, outputs=outputs, **fields)

        tensors = [_made(schema.TensorT, shape=[], type=each) for each in (schema.TensorType.RESOURCE, dtype)]
        kind = schema.BuiltinOptions.VarHandleOptions
        handle = operator(_OPS.VAR_HANDLE, [], [0], builtinOptions=options, builtinOptionsType=kind)
        self._add(f"get {number}", tensors, [handle, operator(_OPS.READ_VARIABLE, [0], [1])], [], [1])
        self._add(f"set {number}", tensors, [handle, operator(_OPS.ASSIGN_VARIABLE, [0, 1], [])], [1], [])

    def _code(self, builtin: int, custom: bytes | None = None, version: int = 1) -> int:
        return self._codes.setdefault((builtin, custom, version), len(self._codes))

    def _recoded(self, operators: Sequence[Any]) -> list[Any]:
        """LiteRT refuses a file that lists an op which it lacks, even if nothing uses it."""
        codes = [self._original.model.operatorCodes[each.opcodeIndex] for each in operators]
        return [
            _changed(each, opcodeIndex=self._code(self._original.code(each), code.customCode, code.version))
            for each, code in zip(operators, codes, strict=True)
        ]

    def _add(self, key: str, tensors: list[Any], operators: list[Any], inputs: list[int], outputs: list[int]) -> None:
        sides = {"inputs": inputs, "outputs": outputs}
        maps = {
            side: [_made(schema.TensorMapT, name=str(index), tensorIndex=index) for index in indices]
            for side, indices in sides.items()
        }
        self._signatures.append(
            _made(schema.SignatureDefT, signatureKey=key, subgraphIndex=len(self._subgraphs), **maps)
        )
        self._subgraphs.append(_made(schema.SubGraphT, tensors=tensors, operators=operators, **sides))

    def content(self) -> bytes:
        codes = [
            _made(
                schema.OperatorCodeT,
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                customCode=custom,
                version=version,
            )
            for code, custom, version in self._codes
        ]
        buffers = [copy(each) for each in self._original.model.buffers or [schema.BufferT()]]
        model = _made(
            schema.ModelT,
            version=self._original.model.version,
            operatorCodes=codes,
            subgraphs=self._subgraphs,
            signatureDefs=self._signatures,
            buffers=buffers,
        )
        # The buffers move by the size of the tables, which does not depend on where they move to.
        start = -(-len(_packed(model)) // _ALIGNMENT) * _ALIGNMENT
        for buffer in buffers:
            buffer.offset += start * (buffer.offset > 1)
        return _packed(model).ljust(start, b"\0") + self._original.content


def _feed(tensors: list[Any], operators: list[Any], index: int, reader: int) -> int:
    """Gives the readers of a tensor a new one, since its own op may still have to run. State is fed in place."""
    if tensors[index].isVariable:
        return index
    for operator in operators if reader < 0 else [operators[reader]]:
        operator.inputs = [len(tensors) if each == index else each for each in operator.inputs]
    tensors.append(_changed(tensors[index], buffer=0, sparsity=None))
    return len(tensors) - 1


def _packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
