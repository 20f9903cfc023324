"""What `graphwidget run` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget.analysis.endpoints.signatures import signature_keys
from graphwidget.api.batches import run_in_batches
from graphwidget.api.calling import Interface, call_with_feeds, interface_of
from graphwidget.api.graph import Graph
from graphwidget.api.internals import model_of, runner_of
from graphwidget.cli.data import DataReader, check_target, write_results
from graphwidget.cli.terminal import say, say_json, say_lines
from graphwidget.cli.values import best_output, plain_result, read_feeds
from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError
from graphwidget.formats.images import Scale
from graphwidget.model.dtypes import dtype_of
from graphwidget.model.paths import find_node
from graphwidget.model.quantization import quantization_of
from graphwidget.model.tensors import shape_text

_USUAL_BATCH = 32


@dataclass(frozen=True)
class RunOptions:
    fetches: Sequence[str]
    feeds: Sequence[str]
    signature: str | None
    data: str | None
    batch_size: int | None
    out: Path | None
    overwrite: bool
    scale: Scale | None
    bgr: bool
    invert: bool
    seed: int | None
    engine: str | None
    as_json: bool


def run_command(graph: Graph, options: RunOptions) -> None:
    model, out = model_of(graph), options.out and options.out.expanduser()
    if out:
        check_target(out, options.overwrite)
    interface = _interface(graph, options)
    keys = {key: names[0] for key, names in interface.inputs.items() if len(names) == 1} if interface else {}
    is_named = options.signature is not None
    is_call = interface is not None and not options.fetches and (is_named or options.data is not None)
    reader = DataReader(model, options.scale, options.bgr, options.invert)
    feeds = read_feeds(
        graph,
        options.feeds,
        {key: name for key, name in keys.items() if is_named or is_call or key not in graph.nodes},
        reader,
    )
    by_key = {key: names[0] for key, names in interface.outputs.items()} if interface and is_named else {}
    names = [] if is_call else list(options.fetches) or [best_output(graph)]
    fetches = [by_key.get(name, name) for name in names]
    with graph.session(seed=options.seed, engine=options.engine) as session:
        runner = runner_of(session)
        if options.data is not None:
            wanted = keys if is_call else _lacking(runner, fetches, feeds)
            feeds |= _read_data(reader, options.data, {key: name for key, name in wanted.items() if name not in feeds})
        batch_size = options.batch_size or (_USUAL_BATCH if reader.has_rows else None)
        if interface and is_call:
            results = _flattened(call_with_feeds(runner, interface, feeds, batch_size))
        else:
            results = dict(zip(names, run_in_batches(runner, fetches, feeds, batch_size), strict=True))
    if out:
        values = {name: value for name, value in results.items() if value is not None}
        write_results(out, values, reader.files, options.overwrite)
    paths = {key: names[0] for key, names in interface.outputs.items()} if interface and is_call else by_key
    _report(graph, results, paths, out, options.as_json)
    if runner.kernels and not options.as_json:
        say(f"Ran on {runner.kernels}.")


def _interface(graph: Graph, options: RunOptions) -> Interface | None:
    model = model_of(graph)
    if options.signature is not None or (options.data is not None and signature_keys(model) and not options.fetches):
        return interface_of(model, options.signature)
    try:
        return interface_of(model, None)
    except GraphError:  # tensors' names serve without one
        return None


def _lacking(runner: Runner, fetches: Sequence[str], feeds: Mapping[str, Any]) -> dict[str, str]:
    missing = runner.requirements(fetches, list(feeds)).missing_feeds
    return {element.path.removesuffix(":0"): element.path for element in missing}


def _read_data(reader: DataReader, text: str, tensors: Mapping[str, str]) -> dict[str, Any]:
    if not tensors:
        raise GraphError("No input is left for --data to feed.")
    if len(tensors) > 1 and text.lower().endswith((".csv", ".tsv")):
        return reader.columns(Path(text).expanduser(), tensors)
    if len(tensors) > 1:
        raise GraphError(
            f"--data feeds one input, and {len(tensors)} are needed: {', '.join(tensors)}. Feed the others with -f."
        )
    (tensor,) = tensors.values()
    if (value := reader.read(tensor, text, must_exist=True)) is None:
        raise GraphError(f"--data takes pictures, a .csv or a .tfrecord file, and {text} is none of those.")
    return {tensor: value}


def _flattened(results: Mapping[str, Any]) -> dict[str, Any]:
    """A sparse or ragged output is a tuple of parts."""
    flat: dict[str, Any] = {}
    for key, value in results.items():
        flat |= {f"{key}/{at}": part for at, part in enumerate(value)} if isinstance(value, tuple) else {key: value}
    return flat


def _say_real_values(graph: Graph, path: str, value: Any) -> None:
    if (model := model_of(graph)).tflite:
        instance, node, port = find_node(model, path)
        if (quantization := quantization_of(model, instance.body, node, port or 0)) and quantization.fits(value):
            say(f"Real values, by {quantization.text}:")
            say_lines(np.array2string(quantization.real(value), separator=", "))


def _report(
    graph: Graph, results: Mapping[str, Any], paths: Mapping[str, str], out: Path | None, as_json: bool
) -> None:
    if as_json:
        say_json({"path": str(out)} if out else {name: plain_result(value) for name, value in results.items()})
        return
    for name, value in results.items():
        if value is None:
            has_value = name in graph.nodes and graph.nodes[name].outputs
            say(f"{name} ran." + (f' For its value, fetch "{name}:0".' if has_value else ""))
        else:
            say(f"{name}  {dtype_of(value)} {shape_text(value.shape)}")
            if not out:
                say_lines(np.array2string(value, separator=", "))
                _say_real_values(graph, paths.get(name, name), value)
    if out:
        say(f"Wrote {out}.")
