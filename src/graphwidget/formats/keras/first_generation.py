"""Puts a layer of Keras 1 into the words of later versions."""

import re
from typing import Any

_OWN_KEYS = re.compile(r"'(nb_filter|border_mode|dim_ordering|inner_activation|W_regularizer|W_constraint|inner_init)'")
_CLASSES = {"AtrousConvolution": "Conv", "SeparableConvolution": "SeparableConv", "Convolution": "Conv"}
_KEYS = {
    "nb_filter": "filters",
    "border_mode": "padding",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "filter_length": "kernel_size",
    "pool_length": "pool_size",
    "atrous_rate": "dilation_rate",
    "bias": "use_bias",
    "p": "rate",
    "inner_activation": "recurrent_activation",
    "length": "size",
    "input_dtype": "dtype",
}
_KERNEL_SIDES = ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3")
_ONLY_FOR_TRAINING = (
    "init",
    "inner_init",
    "forget_bias_init",
    "dropout_W",
    "dropout_U",
    "beta_init",
    "gamma_init",
    "sigma",
)
_MERGES = {
    "sum": "Add",
    "mul": "Multiply",
    "ave": "Average",
    "max": "Maximum",
    "concat": "Concatenate",
    "dot": "Dot",
    "cos": "Dot",
}


def is_first_generation(config_text: str) -> bool:
    return bool(_OWN_KEYS.search(config_text))


def modernize(kind: str, stored: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    config = {_KEYS.get(key, key): value for key, value in stored.items() if key not in _ONLY_FOR_TRAINING}
    kind = next((new + kind.removeprefix(old) for old, new in _CLASSES.items() if kind.startswith(old)), kind)
    if sides := [config.pop(key) for key in _KERNEL_SIDES if key in config]:
        config["kernel_size"] = sides
    if ordering := config.pop("dim_ordering", None):
        config["data_format"] = "channels_first" if ordering == "th" else "channels_last"
    if "output_dim" in config and kind != "Embedding":
        config["units"] = config.pop("output_dim")
    if kind == "TimeDistributedDense":
        kind = "Dense"
    if kind == "BatchNormalization" and config.get("mode") == 0:  # the others use each batch's own statistics
        del config["mode"]
    return kind, config


def wired_branches(stored: Any) -> Any:
    """A Sequential model can start with a Merge of other ones. Its weights list all their layers as its own."""
    if not _branches(stored):
        return stored
    layers: list[Any] = []
    inputs: list[Any] = []

    def wire(model: Any) -> list[Any]:
        ends, first = [wire(branch) for branch in _branches(model)], _layers(model)[0]["config"]
        if not ends:
            name = f"{first['name']}_input"
            config = {"batch_input_shape": first["batch_input_shape"], "dtype": first.get("input_dtype")}
            layers.append({"class_name": "InputLayer", "name": name, "config": config})
            inputs.extend(ends := [[name, 0, 0]])
        for each in _layers(model):
            layers.append({**each, "inbound_nodes": [ends]})
            ends = [[each["config"]["name"], 0, 0]]
        return ends[0]

    outputs = [wire(stored)]
    return {"class_name": "Model", "config": {"layers": layers, "input_layers": inputs, "output_layers": outputs}}


def _layers(model: Any) -> list[Any]:
    config = model["config"]
    return config if isinstance(config, list) else []


def _branches(model: Any) -> list[Any]:
    return [
        each for first in _layers(model)[:1] if first["class_name"] == "Merge" for each in first["config"]["layers"]
    ]


def modern_merge(config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Keras 2.0 and 2.1 still had the Merge layer."""
    if not isinstance(mode := config.get("mode"), str) or mode not in _MERGES:
        return "Merge", config
    kept = {"name": config.get("name")}
    if mode == "concat":
        kept["axis"] = config.get("concat_axis", -1)
    elif mode in ("dot", "cos"):
        kept |= {"axes": config.get("dot_axes", -1), "normalize": mode == "cos", "adds_axis": mode == "cos"}
    return _MERGES[mode], kept
