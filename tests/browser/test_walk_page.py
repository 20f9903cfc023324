from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.lab import Widget, offline_page
from tests.teaching.test_walk import REGRESSION, WALK


def test_an_exported_walk_moves_by_button_and_key_and_keeps_the_step(browser, tmp_path):
    shown = gw.GraphWidget(REGRESSION, walk=WALK)
    shown.run("hidden/MatMul")
    shown.step(-1)
    page = offline_page(browser)
    page.goto(shown.to_html(tmp_path / "walk.html").as_uri())
    widget = Widget(page.locator(".graphwidget")).ready()
    expect(widget.panel.get_by_label("Current step")).to_contain_text("hidden/MatMul")
    widget.tab("Node")
    bar = widget.root.get_by_role("region", name="Guided walk")
    expect(bar.locator("strong")).to_be_visible()
    bar.get_by_role("button", name="Next").click()
    expect(bar).to_contain_text("2 of 4")
    expect(widget.node("hidden/MatMul")).to_be_in_viewport()
    page.keyboard.press("ArrowRight")
    expect(widget.scope("loss")).to_be_in_viewport()
    page.keyboard.press("Home")
    expect(widget.scope("hidden")).to_have_attribute("aria-expanded", "false")
    expect(widget.scope("loss")).to_have_count(0)
    page.context.close()
