"""The signature of an op: its inputs, outputs and attrs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any, Literal

from graphwidget.model.attrs import Attrs, decode_attr
from graphwidget.model.dtypes import dtype_name
from graphwidget.schema import protos
from graphwidget.schema.catalogue import catalogue

OpDefSource = Literal["file", "catalogue", "function"]
_MAX_LIST_LENGTH = 2**20  # a corrupt length must not exhaust memory


@dataclass(frozen=True)
class ArgDef:
    """An input_arg or output_arg. It stands for a list of tensors if it has a number_attr or type_list_attr."""

    name: str
    type: str | None
    type_attr: str
    number_attr: str
    type_list_attr: str
    is_ref: bool

    @property
    def is_list(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)

    def dtypes(self, attrs: Attrs) -> list[str | None]:
        """One dtype per tensor that this stands for on a node; None where the node does not say."""
        if self.type_list_attr:
            listed = attrs.proto(self.type_list_attr)
            return [] if listed is None else [dtype_name(number) for number in listed.list.type]
        dtype = self.type
        if self.type_attr and (chosen := attrs.proto(self.type_attr)) is not None and chosen.type:
            dtype = dtype_name(chosen.type)
        if not self.number_attr:
            return [dtype]
        length = attrs.proto(self.number_attr)
        return [] if length is None else [dtype] * min(length.i, _MAX_LIST_LENGTH)


@dataclass(frozen=True)
class AttrDef:
    name: str
    type: str
    has_default: bool
    minimum: int | None
    _proto: protos.OpDef.AttrDef = field(repr=False)

    # Every graph shares the catalogue's definitions, so each caller gets lists of its own.
    @property
    def default(self) -> Any:
        return decode_attr(self._proto.default_value)

    @property
    def allowed_values(self) -> list[Any] | None:
        """None if the op takes any value of the type."""
        return None if self._allowed is None else list(self._allowed)

    @cached_property
    def _allowed(self) -> tuple[Any, ...] | None:
        allowed = self._proto.allowed_values
        return tuple(decode_attr(allowed)) if allowed.HasField("list") else None


def _arg_def(proto: protos.OpDef.ArgDef) -> ArgDef:
    fixed = dtype_name(proto.type) if proto.type else None
    return ArgDef(proto.name, fixed, proto.type_attr, proto.number_attr, proto.type_list_attr, proto.is_ref)


def _attr_def(proto: protos.OpDef.AttrDef) -> AttrDef:
    minimum = proto.minimum if proto.has_minimum else None
    return AttrDef(proto.name, proto.type, proto.HasField("default_value"), minimum, proto)


@dataclass(frozen=True, eq=False)
class OpDef:
    name: str
    source: OpDefSource
    proto: protos.OpDef = field(repr=False)

    @cached_property
    def input_arg(self) -> tuple[ArgDef, ...]:
        return tuple(map(_arg_def, self.proto.input_arg))

    @cached_property
    def output_arg(self) -> tuple[ArgDef, ...]:
        return tuple(map(_arg_def, self.proto.output_arg))

    @cached_property
    def attrs(self) -> Mapping[str, AttrDef]:
        return MappingProxyType({attr.name: _attr_def(attr) for attr in self.proto.attr})

    @cached_property
    def defaults(self) -> Mapping[str, protos.AttrValue]:
        return {attr.name: attr.default_value for attr in self.proto.attr if attr.HasField("default_value")}

    @property
    def is_stateful(self) -> bool:
        return self.proto.is_stateful


def takes_function(op_def: OpDef) -> bool:
    return any("func" in attr.type for attr in op_def.proto.attr)


@cache
def catalogue_op_def(op: str) -> OpDef | None:
    proto = catalogue().get(op)
    return None if proto is None else OpDef(op, "catalogue", proto)


class OpDefs:
    """Finds the signatures of one file's ops: in its functions, then its stripped op list, then the catalogue."""

    def __init__(self, graph_def: protos.GraphDef, stripped_op_list: protos.OpList) -> None:
        self._own = {op.name: OpDef(op.name, "file", op) for op in stripped_op_list.op}
        for function in graph_def.library.function:
            self._own[function.signature.name] = OpDef(function.signature.name, "function", function.signature)

    def get(self, op: str) -> OpDef | None:
        return self._own.get(op) or catalogue_op_def(op)

    def current(self, op: str) -> OpDef | None:
        """Prefers today's signature, which has the attrs that were added after the file was written."""
        return catalogue_op_def(op) or self._own.get(op)
