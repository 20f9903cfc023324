"""The subgraphs, tensors and operators of a TFLite file, with every index checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from graphwidget.formats.tflite.flatbuffer import Damage, Data, FlatBuffer, Span, Table
from graphwidget.model.tensors import Shape
from graphwidget.schema.tflite import tflite_schema

T = TypeVar("T")
_MAX_RANK = 32


@dataclass(frozen=True)
class SparseAxis:
    size: int
    """Of a dense axis. A compressed one has the other two."""
    segments: tuple[str, Span] | None
    indices: tuple[str, Span] | None


@dataclass(frozen=True)
class Sparsity:
    order: Sequence[int]
    block_map: Sequence[int]
    axes: Sequence[SparseAxis]


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    stored_shape: tuple[int, ...]
    shape: Shape
    data: Span
    is_state: bool
    is_external: bool
    quantization: Mapping[str, Any]
    sparsity: Sparsity | None


@dataclass(frozen=True)
class Operator:
    code: str
    """The builtin's name, or CUSTOM."""
    custom_code: str
    version: int
    inputs: Sequence[int]
    """With -1 for an optional one that is left out."""
    outputs: Sequence[int]
    options: Table | None
    custom_options: Span


@dataclass(frozen=True)
class Subgraph:
    name: str
    tensors: Sequence[Tensor]
    inputs: Sequence[int]
    outputs: Sequence[int]
    operators: Sequence[Operator]


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class Contents:
    buffer: FlatBuffer
    version: int
    description: str
    subgraphs: Sequence[Subgraph]
    signatures: Sequence[Signature]
    metadata: Mapping[str, Span]


def item(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise Damage(f"it names {what} {index:,}, and has {len(items):,}")
    return items[index]


def read_contents(data: Data) -> Contents:
    buffer = FlatBuffer(data, tflite_schema().tables)
    model = buffer.root("Model")
    buffers = [_bytes(buffer, each, "data", "") for each in model.tables("buffers", "Buffer")] or [Span()]
    codes = [_code(each) for each in model.tables("operator_codes", "OperatorCode")]
    subgraphs = [_subgraph(buffer, each, buffers, codes) for each in model.tables("subgraphs", "SubGraph")]
    if not subgraphs:
        raise Damage("it has no subgraph")
    return Contents(
        buffer,
        model["version"],
        model["description"],
        subgraphs,
        [_signature(each, subgraphs) for each in model.tables("signature_defs", "SignatureDef")],
        {each["name"]: item(buffers, each["buffer"], "buffer") for each in model.tables("metadata", "Metadata")},
    )


def _bytes(buffer: FlatBuffer, table: Table, field: str, outside: str) -> Span:
    """A file over 2 GiB keeps its bytes after the FlatBuffer. An offset of 1 only holds the place."""
    if (offset := table[f"{outside}offset"]) > 1:
        return buffer.span(offset, table[f"{outside}size"], "a buffer")
    return table.span(field)


def _code(code: Table) -> tuple[str, str, int]:
    number, names = max(code["builtin_code"], code["deprecated_builtin_code"]), tflite_schema().enums["BuiltinOperator"]
    return names[number] if 0 <= number < len(names) else f"BUILTIN_{abs(number)}", code["custom_code"], code["version"]


def _subgraph(buffer: FlatBuffer, table: Table, buffers: list[Span], codes: list[tuple[str, str, int]]) -> Subgraph:
    tensors = [_tensor(each, buffers) for each in table.tables("tensors", "Tensor")]

    def checked(indices: Sequence[int], may_lack: bool = False) -> Sequence[int]:
        for index in indices:
            if index != -1 or not may_lack:
                item(tensors, index, "tensor")
        return indices

    operators = [
        Operator(
            *item(codes, each["opcode_index"], "op code"),
            checked(each["inputs"], may_lack=True),
            [index for index in checked(each["outputs"], may_lack=True) if index >= 0],
            _options(each),
            _bytes(buffer, each, "custom_options", "large_custom_options_"),
        )
        for each in table.tables("operators", "Operator")
    ]
    return Subgraph(table["name"], tensors, checked(table["inputs"]), checked(table["outputs"]), operators)


def _member(table: Table, field: str, union: str) -> Table | None:
    """None also for a member that is newer than the schema."""
    members, number = tflite_schema().enums[union], table[f"{field}_type"]
    return table.table(field, members[number]) if 0 < number < len(members) else None


def _options(operator: Table) -> Table | None:
    first = _member(operator, "builtin_options", "BuiltinOptions")
    return first or _member(operator, "builtin_options2", "BuiltinOptions2")


def _tensor(table: Table, buffers: list[Span]) -> Tensor:
    stored, data = table["shape"], item(buffers, table["buffer"], "buffer")
    sizes = stored if data.size else table["shape_signature"] or stored
    if max(len(sizes), len(stored)) > _MAX_RANK:
        raise Damage(f"a tensor has {max(len(sizes), len(stored)):,} axes, past the limit of {_MAX_RANK}")
    # Old files write a scalar and an unknown shape alike.
    is_known = sizes or data.size or table["has_rank"]
    return Tensor(
        table["name"],
        item(tflite_schema().enums["TensorType"], table["type"], "element type").lower(),
        stored,
        tuple(None if size < 0 else size for size in sizes) if is_known else None,
        data,
        table["is_variable"],
        bool(table["external_buffer"]),
        _quantization(table.table("quantization", "QuantizationParameters")),
        _sparsity(table.table("sparsity", "SparsityParameters")),
    )


def _quantization(table: Table | None) -> dict[str, Any]:
    if table is None:
        return {}
    if (details := _member(table, "details", "QuantizationDetails")) and "block_size" in details.fields:
        return {"quantized_block_size": details["block_size"]}
    if not (scale := table["scale"]):
        return {}
    axis = {"quantized_dimension": table["quantized_dimension"]} if len(scale) > 1 else {}
    return {"scale": list(scale), "zero_point": list(table["zero_point"] or [0]), **axis}


def _sparsity(table: Table | None) -> Sparsity | None:
    def vector(axis: Table, field: str) -> tuple[str, Span] | None:
        if not axis["format"] or (member := _member(axis, field, "SparseIndexVector")) is None:
            return None
        code = member.fields["values"].type[1]
        return f"<{code}", member.span("values", {"i": 4, "H": 2, "B": 1}[code])

    if table is None:
        return None
    axes = [
        SparseAxis(axis["dense_size"], vector(axis, "array_segments"), vector(axis, "array_indices"))
        for axis in table.tables("dim_metadata", "DimensionMetadata")
    ]
    return Sparsity(table["traversal_order"], table["block_map"], axes)


def _signature(table: Table, subgraphs: list[Subgraph]) -> Signature:
    tensors = range(len(item(subgraphs, table["subgraph_index"], "subgraph").tensors))
    inputs, outputs = (
        {each["name"]: item(tensors, each["tensor_index"], "tensor") for each in table.tables(side, "TensorMap")}
        for side in ("inputs", "outputs")
    )
    return Signature(table["signature_key"], table["subgraph_index"], inputs, outputs)
