import numpy as np
import pytest

from graphwidget.errors import GraphError
from graphwidget.view.panels.recording import panel_requests
from tests.view.panels.asking import EVERYTHING, FLOAT, from_text, node, placeholder, variable


def layers(count):
    text, last = placeholder("x", -1, 4), "x"
    for name in (f"layer_{each}" for each in range(count)):
        text += variable(f"{name}/w", 4, 4) + node(f"{name}/MatMul", "MatMul", last, f"{name}/w", T=FLOAT)
        text += node(last := f"{name}/Relu", "Relu", f"{name}/MatMul", T=FLOAT)
    return from_text(text + node("y", "Softmax", last, T=FLOAT))


def test_the_best_output_comes_with_its_needs_and_code(trained):
    panels, _ = trained
    lists = {each["group"]: [row["name"] for row in each["rows"]] for each in panels.ask("endpoints")["lists"]}
    assert (lists["inputs"], lists["losses"], lists["train_ops"]) == (["x:0"], ["loss:0"], ["Adam"])
    details = panels.ask("endpoint", group="outputs", name="layer/y:0")
    assert (details["type"], details["needs"]) == ("float32 [?, 3]", ["x:0"])
    assert 'gw.load("model.meta").run("layer/y:0"' in details["snippet"]


def test_problems_link_to_their_nodes_and_weights_are_checked_apart():
    panels = from_text(variable("w", 1) + node("odd", "Custom", "w"), weights={"w": np.full(1, np.nan, np.float32)})
    for request, kind, path in (("problems", "unknown op", "odd"), ("weight_problems", "non-finite weights", "w")):
        groups = panels.ask(request)["groups"]
        assert [(group["kind"], group["rows"][0]["node"]) for group in groups] == [(kind, path)]


def test_checking_the_weights_says_when_there_were_none_to_check():
    ones = {"w": np.ones(1, np.float32)}
    for panels, verdict in (
        (from_text(node("x", "NoOp")), "This graph has no weights to check."),
        (from_text(variable("w", 1)), "The weights were not checked"),
        (from_text(variable("w", 1), weights=ones), "No NaN"),
        (from_text(variable("w", 1) + variable("v", 1), weights=ones), "1 had no usable value"),
    ):
        assert verdict in panels.ask("weight_problems")["verdict"]


def test_costs_open_scope_by_scope_and_say_what_was_not_counted():
    panels = layers(2)
    top = panels.ask("costs", prefix="")
    assert [(row["path"], row["parameters"], row["bytes"], row["multiply_adds"]) for row in top["rows"]] == [
        ("layer_0", 16, 64, 16),
        ("layer_1", 16, 64, 16),
    ]
    assert top["totals"]["uncounted"] == [["other arithmetic", "Relu (2), Softmax (1)"]]
    inside = panels.ask("costs", prefix=top["rows"][0]["inside"])["rows"]
    assert [(row["path"], row["is_node"]) for row in inside] == [("layer_0/w", True), ("layer_0/MatMul", True)]


def test_a_scope_has_its_ops_neighbours_and_costs():
    panels, query = layers(2), {"options": EVERYTHING, "path": "layer_0"}
    scope = panels.ask("scope_details", **query)
    assert {row["op"]: row["count"] for row in scope["ops"]} == {"VariableV2": 1, "MatMul": 1, "Relu": 1}
    assert scope["sources"]["rows"] == [{"label": "x", "path": "x", "is_node": True}]
    assert scope["targets"]["rows"] == [{"label": "layer_1", "path": "layer_1", "is_node": False}]
    assert panels.ask("scope_costs", **query)["multiply_adds"] == 16
    with pytest.raises(GraphError, match="no scope"):
        panels.ask("scope_details", options=EVERYTHING | {"aside": ["layer_0"]}, path="layer_0")


def test_a_stack_stands_for_its_members():
    panels = layers(6)
    (stack,) = (item for item in panels.ask("scope", options=EVERYTHING, path="")["items"] if item["kind"] == "stack")
    scope = panels.ask("scope_details", options=EVERYTHING, path=stack["scope"])
    assert (scope["node_count"], scope["aside"]) == (18, [f"layer_{each}" for each in range(6)])


def test_small_feeds_are_written_as_python():
    panels = layers(1)
    panels.feeds = {"x:0": np.array([[0.5, np.inf]]), "word:0": b"hi", "large:0": np.zeros(1000)}
    source = panels.ask("python_source")
    assert source["feeds"] == """{'x:0': [[0.5, float("inf")]], 'word:0': b'hi'}"""
    assert source["large_feeds"] == ["large:0"]


@pytest.mark.parametrize("weights", [False, True])
def test_every_request_of_a_snapshot_is_answered_and_weights_are_optional(trained, weights):
    panels, _ = trained
    model, scopes = panels.view.model, [{"options": EVERYTHING, "path": path} for path in ("", "layer")]
    asked = list(panel_requests(panels.view, model.body.names, scopes, weights=weights))
    assert all(panels.ask(name, **query) == panels.ask(name, **query) for name, query in asked)
    valued = {query["name"] for name, query in asked if name == "value"}
    assert valued & set(model.variables) == (set(model.variables) if weights else set())
