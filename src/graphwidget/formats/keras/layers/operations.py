"""Functions that a model applies outside any layer: `keras.ops`, and the tf.* calls that Keras 2 wraps.

Both go by one name here, in lower case and without underscores. An argument that a function lacks makes it opaque.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.formats.keras.config import leaves
from graphwidget.formats.keras.layers import OPERATION
from graphwidget.formats.keras.layers.activations import ACTIVATIONS, clip, gelu, softmax
from graphwidget.formats.keras.layers.indexing import get_item
from graphwidget.formats.keras.layers.reshaping import resize
from graphwidget.formats.keras.use import R, Unsupported, Use, layer

Function = Callable[..., Any]
FUNCTIONS: dict[str, Function] = {}

_UNARY = """Abs Neg Exp Expm1 Log Log1p Sqrt Rsqrt Square Sin Cos Tan Sinh Cosh Asin Acos Atan Floor Ceil Round Sign
    Reciprocal Erf LogicalNot IsNan IsInf IsFinite Identity StopGradient ZerosLike OnesLike"""
_BINARY = """AddV2 Sub Mul RealDiv FloorDiv FloorMod Pow Maximum Minimum SquaredDifference DivNoNan Equal NotEqual Less
    LessEqual Greater GreaterEqual LogicalAnd LogicalOr Atan2"""
_SYNONYMS = {
    "absolute": "abs",
    "negative": "neg",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "add": "addv2",
    "subtract": "sub",
    "multiply": "mul",
    "power": "pow",
    "mod": "floormod",
    "eq": "equal",
    "divide": "realdiv",
    "truedivide": "realdiv",
    "truediv": "realdiv",
    "floordivide": "floordiv",
    "ne": "notequal",
    "dividenonan": "divnonan",
    "converttotensor": "identity",
    "copy": "identity",
    "amax": "max",
    "amin": "min",
    "concatenate": "concat",
    "clipbyvalue": "clip",
    "take": "gather",
    "reversev2": "reverse",
}
_TENSOR_KEYWORDS = (
    "x",
    "y",
    "x1",
    "x2",
    "b",
    "input",
    "input_tensor",
    "tensor",
    "value",
    "values",
    "features",
    "logits",
)
_TENSORFLOW_MODULES = ("math.", "nn.", "linalg.", "__operators__.", "image.resize", "compat.v1.", "dtypes.")
_NOT_ARGUMENTS = ("name", "trainable", "function", "attr_name", "method_name")


def function(*names: str) -> Callable[[R], R]:
    """Registers `function(g, *arguments)`."""

    def register(rule: R) -> R:
        FUNCTIONS.update(dict.fromkeys(names, rule))
        return rule

    return register


def function_names() -> list[str]:
    return sorted({name.removeprefix("keras.") for name in FUNCTIONS} | _SYNONYMS.keys())


@layer(OPERATION, "TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty", kind="operation")
def operation(use: Use, *args: Any, **kwargs: Any) -> Any:
    config, is_keras = use.layer.config, use.layer.is_operation
    use.ignore(*config)
    written = use.layer.kind if is_keras else next((config[key] for key in _NOT_ARGUMENTS[2:] if key in config), "")
    name = written.rpartition(".")[2].lower().replace("_", "").removeprefix("reduce")
    if is_keras:
        # Every operation has a dtype policy in some versions. Only a few take a dtype.
        kwargs |= {key: value for key, value in config.items() if value is not None and not isinstance(value, dict)}
    kwargs = {key: value for key, value in kwargs.items() if key not in _NOT_ARGUMENTS}
    args = (*args, *(kwargs.pop(key) for key in _TENSOR_KEYWORDS if key in kwargs))
    rule = (FUNCTIONS.get(f"keras.{name}") if is_keras else None) or FUNCTIONS.get(_SYNONYMS.get(name, name))
    if rule is None or not (is_keras or written.count(".") == 0 or written.startswith(_TENSORFLOW_MODULES)):
        raise Unsupported(f"the function {written} is not covered")
    try:
        return rule(use.g, *args, **kwargs)
    except TypeError:
        raise Unsupported(f"{written} is not covered with the arguments {', '.join(kwargs) or 'given'}") from None


def _tensor(g: Tracer, value: Any) -> Tensor:
    """Also of a list that holds tensors, such as a shape."""
    if isinstance(value, Tensor):
        return value
    if any(isinstance(each, Tensor) for each in leaves(value)):
        return g.op("Pack", [each if np.isscalar(each) else _tensor(g, each) for each in value])
    return g.constant(value)


def _cast(g: Tracer, x: Tensor, dtype: str) -> Tensor:
    return x if x.dtype == dtype else g.op("Cast", x, DstT=dtype)


def _promoted(g: Tracer, *values: Any) -> list[Any]:
    """Keras 3 takes mixed dtypes. A Python number has the others' dtype, unless it is a float among integers."""
    dtypes = [each.dtype for each in values if isinstance(each, Tensor)]
    floats = [dtype for dtype in dtypes if "float" in dtype]
    if not floats and any(np.asarray(each).dtype.kind == "f" for each in values if not isinstance(each, Tensor)):
        floats = ["float32"]
    dtype = np.result_type(*(floats or dtypes)).name
    return [_cast(g, each, dtype) if isinstance(each, Tensor) else g.constant(each, dtype) for each in values]


def _binary(op: str, g: Tracer, x: Any, y: Any) -> Tensor:
    x, y = _promoted(g, x, y)
    dtype = "bool" if op.startswith("Logical") else "float32" if op == "RealDiv" and "int" in x.dtype else x.dtype
    return g.op(op, _cast(g, x, dtype), _cast(g, y, dtype))


def _reduction(op: str, g: Tracer, x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = _cast(g, x, "bool") if op in ("Any", "All") else _cast(g, x, "int32") if x.dtype == "bool" else x
    return g.op(op, x, np.array(range(x.rank) if axis is None else axis, np.int32), keep_dims=keepdims)


def _position(op: str, g: Tracer, x: Tensor, axis: int = 0, output_type: str = "int64") -> Tensor:
    return g.op(op, x, axis, output_type=output_type)


def _keras_position(op: str, g: Tracer, x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    found = _position(op, g, g.reshape(x, [-1]) if axis is None else x, axis or 0, "int32")
    return expand_dims(g, found, range(x.rank) if axis is None else axis) if keepdims else found


FUNCTIONS |= {name: partial(lambda apply, _, x: apply(x), apply) for name, apply in ACTIVATIONS.items()}
FUNCTIONS |= {op.lower(): partial(lambda op, g, x: g.op(op, x), op) for op in _UNARY.split()}
FUNCTIONS |= {op.lower(): partial(_binary, op) for op in _BINARY.split()}
FUNCTIONS |= {op.lower(): partial(_reduction, op) for op in ("Sum", "Mean", "Max", "Min", "Prod", "Any", "All")}
FUNCTIONS |= {op.lower(): partial(_position, op) for op in ("ArgMax", "ArgMin")}
FUNCTIONS |= {f"keras.{op.lower()}": partial(_keras_position, op) for op in ("ArgMax", "ArgMin")}
FUNCTIONS |= {
    "getitem": lambda g, x, slice_spec=None, key=None: get_item(g, x, key if slice_spec is None else slice_spec),
    "cast": lambda g, x, dtype: g.op("Cast", x, DstT=dtype),
    "shape": lambda g, x, out_type="int32": g.op("Shape", x, out_type=out_type),
    "gelu": lambda g, x, approximate=False: gelu(x, approximate),
    "leakyrelu": lambda g, x, alpha=0.2: g.op("LeakyRelu", x, alpha=alpha),
    "keras.leakyrelu": lambda g, x, negative_slope=0.2: g.op("LeakyRelu", x, alpha=negative_slope),
    "keras.elu": lambda g, x, alpha=1: g.op("Relu", x) + g.op("Elu", -g.op("Relu", -x)) * alpha,
    "keras.round": lambda g, x, decimals=0: g.op("Round", x * 10**decimals) / 10**decimals,
    "keras.mean": lambda g, x, **options: _reduction("Mean", g, _promoted(g, x, 0.0)[0], **options),
    "softmax": lambda g, x, axis=-1: softmax(x, axis),
    "logsoftmax": lambda g, x, axis=-1: softmax(x, axis, "LogSoftmax"),
    "clip": lambda g, x, clip_value_min, clip_value_max: clip(x, clip_value_min, clip_value_max),
    "keras.clip": lambda g, x, x_min, x_max: clip(*_promoted(g, x, x_min, x_max)),
    "addn": lambda g, inputs: g.op("AddN", list(inputs)),
    "biasadd": lambda g, x, bias: g.op("BiasAdd", x, bias),
    "concat": lambda g, values, axis=0: g.op("ConcatV2", _promoted(g, *values), axis),
    "stack": lambda g, values, axis=0: g.op("Pack", _promoted(g, *values), axis=axis),
    "unstack": lambda g, x, num=None, axis=0: g.ops("Unpack", x, num=num or x.dims[axis], axis=axis),
    "reverse": lambda g, x, axis: g.op("ReverseV2", x, list(axis)),
    "flip": lambda g, x, axis=None: g.op("ReverseV2", x, np.array(range(x.rank) if axis is None else axis).ravel()),
    "broadcastto": lambda g, x, shape: g.op("BroadcastTo", x, _tensor(g, shape)),
    "einsum": lambda g, *xs, subscripts: g.op("Einsum", list(xs), equation=subscripts.replace(" ", "")),
    "depthtospace": lambda g, x, block_size: g.op("DepthToSpace", x, block_size=block_size),
    "spacetodepth": lambda g, x, block_size: g.op("SpaceToDepth", x, block_size=block_size),
    "keras.cumsum": lambda g, x, axis=None: g.op("Cumsum", g.reshape(x, [-1]) if axis is None else x, axis or 0),
    "cumsum": lambda g, x, axis=0, **options: g.op("Cumsum", x, axis, **options),
    "where": lambda g, condition, x, y: g.op("SelectV2", _cast(g, condition, "bool"), *_either(g, x, y)),
}


def _either(g: Tracer, x: Any, y: Any) -> list[Any]:
    return _promoted(g, x if isinstance(x, Tensor) or isinstance(y, Tensor) else g.constant(x), y)


@function("variance", "var")
def variance(g: Tracer, x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    return _reduction("Mean", g, g.op("SquaredDifference", x, _reduction("Mean", g, x, axis, True)), axis, keepdims)


@function("std")
def deviation(g: Tracer, x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    return g.op("Sqrt", variance(g, x, axis, keepdims))


@function("l2normalize")
def l2_normalize(g: Tracer, x: Tensor, axis: Any = None, epsilon: float = 1e-12) -> Tensor:
    return x * g.op("Rsqrt", g.op("Maximum", _reduction("Sum", g, x * x, axis, True), epsilon))


@function("matmul")
def matrix_product(g: Tracer, x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    return g.op("BatchMatMulV2", *_promoted(g, x, y), adj_x=transpose_a, adj_y=transpose_b)


@function("reshape")
def reshape(g: Tracer, x: Tensor, shape: Any = None, newshape: Any = None) -> Tensor:
    sizes = newshape if shape is None else shape
    return (
        g.op("Reshape", x, sizes)
        if isinstance(sizes, Tensor)
        else g.reshape(x, list(leaves(np.array(sizes, object).tolist())))
    )


@function("expanddims")
def expand_dims(g: Tracer, x: Tensor, axis: Any) -> Tensor:
    axes = [axis] if isinstance(axis, int) else sorted(each % (x.rank + len(axis)) for each in axis)
    return reduce(lambda y, each: g.op("ExpandDims", y, each), axes, x)


@function("squeeze")
def squeeze(g: Tracer, x: Tensor, axis: Any = ()) -> Tensor:
    return g.op("Squeeze", x, squeeze_dims=list(leaves(axis)))


@function("transpose")
def transpose(g: Tracer, x: Tensor, perm: Any = None, axes: Any = None, conjugate: bool = False) -> Tensor:
    order = perm or axes or range(x.rank - 1, -1, -1)
    return g.op("ConjugateTranspose" if conjugate else "Transpose", x, [axis % len(order) for axis in order])


@function("swapaxes")
def swap_axes(g: Tracer, x: Tensor, axis1: int, axis2: int) -> Tensor:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(g, x, order)


@function("tile")
def tile(g: Tracer, x: Tensor, multiples: Any = None, repeats: Any = None) -> Tensor:
    if repeats is not None:  # NumPy's rule, which matches the last axes
        multiples = [*[1] * (x.rank - len(counts := list(leaves(repeats)))), *counts]
        x = expand_dims(g, x, range(len(multiples) - x.rank))
    return g.op("Tile", x, _tensor(g, multiples))


@function("split")
def split(g: Tracer, x: Tensor, num_or_size_splits: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    if isinstance(num_or_size_splits, int):
        return g.ops("Split", axis, x, num_split=num_or_size_splits)
    return g.ops("SplitV", x, list(num_or_size_splits), axis, num_split=len(num_or_size_splits))


@function("keras.split")
def split_at(g: Tracer, x: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    cuts = indices_or_sections
    return split(g, x, cuts if isinstance(cuts, int) else [*np.diff([0, *cuts]).tolist(), -1], axis)


@function("pad")
def pad(
    g: Tracer, x: Tensor, paddings: Any = None, pad_width: Any = None, mode: str = "constant", constant_values: Any = 0
) -> Tensor:
    margins = np.broadcast_to(np.array(pad_width if paddings is None else paddings, np.int32), (x.rank, 2))
    if mode.lower() == "constant":
        return g.op("PadV2", x, margins, constant_values)
    return g.op("MirrorPad", x, margins, mode=mode.upper())


@function("gather")
def gather(g: Tracer, x: Any, indices: Any, axis: int = 0, batch_dims: int = 0) -> Tensor:
    return g.op("GatherV2", _tensor(g, x), _tensor(g, indices), axis, batch_dims=batch_dims)


@function("keras.take")
def take(g: Tracer, x: Any, indices: Any, axis: int | None = None) -> Tensor:
    x = g.reshape(_tensor(g, x), [-1]) if axis is None else _tensor(g, x)
    return gather(g, x, g.op("FloorMod", _cast(g, _tensor(g, indices), "int32"), g.size(x, axis or 0)), axis or 0)


@function("onehot")
def one_hot(
    g: Tracer, x: Tensor, depth: int = 0, on_value: Any = 1, off_value: Any = 0, axis: int = -1, dtype: str = "float32",
    num_classes: int = 0, sparse: bool = False,
) -> Tensor:  # fmt: skip
    on, off = g.constant(on_value, dtype), g.constant(off_value, dtype)
    ids = x if x.dtype in ("int32", "int64") else _cast(g, x, "int32")
    return g.op("OneHot", ids, depth or num_classes, on, off, axis=axis)


@function("resize")
def resize_images(
    g: Tracer,
    x: Tensor,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Tensor:
    if preserve_aspect_ratio or antialias:
        raise Unsupported("resizing with antialias or preserve_aspect_ratio is not covered")
    sizes = [get_item(g, size, axis) for axis in (0, 1)] if isinstance(size, Tensor) else list(size)
    return resize(x, sizes, method)


FUNCTIONS |= {f"log{base}": partial(lambda base, g, x: g.op("Log", x) / math.log(base), base) for base in (2, 10)}
