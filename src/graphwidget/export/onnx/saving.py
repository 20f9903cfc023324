"""Assembles, checks and writes the file."""

import os
from collections import ChainMap
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.engines.runner import Runner, evaluator
from graphwidget.errors import GraphError, warn
from graphwidget.export.onnx.refusing import refusal_message
from graphwidget.export.onnx.terminals import example_feeds, terminals, with_ranks
from graphwidget.export.onnx.translation import Refusal, Translation
from graphwidget.export.onnx.writer import DTYPES, OPSETS, Value, Writer, described, element_type, names_read
from graphwidget.formats.atomic import Replacement, atomic_file
from graphwidget.model.dtypes import Array
from graphwidget.model.dtypes import dtype_of as array_dtype
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.rewrite.inference import for_inference, is_for_inference

_IR_VERSION = 10  # the oldest that has the opset, so that the most runtimes open the file
MOST_INLINE_BYTES = 2**31 - 2**26  # protobuf's limit, less room for the nodes
_SMALL_BYTES = 1024
_PAGE_BYTES = 4096


def save(model: Model, path: Path, overwrite: bool) -> None:
    if not is_for_inference(model):
        model = for_inference(model, None, [], {}, evaluator)
        for caution in model.file_warnings:
            warn(caution)
    proto, weights = convert(model)
    if sum(each.nbytes for each in weights.values()) <= MOST_INLINE_BYTES:
        with atomic_file(path, overwrite=overwrite) as file:
            for name, array in weights.items():
                proto.graph.initializer.append(numpy_helper.from_array(array, name))
            file.write(proto.SerializeToString())
        return
    beside = path.with_name(f"{path.name}.data")
    if not overwrite and (taken := next(filter(os.path.lexists, (path, beside)), None)):
        raise GraphError(f"{taken} already exists. Choose another name, or pass `overwrite=True`.")
    with Replacement() as replacement:
        with replacement.file(beside) as file:
            proto.graph.initializer.extend([_external(file, beside.name, *each) for each in weights.items()])
        with replacement.file(path) as file:
            file.write(proto.SerializeToString())


def _external(file: BinaryIO, location: str, name: str, array: Array) -> onnx.TensorProto:
    file.write(bytes(-file.tell() % _PAGE_BYTES))  # so that a runtime can map it
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array_dtype(array)))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": file.tell(), "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(array.tobytes())
    return tensor


def convert(model: Model) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The checked model, and the large weights that it still lacks."""
    model, guessed = with_ranks(model)
    writer, inputs, outputs, refusals = _translate(model)
    if refusals:
        raise GraphError(refusal_message(model, refusals, lambda part: not _translate(with_ranks(part)[0])[3]))
    for tensor, rank in guessed.items():
        warn(f'ONNX needs the rank of "{tensor}", which is taken to be {rank}. To choose it, use `with_shapes`.')
    graph = writer.graph(
        [
            described(each, [f"{each.name}[{at}]" if size is None else size for at, size in enumerate(each.dims)])
            for each in inputs
        ],
        [described(each, dims) for each, dims in zip(outputs, _output_dims(model, outputs), strict=True)],
    )
    used, weights = set(names_read(graph.node)), {}
    for name, array in writer.constants.items():
        if name in used and array.nbytes > _SMALL_BYTES and array.dtype != object and name not in terminals(model)[0]:
            weights[name] = array
        elif name in used:
            graph.initializer.append(numpy_helper.from_array(array, name))
    opsets = [helper.make_opsetid(*each) for each in OPSETS.items()]
    proto = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="graphwidget")
    # The check copies the model several times and stops at 2 GiB, so it sees the weights as inputs.
    proto.graph.input.extend(described(Value(name, array_dtype(each)), each.shape) for name, each in weights.items())
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise GraphError(
            f"Cannot write {model.origin.label} as ONNX, since the result fails its check: {error}"
        ) from None
    del proto.graph.input[len(inputs) :]
    return proto, weights


def _translate(model: Model) -> tuple[Writer, list[Value], list[Value], list[Refusal]]:
    writer, main, refusals = Writer(), BodyInstance(model.body), list[Refusal]()
    fed, fetched = (
        {writer.unique(name): model.body.find_tensor(tensor) for name, tensor in side.items()}
        for side in terminals(model)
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
    outputs = []
    for name, value in zip(fetched, translation.values(list(fetched.values())), strict=True):
        writer.source = main.path(fetched[name][0])
        outputs.append(writer.name_output(value, name))
    for (node, _), value in [*given.items(), *zip(fetched.values(), outputs, strict=True)]:
        if (value.is_list or value.dtype not in DTYPES) and not any(each.node == node for each in refusals):
            refusals.append(Refusal(main, node, f"giving {'a list' if value.is_list else f'{value.dtype} values'}"))
    return writer, list(given.values()), outputs, refusals


def _output_dims(model: Model, outputs: list[Value]) -> list[tuple[int | None, ...]]:
    """ONNX needs each rank. Where inference does not find one, a run does."""
    tensors = list(terminals(model)[1].values())
    unranked = [tensor for tensor, each in zip(tensors, outputs, strict=True) if each.shape is None]
    try:
        results = Runner(model).run(unranked, example_feeds(model)) if unranked else []
    except GraphError as error:
        advice = "Give the inputs' shapes with `with_shapes`."
        raise GraphError(f'ONNX needs the rank of "{unranked[0]}". {advice} A trial run failed: {error}') from None
    ranks = {name: np.asarray(result).ndim for name, result in zip(unranked, results, strict=True)}
    return [(None,) * ranks[name] if name in ranks else each.dims for name, each in zip(tensors, outputs, strict=True)]
