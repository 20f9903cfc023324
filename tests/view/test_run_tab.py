"""What the Run and Variables tabs are told about a run."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import graphwidget as gw
from tests.front_end import FrontEnd
from tests.sharing.saved import REGRESSION, outcomes
from tests.sharing.test_snapshot import calling_graph
from tests.sketch import sketch

ENDLESS = 1_000_000
DATA = {"x": [[0.5], [1.0]], "y": [[1.0], [0.0]]}

pytestmark = pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")


@pytest.fixture(scope="module")
def counter():
    with tf.Graph().as_default() as graph:
        total = tf.get_variable("total", initializer=1.0, use_resource=True)
        step = tf.placeholder_with_default(2.0, [], "step")
        tf.identity(total * 3, "triple")
        with tf.control_dependencies([total.assign(total * step, name="grow")]):
            tf.identity(total.read_value(), "grown")
    return graph.as_graph_def().SerializeToString()


def number(value):
    return float(value["preview"]["table"]["cells"][0][0])


def test_onnxruntime_gives_results_and_refuses_training():
    graph = gw.load(REGRESSION)
    front = FrontEnd(gw.GraphWidget(graph, session=graph.session(engine="onnxruntime"), feeds=DATA))
    expected = graph.run("prediction:0", {"x": DATA["x"]})
    np.testing.assert_allclose(number(front.value(front.run("prediction"), "prediction:0")), expected[0, 0], rtol=1e-3)
    assert "does no training" in str(front.run("train"))


@pytest.mark.parametrize("engine", ["numpy", "tensorflow"])
def test_training_shows_beside_the_checkpoint_and_reset_undoes_it(engine):
    graph = gw.load(REGRESSION)
    with graph.session(engine=engine) as session:
        front = FrontEnd(gw.GraphWidget(graph, session=session, feeds=DATA))
        status = front.run("prediction")
        expected = graph.run("prediction:0", {"x": DATA["x"]})
        np.testing.assert_allclose(number(front.value(status, "prediction:0")), expected[0, 0], rtol=1e-3)
        assert status["has_steps"] == bool(status["steps_kept"]) == (engine == "numpy")
        assert front.ask("live_variables")["changes"] == {}

        status = front.run("train", rounds=5)
        assert (status["state"], status["plot"], len(status["curve"])) == ("done", "loss/mean:0", 5)
        now, stored = session.variables["hidden/weights"], graph.variables["hidden/weights"].value
        moved = front.ask("live_variables")["changes"]["hidden/weights"]
        assert float(moved) == pytest.approx(abs(now - stored).max(), rel=0.06)
        shown = front.ask("live_value", source="node", name="hidden/weights", slice=None)
        assert number({"preview": shown}) == pytest.approx(now[0, 0], rel=1e-3)

        front.start("train", rounds=ENDLESS)
        front.status_when(lambda status: status["rounds_done"])
        front.ask("cancel_run")
        assert front.status_when()["state"] == "cancelled"
        front.ask("reset_session")
        assert front.ask("live_variables")["changes"] == {}


def test_a_resource_variable_shows_its_value_but_is_not_exported(counter, tmp_path):
    front = FrontEnd(gw.GraphWidget(counter))
    assert number(front.value(front.run("total"), "total")) == 1
    after = front.value(front.run("grown"), "total:0")
    assert (number(after), after["note"]) == (2, "Its value after the step.")
    assert front.ask("live_variables")["changes"] == {"total": ""}
    for node in ("total", "grown"):
        front.run(node)
        recorded = outcomes(front.widget.to_html(tmp_path / "page.html"))
        values = [outcome["reply"] for key, outcome in recorded.items() if "run_value" in key and '"total' in key]
        assert values
        assert not any(value["preview"] for value in values)


def test_a_value_from_before_the_step_says_so():
    front = FrontEnd(gw.GraphWidget(REGRESSION, feeds=DATA))
    assert front.value(front.run("prediction"), "prediction:0")["note"] == ""
    status = front.run("train")
    notes = {name: front.value(status, name)["note"] for name in ("x:0", "hidden/weights/read:0", "prediction:0")}
    assert [note.startswith("From before the step") for note in notes.values()] == [False, True, True]


def test_a_value_from_after_an_assignment_does_not(counter):
    front = FrontEnd(gw.GraphWidget(counter))
    assert front.value(front.run("grown"), "grown:0")["note"] == ""


def test_a_harmless_infinity_does_not_hide_the_first_nan():
    lines = "x Placeholder \n zero Const 0 \n far RealDiv x zero \n near Tanh far \n low Neg near \n y Sqrt low"
    status = FrontEnd(gw.GraphWidget(sketch(lines))).run("y")
    assert (status["first_nan"]["path"], status["first_nan"]["text"]) == ("y", "NaN")
    assert status["earlier_infinity"]["path"] == "far"


def test_a_run_that_diverges_names_its_round(counter):
    status = FrontEnd(gw.GraphWidget(counter, feeds={"step": 1e10})).run("grown", rounds=9)
    assert (status["first_nan"]["text"], status["first_nan"]["round"]) == ("an infinity", 4)


def test_unwatched_rounds_draw_and_fail_as_watched_ones_do():
    with tf.Graph().as_default() as graph:
        total = tf.compat.v1.Variable(300.0, name="total")
        step = total.assign_sub(tf.random.uniform([], seed=1))
        tf.sqrt(step, name="root")
        tf.debugging.check_numerics(tf.sqrt(step), "negative", name="checked")
        loaded = gw.load(tf.compat.v1.train.export_meta_graph(graph=graph))
    with pytest.warns(gw.UninitializedWarning):
        session = loaded.session(seed=0)
        roots = [session.run("root:0") for _ in range(900)]
    first = int(np.isnan(roots).argmax()) + 1
    widget = gw.GraphWidget(loaded, session=loaded.session(seed=0))
    status = FrontEnd(widget).run("root", rounds=900)
    assert (status["first_nan"]["path"], status["first_nan"]["round"]) == ("root", first)
    assert widget.session.variables["total"] == session.variables["total"]
    status = FrontEnd(gw.GraphWidget(loaded, session=loaded.session(seed=0))).run("checked", rounds=900)
    assert (status["failure"]["path"], status["rounds_done"]) == ("checked", first - 1)


def test_a_repeated_run_feeds_only_what_its_form_shows():
    front = FrontEnd(gw.GraphWidget(REGRESSION))
    status = front.run("prediction", rounds=3)
    assert (list(status["feeds"]), status["plot"]) == (["x:0"], "prediction:0")
    chosen = front.plan("prediction", repeats=True, plot="loss/mean:0")
    assert [field["name"] for field in chosen["fields"]] == ["x:0", "y:0"]


def test_cancelled_training_keeps_a_whole_round():
    front = FrontEnd(gw.GraphWidget(REGRESSION, feeds=DATA))
    whole = front.run("train", rounds=2)["step_count"]
    front.start("train", rounds=ENDLESS)
    front.status_when(lambda status: status["kept_round"] > 1)
    front.ask("cancel_run")
    status = front.status_when()
    assert status["step_count"] == whole
    assert front.value(status, "prediction:0")["preview"]["shape"] == [2, 1]


def test_a_refused_feed_takes_the_old_result_away():
    front = FrontEnd(gw.GraphWidget(REGRESSION))
    front.run("prediction")
    assert front.start("prediction", texts={"x:0": "[1, 2"})["refusals"]
    assert (front.ask("last_run")["status"], front.widget.results) == (None, {})


def test_a_feed_that_is_edited_during_a_run_steers_it():
    front = FrontEnd(gw.GraphWidget(sketch("x Placeholder \n y Neg x")))
    front.start("y", rounds=ENDLESS)
    assert not front.ask("steer_run", name="x:0", text="[1,")["fits"]
    assert front.ask("steer_run", name="x:0", text="7")["fits"]
    status = front.status_when(lambda status: status["curve"] and status["curve"][-1][1] == -7)
    assert status["feeds"] == {"x:0": "7"}
    front.widget.close()


def test_a_placeholder_goes_back_to_its_default(counter):
    front = FrontEnd(gw.GraphWidget(counter))
    assert number(front.value(front.run("grown", texts={"step:0": "5"}), "grown:0")) == 5
    assert [field["removable"] for field in front.plan("grown")["fields"]] == ["default"]
    assert number(front.value(front.run("grown", texts={"step:0": " "}), "grown:0")) == 10
    assert front.widget.feeds == {}


def test_a_node_in_an_uncalled_function_says_why_it_cannot_run():
    graph = calling_graph(1, 0)
    outcome = FrontEnd(gw.GraphWidget(graph)).outcome("run_plan", node=":unused/inner/abs", fed=[], repeats=False)
    assert outcome["error"].endswith('it is in the function "unused", which no node calls.')
    with pytest.raises(gw.GraphError, match="no node calls"):
        graph.run(":unused/inner/abs:0")
