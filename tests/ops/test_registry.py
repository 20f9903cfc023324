"""What holds for every registered op, whoever wrote it."""

import ast
import contextlib
import importlib
import inspect
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.ops.binding import bind, kernel_keywords
from graphwidget.ops.memory import NEW_MEMORY
from graphwidget.ops.registry import all_ops
from graphwidget.runtime.allowlist import litert_ops
from scripts.generate_op_table import PAGE, page
from tests.data import ROOT
from tests.ops.oracle import Case

OUTSIDE_THE_CATALOGUE = {"_Arg", "_DeviceArg", "_Retval", "_DeviceRetval"}
RUNNABLE = [(entry, catalogue_op_def(entry.name)) for entry in all_ops().values() if entry.kernel]


def parameters_of_tests():
    """Whatever the op tests are parametrized with, and the rows of their lists whose names end in CASES."""
    waiting = []
    for path in Path(__file__).parent.glob("test_*.py"):
        for name, member in vars(importlib.import_module(f"tests.ops.{path.stem}")).items():
            marks = getattr(member, "pytestmark", ()) if inspect.isfunction(member) else ()
            waiting += [mark.args[1] for mark in marks if mark.name == "parametrize"]
            waiting += [member] if name.endswith("CASES") else []
    while waiting:
        item = waiting.pop()
        if isinstance(item, list | tuple | set | dict):
            waiting += item.items() if isinstance(item, dict) else item
        else:
            yield item


def tabled_cases():
    by_op = defaultdict(list)
    for row in parameters_of_tests():
        if isinstance(row, Case):
            by_op[row.op].append(row)
    return by_op


def test_kernels_whose_results_get_overwritten_never_give_a_view_of_an_input():
    cases = tabled_cases()
    for name in NEW_MEMORY:
        checked = 0
        for example in cases[name]:
            graph_def, feeds = example.build()
            body = model_of(gw.load(graph_def)).body
            inputs = list(feeds.values())
            with np.errstate(all="ignore"), contextlib.suppress(ValueError, IndexError, NotImplementedError):
                (result,) = bind(all_ops()[name].kernel, body, body.ops.index(name), None)(inputs)
                assert not any(np.shares_memory(result, each) for each in inputs), example
                checked += 1
        assert checked, name


def test_every_name_is_one_of_tensorflows():
    assert {name for name in all_ops() if catalogue_op_def(name) is None} <= OUTSIDE_THE_CATALOGUE | litert_ops()


def test_every_op_is_explained_in_one_sentence():
    assert [entry.name for entry in all_ops().values() if not re.fullmatch(r"[A-Z].{8,130}[.]", entry.summary)] == []


def test_every_kernel_takes_its_ops_inputs_and_attrs():
    misfits = []
    for entry, op_def in RUNNABLE:
        keywords = kernel_keywords(entry.kernel)
        if missing := keywords.required - {"context", *op_def.attrs}:
            misfits.append(f"{entry.name} has no attr {missing}")
        try:
            inspect.signature(entry.kernel, follow_wrapped=False).bind(
                *op_def.input_arg, **dict.fromkeys(keywords.named)
            )
        except TypeError as error:
            misfits.append(f"{entry.name}: {error}")
    assert misfits == []


def test_no_attr_is_overlooked():
    overlooked = []
    for entry, op_def in RUNNABLE:
        lengths = {arg.number_attr for arg in (*op_def.input_arg, *op_def.output_arg)}
        handled = {*lengths, *kernel_keywords(entry.kernel).named, *entry.ignores}
        others = [attr.name for attr in op_def.attrs.values() if attr.type not in ("type", "list(type)")]
        overlooked += [f"{entry.name}.{name}" for name in others if name not in handled]
    assert overlooked == []


def ops_built_by(source):
    """Those that a test file makes by name, or asserts that it has made. A mere mention does not count."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="raw") | ast.Attribute(attr="raw_ops"), attr=op):
                yield op
            case (
                ast.Call(func=ast.Name(id="case") | ast.Attribute(attr="create_op"), args=[names, *_])
                | ast.Call(func=ast.Name(id="assert_graph_has"), args=[names, *_])
                | ast.keyword(arg="through", value=names)
            ):
                yield from re.findall(r"\w+", ast.unparse(names))


def test_every_kernel_is_compared_with_tensorflow():
    """Under any of the spellings that share the kernel. A case that is refused compares no value."""
    built = {op for op, rows in tabled_cases().items() if any(not (row.refused or row.unsupported) for row in rows)}
    built |= {item for item in parameters_of_tests() if isinstance(item, str)}
    for folder in ("api", "checkpoints", "ops", "runtime"):
        for path in (ROOT / "tests" / folder).glob("test_*.py"):
            built.update(ops_built_by(path.read_text(encoding="utf-8")))
    tested = {entry.kernel for entry, _ in RUNNABLE if entry.name in built}
    assert sorted(entry.name for entry, _ in RUNNABLE if entry.kernel not in tested) == []


def test_tables_try_every_value_of_each_flag_and_enum():
    """Spellings of an op that share a kernel count together, and attrs that cannot change the result are left out."""
    cases, wanted, tried = tabled_cases(), {}, set()
    for entry, op_def in RUNNABLE:
        for attr in op_def.attrs.values() if entry.name in cases else ():
            choices = [False, True] if attr.type == "bool" else attr.allowed_values if attr.type == "string" else None
            if choices and attr.name not in entry.ignores:
                wanted |= {(entry.kernel, attr.name, value): f"{entry.name}.{attr.name}={value}" for value in choices}
                tried |= {
                    (entry.kernel, attr.name, row.attrs.get(attr.name, attr.default)) for row in cases[entry.name]
                }
    assert sorted(text for choice, text in wanted.items() if choice not in tried) == []


def test_the_table_of_supported_ops_is_current():
    """If not, run scripts/generate_op_table.py."""
    assert PAGE.read_text(encoding="utf-8") == page()
