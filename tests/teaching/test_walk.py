import json

import pytest

import graphwidget as gw
from graphwidget.view.walk.captions import parse_caption
from tests.data import ROOT

REGRESSION = ROOT / "examples/models/regression/model.ckpt.meta"
WALK = [
    {"node": "x", "expanded": [], "caption": "The **input**."},
    {"node": "hidden/MatMul", "caption": "A product."},
    {"node": "loss", "caption": "A scope that the Model view hides."},
    {"caption": "The whole."},
]


def shown(widget):
    return widget.stop, widget.selected, widget.expanded, "loss" in widget.roles


def test_the_widget_opens_at_the_first_stop_and_each_stop_sets_the_whole_picture():
    widget = gw.GraphWidget(REGRESSION, walk=WALK)
    assert (widget.walk, shown(widget), widget.tab) == (WALK, (0, "x", [], False), "node")
    widget.stop = 1
    assert shown(widget) == (1, "hidden/MatMul", ["hidden"], False)
    widget.stop = -2
    assert (shown(widget)[:2], "loss" in widget.roles) == ((2, None), True)
    widget.stop = 0
    assert shown(widget) == (0, "x", [], False)
    with pytest.raises(gw.GraphError, match="4 stops, counted from 0"):
        widget.stop = 4
    assert gw.GraphWidget(REGRESSION, walk=WALK, stop=1, tab="run").selected == "hidden/MatMul"


def test_a_new_walk_starts_at_its_first_stop_even_if_it_is_the_old_list_changed():
    widget = gw.GraphWidget(REGRESSION, walk=WALK, stop=3)
    widget.walk += [{"node": widget.graph.nodes["prediction"]}]
    assert (widget.stop, widget.selected, len(widget.get_state()["_stops"])) == (0, "x", 5)
    widget.walk = []
    assert widget.get_state()["_stops"] == []


@pytest.mark.parametrize(
    ("walk", "message"),
    [
        ([{"node": "x"}, {"node": "hidden/MatMull"}], r'walk\[1\].*Did you mean "hidden/MatMul"'),
        ([{"expanded": ["hiden"]}], 'No scope "hiden".*"hidden"'),
        ([{"captoin": ""}], 'no key "captoin".*Did you mean "caption"'),
        ([{"caption": 3}], "A caption is text"),
        ([{"caption": "a" * 5001}], "5,000 characters"),
        (["x"], "A stop is a dict"),
        ({"node": "x"}, "a list of stops"),
        ([{}] * 101, "100 stops"),
    ],
)
def test_a_wrong_walk_is_refused_and_the_old_one_stays(walk, message):
    widget = gw.GraphWidget(REGRESSION, walk=WALK, stop=1)
    with pytest.raises(gw.GraphError, match=message):
        widget.walk = walk
    assert (widget.walk, widget.stop, len(widget.get_state()["_stops"])) == (WALK, 1, 4)


def tag(name, *children, **more):
    return {"tag": name, "children": list(children), **more}


def test_a_caption_is_markdown_even_when_indented_with_its_code():
    caption = """
        **Bold** `x:0` [link](https://example.com/a)

        3. 张量
        """
    link = tag("a", "link", href="https://example.com/a")
    first = tag("p", tag("strong", "Bold"), " ", tag("code", "x:0"), " ", link)
    assert parse_caption(caption) == [first, tag("ol", tag("li", "张量"), start=3)]


@pytest.mark.parametrize(
    ("caption", "text"),
    [
        ("<img src=x onerror=alert(1)>", "<img src=x onerror=alert(1)>"),
        ("[a](javascript:alert(1))", "[a](javascript:alert(1))"),
        ("[a](data:image/png;base64,AA==) [b](//example.com) [c](file.txt)", "a b c"),
        ("![a cat](https://example.com/cat.png)", "a cat"),
    ],
)
def test_html_images_and_other_links_stay_text(caption, text):
    [paragraph] = parse_caption(caption)
    assert "".join(paragraph["children"]) == text


def test_each_stop_travels_with_the_widget_so_it_needs_no_snapshot():
    state = json.loads(json.dumps(gw.GraphWidget(REGRESSION, walk=WALK).get_state()))
    recorded = {(each["request"], each["query"].get("path")) for each in state["_start"]["replies"]}
    assert {("scope", "hidden"), ("node", "hidden/MatMul"), ("scope_details", "loss")} <= recorded
