"""Checks a node against the signature of its op."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphwidget.analysis.problems.problem import Finding
from graphwidget.analysis.problems.references import ops_taking_references, reference_findings
from graphwidget.model.attrs import decode_attr
from graphwidget.model.body import MAX_OUTPUTS, Body
from graphwidget.model.edges import CONTROL, Mask
from graphwidget.model.model import Model
from graphwidget.model.op_defs import ArgDef, AttrDef, OpDef, takes_function
from graphwidget.schema import protos

_FIELD_BY_TYPE = {"string": "s", "int": "i", "float": "f", "bool": "b"}
_TYPE_BY_FIELD = {field: name for name, field in _FIELD_BY_TYPE.items()}
_MOST_VALUES_LISTED = 8


def _plural(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"


def _fixed_count(args: Sequence[ArgDef]) -> int:
    """-1 if it depends on attrs."""
    return -1 if any(arg.is_list for arg in args) else len(args)


class SignatureChecks:
    def __init__(self, model: Model, body: Body) -> None:
        self._model = model
        self._body = body
        self._output_counts: dict[int, int | None] = {}
        op_defs = filter(None, map(body.op_defs.get, body.op_types))
        self._taking_references = ops_taking_references(body)
        self._taking_functions = {op_def.name for op_def in op_defs if takes_function(op_def)}

    def findings(self, node: int, *, check_inputs: bool = True) -> list[Finding]:
        body = self._body
        found = list(self._port_findings(node)) if check_inputs else []
        if node < body.size:
            op_def = body.op_def(node)
            if op_def is not None:
                found += self._attr_findings(node, op_def)
                found += self._input_findings(node, op_def) if check_inputs else []
            if body.ops[node] in self._taking_references:
                found += reference_findings(body, node)
            if op_def is None or op_def.name in self._taking_functions:
                found += self._function_findings(node)
        return found

    def doubtful_inputs(self) -> Mask:
        """False for the nodes whose inputs are right whatever their attrs, which most are."""
        body, edges = self._body, self._body.edges
        op_defs = [body.op_defs.get(op) for op in body.op_types]
        wanted = np.array([_fixed_count(op_def.input_arg) if op_def else -1 for op_def in op_defs], int)
        offered = np.array([_fixed_count(op_def.output_arg) if op_def else -1 for op_def in op_defs], int)
        is_data = edges.ports != CONTROL
        doubtful: Mask = np.bincount(edges.targets[is_data], minlength=len(body)) != wanted[body.op_codes]
        doubtful[edges.targets[is_data & (edges.ports >= offered[body.op_codes[edges.sources]])]] = True
        return doubtful

    def _port_findings(self, node: int) -> Iterator[Finding]:
        body = self._body
        for source, port in body.edges.data_inputs(node):
            if (count := self._output_count(source)) is not None and port >= count:
                tensor = body.tensor_name((source, port))
                has = f'"{body.names[source]}" has {_plural(count, "output")}'
                yield "missing port", f'"{body.names[node]}" takes "{tensor}", but {has}.'

    def _output_count(self, source: int) -> int | None:
        """None where the op or an attr that it needs is unknown."""
        if source not in self._output_counts:
            op_def = self._body.op_def(source) if source < self._body.size else None
            self._output_counts[source] = None if op_def is None else self._count(source, op_def, "output_arg")
        return self._output_counts[source]

    def _count(self, node: int, op_def: OpDef, side: str) -> int | None:
        total = 0
        for arg in getattr(op_def, side):
            if not arg.is_list:
                total += 1
                continue
            attrs = self._body.current_attrs(node)
            length = attrs.proto(arg.number_attr or arg.type_list_attr)
            if length is None or length.HasField("placeholder"):
                return None
            total += length.i if arg.number_attr else len(length.list.type)
        return total

    def _input_findings(self, node: int, op_def: OpDef) -> Iterator[Finding]:
        wanted, given = self._count(node, op_def, "input_arg"), len(self._body.edges.data_inputs(node))
        if wanted is not None and wanted != given:
            has = f'"{self._body.names[node]}" has {_plural(given, "input")}'
            yield "wrong input count", f"{has}, but {op_def.name} takes {wanted}."

    def _attr_findings(self, node: int, op_def: OpDef) -> Iterator[Finding]:
        name, given = self._body.names[node], self._body.node_def(node).attr
        missing = []
        for key, attr_def in op_def.attrs.items():
            if (value := given.get(key)) is not None:
                if fault := _attr_fault(attr_def, value) or _count_fault(op_def, key, value):
                    yield "bad attr", f'The attr "{key}" of "{name}" {fault}.'
            elif not attr_def.has_default and key not in self._body.current_attrs(node):
                missing.append(f'"{key}"')
        if missing:
            attrs = f"the attr{'s' if len(missing) > 1 else ''} {', '.join(missing)}"
            yield "missing attr", f'"{name}" lacks {attrs}, which {op_def.name} requires.'

    def _function_findings(self, node: int) -> Iterator[Finding]:
        for function in dict.fromkeys(self._body.callees(node).values()):
            # SymbolicGradient names an op where others name a function.
            if function and self._model.op_defs.get(function) is None:
                yield (
                    "missing function",
                    f'"{self._body.names[node]}" uses "{function}", a function that the file lacks.',
                )


def _count_fault(op_def: OpDef, key: str, value: protos.AttrValue) -> str | None:
    is_too_many = value.i >= MAX_OUTPUTS and any(arg.number_attr == key for arg in op_def.output_arg)
    return f"is {value.i:,}, but a node must have fewer than {MAX_OUTPUTS:,} outputs" if is_too_many else None


def _attr_fault(attr_def: AttrDef, value: protos.AttrValue) -> str | None:
    field = value.WhichOneof("value")
    is_list = attr_def.type.startswith("list")
    if field == "placeholder" or (field is None and is_list):
        return None
    if field != ("list" if is_list else _FIELD_BY_TYPE.get(attr_def.type, attr_def.type)):
        found = f"has the type {_TYPE_BY_FIELD.get(field, field)}" if field else "has no value"
        return f"{found}, but must have the type {attr_def.type}"
    if attr_def.allowed_values is None and attr_def.minimum is None:
        return None
    if is_list and (value.list.tensor or value.list.func):
        return None
    return _range_fault(attr_def, decode_attr(value))


def _range_fault(attr_def: AttrDef, value: Any) -> str | None:
    allowed, minimum = attr_def.allowed_values, attr_def.minimum
    for item in value if isinstance(value, list) else [value]:
        if allowed and item not in allowed:
            more = ", ..." if len(allowed) > _MOST_VALUES_LISTED else ""
            return f"is {item}, but must be one of {', '.join(map(str, allowed[:_MOST_VALUES_LISTED]))}{more}"
    if minimum is not None and isinstance(value, list) and len(value) < minimum:
        return f"has {_plural(len(value), 'item')}, but needs at least {minimum}"
    if minimum is not None and isinstance(value, int) and value < minimum:
        return f"is {value}, but must be at least {minimum}"
    return None
