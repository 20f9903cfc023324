"""An operator's options as attrs, and the OpDefs that declare them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphwidget.formats.tflite.contents import Operator, item
from graphwidget.formats.tflite.flatbuffer import FlatBuffer, Span, Table
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.tensors import encode_shape
from graphwidget.schema import protos
from graphwidget.schema.tflite import tflite_schema

MAX_OPTION_BYTES = 2**16
"""Longer options, such as a program that was compiled for an accelerator, are shown only by their size."""
_MOST_OPTION_VALUES = 4096
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}
_TYPES_BY_CODE = {"string": "string", "?": "bool", "f": "float", "d": "float"}
_TYPES_BY_CLASS = {bool: "bool", int: "int", float: "float", str: "string", bytes: "string"}
_EMPTY = {"string": "", "int": 0, "float": 0.0, "bool": False}
# Options that hold a subgraph's number, by the names of TensorFlow's attrs where it has the op.
_CALLEES = {
    "then_subgraph_index": "then_branch",
    "else_subgraph_index": "else_branch",
    "branch_subgraph_indices": "branches",
    "decomposition_subgraph_index": "f",
    "subgraph": "f",
    "called_computations": "called_computations",
}


@dataclass(frozen=True)
class Setting:
    type: str
    value: Any
    default: Any = None
    allowed: Sequence[str] = ()

    @classmethod
    def of(cls, value: Any) -> "Setting":
        """Whatever is not a plain value, or a list of one sort of them, becomes text."""
        classes = set(map(type, value)) if isinstance(value, list) else {type(value)}
        if len(classes) != 1 or (name := _TYPES_BY_CLASS.get(classes.pop())) is None:
            return cls("string", repr(value), "")
        return cls(f"list({name})", value, []) if isinstance(value, list) else cls(name, value, _EMPTY[name])


def store(proto: protos.AttrValue, attr_type: str, value: Any) -> None:
    is_list = attr_type.startswith("list")
    item_type = attr_type[5:-1] if is_list else attr_type
    field = _FIELDS.get(item_type, item_type)
    items = list(value) if is_list else [value]
    if field == "s":
        items = [each.encode() if isinstance(each, str) else each for each in items]
    elif field == "type":
        items = list(map(dtype_number, items))
    elif field == "func":
        items = [protos.NameAttrList(name=each) for each in items]
    elif field == "shape":
        items = list(map(encode_shape, items))
    if is_list:
        proto.list.SetInParent()
        getattr(proto.list, field).extend(items)
    elif field in ("func", "shape", "tensor"):
        getattr(proto, field).CopyFrom(items[0])
    else:
        setattr(proto, field, items[0])


class OpList:
    """Declares each attr when a node first sets it."""

    def __init__(self, listed: protos.OpList) -> None:
        self._listed = listed
        self._ops: dict[str, tuple[protos.OpDef, dict[str, str]]] = {}

    def write(self, node_def: protos.NodeDef, settings: Mapping[str, Setting]) -> None:
        if node_def.op not in self._ops:
            self._ops[node_def.op] = self._new(node_def.op, settings), {}
        op_def, types = self._ops[node_def.op]
        for name, setting in settings.items():
            if types.get(name, setting.type) != setting.type:  # a custom op's options have no schema
                name = f"{name} ({setting.type})"
            if name not in types:
                types[name] = setting.type
                attr = op_def.attr.add(name=name, type=setting.type)
                if setting.default is not None:
                    store(attr.default_value, setting.type, setting.default)
                if setting.allowed:
                    store(attr.allowed_values, "list(string)", setting.allowed)
            store(node_def.attr[name], setting.type, setting.value)

    def _new(self, op: str, settings: Mapping[str, Setting]) -> protos.OpDef:
        op_def = self._listed.op.add(name=op)
        if "Tout" in settings:
            op_def.input_arg.add(name="inputs", type_list_attr="Tin")
            op_def.output_arg.add(name="outputs", type_list_attr="Tout")
        else:
            op_def.output_arg.add(name="output", type_attr="dtype")
        return op_def


def callee_attr(field: str) -> str | None:
    return _CALLEES.get(field) or (field.removesuffix("_subgraph_index") if field.endswith("_subgraph_index") else None)


def called_subgraphs(operator: Operator) -> Iterator[int]:
    for name in filter(callee_attr, operator.options.fields) if operator.options else ():
        value = operator.options[name] if operator.options else ()
        yield from value if isinstance(value, tuple) else [value]


def option_settings(buffer: FlatBuffer, operator: Operator, functions: Sequence[str]) -> dict[str, Setting]:
    """`functions` has a name for each subgraph."""
    settings = _custom_settings(buffer, operator.custom_options, "custom_options")
    for name, field in operator.options.fields.items() if operator.options else ():
        assert operator.options
        if field.type == "[B]":
            settings |= _custom_settings(buffer, operator.options.span(name), name)
        else:
            settings[callee_attr(name) or name] = _builtin_setting(operator.options, name, functions)
    return settings


def _builtin_setting(options: Table, name: str, functions: Sequence[str]) -> Setting:
    field, value = options.fields[name], options[name]
    is_list = isinstance(value, tuple)
    items, allowed = list(value) if is_list else [value], tflite_schema().enums[field.enum] if field.enum else ()
    attr_type, default = _TYPES_BY_CODE.get(field.type.strip("[]"), "int"), field.default
    if callee_attr(name):
        attr_type, default, items = "func", None, [item(functions, each, "subgraph") for each in items]
    elif allowed:
        attr_type, default = "string", allowed[default or 0]
        items = [allowed[each] if 0 <= each < len(allowed) else str(each) for each in items]
    if is_list:
        return Setting(f"list({attr_type})", items, [], allowed)
    return Setting(attr_type, items[0], "" if field.type == "string" else default, allowed)


def _custom_settings(buffer: FlatBuffer, span: Span, name: str) -> dict[str, Setting]:
    """They are usually a FlexBuffer's map, but an op may store any bytes."""
    if span.size > MAX_OPTION_BYTES:
        return {f"{name}_size": Setting.of(span.size)}
    if not span.size:
        return {}
    buffer.spend(span.size)
    data = buffer.data[span.offset : span.offset + span.size]
    from flatbuffers import flexbuffers

    try:
        root = flexbuffers.GetRoot(data)
        if root.IsMap:
            budget = iter(range(_MOST_OPTION_VALUES))
            return {key: Setting.of(value) for key, value in _flexible(root, budget).items()}
        node_def = protos.NodeDef.FromString(root.AsVector[1].AsStringBytes)  # a Flex op's
        texts = {key: " ".join(str(value).split()) for key, value in sorted(node_def.attr.items())}
        return {f"flex_{key}": Setting.of(text) for key, text in texts.items()}
    except Exception:  # the library checks nothing, so other bytes make it fail in any way
        return {name: Setting.of(data)}


def _flexible(value: Any, budget: Iterator[int]) -> Any:
    """Offsets can loop, so it raises StopIteration once the budget is spent."""
    next(budget)
    if value.IsMap:
        entries = value.AsMap
        return {entries.Keys[at].AsKey: _flexible(entries.Values[at], budget) for at in range(len(entries))}
    if value.IsVector or value.IsTypedVector or value.IsFixedTypedVector:
        items = value.AsVector if value.IsVector else value.AsTypedVector if value.IsTypedVector else None
        items = value.AsFixedTypedVector if items is None else items
        return [_flexible(items[at], budget) for at in range(len(items))]
    plain = value.Value
    return str(plain) if isinstance(plain, int) and plain >= 2**63 else bytes(plain) if value.IsBlob else plain
