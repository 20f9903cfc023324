"""The table of op kinds is the only one, and every part of the package agrees with it."""

import ast
import re

import numpy as np
import pytest
from google.protobuf import text_format

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.model import kinds
from graphwidget.model.paths import first_call_sites
from graphwidget.schema import protos
from graphwidget.schema.catalogue import catalogue
from graphwidget.schema.tflite import tflite_schema
from graphwidget.view.picture.arguments import passed_value
from tests.data import ROOT
from tests.sketches import graph_of, names

SOURCE = ROOT / "src/graphwidget"
KINDS = {
    name: kind
    for name, kind in vars(kinds).items()
    if name.isupper() and not re.match("_|TFLITE|LITERT|XNNPACK|STORED_CONSTANT", name)
}
TFLITE_OPS = {*tflite_schema().enums["BuiltinOperator"], *kinds.TFLITE_TENSOR, *kinds.LITERT_CUSTOM}
RETIRED_OPS = {"AutoReloadVariable"}  # TensorFlow's Python still takes it for a variable


def literal_words(node):
    """The words that an expression lists. Prose, which has words in lower case, lists none."""
    match node:
        case ast.Constant(value=str(text)):
            words = re.findall(r"(?<!\\)\b\w+", text)
            return [] if any(word.islower() for word in words) else words
        case ast.Set(elts=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Dict(keys=parts):
            return [word for part in parts for word in literal_words(part)]
        case ast.MatchOr(patterns=parts):
            return [word for part in parts for word in literal_words(getattr(part, "value", None))]
        case ast.BinOp(left=left, right=right):
            return literal_words(left) + literal_words(right)
    return []


def lines_that_list_ops(source):
    nodes = ast.walk(ast.parse(source))
    return sorted({node.lineno for node in nodes if len(catalogue().keys() & literal_words(node)) > 1})


@pytest.mark.parametrize(
    "source",
    [
        'op in ("Add", "Mul")',
        '{"Add": 1, "Mul": 2}',
        '"Add Mul".split()',
        'compile("Add|Mul")',
        '{"Add"} | x | {"Mul"}',
    ],
)
def test_a_list_of_ops_is_noticed_however_it_is_spelled(source):
    assert lines_that_list_ops(f'"""On Add and Mul."""\n{source}\nop == "Add"') == [2]


def test_only_the_table_and_the_ops_list_op_names():
    # These write or translate single ops, and do not classify them.
    writers = [*(SOURCE / "formats/keras/layers").glob("*.py"), *(SOURCE / "onnx/rules").glob("*.py")]
    writers.append(SOURCE / "onnx/fusing.py")  # its lists are of ONNX's ops
    paths = set(SOURCE.rglob("*.py")) - {SOURCE / "model/kinds.py", *(SOURCE / "ops").rglob("*.py"), *writers}
    assert len(paths) > 100
    assert [f"{path}:{line}" for path in paths for line in lines_that_list_ops(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_holds_real_ops(name):
    kind = KINDS[name]
    assert any(op in kind for op in catalogue())
    assert isinstance(kind, kinds.Pattern) or set(kind) - catalogue().keys() <= RETIRED_OPS | TFLITE_OPS


def test_every_kind_is_asked_for():
    asked = {name for path in SOURCE.rglob("*.py") for name in re.findall(r"kinds\.(\w+)", path.read_text("utf-8"))}
    table = ast.parse((SOURCE / "model/kinds.py").read_text(encoding="utf-8"))
    asked |= {node.id for node in ast.walk(table) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    assert KINDS.keys() - asked == set()


def test_a_kind_that_has_an_op_has_its_other_versions_and_its_form_for_references():
    def base(op):
        return re.sub(r"^Ref(?=Switch|Merge|Enter|Exit|NextIteration|Identity)|V\d$", "", op)

    partial = ("CONTAINER", "HARMLESS", "LOOP_RECORD", "NO_RESULT")  # these rest on one version's inputs or outputs
    for name, kind in KINDS.items():
        if not isinstance(kind, kinds.Pattern) and not name.startswith(partial):
            bases = set(map(base, kind))
            assert [op for op in catalogue() if base(op) in bases and op not in kind] == [], name


def from_text(text):
    return graph_of(text_format.Parse(text, protos.GraphDef()))


@pytest.mark.parametrize("op", ["Variable", "VariableV2"])
@pytest.mark.parametrize("dims", ["dim { size: 2 }", ""], ids=["vector", "no dimensions"])
def test_a_variable_takes_the_feeds_that_it_takes_in_tensorflow(op, dims):
    tf = pytest.importorskip("tensorflow").compat.v1
    text = f"""node {{ name: "v" op: "{op}"
        attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{ key: "shape" value {{ shape {{ {dims} }} }} }} }}"""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(text_format.Parse(text, tf.GraphDef()), name="")
        for value in (1.0, [1.0, 2.0], [1.0, 2.0, 3.0]):
            try:
                expected = session.run("v:0", {"v:0": value})
            except ValueError:
                with pytest.raises(gw.GraphError, match='Cannot feed "v:0"'):
                    from_text(text).run("v:0", {"v:0": value})
            else:
                np.testing.assert_array_equal(from_text(text).run("v:0", {"v:0": value}), expected)


@pytest.fixture(params=sorted(kinds.CALL - TFLITE_OPS))
def called(request):
    """A function that negates x. The TPU's call has one more input, which picks a device."""
    return from_text(f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
        node {{ name: "core" op: "TPUOrdinalSelector" }}
        node {{ name: "call" op: "{request.param}" input: "x" {'input: "core"' * request.param.startswith("TPU")}
            attr {{ key: "Tin" value {{ list {{ type: DT_FLOAT }} }} }}
            attr {{ key: "Tout" value {{ list {{ type: DT_FLOAT }} }} }}
            attr {{ key: "f" value {{ func {{ name: "negate" }} }} }} }}
        library {{ function {{
            signature {{
                name: "negate" input_arg {{ name: "a" type: DT_FLOAT }} output_arg {{ name: "b" type: DT_FLOAT }} }}
            node_def {{ name: "minus" op: "Neg" input: "a" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
            ret {{ key: "b" value: "minus:y:0" }} }} }}
    """)


def test_a_tensor_inside_any_call_can_be_fetched(called):
    assert called.run("call:f/minus:0", {"x": 2.0}) == -2


def test_the_picture_follows_an_argument_out_of_any_call(called):
    inner = first_call_sites(model_of(called))["negate"]
    outer, source = passed_value(inner, inner.body.arguments[0])
    assert outer.path(source) == "x"


@pytest.mark.parametrize("op", ["InfeedDequeue", "RecordInput", "Unstage", "MapUnstage", "OrderedMapUnstage"])
def test_inputs_and_runs_agree_on_where_a_pipeline_ends(op):
    graph = from_text(f"""
        node {{ name: "batch" op: "{op}" attr {{ key: "dtype" value {{ type: DT_STRING }} }}
            attr {{ key: "dtypes" value {{ list {{ type: DT_STRING }} }} }} }}
        node {{ name: "y" op: "StringLength" input: "batch" }}
    """)
    assert names(graph.inputs()) == ["batch:0"]
    assert [output.needs for output in graph.outputs()] == [["batch:0"]]
    with pytest.raises(gw.GraphError, match="needs 1 more feed: batch:0"):
        graph.run("y:0")


@pytest.mark.parametrize("op", sorted(kinds.CONSTANT - TFLITE_OPS))
def test_the_weights_of_any_constant_are_counted_and_checked(op):
    graph = from_text(f"""node {{ name: "w" op: "{op}" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{
        key: "value" value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 3 }} }} float_val: [1, nan] }} }}
        }} }}
        node {{ name: "y" op: "Neg" input: "w" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}""")
    assert [problem.node for problem in graph.problems()] == ["w"]
    assert graph.costs().total.parameters == 3
