"""The picture in JupyterLab: behaviour and geometry."""

import itertools
import re
import shutil
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.data import REFERENCE, ROOT, corpus_models, needs_data
from tests.sketch import layers, sketch_def
from tests.view.test_first_picture import exported_def

TRAINED = """
    x Placeholder
    net/dense/w VariableV2
    net/dense/w/read Identity net/dense/w
    net/dense/Mul Mul x net/dense/w/read
    net/dense/Tanh Tanh net/dense/Mul
    net/out Neg net/dense/Tanh
    head/a Abs net/out
    head/b Exp head/a
    y Identity head/b
    start Const 0
    net/dense/w/Assign Assign net/dense/w start
    init NoOp ^net/dense/w/Assign
"""
# Pairs of drawn boxes that overlap although neither holds the other, and boxes that stick out of their scope.
FAULTS = """root => {
    const drawn = [...root.querySelectorAll("[data-node], [data-scope]")].map(element => ({
        element, name: element.dataset.node ?? element.dataset.scope,
        rect: element.querySelector("rect").getBoundingClientRect()}));
    const shared = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;
    const holds = (a, b) => a.left <= b.left && a.right >= b.right && a.top <= b.top && a.bottom >= b.bottom;
    return drawn.flatMap((a, i) => drawn.slice(i + 1)
        .filter(b => a.element.contains(b.element) ? !holds(a.rect, b.rect) : shared(a.rect, b.rect))
        .map(b => [a.name, b.name]));
}"""
LARGEST_CLOSED = """root => [...root.querySelectorAll('[data-scope][aria-expanded="false"]')]
    .map(box => [Number(box.querySelector(".gw-count")?.textContent.replace(/\\D/g, "") ?? 0), box.dataset.scope])
    .sort((a, b) => b[0] - a[0])[0]?.[1]"""


def show(lab, lines=TRAINED, options="expanded=[]"):
    (lab.folder / "sketch.pb").write_bytes(sketch_def(lines).SerializeToString())
    return lab.show(f"w = gw.GraphWidget('sketch.pb', {options})\nw").settled()


def rect(locator):
    return locator.locator("rect").first.bounding_box()


def is_in_sight(widget, locator):
    inner, outer = rect(locator), widget.root.get_by_role("tree").bounding_box()
    spans = (("x", "width"), ("y", "height"))
    return all(outer[at] <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size] for at, size in spans)


def press(widget, name):
    widget.root.get_by_role("button", name=name, exact=True).first.click()  # Overview may link a layer of that name
    return widget.settled()


def test_a_scope_opens_in_place_and_tells_python(lab):
    widget = show(lab)
    before = rect(widget.scope("net"))
    widget.scope("net").dblclick()
    expect(widget.node("net/out")).to_be_visible()
    after = rect(widget.settled().scope("net"))
    assert (after["x"], after["y"]) == pytest.approx((before["x"], before["y"]), abs=1)
    assert after["height"] > before["height"]
    widget.toggle("net/dense")
    lab.wait_for("w.expanded", ["net", "net/dense"])
    widget.toggle("net")
    lab.wait_for("w.expanded", [])


@pytest.mark.parametrize(("spot", "second_count"), [((12, 12), 2), ((12, 12), 1), ((50, 28), 1)])
def test_a_double_click_opens_once_on_the_arrow_or_when_the_system_counts_two_clicks(lab, spot, second_count):
    widget = show(lab)
    box, mouse = rect(widget.scope("net")), lab.page.mouse
    mouse.move(box["x"] + spot[0], box["y"] + spot[1])
    for count in (1, second_count):
        mouse.down(click_count=count)
        mouse.up(click_count=count)
        if count != second_count:  # the second click finds the scope open, and its arrow gone from there
            widget.settled().root.get_by_role("tree").press("Shift+ArrowRight")
    expect(widget.settled().scope("net")).to_have_attribute("aria-expanded", "true")
    lab.wait_for("w.expanded", ["net"])


def test_keys_pressed_quickly_after_opening_a_scope_go_on_inside_it(lab):
    widget = show(lab)
    widget.scope("head").click()
    for key in ("Enter", "ArrowDown", "ArrowDown", "ArrowUp", "ArrowDown"):
        lab.page.keyboard.press(key)
    lab.wait_for("w.selected", "head/b")
    expect(widget.settled().node("head/b")).to_be_focused()
    expect(widget.node("head/b")).to_have_attribute("aria-selected", "true")


def test_the_focus_stays_in_the_widget_when_its_control_goes(lab):
    widget = show(lab, options="entered='net', aside=['head'], selected='net/out'")
    focused = widget.root.locator(":focus")
    for control in ("head", "sketch.pb", "net/dense/Tanh:0"):
        press(widget, control)
        expect(focused).to_have_count(1)
        expect(focused).to_be_enabled()
    press(widget, "View options").root.get_by_label("Colour by").press("Escape")
    expect(focused).to_have_accessible_name("View options")
    lab.page.evaluate("document.activeElement.blur()")
    lab.run("w.aside = ['y']", keep=True)
    expect(widget.node("y")).to_have_count(0)
    expect(focused).to_have_count(0)


def test_a_stack_is_set_aside_as_one_chip(lab):
    widget = show(lab, layers(40), "expanded=['encoder']")
    stack = widget.root.locator("[data-scope^='#stack']")
    stack.click()
    expect(press(widget, "Set aside").panel).to_contain_text("This is set aside")
    expect(widget.root.locator(".gw-set-aside button")).to_have_text(["layer_0 … layer_39"])
    press(widget, "layer_0 … layer_39")
    expect(stack).to_be_visible()
    lab.run("w.aside = [f'encoder/layer_{n}' for n in range(30)]", keep=True)
    expect(widget.root.locator(".gw-set-aside button")).to_have_text(["encoder/layer_0 and 29 more"])


def test_one_of_two_equal_signatures_is_drawn_and_the_other_can_be_chosen_or_found(lab):
    (lab.folder / "exported.meta").write_bytes(exported_def().SerializeToString())
    widget = lab.show("w = gw.GraphWidget('exported.meta')\nw")
    choice = widget.root.get_by_label("Signature to draw")
    expect(widget.node("second:f/inner:f/sum")).to_be_visible()
    expect(widget.node("a")).to_have_count(0)
    choice.select_option("serve")
    expect(widget.node("first:f/inner:f/sum")).to_be_visible()
    expect(widget.node("c")).to_have_count(0)
    lab.run("w.selected = 'c'", keep=True)
    expect(widget.node("c")).to_have_attribute("aria-selected", "true")
    expect(choice).to_have_value("serving_default")
    widget.toggle("second:f")
    expect(widget.node("second:f/inner:f/sum")).to_be_visible()


def test_a_checkpoint_with_no_graph_opens_on_a_tree_of_its_names(lab):
    ignore = shutil.ignore_patterns("*.meta")
    shutil.copytree(ROOT / "examples/models/shapes", lab.folder / "bare", ignore=ignore, dirs_exist_ok=True)
    widget = lab.show("gw.GraphWidget('bare/model.ckpt')")
    folder = widget.panel.get_by_role("button", name="classifier/", exact=True)
    expect(folder).to_have_attribute("aria-expanded", "true")
    expect(widget.panel).to_contain_text("logits")
    folder.click()
    expect(widget.panel).not_to_contain_text("logits")
    widget.panel.get_by_label("Filter variables").fill("logits")
    expect(widget.panel).to_contain_text("classifier/logits/")


def test_python_opens_and_selects_at_any_depth(lab):
    widget = show(lab)
    lab.run("w.expanded = ['net/dense']", keep=True)
    expect(widget.node("net/dense/Mul")).to_be_visible()
    lab.run("w.selected = 'head/b:0'", keep=True)
    expect(widget.node("head/b")).to_have_attribute("aria-selected", "true")


def test_a_click_reaches_a_linked_widget(lab):
    widget = show(lab)
    lab.run(
        "import ipywidgets\nlabel = ipywidgets.Label()\nipywidgets.dlink((w, 'selected'), (label, 'value'), str)",
        keep=True,
    )
    widget.node("y").click()
    lab.wait_for("label.value", "y")


def test_search_reveals_a_node_inside_a_stack(lab):
    widget = show(lab, layers(125)).find("layer_99/Tanh").settled()
    expect(widget.node("encoder/layer_99/Tanh")).to_have_attribute("aria-selected", "true")
    assert is_in_sight(widget, widget.node("encoder/layer_99/Tanh"))
    expect(widget.root.get_by_role("img", name="Minimap")).to_be_visible()


def test_search_brings_back_a_role_and_shows_folded_nodes(lab):
    widget = show(lab)
    expect(widget.node("init")).to_have_count(0)
    expect(widget.find("init").node("init")).to_be_visible()
    expect(widget.root.get_by_role("button", name="Everything")).to_have_attribute("aria-pressed", "true")
    expect(widget.find("start").node("start")).to_be_visible()


def test_a_long_graph_starts_at_its_inputs_with_legible_labels(lab):
    names = [f"{letter}{other}" for letter in "abcde" for other in "abcdefghij"]
    lines = ["aa Placeholder"] + [f"{name} Neg {before}" for before, name in itertools.pairwise(names)]
    widget = show(lab, lines, "")
    assert is_in_sight(widget, widget.node("aa"))
    assert not is_in_sight(widget, widget.node("ej"))
    assert widget.node("aa").locator("text").first.evaluate("text => 12 * text.getScreenCTM().a") >= 10
    assert is_in_sight(press(widget, "Fit the picture"), widget.node("ej"))


def test_a_large_picture_displays_what_is_near_and_exports_all(lab):
    scopes = [f"encoder/layer_{number}" for number in range(300)]
    widget = show(lab, layers(300), f"expanded={scopes}, fold=False")
    first, middle, last = (widget.node(f"encoder/layer_{number}/Tanh") for number in (0, 150, 299))
    expect(first).to_be_visible()
    expect(last).to_be_attached()
    expect(last).to_be_hidden()
    widget.find("layer_299/Tanh").settled()
    assert is_in_sight(widget, last)
    expect(first).to_be_hidden()
    widget.root.get_by_role("img", name="Minimap").click()
    expect(middle).to_be_visible()
    expect(last).to_be_visible()  # it is selected, and may hold the focus

    press(widget, "Export")
    with lab.page.expect_download() as download:
        widget.root.get_by_role("button", name="Save as SVG").click()
    exported = download.value.path().read_text()
    assert exported.count(">Tanh<") == 300
    assert "display" not in exported
    with lab.page.expect_download():
        widget.root.get_by_role("button", name="Save as PNG").click()
    expect(widget.root.get_by_role("status").first).to_contain_text("shrunk to")

    lab.run("w.expanded = ['encoder']", keep=True)
    expect(widget.scope("encoder/layer_0")).to_be_visible()


def test_dragging_pans_and_only_a_modified_wheel_zooms(lab):
    widget = show(lab)
    mouse, start, canvas = lab.page.mouse, rect(widget.node("x")), widget.root.get_by_role("tree").bounding_box()
    mouse.move(canvas["x"] + 20, canvas["y"] + 20)
    mouse.down()
    mouse.move(canvas["x"] + 70, canvas["y"] + 50, steps=3)
    mouse.up()
    mouse.wheel(0, -100)
    moved = rect(widget.settled().node("x"))
    assert (moved["x"] - start["x"], moved["width"]) == pytest.approx((50, start["width"]), abs=1)
    lab.page.keyboard.down("Control")
    mouse.wheel(0, -100)
    lab.page.keyboard.up("Control")
    lab.page.wait_for_timeout(100)
    assert rect(widget.settled().node("x"))["width"] > start["width"] * 1.1


def test_arrow_keys_follow_edges_and_leave_the_notebook_alone(lab):
    widget = show(lab, options="expanded=['net']")
    widget.node("x").click()
    for key, focused in (("ArrowDown", widget.scope("net/dense")), ("ArrowDown", widget.node("net/out"))):
        lab.page.keyboard.press(key)
        expect(focused).to_be_focused()
        expect(focused).to_have_attribute("aria-selected", "true")
    lab.page.keyboard.press("ArrowDown")
    expect(widget.scope("head")).to_have_attribute("aria-selected", "true")
    lab.page.keyboard.press("Enter")
    expect(widget.node("head/a")).to_be_visible()
    lab.page.keyboard.press("x")
    expect(widget.root).to_be_visible()


def test_a_scope_can_be_entered_and_left_by_the_breadcrumb(lab):
    widget = show(lab, options="entered='net/dense'")
    expect(widget.node("net/dense/Mul")).to_be_visible()
    expect(widget.node("x")).to_have_count(0)
    expect(press(widget, "net").node("net/out")).to_be_visible()
    expect(press(widget, "sketch.pb").node("x")).to_be_visible()
    lab.run("w.entered = 'net/out'", keep=True)  # what has no inside leads to the scope around it
    lab.wait_for("w.entered", "net")


def test_what_is_set_aside_is_one_click_from_coming_back(lab):
    widget = show(lab, options="aside=['head']")
    expect(widget.scope("head")).to_have_count(0)
    expect(press(widget, "head").scope("head")).to_be_visible()
    expect(press(widget, "initializer").node("init")).to_be_visible()


def test_the_flow_can_run_left_to_right(lab):
    widget = show(lab, options="direction='right', expanded=['net', 'head']")
    first, last = rect(widget.node("x")), rect(widget.node("y"))
    assert last["x"] > first["x"] + first["width"]
    assert widget.root.evaluate(FAULTS) == []


def test_notes_and_highlights_mark_their_nodes_or_the_scope_around_them(lab):
    widget = show(lab, options="expanded=[], notes={'y': '<b>look</b>'}, highlighted=['head/a']")
    expect(widget.root.get_by_role("tree")).to_contain_text("<b>look</b>")
    expect(widget.scope("head").locator("..")).to_have_attribute("data-tone", "lit")


def test_a_closed_scope_says_that_it_holds_both_an_input_and_the_output(lab):
    widget = show(lab, "net/x Placeholder \n net/y Tanh net/x")
    expect(widget.root.locator(".gw-badge")).to_have_text(["input, output"])
    expect(widget.toggle("net").root.locator(".gw-badge")).to_have_text(["input", "output"])


def test_a_diff_counts_changes_on_closed_scopes(lab):
    (lab.folder / "after.pb").write_bytes(
        sketch_def(TRAINED + "head/c Neg head/a\nhead/d Neg head/c").SerializeToString()
    )
    show(lab)
    widget = lab.show("gw.diff('sketch.pb', 'after.pb')")
    expect(widget.scope("head").locator("..")).to_contain_text("+2")


def test_the_picture_exports_as_standalone_svg_and_png(lab):
    widget = press(show(lab, options="expanded=['net']"), "Export")
    files = {}
    for kind in ("SVG", "PNG"):
        with lab.page.expect_download() as download:
            widget.root.get_by_role("button", name=f"Save as {kind}").click()
        files[kind] = download.value.path()
    svg = ElementTree.parse(files["SVG"]).getroot()
    assert {"x", "net", "out", "head"} <= {text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")}
    assert not re.search(r"var\(|class=|color\(", files["SVG"].read_text())
    with Image.open(files["PNG"]) as png:
        assert png.width == pytest.approx(2 * float(svg.get("width")), abs=2)
        assert len(png.getcolors(100_000)) > 50
    assert "Op family:" in svg.itertext()

    for _ in range(5):
        press(widget, "Zoom out")
    expect(widget.root.locator("[data-far]")).to_have_count(1)
    with lab.page.expect_download() as download:
        press(press(widget, "Export"), "Save as SVG")
    fills = [set(re.findall(r'fill="(.*?)"', path.read_text())) for path in (files["SVG"], download.value.path())]
    assert fills[0] == fills[1]


def test_the_widget_follows_the_theme_resizes_and_goes_full_screen(lab):
    widget = show(lab)
    lab.page.evaluate("document.body.dataset.jpThemeLight = 'false'")
    expect(widget.root).to_have_css("background-color", "rgb(21, 24, 29)")
    lab.page.evaluate("document.body.dataset.jpThemeLight = 'true'")
    widget.root.get_by_title("Drag to resize").hover()
    lab.page.mouse.down()
    frame = widget.root.bounding_box()
    lab.page.mouse.move(frame["x"] + 300, frame["y"] + 400)
    lab.page.mouse.up()
    lab.wait_for("abs(w.height - 400) < 6", True)
    press(widget, "Full screen")
    expect(lab.page.locator(".graphwidget:fullscreen")).to_have_count(1)
    press(widget, "Full screen")
    expect(lab.page.locator(".graphwidget:fullscreen")).to_have_count(0)


def test_a_menu_closes_on_a_press_elsewhere_even_if_it_never_had_the_focus(lab):
    widget = show(lab)
    widget.root.get_by_role("button", name="View options").dispatch_event("click")
    widget.root.get_by_text("Fold constants").dispatch_event("pointerdown")
    expect(widget.root.get_by_label("Colour by")).to_be_visible()
    lab.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    widget.node("x").click()
    expect(widget.root.get_by_label("Colour by")).to_have_count(0)


def test_a_click_on_what_takes_no_focus_keeps_the_keys_from_the_notebook(lab):
    widget = show(lab)
    widget.root.locator(".gw-toolbar").click(position={"x": 2, "y": 2})
    assert widget.root.evaluate("root => root.contains(document.activeElement)")


def test_a_narrow_widget_puts_the_panel_below_the_picture(lab):
    widget = show(lab, options="layout={'width': '480px'}, entered='net/dense'")
    canvas, panel = widget.root.get_by_role("tree").bounding_box(), widget.panel.bounding_box()
    assert panel["y"] >= canvas["y"] + canvas["height"]
    assert canvas["width"] > 440
    widget.root.get_by_text("Legend").click()
    is_whole = """part => {
        const {left, top, right, bottom} = part.getBoundingClientRect();
        const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
        return part.scrollWidth <= part.clientWidth && part.scrollHeight <= part.clientHeight
            && corners.every(corner => part.contains(document.elementFromPoint(...corner)));
    }"""
    parts = widget.root.locator(".gw-legend .gw-sheet, .gw-breadcrumb button").all()
    assert [part.evaluate(is_whole) for part in parts] == [True] * 4


@needs_data
def test_odd_names_stay_text_and_missing_producers_are_ghosts(lab):
    widget = lab.show(f"%graph {REFERENCE / 'odd/edited.pbtxt'}")
    expect(widget.find("onerror").node("<img src=x onerror=window.injected=1>")).to_be_visible()
    expect(widget.find("__proto__/constructor").node("__proto__/constructor")).to_be_visible()
    assert lab.page.evaluate("window.injected") is None
    widget = lab.show(f"%graph {REFERENCE / 'odd/fragment.pbtxt'}").find("agent_1/beta1_power")
    expect(widget.node("agent_1/beta1_power")).to_contain_text("not in the file")


# One of each build: scopes, functions and stacks. tests/view/test_corpus_layout.py has them all, without a browser.
@pytest.mark.parametrize(
    "entry",
    [entry for entry in corpus_models() if entry["name"] in ("gan-mnist", "taxi-serving", "g2p-transformer")],
    ids=lambda entry: entry["name"],
)
def test_real_models_draw_and_open_without_overlaps(lab, entry):
    widget = lab.show(f"w = gw.GraphWidget({str(entry['path'])!r})\nw")
    assert widget.root.locator("[data-node], [data-scope]").count() > 0
    for view in ("Model", "Everything"):
        widget.root.get_by_role("button", name=view, exact=True).click()
        for _ in range(2):
            if largest := widget.ready().root.evaluate(LARGEST_CLOSED):
                widget.toggle(largest)
        assert widget.settled().root.evaluate(FAULTS) == []
    lab.run("w.close()")


def test_the_export_menu_saves_the_selected_node_and_asks_before_replacing(lab):
    widget = press(show(lab, "x Placeholder\nh Neg x\ny Exp h", "selected='h'"), "Export")
    expect(widget.root.locator(".gw-export pre")).to_contain_text('.for_inference("h:0").save("sketch_inference.pb")')
    press(widget, "Save sketch_inference.pb")
    expect(widget.root.locator(".gw-export")).to_contain_text("Wrote")
    press(widget, "Save sketch_inference.pb")
    expect(widget.root.get_by_role("button", name="Replace sketch_inference.pb")).to_be_visible()
    assert lab.value("list(gw.load('sketch_inference.pb').nodes)") == ["x", "h"]
