"""Checks and writes the file."""

import os
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx

from graphwidget.engines.runner import Runner, evaluator
from graphwidget.errors import GraphError, warn
from graphwidget.export.onnx.refusing import nearest_cut
from graphwidget.formats.atomic import Replacement, atomic_file
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.onnx.assembling import Weights, external_weight, failed_check, fit_inline, translate, with_weights
from graphwidget.onnx.terminals import example_feeds, terminals, with_ranks
from graphwidget.onnx.writer import Value
from graphwidget.rewrite.inference import for_inference, is_for_inference

_PAGE_BYTES = 4096


def save(model: Model, path: Path, overwrite: bool) -> None:
    if not is_for_inference(model):
        model = for_inference(model, None, [], {}, evaluator)
        for caution in model.file_warnings:
            warn(caution)
    proto, weights = convert(model)
    if fit_inline(weights):
        with atomic_file(path, overwrite=overwrite) as file:
            file.writelines(with_weights(proto, weights))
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
    tensor = external_weight(name, array, location, file.tell())
    file.write(array.ravel().view(np.uint8).data)
    return tensor


def convert(model: Model) -> tuple[onnx.ModelProto, Weights]:
    """The checked model, and the large weights that it still lacks."""
    model, guessed = with_ranks(model)
    translated, refusal = translate(model, *terminals(model)), f"Cannot write {model.origin.label} as ONNX"
    if translated.refusals:
        raise GraphError(f"{refusal}, because of {translated.refused}. {nearest_cut(model, translated.refusals)}")
    for tensor, rank in guessed.items():
        warn(f'ONNX needs the rank of "{tensor}", which is taken to be {rank}. To choose it, use `with_shapes`.')
    proto, weights = translated.assemble(_output_dims(model, translated.outputs))
    if objection := failed_check(proto, weights):
        raise GraphError(f"{refusal}, since the result fails its check: {objection}")
    return proto, weights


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
