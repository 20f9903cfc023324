"""TFLite's ops. They have no kernels here, only explanations, shape rules and costs, most of them their twins'.

A file states the shape of every tensor, so a rule has only to carry on the sizes that the file leaves open.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.tensors import Shape
from graphwidget.ops.registry import Family, Op
from graphwidget.ops.shapes import CostRule, Known, ShapeRule, Site, element_count, same_as_input


def _input(site: Site, name: str) -> Shape:
    return site.shape(site.attrs["_input_names"].index(name))


def _keeps_batch(site: Site) -> list[Shape]:
    sizes = site.dims(site.attrs["_input_names"].index("input") if "input" in site.attrs["_input_names"] else 0)
    return [(sizes[0], *[None] * (len(sizes) - 1))]


def _fully_connected(site: Site) -> list[Shape]:
    (units, depth), count = site.dims(1, 2), element_count(site.shape(0))
    if site.attrs.get("keep_num_dims"):
        return [(*site.dims(0)[:-1], units)]
    return [(count // depth if count is not None and depth else None, units)]


def _with_axis_as_input(rule: ShapeRule | None) -> ShapeRule:
    """TensorFlow takes as a last input what TFLite has as an option."""

    def shape(site: Site) -> Sequence[Shape | Known]:
        assert rule
        axis = Known((), np.array(site.attrs["axis"], np.int32))
        return rule(replace(site, inputs=[*site.inputs, axis], attrs={"N": len(site.inputs), **site.attrs}))

    return shape


def _with_type(rule: ShapeRule | None) -> ShapeRule | None:
    return rule and (lambda site: rule(replace(site, attrs={"T": site.attrs["Tout"][0], **site.attrs})))


def _product(*shapes: Shape) -> int | None:
    counts = [element_count(shape) for shape in shapes]
    return None if None in counts else math.prod(count or 0 for count in counts)


def _per_output(weights: str, axes: slice) -> CostRule:
    """Each element of the result takes as many multiply-adds as those axes of the weights have elements."""
    return lambda site, outputs: _product(outputs[0], (shape := _input(site, weights)) and shape[axes])


def _transposed(site: Site, outputs: Sequence[Shape]) -> int | None:
    return _product((shape := _input(site, "input")) and shape[:-1], _input(site, "filter"))


def _recurrent(site: Site, outputs: Sequence[Shape]) -> int | None:
    """Every matrix is used once for each step of each sequence."""
    named = zip(site.attrs["_input_names"], site.inputs, strict=True)
    sizes = [element_count(known.shape) for name, known in named if "weights" in name and len(known.shape or ()) == 2]
    return None if None in sizes else _product(site.dims(0)[:-1], (sum(size or 0 for size in sizes),))


_COSTS: Mapping[str, CostRule] = {
    "CONV_2D": _per_output("filter", slice(1, None)),
    "CONV_3D": _per_output("filter", slice(None, -1)),
    "DEPTHWISE_CONV_2D": _per_output("filter", slice(1, -1)),
    "FULLY_CONNECTED": _per_output("weights", slice(1, None)),
    "TRANSPOSE_CONV": _transposed,
    "CONV_3D_TRANSPOSE": _transposed,
    "Convolution2DTransposeBias": _transposed,
    **dict.fromkeys(["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"], _recurrent),
    **dict.fromkeys(["RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"], _recurrent),
}

# Those that have no twin, or whose twin's explanation would mislead.
_EXPLANATIONS: Mapping[Family, Mapping[str, str]] = {
    "array": {
        "BUFFER": "Weights that are stored in the file, and read when they are looked at.",
        "DENSIFY": "Spells out weights that are stored without their zeros.",
        "DILATE": "Spreads the elements apart, and fills the gaps with a value.",
        "DYNAMIC_UPDATE_SLICE": "Gives a copy of a tensor in which one block is replaced.",
        "EMBEDDING_LOOKUP": "Picks one row of a table of weights for each id.",
        "EMBEDDING_LOOKUP_SPARSE": "Picks rows of a table of weights, and combines those of each example.",
        "HASHTABLE_LOOKUP": "Finds each id among sorted keys, and gives its row and whether it was found.",
        "REDUCE_WINDOW": "Reduces each window of a tensor to one value.",
    },
    "matrix": {"FULLY_CONNECTED": "Multiplies each row by the transposed weights, adds a bias and may activate it."},
    "neural": {
        "CONV_2D": "Slides filters of the shape (out, height, width, in) over images, adds a bias and may activate it.",
        "DEQUANTIZE": "Gives the float32 numbers that quantized integers, or half-precision floats, stand for.",
        "QUANTIZE": "Rounds numbers to integers, by the scale and zero point of its output.",
        "GELU": "Weighs each number by the chance that a normal variable is below it.",
        "HARD_SWISH": "Gives x * relu6(x + 3) / 6 for each number.",
        "PRELU": "Multiplies negative numbers by learned slopes, and keeps the others.",
        "RELU_0_TO_1": "Clips each number to the range from 0 to 1.",
        "RELU_N1_TO_1": "Clips each number to the range from -1 to 1.",
        "L2_NORMALIZATION": "Scales each vector along the last axis to a length of 1.",
        "L2_POOL_2D": "Takes the root of the mean square of each window.",
        "LSTM": "Takes one step of an LSTM cell.",
        "UNIDIRECTIONAL_SEQUENCE_LSTM": "Runs an LSTM over a sequence. Its state lasts from one run to the next.",
        "BIDIRECTIONAL_SEQUENCE_LSTM": "Runs two LSTMs over a sequence, one from each end.",
        "RNN": "Takes one step of a simple recurrent cell.",
        "UNIDIRECTIONAL_SEQUENCE_RNN": "Runs a simple recurrent cell over a sequence, and keeps its state.",
        "BIDIRECTIONAL_SEQUENCE_RNN": "Runs two simple recurrent cells over a sequence, one from each end.",
        "SVDF": "Filters each frame's features, and then its memory of the latest frames.",
        "TFLite_Detection_PostProcess": "Decodes boxes and keeps the best: gives boxes, classes, scores and a count.",
    },
    "state": {
        "STATE": "A tensor that an op updates in place. It starts at zero, and lasts until the session is reset.",
        "VAR_HANDLE": "Names a variable, whose value lasts until the session is reset.",
        "READ_VARIABLE": "Gives a variable's present value.",
        "ASSIGN_VARIABLE": "Gives a variable a new value.",
        "HASHTABLE": "Names a table from keys to values.",
        "HASHTABLE_FIND": "Looks keys up in a table, with a default for those that it lacks.",
        "HASHTABLE_IMPORT": "Fills a table with keys and values.",
        "HASHTABLE_SIZE": "Counts the entries of a table.",
    },
    "control": {
        "CALL_ONCE": "Runs a subgraph before the first run only, to set up variables and tables.",
        "STABLEHLO_COMPOSITE": "A named operation, with a subgraph that computes it where no kernel does.",
    },
}


def tflite_ops(known: Mapping[str, Op]) -> Iterator[Op]:
    """`known` has TensorFlow's ops."""
    own = {name: (family, text) for family, texts in _EXPLANATIONS.items() for name, text in texts.items()}
    slicing = known["StridedSlice"].shape
    shapes: dict[str, ShapeRule | None] = {
        **{name: _keeps_batch for name in kinds.TFLITE_TWINS if name in kinds.CONVOLUTION or name in kinds.POOL},
        **dict.fromkeys(["DEQUANTIZE", "QUANTIZE", "L2_NORMALIZATION"], same_as_input(0)),
        **dict.fromkeys(["NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"]),
        "FULLY_CONNECTED": _fully_connected,
        "CONCATENATION": _with_axis_as_input(known["ConcatV2"].shape),
        "GATHER": _with_axis_as_input(known["GatherV2"].shape),
        "REDUCE_PROD": _with_type(known["Prod"].shape),
        "STRIDED_SLICE": lambda site: slicing(site) if slicing and not site.attrs.get("offset") else [None],
    }
    for name in [*kinds.TFLITE_TWINS, *(name for name in own if name not in kinds.TFLITE_TWINS)]:
        twin = known.get(kinds.TFLITE_TWINS.get(name, ""))
        family, summary = own.get(name) or (known[kinds.TFLITE_TWINS[name]].family, twin.summary if twin else "")
        shape, cost = (twin.shape, twin.cost) if twin else (None, None)
        yield Op(name, family, summary, None, shapes.get(name, shape), _COSTS.get(name, cost))
