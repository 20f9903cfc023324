"""The words on boxes and tags."""

import math
import re

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, GHOST, RESULT, Body
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import Shape, decode_shape, decode_tensor
from graphwidget.ops.registry import Family, all_ops
from graphwidget.view.picture import limits
from graphwidget.view.picture.arguments import passed_value
from graphwidget.view.picture.boxes import Box
from graphwidget.view.picture.filtered import FilteredBody

_IMPLIED_OPS = {ARGUMENT: "argument", RESULT: "result", GHOST: "not in the file", "": "no op"}
_UNTELLING_NAME = re.compile(r"(Const|[xy]|values|value|input|tensor)(_\d+)?")
_TRACE_AFFIXES = re.compile(r"^__(inference|forward|backward)_(_(?!_))?|_\d+$")
_NUMBERING = re.compile(r"_?\d+$")
_UNTELLING_OPS = kinds.GLUE | kinds.VARIABLE | kinds.CONSTANT | kinds.PLACEHOLDER | {*_IMPLIED_OPS, "Dequantize"}
_UNTELLING_OPS |= kinds.TFLITE_UNPACK | kinds.TFLITE_TENSOR
_SPOKEN = dict.fromkeys(kinds.LOOP, "loop")
_MOST_OPS_NAMED = 3
_MOST_LAYERS_NAMED = 2
_LONGEST_DETAIL = 30


def compact_shape(shape: Shape) -> str | None:
    if shape is None:
        return None
    return "×".join("?" if size is None else str(size) for size in shape) or "scalar"


def family_of(op: str) -> Family | None:
    entry = all_ops().get(op)
    return "data" if op in (ARGUMENT, RESULT) else entry.family if entry else None


def op_detail(body: Body, node: int) -> str:
    op = body.ops[node]
    if op in kinds.CONSTANT:
        return f"{op} {_constant_text(body, node)}"
    if op in kinds.VARIABLE:
        return f"variable {compact_shape(body.declared_shape(node)) or ''}".strip()
    fused = body.node_def(node).attr.get("fused_activation_function")
    if fused is not None and fused.s != b"NONE":
        return f"{op} + {fused.s.decode(errors='replace')}"[:_LONGEST_DETAIL]
    return _IMPLIED_OPS.get(op, op)


def function_detail(name: str) -> str:
    return f"ƒ {_TRACE_AFFIXES.sub('', name) or name}"


def _weight_of(body: Body, op: str) -> int:
    """How much an op says about the scope that it is in."""
    entry = all_ops().get(op)
    if op in _UNTELLING_OPS:
        return 0
    if entry is None and (op_def := body.op_defs.get(op)) and op_def.source == "function":
        return 1
    if op in _SPOKEN or entry is None:
        return 4
    if entry.cost:
        return 3
    return 2 if op in kinds.GATHER | kinds.SQUASH or entry.family in ("neural", "checkpoint", "queue", "data") else 1


def scope_summary(body: Body, members: list[int]) -> tuple[str, Family | None]:
    """The ops that say most about what a scope does, and the family of the first."""
    counts = np.bincount(body.op_codes[members])
    ops = {body.op_types[code]: int(counts[code]) for code in np.flatnonzero(counts)}
    weights = {op: _weight_of(body, op) for op in ops}
    ranked = sorted(ops, key=lambda op: (-weights[op], op == "NoOp", -ops[op]))
    if not weights[ranked[0]] and (variables := sum(ops.get(op, 0) for op in kinds.VARIABLE)):
        return f"{variables} variable{'s' * (variables > 1)}", "state"
    telling = [op for op in ranked if weights[op] >= min(2, weights[ranked[0]])][:_MOST_OPS_NAMED]
    words = [_SPOKEN.get(op, _IMPLIED_OPS.get(op, op)) + (f" ×{ops[op]}" if ops[op] > 1 else "") for op in telling]
    while len(words) > 1 and len(", ".join(words)) > _LONGEST_DETAIL:
        words.pop()
    return ", ".join(words), family_of(ranked[0])


def as_keras_layer(model: Model, box: Box, label: str) -> tuple[str, str] | None:
    """The name and the class of the layer that a box stands for. One of a single op is drawn as that op."""
    name = label if box.node is None else label.rpartition("/")[0]
    scope = box.name if box.node is None else model.body.names[box.node].rpartition("/")[0]
    if not name or box.kind in ("stack", "section") or (layer := model.layer_configs.get(scope or "")) is None:
        return None
    activation = layer.stored.get("activation")
    is_telling = isinstance(activation, str) and activation != "linear"
    return name, (f"{layer.class_name}, {activation}" if is_telling else layer.class_name)[:_LONGEST_DETAIL]


def stem_of(name: str) -> str:
    """`dense` for `dense_3/MatMul`."""
    return _NUMBERING.sub("", name.partition("/")[0])


def _layer_parts(filtered: FilteredBody, parts: list[Box]) -> list[Box]:
    """Those that hold a layer and have a name of their own."""
    ops = filtered.body.ops
    # In TFLite, a whole layer is one op.
    named = (part for part in parts if part.kind != "op" or ops[part.members[0]] in kinds.TFLITE_TWINS)
    return [part for part in named if filtered.is_core[part.members].any()]


def _ops_name(filtered: FilteredBody, parts: list[Box]) -> str:
    return without_counts(scope_summary(filtered.body, [node for part in parts for node in part.members])[0])


def without_counts(summary: str) -> str:
    return re.sub(r" ×\d+", "", summary).replace(", ", " + ")


def layer_name(filtered: FilteredBody, core: Box, parts: list[Box]) -> str:
    """The name of its core, unless that is only a letter and a number."""
    name = core.label.partition("/")[0]
    return name if len(stem_of(name)) > 1 else _ops_name(filtered, parts)


def block_name(filtered: FilteredBody, parts: list[Box]) -> str:
    """The sorts of layer in a block, or else its most telling ops."""
    stems = dict.fromkeys(stem_of(part.label) for part in _layer_parts(filtered, parts))
    return " + ".join(list(stems)[:_MOST_LAYERS_NAMED]) or _ops_name(filtered, parts)


def section_name(filtered: FilteredBody, parts: list[Box]) -> str:
    """The first and the last layer in a section, or else its most telling ops."""
    layers = [part.label for part in _layer_parts(filtered, parts)]
    if not layers:
        return _ops_name(filtered, parts)
    ends = (layers[0].partition(" … ")[0], layers[-1].rpartition(" … ")[2])
    return " … ".join(dict.fromkeys(end.partition("/")[0] for end in ends))


def tag_label(instance: BodyInstance, node: int) -> str:
    instance, node = passed_value(instance, node)
    body = instance.body
    name = body.names[node].rpartition("/")[2]
    if body.ops[node] in kinds.CONSTANT:
        value = _constant_text(body, node)
    else:
        value = compact_shape(body.declared_shape(node)) or ""
    if value and (_UNTELLING_NAME.fullmatch(name) or len(name) + len(value) >= limits.LONGEST_TAG):
        name = ""
    text = f"{name} {value}".strip()
    return text if len(text) <= limits.LONGEST_TAG else text[: limits.LONGEST_TAG - 1] + "…"


def _constant_text(body: Body, node: int) -> str:
    """A short constant's value, or else its shape."""
    stored = body.node_def(node).attr.get("value")
    if stored is None:
        return "".join(f"⟨{compact_shape(shape)}⟩" for shape in body.stored_shapes(node)[:1])
    shape = decode_shape(stored.tensor.tensor_shape)
    if shape is None or len(shape) > 1 or math.prod(size or 0 for size in shape) > limits.MOST_VALUES_IN_TAG:
        return f"⟨{compact_shape(shape) or '?'}⟩"
    try:
        items = [_number_text(item) for item in decode_tensor(stored.tensor).ravel().tolist()]
    except GraphError:
        return "?"
    return f"[{', '.join(items)}]" if shape else items[0]


def _number_text(item: object) -> str:
    if isinstance(item, bytes):
        return f'"{item[: limits.LONGEST_TAG].decode(errors="replace")}"'
    return f"{item:.4g}" if isinstance(item, float | complex) else str(item)
