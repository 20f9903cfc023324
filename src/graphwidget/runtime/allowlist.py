"""The ops that a run may contain. Anything that is not listed is refused, on every engine."""

from functools import cache

from graphwidget.model import kinds
from graphwidget.ops.registry import all_ops
from graphwidget.runtime.kernels import INTERPRETED_OPS
from graphwidget.schema.tflite import tflite_schema


@cache
def supported_ops() -> frozenset[str]:
    """What the built-in engine runs."""
    return INTERPRETED_OPS | {name for name, entry in all_ops().items() if entry.kernel is not None}


@cache
def tensorflow_ops() -> frozenset[str]:
    """What the TensorFlow engine runs: the same, and harmless ops that have no built-in kernel."""
    return supported_ops() | kinds.HARMLESS_IN_TENSORFLOW


@cache
def litert_ops() -> frozenset[str]:
    """What the LiteRT engines are given: TFLite's builtin ops, and the custom ones that come with LiteRT."""
    structure = kinds.CONSTANT | kinds.REQUIRED_PLACEHOLDER | kinds.ARGUMENT | kinds.RESULT | kinds.TFLITE_TENSOR
    return structure | kinds.LITERT_CUSTOM | set(tflite_schema().enums["BuiltinOperator"])
