"""The Run tab in JupyterLab."""

import json
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from tests.data import CORPUS, REFERENCE, needs_data
from tests.sharing.saved import CLASSIFIER
from tests.sketch import sketch_def

DOUBLING = "x Placeholder \n two Const 2 \n twice Mul x two \n root Sqrt twice \n y Neg root \n other Abs x"
COUNTING = """
    x Placeholder
    zero Const 0
    total VariableV2
    total/Assign Assign total zero
    add AssignAdd total x
"""
# Counts up from x for as long as it is under the limit.
LOOP = """
    x Placeholder
    limit Placeholder
    enter Enter x
    bound Enter limit
    merge Merge enter next
    less Less merge bound
    cond LoopCond less
    switch Switch merge cond
    body Identity switch:1
    one Const ^body 1
    more Add body one
    next NextIteration more
    exit Exit switch
"""


def show(lab, lines, selected, options=""):
    graph_def = sketch_def(lines)
    for node in graph_def.node:
        if node.op == "Enter":
            node.attr["frame_name"].s = b"loop"
            node.attr["is_constant"].b = node.name == "bound"
        elif node.op == "Merge":
            node.attr["N"].i = 2
    (lab.folder / "sketch.pb").write_bytes(graph_def.SerializeToString())
    return lab.show(f"w = gw.GraphWidget('sketch.pb', selected={selected!r}, tab='run', {options})\nw")


def field(widget, name):
    return widget.root.get_by_role("textbox", name=name, exact=True)


def press(widget, name="Run"):
    widget.panel.get_by_role("button", name=name, exact=True).click()
    return widget.ready()


def value(widget):
    return widget.panel.get_by_label("Value", exact=True)


def numbers(widget):
    expect(value(widget)).to_be_visible()
    cells = value(widget).locator("td, li, .gw-scalar").all_inner_texts()
    return [float(cell) for cell in cells if "…" not in cell]


def test_a_run_shows_its_value_and_every_one_on_the_way(lab):
    widget = show(lab, DOUBLING, "y")
    expect(widget.node("other").locator("..")).to_have_attribute("data-tone", "dim")
    field(widget, "x:0").fill("[2 8]")
    assert numbers(press(widget)) == [-2, -4]
    assert lab.value("[w.results['y:0'].tolist(), w.feeds['x:0'].tolist()]") == [[-2, -4], [2, 8]]
    expect(widget.root.locator('[data-tensor="twice:0"]')).to_contain_text("2")
    widget.node("twice").click()
    expect(value(widget)).to_contain_text("16")


def test_a_wrong_feed_is_explained_beside_its_field(lab):
    widget = show(lab, DOUBLING, "y")
    field(widget, "x:0").fill("[[1, 2], [3]]")
    expect(field(press(widget), "x:0")).to_have_accessible_description("Its rows have different lengths.")
    assert lab.value("w.results") == {}


def test_feeds_come_from_generators_variables_files_and_python(lab):
    widget = show(lab, DOUBLING, "twice")
    lab.run("samples = np.array([5, 6])", keep=True)
    for text, expected in (("range(3)", [0, 2, 4]), ("samples", [10, 12])):
        field(widget, "x:0").fill(text)
        assert numbers(press(widget)) == expected
    np.save(lab.folder / "feed.npy", [7, 8])
    widget.panel.locator("[type=file]").set_input_files(lab.folder / "feed.npy")
    expect(field(widget, "x:0")).to_have_value("file:feed.npy")
    assert numbers(press(widget)) == [14, 16]
    lab.run("w.feeds = {'x': [0.25]}", keep=True)
    expect(field(widget, "x:0")).to_have_value("[0.25]")
    assert numbers(press(widget)) == [0.5]


def test_any_tensor_upstream_can_be_fed_and_computed_again(lab):
    widget = press(show(lab, DOUBLING, "y"), "Feed a tensor upstream…")
    widget.panel.get_by_label("Tensor to feed").select_option("twice:0")
    field(widget, "twice:0").fill("9")
    expect(field(widget, "x:0")).to_have_count(0)
    assert numbers(press(widget)) == [-3]
    expect(field(press(widget, "compute it instead"), "x:0")).to_be_visible()


def test_the_first_nan_and_a_failure_mark_their_nodes(lab):
    widget = show(lab, DOUBLING, "y", "feeds={'x': -1}")
    expect(press(widget).panel).to_contain_text("The first node to give NaN was root")
    expect(widget.node("root").locator("..")).to_have_attribute("data-tone", "warning")
    widget = show(lab, "x Placeholder \n product MatMul x x \n y Neg product", "y", "feeds={'x': [[1, 2]]}")
    expect(press(widget).panel.get_by_role("alert")).to_contain_text("product")
    expect(widget.node("product").locator("..")).to_have_attribute("data-tone", "error")


def test_repeated_runs_plot_a_scalar_and_reset_undoes_them(lab):
    widget = show(lab, COUNTING, "add")
    widget.panel.get_by_label("Times").fill("25")
    expect(press(widget).panel.get_by_role("figure")).to_contain_text("1 → 25")
    expect(widget.panel).to_contain_text("their initializers set them: total")
    assert lab.value("w.session.variables['total'].item()") == 25
    expect(value(press(widget, "Reset"))).to_have_count(0)
    widget.panel.get_by_label("Times").fill("1")
    assert numbers(press(widget)) == [1]


def test_an_endless_loop_can_be_cancelled_and_the_widget_works_meanwhile(lab):
    widget = press(show(lab, LOOP, "exit", "feeds={'limit': np.inf}"))
    expect(widget.panel.get_by_role("progressbar")).to_be_visible()
    expect(widget.find("less").node("less")).to_have_attribute("aria-selected", "true")
    expect(press(widget, "Cancel").panel).to_contain_text("Cancelled")
    field(widget.find("exit"), "limit:0").fill("3")
    assert numbers(press(widget)) == [3]


def test_stepping_shows_iterations_dead_branches_and_assignments(lab):
    widget = press(show(lab, LOOP, "exit", "feeds={'x': 0, 'limit': 2}"))
    step, seen = widget.panel.get_by_role("status", name="Current step"), []
    forward = widget.panel.get_by_role("button", name="Forward")
    while forward.is_enabled():
        seen.append(re.sub(r"\s+", " ", press(widget, "Forward") and step.inner_text()))
    assert "more Add, iteration 1 in body:0 1 in one:0 1 out more:0 2" in seen
    assert any(text.startswith("more Add, iteration 2 Skipped") for text in seen)
    assert re.sub(r"\s+", " ", press(widget, "Back") and step.inner_text()) == seen[-2]

    widget = press(press(show(lab, COUNTING, "add", "feeds={'x': 4}")), "Play")
    expect(widget.panel).to_contain_text(re.compile(r"before\s*total\s*0\s*after\s*total\s*4"))
    expect(widget.node("add").locator("..")).to_have_attribute("data-tone", "active")


def test_nodes_can_be_coloured_by_time(lab):
    widget = press(press(show(lab, DOUBLING, "y")), "Colour by time")
    expect(widget.node("root").locator("..")).to_contain_text(re.compile(r"\d [µm]?s"))


@needs_data
@pytest.mark.parametrize(("name", "fetch"), [("regression", "Dense2_output:0"), ("deepq", "deepq/q_func/sub:0")])
def test_the_main_job_gives_tensorflows_value(lab, name, fetch):
    first = json.loads((REFERENCE / name / "case.json").read_text())["runs"][0]
    stored = np.load(REFERENCE / name / "values.npz")
    widget = lab.show(f"%graph {REFERENCE / name / 'model.ckpt.meta'}").find(fetch)
    widget.tab("Run")
    for tensor, key in first["feed"].items():
        if stored[key].ndim:
            field(widget, tensor).fill(json.dumps(stored[key].tolist()))
    np.testing.assert_allclose(numbers(press(widget)), stored[first["expect"][fetch]].ravel(), rtol=1e-3, atol=1e-5)


@needs_data
@pytest.mark.parametrize("entry", ["cifar-cnn/model.ckpt.meta", "keras-lstm", "guesslang", "pensieve-a3c"])
def test_one_click_runs_a_real_models_output(lab, entry):
    widget = lab.show(f"%graph {CORPUS / entry}")
    widget.tab("Run").get_by_role("button", name="Take the output").click()
    expect(value(press(widget))).to_be_visible()


def test_the_controls_of_a_long_run_stay_where_they_are(lab):
    widget = show(lab, COUNTING, "add")
    run, times = widget.panel.get_by_role("button", name="Run", exact=True), widget.panel.get_by_label("Times")
    for count in ("", "0"):
        times.fill(count)
        expect(run).to_be_disabled()
    times.fill("1000000")
    run.dblclick()
    expect(widget.panel.get_by_role("figure")).to_be_visible()
    field(widget, "x:0").fill("0")
    field(widget, "x:0").press("Enter")
    lab.wait_for("w.feeds['x:0'].item()", 0)
    lab.run("w.selected = None", keep=True)
    expect(run).to_have_count(0)
    expect(press(widget, "Cancel").panel).to_contain_text("Cancelled")

    forward = widget.panel.get_by_role("button", name="Forward")
    forward.scroll_into_view_if_needed()
    where = forward.bounding_box()
    press(press(widget, "Play"), "Stop stepping")
    expect(press(widget, "Forward").panel.get_by_role("button", name="Play")).to_be_visible()
    assert forward.bounding_box() == where
    expect(widget.tab("Variables")).to_contain_text("Runs have changed 1 variable")
    lab.run("w.session.reset()", keep=True)
    expect(widget.panel).not_to_contain_text("Runs have changed")


def test_a_picture_gives_a_named_class_in_sight_on_the_tensorflow_engine(lab):
    image = Image.new("RGBA", (120, 120))
    ImageDraw.Draw(image).ellipse((20, 20, 100, 100), outline="black", width=12)
    image.save(lab.folder / "drawing.png")
    widget = lab.show(f"""
graph = gw.load({str(CLASSIFIER)!r})
names, session = graph.collections["class_names"], graph.session(engine="tensorflow")
gw.GraphWidget(graph, session=session, selected="probabilities", tab="run", height=400)""")
    widget.panel.locator("[type=file]").first.set_input_files(lab.folder / "drawing.png")
    widget.panel.get_by_label("Inverted").check()
    expect(field(widget, "images:0")).to_have_value("file:drawing.png | inverted")
    best = press(widget).panel.get_by_label("Top classes").get_by_role("listitem").first
    expect(best).to_be_in_viewport(timeout=120_000)
    press(widget, "Name the classes…").panel.get_by_label("Class names").fill("names")
    widget.panel.get_by_label("Class names").press("Enter")
    expect(best).to_contain_text("ring")
    best.click()
    expect(widget.panel.get_by_label("Why")).to_contain_text("needs gradients, and so the built-in engine")
    expect(widget.find("classifier/logits/BiasAdd").panel).to_contain_text("keeps only the feeds and the result")
    lab.run("session.close()")
