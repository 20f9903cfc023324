"""Fits a new node's inputs to its op. Raises ValueError or TypeError with a clause for the user."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphwidget.model.conversion import to_array
from graphwidget.model.dtypes import dtype_of
from graphwidget.model.op_defs import ArgDef, AttrDef, OpDef
from graphwidget.model.tensors import encode_tensor
from graphwidget.schema import protos


@dataclass(frozen=True)
class Output:
    """A tensor that a node can take."""

    name: str
    """As an input spells it: "x" or "x:1", and in a function "x:output_arg:1" or the name of an argument."""
    dtype: str

    @property
    def node(self) -> str:
        return self.name.partition(":")[0]

    @property
    def tensor_name(self) -> str:
        """As a run fetches a tensor of the main graph: always with its port."""
        return self.name if ":" in self.name else f"{self.name}:0"


def fit_inputs(
    op_def: OpDef, inputs: Sequence[Any], attrs: dict[str, Any]
) -> list[tuple[str, Output | protos.TensorProto]]:
    """Each tensor with its input_arg's name, and Python values encoded. Adds to `attrs` what the inputs settle."""
    if len(inputs) != len(op_def.input_arg):
        names = ", ".join(arg.name for arg in op_def.input_arg) or "none"
        raise ValueError(f"it was given {len(inputs)} inputs, and takes these: {names}")
    groups = [(arg, _items(arg, given, attrs)) for arg, given in zip(op_def.input_arg, inputs, strict=True)]
    for arg, items in groups:
        if arg.type_attr and (tensor := next((item for item in items if isinstance(item, Output)), None)):
            attrs.setdefault(arg.type_attr, tensor.dtype)
    fitted: list[tuple[str, Output | protos.TensorProto]] = []
    for arg, items in groups:
        for item, dtype in zip(items, _dtypes(op_def, arg, items, attrs), strict=True):
            if not isinstance(item, Output):
                fitted.append((arg.name, encode_tensor(to_array(item, dtype), dtype)))
            elif item.dtype == dtype:
                fitted.append((arg.name, item))
            else:
                raise TypeError(f'its input "{arg.name}" takes {dtype}, but "{item.name}" is {item.dtype}. Cast it')
    return fitted


def _items(arg: ArgDef, given: Any, attrs: dict[str, Any]) -> Sequence[Any]:
    if not arg.is_list:
        return [given]
    if not isinstance(given, list | tuple):
        raise TypeError(f'its input "{arg.name}" takes a list of tensors')
    count = attrs.setdefault(arg.number_attr, len(given)) if arg.number_attr else None
    if arg.type_list_attr in attrs:
        count = len(attrs[arg.type_list_attr])
    if count not in (None, len(given)):
        raise ValueError(f'its input "{arg.name}" takes {count} tensors, not {len(given)}')
    return given


def _dtypes(op_def: OpDef, arg: ArgDef, items: Sequence[Any], attrs: dict[str, Any]) -> Sequence[str]:
    if arg.type_list_attr:
        if arg.type_list_attr not in attrs:
            attrs[arg.type_list_attr] = [_own_dtype(item, op_def.attrs[arg.type_list_attr]) for item in items]
        return list(attrs[arg.type_list_attr])
    if items and arg.type_attr and arg.type_attr not in attrs:
        attrs[arg.type_attr] = _own_dtype(items[0], op_def.attrs[arg.type_attr])
    return [arg.type or attrs[arg.type_attr] for _ in items]


def _own_dtype(item: Any, attr: AttrDef) -> str:
    """Python's whole numbers are int32, as in TensorFlow, unless the op allows only a wider type."""
    if isinstance(item, Output):
        return item.dtype
    natural = dtype_of(to_array(item, None))
    widened = ("int32", "int64", "float32") if natural == "int32" and not hasattr(item, "dtype") else ()
    return next((dtype for dtype in widened if dtype in (attr.allowed_values or widened)), natural)
