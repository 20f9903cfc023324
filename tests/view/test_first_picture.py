"""The first picture reads like a figure: plumbing folds away, wrappers add no box, and flat networks get an outline."""

import random

import pytest

import graphwidget as gw
from graphwidget.schema import protos
from graphwidget.view.picture import limits
from graphwidget.view.picture.picture import picture_of
from graphwidget.view.picture.start import first_expanded
from tests.data import each_corpus_model
from tests.sketch import FLOAT, sketch, sketch_def
from tests.view.test_picture import Looker


def joins(looker, path=""):
    return {(source, target) for source, target, _ in looker.edges(path)}


def outline(looker, path=""):
    items = looker.scope(path)["items"]
    return [item["label"] + (f" ×{item['count']}" if item["kind"] == "stack" else "") for item in items]


PLUMBING = """
    x Placeholder
    size Shape x
    one Const 1
    batch StridedSlice size one one one
    shape Pack batch one
    positive Greater x one
    all All positive one
    check Assert all
    Identity Identity x ^check
    flat Reshape Identity shape
    Identity_1 Identity flat
    logits Identity Identity_1
    y Softmax logits
    Identity_2 Identity y
"""


def test_shape_arithmetic_asserts_and_pass_throughs_fold_away_and_can_still_be_found():
    graph = sketch(PLUMBING)
    looker = Looker(graph)
    assert joins(looker) == {("x", "flat"), ("flat", "logits"), ("logits", "y"), ("y", "Identity_2")}
    assert [tag["node"] for item in looker.scope()["items"] for tag in item["tags"]] == ["shape"]
    assert looker.locate("batch")["box"] == "flat"
    for name in graph.nodes:
        looker.assert_leads_to(name)
    assert len(Looker(graph, fold=False).labels()) == len(graph.nodes)


@pytest.mark.parametrize(
    "lines",
    [
        "x Placeholder \n size Shape x \n count Prod size size",
        "a Const 2 \n sum Add a a \n twice Add sum a \n x Placeholder \n y Mul x twice",
        "x Placeholder \n step Mystery \n Identity Identity x ^step \n y Neg Identity",
        "x Placeholder \n y MatMul x x \n Identity Identity Identity",
    ],
)
def test_what_a_graph_is_about_does_not_fold(lines):
    graph = sketch(lines)
    assert sorted(Looker(graph).labels()) == sorted(graph.nodes)


@pytest.mark.parametrize("seed", range(12))
def test_folding_loses_no_node_whatever_the_wiring(seed):
    rng, names, lines = random.Random(seed), ["x"], ["x Placeholder"]
    ops = ["Shape", "Pack", "Mul", "Reshape", "Identity", "Identity", "Assert", "Less", "MatMul", "Relu", "Const"]
    for number in range(rng.choice([30, 150])):
        op = rng.choice(ops)
        inputs = [] if op == "Const" else rng.choices(names[-4:], k=2 if op in ("Mul", "Reshape") else 1)
        controls = [f"^{rng.choice(names)}"] * (op != "Const" and rng.random() < 0.1)
        names.append(f"{rng.choice(['', '', f'stage{number // 20}_'])}{op}_{number}")
        lines.append(" ".join([names[-1], op, *inputs, *controls]))
    looker = Looker(sketch(lines), rng.choice(["Model", "Everything"]))
    scopes = list(looker.every_scope())
    assert len({scope["path"] for scope in scopes}) == len(scopes)
    assert all(edge["source"] < edge["target"] for scope in scopes for edge in scope["edges"] if edge["target"] >= 0)
    shown = [name for name in names if "box" in looker.locate(name)]
    assert sum(item["count"] for scope in scopes for item in scope["items"] if item["scope"] is None) == len(shown)
    for name in shown:
        looker.assert_leads_to(name)


def residual_network(count):
    """With no scopes, and with names that say nothing."""
    lines = ["x Placeholder"]

    def add(op, *inputs):
        lines.append(" ".join([f"n{len(lines)}", op, *inputs]))
        return f"n{len(lines) - 1}"

    last = add("MaxPool", add("Relu", add("Conv2D", "x", add("VariableV2"))))
    for _ in range(count):
        inner = add("Relu", add("Conv2D", last, add("VariableV2")))
        last = add("Relu", add("Add", last, add("Conv2D", inner, add("VariableV2"))))
    return [*lines, "w VariableV2", f"dense MatMul {last} w", "y Softmax dense"]


@pytest.mark.parametrize("count", [2, 5, 60])
def test_repeated_blocks_stack_where_the_file_has_no_scopes(count):
    looker = Looker(sketch(residual_network(count)), "Model")
    assert outline(looker) == ["x", "Conv2D + Relu + MaxPool", f"Conv2D + Relu ×{count}", "dense", "y"]
    looker.assert_leads_to("n12")


def test_layers_that_are_named_for_their_stage_make_a_section_of_that_name():
    lines, last = ["x Placeholder"], "x"
    for stage, blocks in ((2, 3), (3, 4), (4, 6)):
        for block in range(1, blocks + 1):
            for layer, op in (("1_conv", "Conv2D"), ("1_relu", "Relu"), ("2_conv", "Conv2D"), ("out", "Relu")):
                lines.append(f"conv{stage}_block{block}_{layer}/{op} {op} {last}")
                last = lines[-1].split()[0]
    looker = Looker(sketch([*lines, f"y Softmax {last}"]), "Model")
    assert outline(looker) == ["x", "conv2", "conv3", "conv4", "y"]
    assert outline(looker, looker.scope()["items"][3]["scope"]) == [f"conv4_block{n}" for n in range(1, 7)]


def test_a_short_top_level_keeps_the_scopes_that_its_author_made():
    lines, last = ["x Placeholder"], "x"
    for name, op in zip("abcdefghijkl", ["Conv2D", "Relu", "MaxPool"] * 4, strict=True):
        lines += [f"{name}/first {op} {last}", f"{name}/second Neg {name}/first"]
        last = f"{name}/second"
    assert outline(Looker(sketch(lines), "Model")) == list("xabcdefghijkl")


def exported_def():
    """Two signatures, each with a wrapper that swaps the arguments of one function, as Keras exports a model."""
    graph_def = sketch_def("a Placeholder \n b Placeholder \n c Placeholder \n d Placeholder")
    meta = protos.MetaGraphDef(graph_def=graph_def)

    def call(nodes, name, callee, inputs):
        node = nodes.add(name=name, op="StatefulPartitionedCall", input=inputs)
        node.attr["f"].func.name = callee
        node.attr["Tin"].list.type.extend([FLOAT, FLOAT])
        node.attr["Tout"].list.type.append(FLOAT)

    def define(name, returned):
        function = meta.graph_def.library.function.add(ret={"out": returned})
        function.signature.name = name
        function.signature.output_arg.add(name="out", type=FLOAT)
        for argument in "pq":
            function.signature.input_arg.add(name=argument, type=FLOAT)
        return function.node_def

    define("model", "sum:z:0").extend(sketch_def("neg Neg p \n abs Abs q \n sum Add neg:y:0 abs:y:0").node)
    for key, name, inputs in (("serve", "first", "ab"), ("serving_default", "second", "cd")):
        call(define(f"wrapper_{key}", "inner:output:0"), "inner", "model", ["q", "p"])
        call(meta.graph_def.node, name, f"wrapper_{key}", list(inputs))
        meta.signature_def[key].outputs["score"].name = f"{name}:0"
    return meta


@pytest.fixture
def exported():
    return gw.load(exported_def().SerializeToString())


def test_a_call_that_only_wraps_another_adds_no_box(exported):
    looker = Looker(exported, "Model")
    assert first_expanded(looker.view, looker.options) == ["second:f"]
    assert looker.labels("second:f") == ["neg", "abs", "sum", "score"]
    outside = {edge["target_gate"]: source for source, target, edge in looker.edges() if target == "serving_default"}
    inside = {outside[edge["source_gate"]]: to for source, to, edge in looker.edges("second:f") if source == "border"}
    assert inside == {"c": "abs", "d": "neg"}
    for path in ("second:f/inner", "second:f/p", "second:f/inner:f/abs"):
        looker.assert_leads_to(path)
    assert "inner" in Looker(exported, fold=False).labels("second:f")


def test_the_path_of_a_wrapped_function_still_opens_and_enters_it(exported):
    looker = Looker(exported, "Model")
    assert "sum" in looker.labels("first:f/inner:f")
    assert looker.ask("locate", nodes=[], scopes=["first:f/inner:f"])["scopes"][0]["scopes"] == ["first:f"]
    gw.GraphWidget(exported, expanded=["first:f/inner:f"], entered="first:f/inner:f", aside=["first:f/inner"]).close()


def test_signatures_that_run_the_same_function_are_offered_as_a_choice(exported):
    looker = Looker(exported, "Model")
    (group,) = looker.scope()["twins"]
    assert [sorted(looker.labels()[item] for item in twin["items"]) for twin in group] == [
        ["c", "d", "serving_default"],
        ["a", "b", "serve"],
    ]


@each_corpus_model
def test_real_models_start_short(entry):
    looker = Looker(gw.load(entry["path"], checkpoint=False), "Model")
    picture = picture_of(looker.view, looker.options)
    opened = [picture.interior(path) for path in ["", *first_expanded(looker.view, looker.options)]]
    assert opened[-1].contents.rows_around + opened[-1].rows <= 1.5 * limits.MOST_ROWS + 0.5
    assert sum(len(interior.boxes) for interior in opened) <= limits.MOST_ITEMS_AT_START
