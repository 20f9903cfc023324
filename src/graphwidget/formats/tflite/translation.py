"""A TFLite file as a MetaGraph. The subgraphs that can be called from outside are its graph, and the rest functions."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

from graphwidget.errors import GraphError
from graphwidget.formats.declaring import Terminals, declare_signature
from graphwidget.formats.tflite.attrs import OpList, Setting, called_subgraphs, option_settings, store
from graphwidget.formats.tflite.contents import Contents, Operator, Signature, Subgraph, Tensor
from graphwidget.formats.tflite.flatbuffer import Data
from graphwidget.formats.tflite.naming import OWN_INPUT_NAMES, Names, cleaned, main_part, says_nothing
from graphwidget.formats.tflite.values import decode
from graphwidget.model import kinds
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.edges import Endpoint
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.quantization import attr_name
from graphwidget.model.tensors import encode_shape, encode_tensor
from graphwidget.model.tflite import TensorPlace
from graphwidget.schema import protos
from graphwidget.schema.tflite import tflite_schema

_MOST_ELEMENTS_IN_NODE = 64
_PRODUCER = 22  # the first version in which a placeholder can be a scalar
_RESERVED_ATTRS = ("Tin", "Tout", "op_version", "scale", "zero_point", "quantized_dimension", "value", "_")


class Translation:
    def __init__(self, data: Data, contents: Contents) -> None:
        self.data, self.contents = data, contents
        self.meta_graph = protos.MetaGraphDef()
        self.op_list = OpList(self.meta_graph.meta_info_def.stripped_op_list)
        self.places: dict[Endpoint, TensorPlace] = {}
        self.operators: dict[int, tuple[int, int]] = {}
        self.aliases: dict[str, str] = {}
        self.stored: dict[str, Tensor] = {}
        self.first_keys: dict[object, tuple[int, str]] = {}
        """The subgraph and key under which each buffer was first met."""
        subgraphs, graph_def = contents.subgraphs, self.meta_graph.graph_def
        graph_def.versions.producer = _PRODUCER
        operators = [operator for each in subgraphs for operator in each.operators]
        names = Names(map(op_name, operators))
        self.functions = [names.take(_function_name(each, number)) for number, each in enumerate(subgraphs)]

        signatures = _signatures(contents)
        entries = {each.subgraph: each for each in reversed(signatures)}
        scopes = Names()
        writers = {
            number: _Writer(self, number, None, f"{scopes.take(_scope(each))}/" if len(entries) > 1 else "", each)
            for number, each in sorted(entries.items())
        }
        for signature in signatures:
            writer = writers[signature.subgraph]
            inputs = writer.terminals(signature.inputs, writer.subgraph.inputs)
            outputs = writer.terminals(signature.outputs, writer.subgraph.outputs)
            declare_signature(self.meta_graph, signature.key, inputs, outputs)
        self.inputs, self.outputs = (writers[0].paths(each) for each in (subgraphs[0].inputs, subgraphs[0].outputs))
        """Of the first subgraph."""
        called = {number for operator in operators for number in called_subgraphs(operator)}
        for number, name in enumerate(self.functions):
            if number in called or number not in entries:
                _Writer(self, number, graph_def.library.function.add(signature={"name": name}), "", None)
        taken = {node_def.name for node_def in graph_def.node}
        self.aliases = {name: path for name, path in self.aliases.items() if name not in taken}


def op_name(operator: Operator) -> str:
    """A custom op keeps its name, unless that would make it one of TensorFlow's or TFLite's."""
    if operator.code != "CUSTOM":
        return operator.code
    name = cleaned(operator.custom_code)
    is_taken = catalogue_op_def(name) or name in tflite_schema().enums["BuiltinOperator"] or name in kinds.TFLITE_TENSOR
    return f"Custom{name}" if is_taken or not name[:1].isalpha() else name


def _function_name(subgraph: Subgraph, number: int) -> str:
    name = cleaned(subgraph.name).replace("/", "_")
    return name if name[:1].isalpha() and not catalogue_op_def(name) else f"subgraph_{number}"


def _scope(signature: Signature) -> str:
    return cleaned(signature.key).replace("/", "_") or "main"


def _signatures(contents: Contents) -> list[Signature]:
    """The first subgraph can always be called. Without a signature, its tensors' names are the keys."""
    declared = sorted(contents.signatures, key=lambda each: each.subgraph)
    if declared and declared[0].subgraph == 0:
        return declared
    first, sides = contents.subgraphs[0], []
    for indices, word in ((first.inputs, "input"), (first.outputs, "output")):
        keys = Names()
        sides.append({keys.take(first.tensors[index].name or word): index for index in indices})
    key = Names(each.key for each in declared).take("main" if declared else "serving_default")
    return [Signature(key, 0, *sides), *declared]


class _Writer:
    """Writes one subgraph's nodes."""

    def __init__(
        self, whole: Translation, number: int, function: protos.FunctionDef | None, scope: str, entry: Signature | None
    ) -> None:
        self.subgraph = subgraph = whole.contents.subgraphs[number]
        self._whole, self._number, self._function, self._scope = whole, number, function, scope
        self._nodes = whole.meta_graph.graph_def.node if function is None else function.node_def
        self._tensors = subgraph.tensors
        self._names = Names(scope + cleaned(each.name) for each in self._tensors)
        self._spelled: dict[int, str] = {}
        """Each tensor that has a node so far, as an input spells it."""
        self._keys = {index: key for key, index in entry.outputs.items()} if entry else {}
        for position, index in enumerate(subgraph.inputs):
            self._add_input(position, index)
        for position, (operator, name) in enumerate(zip(subgraph.operators, self._operator_names(), strict=True)):
            self._add_operator(position, operator, name)
        for position, index in enumerate(subgraph.outputs):
            source = self._source(index, scope + (cleaned(self._keys.get(index, "")) or "result"))
            if function is not None:
                name = self._names.take(f"output_{position}")
                function.signature.output_arg.add(name=name, type=dtype_number(self._tensors[index].dtype))
                function.ret[name] = source

    def paths(self, indices: Sequence[int]) -> list[str]:
        return [self._spelled.get(index, "") for index in indices]

    def terminals(self, by_key: Mapping[str, int], order: Sequence[int]) -> Terminals:
        places = {index: place for place, index in enumerate(order)}
        return {
            key: (
                self._source(index, self._scope + cleaned(key)),
                self._tensors[index].dtype,
                self._tensors[index].shape,
            )
            for key, index in sorted(by_key.items(), key=lambda each: places.get(each[1], len(places)))
        }

    def _take(self, wanted: str, tensor: Tensor) -> str:
        return self._names.take(self._scope + wanted, is_own=wanted == cleaned(tensor.name))

    def _operator_names(self) -> list[str]:
        """What only unpacks stored weights is named as the weights are: after the operator that takes them."""
        operators, names = self.subgraph.operators, {}
        unpackers: dict[int, int] = {}
        for position, operator in enumerate(operators):
            op, outputs = op_name(operator), operator.outputs
            is_stored = all(each in unpackers or self._tensors[each].data.size for each in operator.inputs)
            if op in kinds.TFLITE_UNPACK and is_stored and outputs:
                unpackers[outputs[0]] = position
            elif not outputs:
                names[position] = self._names.take(self._scope + op.lower())
            else:
                tensor, key = self._tensors[outputs[0]], cleaned(self._keys.get(outputs[0], ""))
                names[position] = self._take(
                    key if key and says_nothing(tensor.name) else main_part(tensor.name, op), tensor
                )
        for position in [*names, *reversed(unpackers.values())]:
            operator = operators[position]
            own = names.get(position) or names.setdefault(position, self._names.take(self._scope + "weights"))
            for index, word in zip(operator.inputs, _input_names(operator), strict=True):
                if index in unpackers and unpackers[index] not in names:
                    names[unpackers[index]] = self._names.take(f"{own}/{word}")
        return [names.get(position) or self._names.take(self._scope + "weights") for position in range(len(operators))]

    def _add_input(self, position: int, index: int) -> None:
        tensor = self._tensors[index]
        name = self._take(cleaned(tensor.name.partition(";")[0]) or "input", tensor)
        if self._function is None:
            self._add(name, "Placeholder", [index], {"shape": Setting("shape", tensor.shape)})
            return
        self._function.signature.input_arg.add(name=name, type=dtype_number(tensor.dtype))
        attrs = self._function.arg_attr[position].attr
        attrs["_output_shapes"].list.shape.append(encode_shape(tensor.shape))
        for key, value in tensor.quantization.items():
            store(attrs[key], Setting.of(value).type, value)
        self._spelled[index] = name

    def _add_operator(self, position: int, operator: Operator, name: str) -> None:
        given = [each for each in zip(operator.inputs, _input_names(operator), strict=True) if each[0] >= 0]
        inputs = [self._source(index, f"{name}/{word}", position) for index, word in given]
        options = option_settings(self._whole.contents.buffer, operator, self._whole.functions)
        settings = {f"option_{key}" if key.startswith(_RESERVED_ATTRS) else key: each for key, each in options.items()}
        if operator.code != "CUSTOM":
            settings = options
        settings["op_version"] = Setting("int", operator.version, 1)
        for key, indices in (("Tin", [index for index, _ in given]), ("Tout", operator.outputs)):
            settings[key] = Setting("list(type)", [self._tensors[index].dtype for index in indices])
        if self._function is None:
            self._whole.operators[len(self._nodes)] = self._number, position
        node_def = self._add(name, op_name(operator), operator.outputs, settings)
        node_def.input.extend(inputs)
        store(node_def.attr["_input_names"], "list(string)", [word for _, word in given])
        if self._function is not None and not operator.outputs:
            self._function.signature.control_output.append(name)
            self._function.control_ret[name] = name

    def _source(self, index: int, wanted: str, reader: int = -1) -> str:
        """Adds a node for a tensor that no operator has written."""
        if index in self._spelled:
            return self._spelled[index]
        tensor, name = self._tensors[index], self._names.take(wanted)
        if (value := self._small_value(tensor)) is not None:
            self._add(name, "Const", [index], {"value": Setting("tensor", value)}, reader)
            # With a node for each reader, a shared axis does not tie distant layers together.
            return self._spelled.pop(index) if reader >= 0 else self._spelled[index]
        if tensor.is_state or not (tensor.data.size or tensor.is_external):
            self._add(name, "STATE", [index], {})
            return self._spelled[index]
        key = name if self._function is None else f"{self._function.signature.name}/{name}"
        buffer = tensor.data, tensor.dtype, tensor.stored_shape
        number, first = self._whole.first_keys.setdefault(buffer, (self._number, key))
        # Within a subgraph, weights that share a buffer only happen to be equal, as biases of zeros are.
        key = key if number == self._number or tensor.is_external else first
        self._whole.stored.setdefault(key, tensor)
        sparse = {"sparse": Setting.of(True)} if tensor.sparsity else {}
        self._add(name, "BUFFER", [index], {"key": Setting.of(key), "shape": Setting("shape", tensor.shape), **sparse})
        return self._spelled[index]

    def _small_value(self, tensor: Tensor) -> protos.TensorProto | None:
        """Scalars, shapes and axes are kept in their nodes, and weights are left in the file."""
        count = math.prod(tensor.stored_shape)
        is_plain = not tensor.quantization and tensor.dtype in ("int32", "int64", "bool", "string")
        is_small = count <= _MOST_ELEMENTS_IN_NODE and (is_plain or not tensor.stored_shape or not count)
        if is_small and (tensor.data.size or not count) and not tensor.is_state and not tensor.sparsity:
            self._whole.contents.buffer.spend(tensor.data.size)
            with suppress(ValueError, GraphError):  # it is reported when it is read as weights
                return encode_tensor(decode(tensor, lambda at, size: self._whole.data[at : at + size]), tensor.dtype)
        return None

    def _add(
        self, name: str, op: str, outputs: Sequence[int], settings: dict[str, Setting], reader: int = -1
    ) -> protos.NodeDef:
        whole, node, tensors = self._whole, len(self._nodes), [self._tensors[index] for index in outputs]
        node_def = self._nodes.add(name=name, op=op)
        arg = "outputs" if "Tout" in settings else "output"
        if arg == "output":
            settings["dtype"] = Setting("type", tensors[0].dtype)
        for port, (index, tensor) in enumerate(zip(outputs, tensors, strict=True)):
            whole.contents.buffer.spend(len(tensor.name) + len(tensor.quantization.get("scale", ())))
            settings |= {attr_name(key, port): Setting.of(value) for key, value in tensor.quantization.items()}
            self._spelled[index] = f"{name}:{port}" if self._function is None else f"{name}:{arg}:{port}"
            if self._function is None:
                whole.places[node, port] = TensorPlace(self._number, index, reader)
                whole.aliases.setdefault(tensor.name, f"{name}:{port}")
        whole.op_list.write(node_def, settings)
        node_def.attr["_output_shapes"].list.shape.extend(encode_shape(tensor.shape) for tensor in tensors)
        store(node_def.attr["_tensor_names"], "list(string)", [tensor.name for tensor in tensors])
        return node_def


def _input_names(operator: Operator) -> list[str]:
    op, count = op_name(operator), len(operator.inputs)
    names = OWN_INPUT_NAMES.get(op)
    if op in kinds.TFLITE_UNPACK:
        names = ["stored"]
    elif names is None:
        twin = catalogue_op_def(kinds.TFLITE_TWINS.get(op, ""))
        args = twin.input_arg if twin else ()
        names = [] if any(arg.is_list for arg in args) else [arg.name for arg in args]
    return [*names[:count], *(f"input_{position}" for position in range(len(names), count))]
