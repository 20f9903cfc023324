"""Pages with no kernel behind them: an export, old saved state, and a notebook that nbconvert wrote."""

import json
import sys
from pathlib import Path

import anywidget
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import graphwidget as gw
from graphwidget.view.settings import STATE_VERSION
from graphwidget.widget.page import page_html
from tests.browser.exploring import DISCONNECTED, SHOW, explore, shown_value, widget_on
from tests.browser.lab import offline_page
from tests.data import ROOT
from tests.sharing.saved import REGRESSION, executed, page_traits, run
from tests.sketch import sketch

VERSION_1 = ROOT / "tests/sharing/state_version_1.json"
HTML_MANAGER = ROOT / "js/node_modules/@jupyter-widgets/html-manager/dist/embed-amd.js"


@pytest.fixture
def page(browser):
    page, errors = offline_page(browser), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.context.close()
    assert errors == []


def opened(page, path):
    page.goto(path.as_uri())
    return widget_on(page)


def opened_state(page, traits, folder):
    (folder / "state.html").write_text(page_html(traits), "utf-8")
    page.goto((folder / "state.html").as_uri())


def test_an_export_is_explorable_and_asks_for_no_other_file(page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    path = gw.GraphWidget(REGRESSION).to_html(tmp_path / "graph.html")
    explore(opened(page, path))
    assert [url for url in requests if not url.startswith(("blob:", "data:"))] == [path.as_uri()]


def test_an_export_keeps_the_traits_and_steps_through_the_last_run(page, tmp_path):
    g = gw.Builder()
    start, limit = g.placeholder("int32", (), name="start"), g.placeholder("int32", (), name="limit")
    g.Identity(g.while_loop(lambda value: value < limit, lambda value: value + value, [start]), name="result")
    source = gw.GraphWidget(g, feeds={"start": 1, "limit": 5}, fold=False)
    run(source, "result")
    source.selected, source.tab, source.notes = "result", "run", {"start": "begins here"}
    widget = opened(page, source.to_html(tmp_path / "loop.html"))
    assert widget.root.bounding_box()["height"] == page.viewport_size["height"]
    expect(widget.root).to_contain_text("begins here")
    expect(widget.panel).to_contain_text("Running needs a kernel")
    assert f"{source.results['result:0']:g}" in shown_value(widget).split()
    widget.panel.get_by_role("button", name="Forward").click()
    step, slider = widget.panel.get_by_label("Current step"), widget.panel.get_by_role("slider")
    slider.fill(str(int(slider.get_attribute("max")) // 2))
    expect(step).to_contain_text("iteration")
    slider.press("End")
    expect(step).to_contain_text("result")


def test_what_needs_a_kernel_says_so_and_the_picture_stays_usable(page, tmp_path):
    widget = opened(page, gw.GraphWidget(REGRESSION).to_html(tmp_path / "graph.html"))
    notices, button = widget.root.locator(".gw-notices"), widget.root.get_by_role
    button("button", name="gradient", exact=True).click()
    expect(button("button", name="Training")).to_have_attribute("aria-pressed", "true")
    expect(widget.ready().scope("gradients")).to_be_visible()
    expect(notices).to_be_empty()

    widget.find("hidden/MatMul")
    button("button", name="Set aside", exact=True).click()
    expect(notices).to_contain_text("This change of view needs a running kernel")
    expect(widget.ready().node("hidden/MatMul")).to_be_visible()
    button("button", name="Upstream").click()
    expect(notices).to_contain_text("Tracing needs a running kernel")
    expect(notices).not_to_contain_text("Showing what is upstream")
    widget.find("hidden/weights")
    expect(widget.panel).to_contain_text("weights=True")
    widget.toggle("output")


def test_a_list_that_goes_on_in_the_kernel_says_so_and_stays(page, tmp_path):
    graph = sketch(["x Placeholder", *(f"n{number} Neg x" for number in range(200))])
    widget = opened(page, gw.GraphWidget(graph, selected="x").to_html(tmp_path / "graph.html"))
    widget.panel.get_by_text("more, with a running kernel").click()
    expect(widget.panel).to_contain_text("n0")


def test_names_and_notes_stay_text_in_an_export(page, tmp_path):
    name, note = "</script><b>bold</b><!--<script>{{}}", "</title></script><b>\u2028é</b>"
    graph = sketch(f"{name} Placeholder \n y Neg {name}")
    graph = gw.load(graph.save(tmp_path / "<b>&amp;.pb"))
    widget = opened(page, gw.GraphWidget(graph, notes={"y": note}).to_html(tmp_path / "graph.html"))
    expect(widget.find("bold").panel).to_contain_text(name)
    assert page.title() == "<b>&amp;.pb"
    assert page.evaluate("JSON.parse(document.getElementById('state').textContent).traits.notes.y") == note
    expect(page.locator("b", has_text="bold")).to_have_count(0)


def test_state_of_version_1_still_opens(page, tmp_path):
    traits = json.loads(VERSION_1.read_text())
    assert traits["_start"]["version"] == 1
    opened_state(page, traits, tmp_path)
    widget = widget_on(page)
    explore(widget)
    widget.find("prediction").tab("Run")
    shown_value(widget)


def test_newer_state_gets_a_message(page, tmp_path):
    traits = page_traits(gw.GraphWidget(sketch("x Placeholder")).to_html(tmp_path / "graph.html"))
    traits["_start"] = {"version": STATE_VERSION + 1, "label": "of a shape not known yet"}
    opened_state(page, traits, tmp_path)
    expect(page.get_by_role("alert")).to_contain_text(f"reads up to version {STATE_VERSION}. Upgrade graphwidget")


@pytest.mark.skipif(not HTML_MANAGER.exists(), reason="needs `npm ci` in js/")
def test_a_notebook_converted_to_html_is_explorable(page, tmp_path):
    html, _ = HTMLExporter().from_notebook_node(executed("import graphwidget as gw", SHOW))
    (tmp_path / "notebook.html").write_text(html, "utf-8")
    # The page names these on CDNs. They are answered from installed packages, and all else is aborted.
    scripts = {
        "require.min.js": Path(sys.prefix) / "share/jupyter/voila/templates/base/static/require.min.js",
        "embed-amd.js": HTML_MANAGER,
        "npm/anywidget@": Path(anywidget.__file__).parent / "nbextension/index.js",
    }
    for part, path in scripts.items():
        page.route(lambda url, part=part: part in url, lambda route, _, path=path: route.fulfill(path=path))
    widget = opened(page, tmp_path / "notebook.html")
    expect(widget.root).to_contain_text(DISCONNECTED)
    explore(widget)


def test_an_exported_diff_leads_from_its_list_to_the_changed_node(page, tmp_path):
    found = gw.diff(sketch("x Placeholder \n net/y Neg x"), sketch("x Placeholder \n net/y Abs x"))
    widget = opened(page, found.to_html(tmp_path / "diff.html"))
    listed = widget.panel.get_by_role("region", name="Changed nodes")
    expect(listed).to_contain_text("op: Neg → Abs")
    listed.get_by_role("button", name="net/y").click()
    expect(widget.node("net/y")).to_be_visible()
    expect(widget.panel.locator("[data-change]")).to_contain_text("op: Neg → Abs")
