"""The side panel in JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

from graphwidget.view.settings import Traits

READ_CLIPBOARD = """async () => {
    for (let tries = 0; tries < 400; tries++) {
        const text = await navigator.clipboard.readText();
        if (text) return text;
        await new Promise((resolve) => setTimeout(resolve, 50));
    }
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two checkpoints of a small trained model, whose bias is 1.5, 2.5 and 3.5 times the step."""
    import tensorflow.compat.v1 as tf

    folder = tmp_path_factory.mktemp("panels")
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 6], name="x")
        with tf.variable_scope("layer"):
            rows = tf.constant_initializer(0.25)
            w = tf.get_variable("w", [6, 3], initializer=rows, partitioner=tf.fixed_size_partitioner(2))
            b = tf.get_variable("b", initializer=[1.5, 2.5, 3.5])
            logits = tf.add(tf.matmul(x, w, name="product"), b, name="logits")
        y = tf.nn.softmax(logits, name="y")
        tf.constant(list(range(24)), shape=[2, 3, 4], name="cube")
        tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_mean(y, name="loss"))
        for text in ["<b>bold</b>"] + [f"item {each}" for each in range(1, 60)]:
            tf.add_to_collection("texts", text)
        saver, double = tf.train.Saver(), b.assign(b * 2)
        session.run(tf.global_variables_initializer())
        saver.save(session, str(folder / "model"), 1)
        session.run(double)
        saver.save(session, str(folder / "model"), 2)
    return folder


@pytest.fixture
def show(lab, folder):
    def show(traits="", source=folder / "model-1.meta"):
        return lab.show(f"graph = gw.load({str(source)!r})\nw = gw.GraphWidget(graph, {traits})\nw")

    return show


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def section(widget, name):
    return widget.panel.get_by_role("region", name=name, exact=True)


def copied(lab, copy_button):
    lab.page.evaluate("navigator.clipboard.writeText('')")
    copy_button.click()
    return lab.page.evaluate(READ_CLIPBOARD)


def test_arrow_keys_move_between_tabs_and_set_the_trait(lab, show):
    widget = show()
    widget.root.get_by_role("tab", name="Overview").press("ArrowLeft")
    expect(widget.root.get_by_role("tab", name="Collections", selected=True)).to_be_focused()
    expect(widget.panel).to_have_count(1)
    lab.wait_for("w.tab", "collections")


def test_a_node_shows_its_signature_and_links_to_its_neighbours(lab, show):
    widget = show('selected="layer/product", notes={"layer/product": "<i>Look here</i>"}')
    panel = widget.panel
    expect(panel).to_contain_text("<i>Look here</i>")
    expect(panel).to_contain_text("from the file's stripped_op_list")
    expect(panel.locator("[data-attr=T] mark")).to_have_text("float32")
    for name, value in zip(panel.locator(".gw-attrs dt").all(), panel.locator(".gw-attrs dd").all(), strict=True):
        left, right = name.bounding_box(), value.bounding_box()
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    assert copied(lab, button(panel, "Copy op name")) == "layer/product"
    assert copied(lab, button(panel, "Copy tensor name layer/product:0")) == "layer/product:0"
    button(panel, "NodeDef").click()
    expect(panel).to_contain_text('op: "MatMul"')
    button(panel, "OpDef").click()
    section(widget, "OpDef").locator("pre").get_by_text("allowed_values", exact=True).hover()
    expect(panel.get_by_role("tooltip")).to_contain_text("The only values that it may take")
    button(section(widget, "Outputs"), "layer/logits").click()
    expect(panel.get_by_role("heading")).to_have_text("layer/logits")
    lab.wait_for("w.selected", "layer/logits")


def test_a_pinned_dimension_reaches_the_output(show):
    widget = show('selected="x"')
    widget.panel.get_by_label("Shape to pin").fill("5, 7")
    button(widget.panel, "Pin").click()
    expect(widget.panel.get_by_role("alert")).to_contain_text("Only unknown dimensions")
    widget.panel.get_by_label("Shape to pin").fill("5, 6")
    button(widget.panel, "Pin").click()
    expect(button(widget.panel, "Unpin")).to_be_visible()
    expect(widget.tab("Overview").locator("[data-group=outputs] li").first).to_contain_text("float32 [5, 3]")
    button(widget.tab("Node"), "Unpin").click()
    expect(section(widget, "Outputs")).to_contain_text("float32 [?, 6]")


def test_a_constant_of_high_rank_can_be_sliced(show):
    widget = show('selected="cube"')
    expect(widget.panel.get_by_role("cell").last).to_have_text("11")
    widget.panel.get_by_label("Index on axis 0").fill("1")
    expect(widget.panel.get_by_role("cell").last).to_have_text("23")
    assert widget.panel.get_by_label("Heat map").bounding_box()["width"] > 40


def test_a_scope_can_be_opened_and_set_aside_from_its_panel(lab, show):
    widget = show("expanded=[]").settled()
    widget.scope("layer").click()
    expect(section(widget, "Ops")).to_contain_text("MatMul")
    expect(widget.panel).to_contain_text("trainable parameters 21")
    button(widget.panel, "Open").click()
    expect(widget.scope("layer")).to_have_attribute("aria-expanded", "true")
    button(widget.panel, "Set aside").click()
    expect(widget.scope("layer")).to_have_count(0)
    button(widget.panel, "Bring back").click()
    expect(widget.scope("layer")).to_have_count(1)


def test_overview_gives_code_that_runs_and_explains_fields(lab, show):
    widget = show()
    best = widget.panel.locator("[data-group=outputs] li").first
    button(best, "show code").click()
    snippet = copied(lab, button(best, "Copy code that runs y:0"))
    widget.panel.get_by_text("max_to_keep").focus()
    expect(widget.root.get_by_role("tooltip")).to_contain_text("How many recent checkpoints")
    button(section(widget, "saver_def"), "save/restore_all").click()
    expect(widget.node("save/restore_all")).to_be_visible()
    assert "0.665" in str(lab.run(snippet))


def test_layers_link_to_the_picture(lab, show):
    widget = show()
    layers = section(widget, "Layers")
    expect(layers.locator("tbody tr").first).to_contain_text("dense [?, 3]2118")
    button(layers, "y").click()
    lab.wait_for("w.selected", "y:0")


def test_problems_link_to_their_nodes(lab, show, tmp_path):
    (tmp_path / "odd.pbtxt").write_text('node { name: "odd" op: "Custom" input: "gone" }')
    widget = show(source=tmp_path / "odd.pbtxt")
    expect(section(widget, "Problems")).to_contain_text("dangling input")
    button(section(widget, "Problems"), "odd").first.click()
    expect(widget.panel).to_contain_text("unknown op")
    button(section(widget, "Inputs"), "gone:0").click()
    expect(widget.panel).to_contain_text("the file has no such node")


def test_variables_sort_filter_and_show_their_parts(show):
    widget = show('tab="variables"')
    panel, names = widget.panel, widget.panel.locator(".gw-variable button")
    button(panel, "name").click()
    expect(names).to_have_text(["layer/b", "Momentum", "layer/w", "Momentum"])
    button(panel, "Slots").click()
    button(panel, "size").click()
    expect(names).to_have_text(["layer/w", "layer/b"])
    panel.get_by_label("Filter variables").fill("/w")
    expect(names).to_have_count(1)
    names.click()
    expect(panel).to_contain_text("float32 [6, 3]")
    first, second = (button(panel.locator(".gw-parts"), f"layer/w/part_{each}") for each in range(2))
    assert first.bounding_box()["y"] < second.bounding_box()["y"]
    second.click()
    expect(panel).to_contain_text("float32 [3, 3]")
    expect(panel).to_contain_text(re.compile(r"var_offset\s*\[3, 0\]"))


def test_choosing_another_checkpoint_shows_its_values(show, folder):
    widget = show(source=folder)
    expect(widget.panel.get_by_role("heading").first).to_contain_text("model-2")
    chooser = widget.panel.get_by_label("Graph to show")
    chooser.select_option(label=chooser.locator("option", has_text="model-1").inner_text())
    expect(widget.panel.get_by_role("heading").first).to_contain_text("model-1")
    button(widget.tab("Variables"), "layer/b").click()
    expect(widget.panel.locator(".gw-vector li")).to_have_text(["1.5", "2.5", "3.5"])


def test_collections_are_paged_and_reveal_their_nodes(lab, show):
    widget = show('tab="collections"')
    button(widget.panel, "texts").click()
    expect(widget.panel).to_contain_text("<b>bold</b>")
    button(widget.panel, "Next").click()
    expect(widget.panel).to_contain_text("item 59")
    button(widget.panel, "train_op").click()
    button(section(widget, "train_op"), "Momentum").click()
    lab.wait_for("[w.selected, w.tab]", ["Momentum", "collections"])


def test_the_copied_view_recreates_every_trait(lab, show):
    changed = {
        "height": 500,
        "selected": "layer/logits",
        "expanded": ["layer", "layer/logits"],
        "entered": "layer",
        "tab": "variables",
        "roles": ["model", "loss"],
        "aside": ["cube"],
        "fold": False,
        "direction": "right",
        "color_by": "role",
        "highlighted": ["y"],
        "notes": {"y": 'a "note"\n\\ 模型'},
        "walk": [{"caption": "It's *here*"}, {"node": "y", "expanded": ["layer"]}],
        "stop": 1,
    }
    assert set(changed) == {"walk", *(name for name in Traits.__annotations__ if not name.startswith("_"))}
    source = copied(lab, button(show(f"**{changed!r}").root, "Copy view as Python"))
    lab.run(source.replace("gw.GraphWidget(", "again = gw.GraphWidget("))
    assert lab.value(f"{{name: getattr(again, name) for name in {list(changed)}}}") == changed
    plain = copied(lab, button(show("expanded=[]").root, "Copy view as Python"))
    assert re.fullmatch(r"import graphwidget as gw\s+gw.GraphWidget\(\s+gw.load\(.+\),\s+expanded=\[\],\s+\)", plain)
