import threading

import numpy as np
import pytest

import graphwidget as gw
from tests.data import ROOT
from tests.front_end import FrontEnd

REGRESSION = ROOT / "examples/models/regression/model.ckpt.meta"
X = np.linspace(-1, 1, 32).reshape(-1, 1)
FEEDS = {"x": X, "y": X * X, "learning_rate": 0.1}


@pytest.fixture
def widget():
    g = gw.Builder()
    x = g.placeholder("float32", (2,), name="x")
    g.Neg(g.Square(x, name="square"), name="y")
    g.CheckNumerics(x, message="bad", name="checked")
    shown = gw.GraphWidget(g.graph())
    yield shown
    shown.close()


@pytest.mark.parametrize("has_threads", [True, False])
def test_a_run_has_ended_on_return_and_equals_that_of_the_button(has_threads, monkeypatch):
    front = FrontEnd(gw.GraphWidget(REGRESSION, feeds=FEEDS))
    pressed = front.run("train", rounds=20)
    if not has_threads:
        monkeypatch.setattr(threading.Thread, "start", lambda _: (_ for _ in ()).throw(RuntimeError()))
    widget = gw.GraphWidget(REGRESSION)
    results = widget.run("train", FEEDS, times=20)
    assert results == widget.results == front.widget.results
    assert (widget.tab, widget.selected) == ("run", "train")
    status = FrontEnd(widget).ask("last_run")["status"]
    assert status | {"seconds": 0} == pressed | {"seconds": 0}
    assert status["curve"][-1][1] < status["curve"][0][1]


def test_it_runs_the_selection_with_the_feeds_so_far_and_tells_the_browser(widget):
    front = FrontEnd(widget)
    widget.selected = "square"
    assert widget.run(feeds={"x": [2, 3]})["square:0"].tolist() == [4, 9]
    assert widget.run("y")["y:0"].tolist() == [-4, -9]
    states = [each["payload"]["state"] for each in front.messages if each.get("event") == "run"]
    assert states == ["running", "done"] * 2


def test_with_no_selection_and_no_feeds_it_runs_the_best_output_on_the_starting_values():
    widget = gw.GraphWidget(REGRESSION)
    results = widget.run()
    best = widget.graph.outputs()[0].name
    np.testing.assert_array_equal(results[best], widget.graph.run(best, widget.feeds))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fetch": "squar"}, 'Did you mean "square"'),
        ({"feeds": {"x": [1, 2, 3]}}, r'Cannot feed "x:0".*\[2\]'),
        ({"feeds": {"z": 1}}, '"z'),
        ({"feeds": [1, 2]}, "Expected feeds"),
        ({"feeds": {"x": [5, 5]}, "times": 0}, "from 1 to 1,000,000"),
        ({"times": 2.5}, "whole number"),
    ],
)
def test_a_refusal_keeps_the_feeds_the_selection_and_the_last_run(widget, arguments, message):
    widget.run("y", {"x": [2, 3]})
    with pytest.raises(gw.GraphError, match=message):
        widget.run(**{"fetch": "square"} | arguments)
    assert (widget.feeds["x:0"].tolist(), widget.selected, list(widget.results)) == ([2, 3], "y", ["y:0"])
    assert widget.step(100).path == "y"


def test_a_failure_is_raised_and_shown(widget):
    with pytest.raises(gw.GraphError, match="bad"):
        widget.run("checked", {"x": [np.nan, 1]})
    assert FrontEnd(widget).ask("last_run")["status"]["failure"]["path"] == "checked"


def test_a_run_in_progress_is_left_alone(widget):
    front = FrontEnd(widget)
    front.start("y", rounds=1_000_000, texts={"x:0": "[1, 1]"})
    for call in (lambda: widget.run("y", {"x": [7, 7]}), widget.step):
        with pytest.raises(gw.GraphError, match="in progress"):
            call()
    assert widget.feeds["x:0"].tolist() == [1, 1]


def test_steps_go_both_ways_stop_at_the_ends_and_share_their_place_with_the_browser(widget):
    with pytest.raises(gw.GraphError, match=r"widget.run\(\)"):
        widget.step()
    front = FrontEnd(widget)
    widget.run("y", {"x": [2, 3]})
    steps = list(iter(widget.step, None))
    assert [step.path for step in steps][-2:] == ["square", "y"]
    count = len(steps)
    assert str(steps[-1]) == f"Step {count} of {count}: y (Neg)\n  in     square:0 = [4, 9]\n  out    y:0 = [-4, -9]"
    back = widget.step(-1)
    assert (back.op, back.inputs[0].tolist(), back.outputs[0].tolist()) == ("Square", [2, 3], [4, 9])
    assert front.traits["_step"] == [1, count - 2]
    widget.set_state({"_step": [1, count - 1]})
    assert widget.step(0).path == "y"
    assert (widget.step(-100).number, widget.step(-1)) == (1, None)
    widget.run()
    assert widget.step(-1).number == count
