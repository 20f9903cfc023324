"""The formats. `Graph.save`, `graphwidget convert` and the export menu all go by this table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from graphwidget.errors import GraphError, unknown_name
from graphwidget.export import graphs, onnx, saved_model, weights
from graphwidget.export.comparison import Comparison
from graphwidget.model.model import Model
from graphwidget.rewrite.inference import is_for_inference
from graphwidget.rewrite.pins import declare_pins


@dataclass(frozen=True)
class Format:
    ending: str
    """Empty for a folder."""
    description: str
    write: Callable[[Model, Path, bool], None]
    """Its last argument says whether it may overwrite."""
    holds_graph: bool = True
    """Converting to such a format first makes a graph for inference."""
    menu_title: str = ""
    """The widget offers those that have one."""
    compare: Callable[[Model, Path], Comparison] = lambda model, path: Comparison()
    """Runs the written file beside the graph for inference that it was made from."""
    holds_large_weights: bool = False
    """Whether a graph for inference may have more than a GraphDef holds."""


FORMATS: Mapping[str, Format] = {
    "pb": Format(".pb", "a GraphDef", graphs.write_binary, menu_title="Frozen graph"),
    "pbtxt": Format(".pbtxt", "a GraphDef as text", graphs.write_text),
    "meta": Format(".meta", "a MetaGraph", graphs.write_meta_graph),
    "onnx": Format(
        ".onnx", "ONNX", onnx.write_onnx, menu_title="ONNX", compare=onnx.compare_onnx, holds_large_weights=True
    ),
    "saved_model": Format("", "a SavedModel", saved_model.write_saved_model, menu_title="SavedModel"),
    "safetensors": Format(".safetensors", "weights", weights.write_safetensors, False, "Weights (.safetensors)"),
    "npz": Format(".npz", "weights", weights.write_npz, False, "Weights (.npz)"),
}


def choose_format(path: Path, name: str | None) -> Format:
    """By name, or else by the path's ending."""
    if name is not None:
        if not isinstance(name, str) or name not in FORMATS:
            raise unknown_name("format", str(name), f"the formats ({', '.join(FORMATS)})", FORMATS)
        return FORMATS[name]
    by_ending = {each.ending: each for each in FORMATS.values() if each.ending}
    if path.suffix.lower() not in by_ending:
        endings = ", ".join(f"{ending} ({each.description})" for ending, each in by_ending.items())
        raise GraphError(
            f'Cannot tell what to write to "{path.name}". End its name in {endings}, or give the format "saved_model".'
        )
    return by_ending[path.suffix.lower()]


def save_model(model: Model, path: Path, chosen: Format, *, overwrite: bool) -> Path:
    model.refuse_tflite(f"saved as {chosen.description}")
    if is_for_inference(model) and model.weights.entries and chosen.holds_graph and not chosen.holds_large_weights:
        raise GraphError(
            f"Cannot save {model.origin.label} as {chosen.description}, since its weights are larger than the 2 GiB "
            "that a graph holds. Save it as ONNX, or cut a smaller part."
        )
    chosen.write(declare_pins(model) if model.pinned_shapes and chosen.holds_graph else model, path, overwrite)
    return path
