"""The widget with no browser: its traits, its end, and what a notebook saves of it."""

import gc
import io
import sys

import nbformat
import pytest
import traitlets
from PIL import Image

import graphwidget as gw
from graphwidget.view.snapshot.updater import MOST_SAVED_NODES
from graphwidget.widget.fallback import StaticFallback
from tests.sharing.saved import CLASSIFIER, REGRESSION, executed, saved_traits, unpacked
from tests.sketch import layers, sketch, sketch_def

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
BAD_TRAITS = {
    "height": [0, "tall", None, 10**9, True],
    "selected": ["nowhere", 3, ["x"], "x:9"],
    "expanded": [["encoder", "nowhere"], 3, [None]],
    "entered": ["nowhere", None],
    "tab": ["Nodes", None],
    "roles": [["model", "teacher"], 3],
    "aside": [["nowhere"], [3]],
    "fold": ["yes"],
    "direction": ["up"],
    "color_by": ["mood"],
    "highlighted": [["x", "nowhere"], 3],
    "notes": [{"nowhere": "a"}, {"x": 3}, {3: "a"}, ["x"]],
    "feeds": [{"nowhere": 1}, {3: 1}, [1], {"x": 1, "x:0": 2}],
}


@pytest.mark.parametrize("name", BAD_TRAITS)
def test_a_bad_trait_is_refused_and_changes_nothing(name):
    graph = sketch(layers(2))
    widget = gw.GraphWidget(graph, selected="y", notes={"x": "in"}, feeds={"x": 1}, highlighted="y")
    before = widget.get_state(), widget.feeds
    for value in BAD_TRAITS[name]:
        with pytest.raises((gw.GraphError, traitlets.TraitError)):
            setattr(widget, name, value)
        assert (widget.get_state(), widget.feeds) == before
        with pytest.raises((gw.GraphError, traitlets.TraitError)):
            gw.GraphWidget(graph, **{name: value})


def test_opening_a_scope_from_python_brings_back_its_role():
    assert "gradient" in gw.GraphWidget(REGRESSION, expanded=["gradients"]).roles
    assert gw.GraphWidget(REGRESSION, expanded=["gradients"], roles=["model"]).roles == ["model"]
    widget = gw.GraphWidget(REGRESSION)
    widget.expanded = ["save"]
    assert "saver" in widget.roles
    widget.roles = ["model"]
    widget.expanded = ["save", "hidden"]
    assert widget.roles == ["model"]
    widget.entered = "gradients"
    assert "gradient" in widget.roles


def test_a_failed_constructor_is_collected_in_silence(monkeypatch, capsys):
    gc.collect()
    unraisable = []
    monkeypatch.setattr(sys, "unraisablehook", unraisable.append)
    graph, other = sketch("x Placeholder"), sketch("y Placeholder")
    for arguments, options, error in [
        ((), {}, TypeError),
        (("no such file.pb",), {}, gw.GraphError),
        ((graph,), {"colour": "red"}, TypeError),
        ((graph,), {"selected": "nowhere"}, gw.GraphError),
        ((graph,), {"session": "mine"}, gw.GraphError),
        ((graph,), {"session": other.session()}, gw.GraphError),
    ]:
        with pytest.raises(error):
            gw.GraphWidget(*arguments, **options)
    gc.collect()
    assert unraisable == []
    assert capsys.readouterr().err == ""


def test_the_summary_shows_names_as_text():
    data, _ = gw.GraphWidget(sketch("<script>a</script>/x Placeholder \n \x1b[2J Placeholder"))._repr_mimebundle_()
    assert "&lt;script&gt;a&lt;/script&gt;/x" in data["text/html"]
    assert "<script" not in data["text/html"]
    assert "2 nodes" in data["text/plain"]
    assert "\x1b" not in data["text/plain"]


def test_a_still_picture_must_be_a_png_of_a_sensible_size():
    large = io.BytesIO()
    Image.new("1", (3000, 3000)).save(large, "PNG")
    for content, message in [(b"<svg/>", "not a PNG"), (large.getvalue(), "pixels")]:
        with pytest.raises(gw.GraphError, match=message):
            StaticFallback().replace(content, "caption")


def test_a_notebook_with_ten_small_graphs_and_their_state_is_under_4_mb():
    cells = [f"%graph {CLASSIFIER}"] * 7 + [f"gw.load({str(CLASSIFIER)!r})", f"gw.GraphWidget({str(CLASSIFIER)!r})"]
    notebook = executed("import graphwidget as gw", *cells, f"w = %graph {REGRESSION}\nw.fold = False\nw")
    assert len(nbformat.writes(notebook).encode()) < 4_000_000
    for cell in notebook.cells[1:]:
        (output,) = cell.outputs
        assert set(output.data) == {WIDGET_VIEW, "text/html", "text/plain"}
        assert all("Placeholders" in output.data[kind] for kind in ("text/html", "text/plain"))
    parts = [unpacked(traits) for traits in saved_traits(notebook)]
    assert [len(scopes["pictures"]) for scopes, _, _ in parts] == [3] * 10
    assert [picture["options"]["fold"] for picture in parts[-1][2]["pictures"]] == [False]


def test_a_widget_in_a_box_has_a_summary_in_each_cell_that_shows_it():
    make = f"import graphwidget as gw, ipywidgets as ui\nw = gw.GraphWidget({str(REGRESSION)!r})"
    cells = [f"{make}\ndisplay(ui.Tab([w]))", "box = ui.VBox([ui.HBox([w])])", "box", "ui.VBox([ui.Label()])"]
    assert [str(cell.outputs).count("<b>model.ckpt.meta") for cell in executed(*cells).cells] == [1, 0, 1, 0]


def test_saved_state_holds_5000_nodes_and_says_when_a_graph_is_past_the_limit(tmp_path):
    for name, count in (("within", 5000), ("past", MOST_SAVED_NODES + 1)):
        lines = [f"s{node % 50}/n{node} NoOp" for node in range(count)]
        (tmp_path / f"{name}.pb").write_bytes(sketch_def(lines).SerializeToString())
    cells = ["import graphwidget", f"%graph {tmp_path}/past.pb", f"%graph {tmp_path}/within.pb"]
    past, within = saved_traits(executed(*cells))
    assert past["_too_large"]
    assert past["_snapshot_scopes"] is None
    assert sum(key.startswith("node{") for key in unpacked(within)[1]["outcomes"]) == 5000
