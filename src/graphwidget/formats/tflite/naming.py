"""Readable names for the nodes. The converter names a tensor after all the TensorFlow ops that went into it."""

import re
from collections.abc import Iterable

from graphwidget.model import kinds

_MOST_CHARACTERS = 300
_UNFIT = re.compile(r"[^\w./-]")
_CONVERTER_NAME = re.compile(r"(tfl|arith|std)\.|(Stateful)?PartitionedCall(_\d+)?(:\d+)?$|Identity(_\d+)?$")
# What the op that does the work is called in TensorFlow and Keras, where that is not its twin's name.
_CORE_WORDS = {
    "CONV_2D": "conv",
    "CONV_3D": "conv",
    "DEPTHWISE_CONV_2D": "depthwise|conv",
    "TRANSPOSE_CONV": "conv",
    "FULLY_CONNECTED": "matmul|tensordot|einsum",
    "BATCH_MATMUL": "matmul|einsum",
}

_WEIGHTED = "input weights bias"
_GATES = ("input", "forget", "cell", "output")
_LSTM = [
    *(f"{source}_to_{gate}_weights" for source in ("input", "recurrent") for gate in _GATES),
    *(f"cell_to_{gate}_weights" for gate in _GATES if gate != "cell"),
    *(f"{gate}_bias" for gate in _GATES),
    "projection_weights",
    "projection_bias",
]
_RNN = ["weights", "recurrent_weights", "bias", "state"]
_STATES = ["output_state", "cell_state"]


def _both_ways(names: list[str]) -> list[str]:
    return [f"{way}_{name}" for way in ("forward", "backward") for name in names]


_INPUTS = {
    "CONV_2D CONV_3D DEPTHWISE_CONV_2D Convolution2DTransposeBias": "input filter bias",
    "TRANSPOSE_CONV CONV_3D_TRANSPOSE": "output_shape filter input bias",
    "FULLY_CONNECTED": _WEIGHTED,
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM": " ".join(["input", *_LSTM, *_STATES, *(f"{gate}_norm" for gate in _GATES)]),
    "BIDIRECTIONAL_SEQUENCE_LSTM": " ".join(["input", *_both_ways(_LSTM), *_both_ways(_STATES)]),
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN": " ".join(["input", *_RNN]),
    "BIDIRECTIONAL_SEQUENCE_RNN": " ".join(["input", *_both_ways(_RNN)]),
    "SVDF": "input feature_weights time_weights bias state",
    "EMBEDDING_LOOKUP": "ids weights",
    "PRELU": "input alpha",
    "CONCATENATION": "",
    "TFLite_Detection_PostProcess": "box_encodings class_scores anchors",
}
OWN_INPUT_NAMES = {op: names.split() for ops, names in _INPUTS.items() for op in ops.split()}
"""Other ops take the inputs of their twins."""


def cleaned(name: str) -> str:
    return "/".join(filter(None, _UNFIT.sub("_", name.removesuffix(":0")[:_MOST_CHARACTERS]).split("/")))


def says_nothing(name: str) -> bool:
    return not name or _CONVERTER_NAME.match(name) is not None


def main_part(name: str, op: str) -> str:
    """The part that names this op's own work. Others are fused into it, or only share a constant with it."""
    parts = [part for part in map(cleaned, name.split(";")) if part] or [op]
    word = _CORE_WORDS.get(op) or re.sub(r"V\d$", "", kinds.TFLITE_TWINS.get(op, ""))
    own = [part for part in parts if word and re.match(word, part.rpartition("/")[2], re.IGNORECASE)]
    chosen = own[-1] if own else parts[0]
    # A function's node is listed both without and with the scope of its call.
    chosen = max((part for part in parts if part == chosen or _ends_with(part, chosen)), key=len)
    return chosen.removeprefix("tfl.")


def _ends_with(name: str, ending: str) -> bool:
    """The converter numbers a name that it has used already."""
    return re.search(f"/{re.escape(ending)}\\d*$", name) is not None


class Names:
    """Gives each name once, and keeps the `reserved` ones for those that ask for them as their own."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._reserved = set(reserved)
        self._counts: dict[str, int] = {}

    def take(self, wanted: str, is_own: bool = False) -> str:
        name = wanted
        while name in self._counts or (name in self._reserved and not (is_own and name == wanted)):
            self._counts[wanted + ":"] = count = self._counts.get(wanted + ":", 0) + 1
            name = f"{wanted}_{count}"
        self._counts[name] = 0
        return name
