"""Makes a checked ONNX model of a translation."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import helper, numpy_helper

from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.formats.wire import encode_varint
from graphwidget.model.dtypes import Array
from graphwidget.model.dtypes import dtype_of as array_dtype
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import Shape
from graphwidget.onnx.translation import Refusal, Translation
from graphwidget.onnx.writer import DTYPES, OPSETS, Value, Writer, described, element_type, names_read
from graphwidget.rewrite.cautions import some_names

_IR_VERSION = 10  # the oldest that has the opset, so that the most runtimes open the file
_SMALL_BYTES = 1024
_MOST_INLINE_BYTES = 2**31 - 2**26  # protobuf's limit, less room for the nodes
_SIZED = 2  # protobuf's wire type for bytes and messages

Weights = dict[str, Array]


@dataclass(frozen=True)
class Translated:
    writer: Writer
    inputs: list[Value]
    outputs: list[Value]
    refusals: list[Refusal]

    @property
    def refused(self) -> str:
        """Each op that cannot be written, with its reason and its nodes."""
        paths: dict[str, dict[str, None]] = defaultdict(dict)
        for each in self.refusals:
            what = f"{each.instance.body.ops[each.node]} {each.reason}".strip()
            paths[what][each.instance.path(each.node)] = None
        return "; ".join(f"{what} (at {some_names(paths[what])})" for what in sorted(paths))

    def assemble(self, output_shapes: Sequence[Shape]) -> tuple[onnx.ModelProto, Weights]:
        """The model, and the large weights that it still lacks."""
        graph = self.writer.graph(
            [
                described(each, [f"{each.name}[{at}]" if size is None else size for at, size in enumerate(each.dims)])
                for each in self.inputs
            ],
            [described(each, shape) for each, shape in zip(self.outputs, output_shapes, strict=True)],
        )
        used, defaults, weights = set(names_read(graph.node)), {each.name for each in self.inputs}, {}
        for name, array in self.writer.constants.items():
            if name in used and array.nbytes > _SMALL_BYTES and array.dtype != object and name not in defaults:
                weights[name] = array
            elif name in used:
                graph.initializer.append(numpy_helper.from_array(array, name))
        opsets = [helper.make_opsetid(*each) for each in OPSETS.items()]
        proto = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="graphwidget")
        return proto, weights


def translate(
    model: Model, inputs: Mapping[str, str], outputs: Mapping[str, str], seeds: np.random.Generator | None = None
) -> Translated:
    """`inputs` and `outputs` give each tensor by its name in ONNX."""
    writer, main, refusals = Writer(seeds), BodyInstance(model.body), list[Refusal]()
    fed, fetched = (
        {writer.unique(name): model.body.find_tensor(tensor) for name, tensor in side.items()}
        for side in (inputs, outputs)
    )
    given: dict[Endpoint, Value] = {
        tensor: Value(name, dtype_of(model, main, *tensor) or "float32", shape_of(model, main, *tensor))
        for name, tensor in fed.items()
    }
    translation = Translation(model, writer, main, ChainMap(dict(given)), refusals)
    for name, (node, _) in fed.items():
        for source in model.body.edges.data_inputs(node):  # an initializer of an input's name is its default
            default = Translation(model, writer, main, ChainMap(dict(given)), []).values([source])[0].constant
            writer.constants.update({} if default is None else {name: default})
    results = []
    for name, value in zip(fetched, translation.values(list(fetched.values())), strict=True):
        writer.source = main.path(fetched[name][0])
        results.append(writer.name_output(value, name))
    for (node, _), value in [*given.items(), *zip(fetched.values(), results, strict=True)]:
        if (value.is_list or value.dtype not in DTYPES) and not any(each.node == node for each in refusals):
            refusals.append(Refusal(main, node, f"giving {'a list' if value.is_list else f'{value.dtype} values'}"))
    return Translated(writer, list(given.values()), results, refusals)


def failed_check(proto: onnx.ModelProto, weights: Weights) -> str:
    """What onnx's full check objects to. It copies the model and stops at 2 GiB, so it sees the weights as inputs."""
    count = len(proto.graph.input)
    proto.graph.input.extend(described(Value(name, array_dtype(each)), each.shape) for name, each in weights.items())
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    finally:
        del proto.graph.input[count:]
    return ""


def fit_inline(weights: Weights) -> bool:
    return sum(each.nbytes for each in weights.values()) <= _MOST_INLINE_BYTES


def with_weights(proto: onnx.ModelProto, weights: Weights) -> Iterator[bytes]:
    """The serialized model, in pieces. protobuf would copy all the weights several times over."""

    def header(message: type[Message], field: str, length: int) -> bytes:
        return encode_varint(message.DESCRIPTOR.fields_by_name[field].number << 3 | _SIZED) + encode_varint(length)

    starts = []
    for name, array in weights.items():
        start = _weight_without_data(name, array).SerializeToString() + header(
            onnx.TensorProto, "raw_data", array.nbytes
        )
        starts.append(header(onnx.GraphProto, "initializer", len(start) + array.nbytes) + start)
    graph, rest = proto.graph.SerializeToString(), deepcopy(proto)
    rest.ClearField("graph")
    size = len(graph) + sum(map(len, starts)) + sum(array.nbytes for array in weights.values())
    yield rest.SerializeToString() + header(onnx.ModelProto, "graph", size) + graph
    for start, array in zip(starts, weights.values(), strict=True):
        yield from (start, array.tobytes())


def external_weight(name: str, array: Array, location: str, offset: int) -> onnx.TensorProto:
    tensor = _weight_without_data(name, array)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": offset, "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def _weight_without_data(name: str, array: Array) -> onnx.TensorProto:
    return onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array_dtype(array)))
