"""What a lesson tells a student to click, in JupyterLab. tests/test_lessons.py runs the code of them all."""

from playwright.sync_api import expect

from tests.lessons import EXAMPLES, code_cells


def test_the_chinese_walk_goes_through_the_backward_pass(lab):
    setup, walk, *_ = code_cells(EXAMPLES / "zh" / "06_backpropagation.ipynb")
    lab.run(setup.source)
    widget = lab.show(walk.source)
    caption = widget.root.locator(".gw-walk-caption[aria-hidden=false]")
    expect(caption).to_contain_text("前向传播")
    for _ in range(5):
        widget.root.get_by_role("button", name="Next").click()
    expect(caption.locator("strong")).to_have_text("链式法则")
    expect(widget.ready().node("gradients/loss_grad/Mul_1")).to_be_visible()


def test_the_slider_steers_a_run_that_moves_the_weights_and_the_sketch(lab):
    setup, controls, *_ = code_cells(EXAMPLES / "05_training.ipynb")
    lab.run(setup.source)
    widget = lab.show(controls.source)
    bars = lab.page.locator(".widget-html svg path")
    untrained = bars.get_attribute("d")

    readout = lab.page.locator(".widget-readout")
    readout.fill("0.1")
    readout.press("Enter")
    expect(widget.panel.get_by_label("learning_rate:0", exact=True)).to_have_value("0.1")
    widget.panel.get_by_label("Times").fill("200")
    widget.panel.get_by_role("button", name="Run", exact=True).click()

    expect(widget.panel.locator("[data-run=done]")).to_contain_text("200 of 200 rounds")
    expect(bars).not_to_have_attribute("d", untrained)
    # At the rate that the slider starts with, the loss is still above 0.1 by now.
    assert lab.value("float(widget.session.run('loss/mean:0', data))") < 0.02
