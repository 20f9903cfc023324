"""Writes the converter's fused ops as the TensorFlow ops that they stand for, so that all else can work on them."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from graphwidget.build import NodeBuilder, Output
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.attrs import decode_attr
from graphwidget.model.dtypes import dtype_name
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.schema import protos

FUSED_ATTR = "_fused_as"
"""On the last of the ops, which keeps the node's name. It says what the file has there."""

_Step = tuple[str, list[Any], Mapping[str, Any]]
"""An op, its inputs and its attrs. An input that is an int stands for the result of that many steps ago."""


def unfuse(target: protos.GraphDef | protos.FunctionDef) -> None:
    """A node that makes no sense is left as it is, to be seen and to be refused by a run."""
    nodes = target.node if isinstance(target, protos.GraphDef) else target.node_def
    builder, outputs = NodeBuilder(target), {}
    vectors = {node.name for node in nodes if _is_stored_vector(node)}
    for node in [node for node in nodes if _core(node.op) or node.op == "Prelu" or _is_any_sum(node, vectors)]:
        count = len(nodes)
        try:
            outputs[node.name] = _replace(builder, node, vectors)
        except (GraphError, LookupError, ValueError, TypeError, AttributeError):
            del nodes[count:]
    if isinstance(target, protos.FunctionDef):  # where an input also names the output_arg, which has changed
        for node in nodes:
            node.input[:] = [outputs.get(name.partition(":")[0], name) for name in node.input]
        target.ret.update({key: outputs.get(name.partition(":")[0], name) for key, name in target.ret.items()})


def _is_stored_vector(node: protos.NodeDef) -> bool:
    if node.op in kinds.CONSTANT:
        shape = node.attr["value"].tensor.tensor_shape
    elif node.op in kinds.VARIABLE and "shape" in node.attr:
        shape = node.attr["shape"].shape
    else:
        return False
    return len(shape.dim) == 1 and shape.dim[0].size > 1


def _is_bias(node: protos.NodeDef, name: str, vectors: Collection[str]) -> bool:
    """The converter calls any sum after a product a BiasAdd, and TF.js broadcasts it, which TensorFlow refuses."""
    return name.partition(":")[0] in vectors or ("data_format" in node.attr and node.attr["data_format"].s == b"NCHW")


def _is_any_sum(node: protos.NodeDef, vectors: Collection[str]) -> bool:
    return node.op == "BiasAdd" and len(node.input) > 1 and not _is_bias(node, node.input[1], vectors)


def _core(op: str) -> str | None:
    plain = op.lstrip("_").removeprefix("Fused")
    is_core = plain != op and (plain in kinds.CONVOLUTION or plain in kinds.PRODUCT) and catalogue_op_def(plain)
    return plain if is_core else None


def _replace(builder: NodeBuilder, node: protos.NodeDef, vectors: Collection[str]) -> str:
    scope, fused = node.name[: node.name.rfind("/") + 1], node.op
    after = [name[1:] for name in node.input if name.startswith("^")]
    steps, results = list(_steps(node, vectors)), list[Output]()
    for op, inputs, attrs in steps:
        given = [results[-each] if type(each) is int else each for each in inputs]
        if len(results) < len(steps) - 1:
            results.append(builder.add(op, given, attrs, name=scope + op, after=after)[0])
        else:
            results.append(builder.define(node, op, given, attrs, after=after)[0])
    node.attr[FUSED_ATTR].s = fused.encode()
    return results[-1].name


def _steps(node: protos.NodeDef, vectors: Collection[str]) -> Iterator[_Step]:
    dtype = dtype_name(node.attr["T"].type) if "T" in node.attr else "float32"
    first, second, *rest = (Output(name, dtype) for name in node.input if not name.startswith("^"))
    if (core := _core(node.op)) is None:
        yield from _prelu(first, second) if node.op == "Prelu" else [("AddV2", [first, second], {})]
        return
    yield core, [first, second], _attrs_for(core, node)
    for op in (name.decode() for name in node.attr["fused_ops"].list.s):
        if op == "BiasAdd":
            bias = rest.pop(0)
            yield (
                (op, [1, bias], _attrs_for(op, node))
                if _is_bias(node, bias.name, vectors)
                else ("AddV2", [1, bias], {})
            )
        elif op == "Prelu":
            yield from _prelu(1, rest.pop(0))
        elif op == "LeakyRelu":
            yield op, [1], {"alpha": node.attr["leakyrelu_alpha"].f if "leakyrelu_alpha" in node.attr else 0.2}
        elif op in kinds.NORMALIZATION:
            yield op, [1, *(rest.pop(0) for _ in range(4))], {**_attrs_for(op, node), "is_training": False}
        elif op == "Add":
            yield op, [1, rest.pop(0)], {}
        elif op != "NoOp":
            yield op, [1], {}
    if rest:
        raise ValueError("it has inputs to spare")


def _prelu(x: Output | int, slope: Output) -> Iterator[_Step]:
    yield "Minimum", [x, 0.0], {}
    yield "Mul", [1, slope], {}
    yield "Relu", [x + 2 if isinstance(x, int) else x], {}
    yield "AddV2", [1, 2], {}


def _attrs_for(op: str, node: protos.NodeDef) -> dict[str, Any]:
    op_def = catalogue_op_def(op)
    return {key: decode_attr(value) for key, value in node.attr.items() if op_def and key in op_def.attrs}
