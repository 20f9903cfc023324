import contextlib
import random

import pytest
from google.protobuf import text_format

from graphwidget.errors import GraphError
from graphwidget.schema import protos
from graphwidget.view.panels.recording import panel_requests
from tests.view.panels.asking import FLOAT, from_text, node, placeholder, shape

X = placeholder("x", -1, 4)
AXIS = node("axis", "Const", dtype="type: DT_INT32", value="tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 }")
SPLIT = X + AXIS + node("split", "Split", "axis", "x", T=FLOAT, num_split="i: 2")
CALL = (
    X
    + node("call", "PartitionedCall", "x", Tin=f"list {{ {FLOAT} }}", Tout=f"list {{ {FLOAT} }}", f='func {name: "f"}')
    + """library { function {
        signature { name: "f" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
        node_def { name: "neg" op: "Neg" input: "a" attr { key: "T" value { type: DT_FLOAT } } }
        ret { key: "b" value: "neg:y:0" }
    } }"""
)


def wiring(rows):
    return [(row["arg"], row["node"], row["port"]) for row in rows]


def test_inputs_come_in_order_under_their_argument_names():
    panels = from_text(SPLIT + node("join", "ConcatV2", "split:1", "split", "axis", "^x", T=FLOAT, N="i: 2"))
    join = panels.node("join")
    assert wiring(join["inputs"]) == [("values[0]", "split", 1), ("values[1]", "split", 0), ("axis", "axis", 0)]
    assert [row["type"] for row in join["inputs"]] == ["N * T", "N * T", "Tidx"]
    assert join["control_inputs"]["paths"] == ["x"]
    assert panels.node("x")["control_consumers"]["paths"] == ["join"]
    assert panels.facts("join")["inputs"] == ["float32 [?, 2]", "float32 [?, 2]", "int32 scalar"]


def test_each_output_lists_its_own_consumers():
    outputs = from_text(SPLIT + node("neg", "Neg", "split:1", T=FLOAT)).node("split:1")["outputs"]
    assert [(row["arg"], row["consumers"]["paths"]) for row in outputs] == [("output[0]", []), ("output[1]", ["neg"])]


def test_attrs_are_merged_with_the_op_def():
    attrs = from_text(SPLIT + node("m", "MatMul", "x", "x", T=FLOAT, transpose_b="b: true", odd="i: 1")).attrs("m")
    assert [text for text, used in attrs["T"]["allowed"] if used] == ["float32"]
    assert attrs["transpose_a"] == {"name": "transpose_a", "type": "bool", "value": "false"} | {
        "default": "false",
        "omitted": True,
    }
    assert (attrs["transpose_b"]["value"], attrs["transpose_b"]["default"]) == ("true", "false")
    assert attrs["odd"]["undeclared"]
    assert not any("fault" in row for row in attrs.values())


@pytest.mark.parametrize(
    ("attrs", "name", "fault"),
    [
        ({"T": "type: DT_BOOL", "N": "i: 1"}, "T", "bool is not among the allowed values"),
        ({"T": FLOAT, "N": "i: 0"}, "N", "below the minimum of 1"),
        ({"T": FLOAT, "N": 's: "one"'}, "N", "takes int here, not string"),
        ({"T": FLOAT}, "N", "does not set it"),
    ],
)
def test_a_broken_attr_is_flagged(attrs, name, fault):
    panels = from_text(X + node("sum", "AddN", "x", **attrs))
    assert fault in panels.attrs("sum")[name]["fault"]
    assert panels.facts("sum")["problems"]


def test_the_op_def_comes_from_the_file_if_it_has_one():
    own = 'meta_info_def { stripped_op_list { op { name: "Neg" input_arg { name: "old" type: DT_FLOAT } } } }'
    panels = from_text(X + node("neg", "Neg", "x"), own)
    assert "stripped_op_list" in panels.node("neg")["op_source"]
    assert panels.node("neg")["inputs"][0]["arg"] == "old"
    assert "catalogue" in panels.node("x")["op_source"]
    assert 'name: "old"' in panels.ask("op_text", op="Neg")["text"]


def test_unknown_ops_ghosts_and_missing_inputs_are_shown():
    panels = from_text(node("odd", "Custom", "gone:2", k="f: 0.5") + node("add", "Add", "odd", T=FLOAT))
    assert panels.node("odd")["op_source"] is None
    assert wiring(panels.node("odd")["inputs"]) == [("0", "gone", 2)]
    assert panels.node("gone")["kind"] == "ghost"
    assert panels.node("gone")["outputs"][2]["consumers"]["paths"] == ["odd"]
    assert wiring(panels.node("add")["inputs"]) == [("x", "odd", 0), ("y", None, 0)]


def test_a_node_in_a_function_links_to_its_neighbours_and_caller():
    panels = from_text(CALL)
    assert panels.node("call")["callees"] == [{"attr": "f", "function": "f", "scope": "call:f"}]
    neg = panels.node("call:f/neg")
    assert (neg["caller"], neg["function"], wiring(neg["inputs"])) == ("call", "f", [("x", "call:f/a", 0)])
    assert panels.node(neg["outputs"][0]["consumers"]["paths"][0])["kind"] == "result"
    assert panels.facts("call:f/neg")["outputs"] == ["float32 [?, 4]"]
    assert [row["scope"] for row in panels.ask("functions")["functions"]] == ["call:f"]


def test_long_lists_are_cut_until_more_is_asked_for():
    panels = from_text(X + "".join(node(f"n{each}", "Neg", "x", T=FLOAT) for each in range(100)))
    first, longer = (panels.node("x", more)["outputs"][0]["consumers"] for more in (0, 1))
    assert len(first["paths"]) < first["count"] == len(longer["paths"]) == 100


def test_raw_text_parses_back_and_leaves_out_large_tensors():
    large = f"tensor {{ dtype: DT_FLOAT tensor_{shape(1000)} {'float_val: 7 ' * 1000} }}"
    panels = from_text(AXIS + node("large", "Const", dtype=FLOAT, value=large))
    small, elided = (panels.ask("node_text", path=path)["text"] for path in ("axis", "large"))
    assert text_format.Parse(small, protos.NodeDef()) == panels.view.model.graph_def.node[0]
    assert "1,000 values left out" in elided
    assert not text_format.Parse(elided, protos.NodeDef()).attr["value"].tensor.float_val
    assert panels.cells("node", "large")[0][-1] == "7"


def test_a_pinned_dimension_propagates_until_it_is_unpinned():
    panels = from_text(SPLIT)
    assert panels.facts("x")["pins"] == [{"tensor": "x:0", "shape": "?, 4", "is_pinned": False}]
    panels.ask("pin", tensor="x:0", shape="(8, 4)")
    assert panels.same_graph
    assert panels.facts("split")["outputs"] == ["float32 [8, 2]"] * 2
    assert panels.ask("python_source")["graph"].endswith(".with_shapes({'x:0': (8, 4)})")
    panels.ask("pin", tensor="x:0", shape=None)
    assert panels.facts("split")["outputs"] == ["float32 [?, 2]"] * 2


@pytest.mark.parametrize(("typed", "message"), [("eight, 4", "is not a shape"), ("8, 5", "Only unknown dimensions")])
def test_a_bad_pin_is_refused(typed, message):
    panels = from_text(X)
    with pytest.raises(GraphError, match=message):
        panels.ask("pin", tensor="x:0", shape=typed)
    assert not panels.view.model.pinned_shapes


ODD_OPS = ["Const", "VariableV2", "Placeholder", "Split", "ConcatV2", "MatMul", "While", "IdentityN", "Custom", "f", ""]
ODD_ATTRS = ["T", "N", "value", "shape", "num_split", "body", "_class", "_output_shapes"]
ODD_VALUES = [
    "",
    FLOAT,
    "i: -3",
    "i: 100",
    "f: nan",
    r's: "\377"',
    "list {}",
    'list { s: "loc:@n0" i: 1 }',
    'placeholder: "T"',
    'func { name: "f" }',
    'func { name: "gone" }',
    shape(-5, 2**62, 2**62),
    "shape { unknown_rank: true }",
    "tensor { dtype: DT_RESOURCE }",
    f'tensor {{ dtype: DT_FLOAT tensor_{shape(2)} tensor_content: "abc" }}',
    f"tensor {{ dtype: DT_FLOAT tensor_{shape(2**40, 2**40)} }}",
]


@pytest.mark.parametrize("seed", range(40))
def test_any_node_that_parses_can_be_inspected(seed):
    choose = random.Random(seed)
    inputs = ["n0", "n1:3", "n2", "^n3", "n4", "gone", "x", ""]
    text = CALL
    for position in range(8):
        attrs = {name: choose.choice(ODD_VALUES) for name in choose.sample(ODD_ATTRS, 4)}
        attrs["dtype"] = choose.choice([FLOAT, "i: 1", ""])
        text += node(f"n{position}", choose.choice(ODD_OPS), *choose.sample(inputs, choose.randrange(4)), **attrs)
    panels = from_text(text)
    for name, query in panel_requests(panels.view, panels.view.model.body.names, [], weights=True):
        with contextlib.suppress(GraphError) if name == "value" else contextlib.nullcontext():
            assert panels.ask(name, **query)
