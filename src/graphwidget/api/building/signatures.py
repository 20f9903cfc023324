"""An op as a Python function: its parameters, its help, and the arrangement of its results."""

import keyword
import textwrap
from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import cache
from inspect import Parameter, Signature
from itertools import islice
from typing import Any

from graphwidget.errors import GraphError, near_names
from graphwidget.model.attrs import Attrs
from graphwidget.model.op_defs import ArgDef, AttrDef, OpDef
from graphwidget.ops.registry import all_ops

_WIDTH = 100
# Older ops have their own words for it, but TensorFlow's Python takes `axis` for all.
_AXIS = ("axis", "reduction_indices", "squeeze_dims", "split_dim", "concat_dim", "dimension", "dim")


def _spelled(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "name" else name


@cache
def _own_attrs(op_def: OpDef) -> dict[str, AttrDef]:
    """Those that the inputs do not settle, by parameter."""
    settled = {name for arg in op_def.input_arg for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    return {_spelled(name): attr for name, attr in op_def.attrs.items() if name not in settled}


@cache
def signature_of(op_def: OpDef) -> Signature:
    inputs = [Parameter(_spelled(arg.name), Parameter.POSITIONAL_OR_KEYWORD) for arg in op_def.input_arg]
    attrs = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=attr.default if attr.has_default else Parameter.empty)
        for name, attr in sorted(_own_attrs(op_def).items(), key=lambda each: each[1].has_default)
    ]
    return Signature([*inputs, *attrs, Parameter("name", Parameter.KEYWORD_ONLY, default=None)])


def split_arguments(
    op_def: OpDef, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The inputs in order, and the attrs by their own names."""
    names = [_spelled(arg.name) for arg in op_def.input_arg]
    attrs = {_spelled(name): attr for name, attr in op_def.attrs.items()}
    if "axis" in keywords and (own := next((each for each in _AXIS if each in names or each in attrs), None)):
        keywords = {own if key == "axis" and own not in keywords else key: value for key, value in keywords.items()}
    given = dict(zip(names, positional, strict=False))
    if len(positional) > len(names):
        fault = f"takes {len(names)} input{'s' * (len(names) != 1)} and got {len(positional)}. Give attrs by keyword"
    elif twice := [key for key in keywords if key in given]:
        fault = f'got its input "{twice[0]}" twice'
    elif unknown := [key for key in keywords if key not in names and key not in attrs]:
        fault = f'has no input or attr "{unknown[0]}"'
        fault += "".join(f'. The nearest is "{each}"' for each in near_names(unknown[0], [*names, *attrs])[:1])
    elif lacking := [key for key in signature_of(op_def).parameters.values() if _lacks(key, given, keywords)]:
        fault = f"needs {' and '.join(f'`{each.name}`' for each in lacking)}"
    else:
        inputs = [given[name] if name in given else keywords[name] for name in names]
        chosen = {key: value for key, value in keywords.items() if key not in names}
        return inputs, {
            attrs[key].name: value for key, value in chosen.items() if value is not None or attrs[key].type == "shape"
        }
    raise GraphError(f"{op_def.name} {fault}. It is called as {op_def.name}{signature_of(op_def)}.")


def _lacks(parameter: Parameter, given: Mapping[str, Any], keywords: Mapping[str, Any]) -> bool:
    return parameter.default is Parameter.empty and parameter.name not in given and parameter.name not in keywords


def arranged(op_def: OpDef, attrs: Attrs, outputs: Sequence[Any]) -> Any:
    """A tensor, or a list where the op gives one. Several output_args make a named tuple."""
    flat = iter(outputs)
    results = [list(islice(flat, len(arg.dtypes(attrs)))) if arg.is_list else next(flat) for arg in op_def.output_arg]
    return results[0] if len(results) == 1 else _result_type(op_def)(*results)


@cache
def _result_type(op_def: OpDef) -> Any:
    return namedtuple(op_def.name, [arg.name for arg in op_def.output_arg], rename=True)


def help_of(op_def: OpDef) -> str:
    entry = all_ops().get(op_def.name)
    parts = [
        entry.summary if entry else f"Adds a {op_def.name} node. The built-in engine cannot run it; TensorFlow can."
    ]
    types = [attr for name, attr in op_def.attrs.items() if _spelled(name) not in _own_attrs(op_def)]
    sections = {
        "Inputs": [f"{_spelled(arg.name)}: {_arg_text(arg)}" for arg in op_def.input_arg],
        "Attrs": [f"{name}: {_attr_text(attr)}" for name, attr in _own_attrs(op_def).items()],
        "Returns": [f"{arg.name}: {_arg_text(arg)}" for arg in op_def.output_arg] or ["the operation, to be run"],
        "Set by the inputs": [f"{attr.name}: {_attr_text(attr)}" for attr in types],
    }
    for title, lines in sections.items():
        if lines:
            wrapped = (textwrap.fill(line, _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines)
            parts.append("\n".join([f"{title}:", *wrapped]))
    return "\n\n".join(parts)


def _arg_text(arg: ArgDef) -> str:
    kind = "variable" if arg.is_ref else "tensor"
    if arg.type_list_attr:
        return f"a list of {kind}s, of the dtypes {arg.type_list_attr}"
    counted = f"a list of {arg.number_attr} {kind}s" if arg.number_attr else f"a {kind}"
    return f"{counted} of {arg.type or f'dtype {arg.type_attr}'}"


def _attr_text(attr: AttrDef) -> str:
    text = attr.type.replace("type", "dtype")
    if (allowed := attr.allowed_values) is not None:
        text += ", one of " + ", ".join(str(each) if "type" in attr.type else repr(each) for each in allowed)
    if attr.minimum is not None:
        text += f", {'of length ' * attr.type.startswith('list')}at least {attr.minimum}"
    return text + (f"; by default {attr.default!r}" if attr.has_default else "")
