"""What `graphwidget info` reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from graphwidget.analysis.endpoints import Input, Output
from graphwidget.analysis.layers import describe_preprocessing
from graphwidget.api.graph import Graph
from graphwidget.api.internals import model_of
from graphwidget.api.listings import type_text
from graphwidget.cli.terminal import say, say_block, say_lines, say_table
from graphwidget.model import kinds

_MOST_INPUTS_SHOWN = 30
_MOST_OUTPUTS_SHOWN = 8
_MOST_OPS_SHOWN = 8
_MOST_NEEDS_SHOWN = 6
_MOST_LAYERS_SHOWN = 40


def describe(graph: Graph) -> dict[str, Any]:
    """As JSON can hold it."""
    model, outputs, layers = model_of(graph), graph.outputs(), graph.layers()
    groups = {"outputs": outputs, "losses": outputs.losses, "metrics": outputs.metrics, "train_ops": outputs.train_ops}
    return {
        "source": model.origin.label,
        "kind": model.origin.kind,
        "tensorflow_version": model.meta.meta_info_def.tensorflow_version or None,
        "nodes": model.body.size,
        "functions": len(graph.functions),
        "variables": _variable_count(graph),
        "weights": model.origin.weights_note or None,
        "signatures": list(graph.signatures),
        "inputs": [_plain(each) for each in graph.inputs()],
        **{key: [_plain(each) | _how_to_run(each) for each in group] for key, group in groups.items()},
        "preprocessing": dict(describe_preprocessing(model)),
        "layers": [asdict(layer) for layer in layers],
        "parameters": layers.parameters,
        "multiply_adds": layers.multiply_adds,
        "ops": dict(_op_counts(graph).most_common()),
        "warnings": graph.warnings,
    }


def _plain(item: Input | Output) -> dict[str, Any]:
    return {"name": item.name, "kind": item.kind, "dtype": item.dtype, "shape": item.shape, "reason": item.reason}


def _how_to_run(output: Output) -> dict[str, Any]:
    return {"needs": output.needs, "snippet": output.snippet}


def _variable_count(graph: Graph) -> int:
    """`graph.variables` would first match each to the checkpoint."""
    return len(model_of(graph).body.nodes_with_op(kinds.VARIABLE))


def _op_counts(graph: Graph) -> Counter[str]:
    body = model_of(graph).body
    return Counter(body.ops[: body.size])


def report(graph: Graph) -> None:
    model, outputs = model_of(graph), graph.outputs()
    version = model.meta.meta_info_def.tensorflow_version
    say(f"{model.origin.label}: {model.origin.kind}" + (f", written by TensorFlow {version}" if version else ""))
    counts = {"node": model.body.size, "function": len(graph.functions), "variable": _variable_count(graph)}
    say(", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items() if count))
    if model.origin.weights_note:
        say(model.origin.weights_note)
    say_table("Inputs", _rows(graph.inputs(), _MOST_INPUTS_SHOWN))
    say_table("Before the first layer", ([line] for line in describe_preprocessing(model).values()))
    say_table("Outputs", _rows(outputs, _MOST_OUTPUTS_SHOWN))
    for title, group in (("Losses", outputs.losses), ("Metrics", outputs.metrics), ("Train ops", outputs.train_ops)):
        say_table(title, _rows(group, _MOST_OUTPUTS_SHOWN))
    say_table("Signatures", ([key] for key in graph.signatures))
    if layers := graph.layers():
        say_block("Layers", format(layers, str(_MOST_LAYERS_SHOWN)))
    say_table("Commonest ops", ([op, f"{count:,}"] for op, count in _op_counts(graph).most_common(_MOST_OPS_SHOWN)))
    say_table("Warnings", ([warning] for warning in graph.warnings))
    if outputs:
        say_lines(f"\nTo run the first output:\n\n{outputs[0].snippet}")


def _rows(items: Sequence[Input] | Sequence[Output], most: int) -> list[list[str]]:
    rows = [[item.name, type_text(item), _remark(item)] for item in items[:most]]
    return [*rows, [f"... and {len(items) - most:,} more", "", "--json lists all"]] if len(items) > most else rows


def _remark(item: Input | Output) -> str:
    if isinstance(item, Input):
        return f"{item.kind}: {item.reason}"
    needs = item.needs
    more = f" and {len(needs) - _MOST_NEEDS_SHOWN:,} more" if len(needs) > _MOST_NEEDS_SHOWN else ""
    return f"{item.reason} Needs {', '.join(needs[:_MOST_NEEDS_SHOWN]) or 'no feeds'}{more}."
