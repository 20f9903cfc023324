"""The front end's answers from a snapshot, against the kernel's."""

import json
import random
import shutil
import subprocess

import pytest

import graphwidget as gw
from graphwidget.model.paths import first_instances
from graphwidget.schema import protos
from graphwidget.view.dispatch import outcome_of
from graphwidget.view.settings import ROLE_VIEWS
from graphwidget.view.snapshot.names import MOST_REPEATED_NODES, covered_instances
from tests.data import REFERENCE, ROOT, needs_data
from tests.sharing.saved import CLASSIFIER, outcomes, page_traits, unpacked
from tests.sketch import layers, sketch, sketch_def

ESBUILD = ROOT / "js/node_modules/.bin/esbuild"
ANSWER = """
import { readFileSync } from "node:fs";
import { Recording } from "./src/source/recording";
const { parts, questions } = JSON.parse(readFileSync(0, "utf8"));
const recording = new Recording(parts);
console.log(JSON.stringify(questions.map(([name, query]) => recording.outcome(name, query) ?? null)));
"""
SEARCHES = [
    *("", " ", "'x'", "X", "x:0", "x:7", "^init", "nothing like it", "read", "kernel/", "layer_1 mul", "é", "a"),
    *("op:Const", "op:mat", "OP:conv2d name:conv", "name:relu", "device:cpu", "op:", "/^.{3}$/", "/(?i)MUL$/", "//"),
    *("attr:padding=SAME", "attr:T", "attr:T=float32", "attr:value", "attr:value=1", "attr:_class=kernel"),
    *("attr:transpose_a=false", "attr:strides=[1,1,1,1]", "attr:shape=None", "attr:f=level", "attr:nope"),
    *("attr:strides=[1, 2, 2, 1] pool", "attr:T=DT_FLOAT", "attr:Padding = same", "attr:value=float32 scalar: 0.9"),
    *("op:Const /^classifier/", "attr:value=0.90000001", 'attr:padding="VALID"', "attr:T=int", "attr:strides=2", "neg"),
]


@pytest.fixture(scope="module")
def front_end(tmp_path_factory):
    if not ESBUILD.exists() or not shutil.which("node"):
        pytest.skip("needs Node, and `npm ci` in js/")
    script = tmp_path_factory.mktemp("front") / "answer.cjs"
    command = [ESBUILD, "--bundle", "--platform=node", f"--outfile={script}"]
    subprocess.run(command, input=ANSWER, text=True, cwd=ROOT / "js", check=True, capture_output=True)

    def answer(parts, questions):
        asked = json.dumps({"parts": parts, "questions": questions})
        return json.loads(
            subprocess.run(["node", script], input=asked.encode(), check=True, capture_output=True).stdout
        )

    return answer


def calling_graph(depth, calls, recursive=False):
    """Each function calls the next one `calls` times."""
    graph_def = sketch_def("x Placeholder \n first level_0 x \n outer/second level_0 first \n outer/y Neg outer/second")
    for name in [*(f"level_{level}" for level in range(depth)), "unused"]:
        arguments = {"input_arg": [{"name": "a", "type": 1}], "output_arg": [{"name": "b", "type": 1}]}
        function = graph_def.library.function.add(signature=protos.OpDef(name=name, **arguments))
        function.node_def.add(name="inner/neg", op="Neg", input=["a"], attr={"T": {"type": 1}})
        function.node_def.add(name="inner/abs", op="Abs", input=["inner/neg:y:0"], attr={"T": {"type": 1}})
        function.ret["b"] = "inner/abs:y:0"
    for level, function in enumerate(graph_def.library.function[: depth if recursive else depth - 1]):
        for call in range(calls):
            function.node_def.add(name=f"call_{call}", op=f"level_{(level + 1) % depth}", input=["a"])
    return gw.load(graph_def.SerializeToString())


def odd_names():
    names = [
        "a//b",
        "a/",
        "a/c",
        "/lead",
        "é/😀",
        "é/x",
        'q"uote/\\',
        "lone/deep/one",
        "lone/deep/two",
        "__proto__",
        "A",
    ]
    return sketch(["x Placeholder", *(f"{name} Neg x" for name in names), "y Add x missing", *layers(9)[1:]])


def check_against_the_kernel(front_end, widget, folder):
    view, random_ = widget._view, random.Random(0)
    parts = unpacked(page_traits(widget.to_html(folder / "page.html")))
    nodes = [instance.path(node) for instance in covered_instances(view.model) for node in range(len(instance.body))]
    scopes = sorted({path for part in parts for picture in part["pictures"] for path, _ in picture["scopes"]})
    sample = random_.sample(nodes, min(len(nodes), 40))
    fragments = [name[random_.randrange(len(name)) :][:6] for name in sample]
    questions = [("search", {"text": text}) for text in [*SEARCHES, *sample, *fragments, *scopes[:40]]]
    questions.append(("search", {"text": "a", "most": 250}))
    questions += [("node", {"path": path, "more": 0}) for path in sample]
    views = [{"roles": roles, "aside": [], "fold": True} for roles in ROLE_VIEWS.values()]
    for options in [*views, widget._options()]:
        paths = [*nodes, *(f"{name}:{port}" for name in sample for port in (0, 1)), "nowhere", *scopes[:40]]
        questions.append(("locate", {"options": options, "nodes": paths, "scopes": scopes}))
        waiting = [""]
        for path in waiting:
            questions += [(name, {"options": options, "path": path}) for name in ("scope", "shapes")]
            items = outcome_of(view, *questions[-2])["reply"]["items"]
            waiting += [item["scope"] for item in items if item["scope"]]

    for (name, query), found in zip(questions, front_end(parts, questions), strict=True):
        expected = json.loads(json.dumps(outcome_of(view, name, query)))["reply"]
        if name == "locate":
            for kind in ("nodes", "scopes"):
                for path, mine, theirs in zip(query[kind], found["reply"][kind], expected[kind], strict=True):
                    assert mine == theirs, (kind, path, query["options"])
        assert found and found["reply"] == expected, (name, query)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gw.GraphWidget(CLASSIFIER, aside=["classifier"], roles=["model", "saver"]),
        lambda: gw.GraphWidget(calling_graph(3, 2), aside=["outer"]),
        lambda: gw.GraphWidget(odd_names(), fold=False),
    ],
    ids=["classifier", "functions", "odd names"],
)
def test_a_snapshot_searches_locates_and_opens_as_the_kernel_does(front_end, make, tmp_path):
    check_against_the_kernel(front_end, make(), tmp_path)


@needs_data
@pytest.mark.parametrize("name", ["lstm/model.ckpt.meta", "odd/edited.pbtxt"])
def test_a_snapshot_of_a_reference_model_answers_as_the_kernel_does(front_end, name, tmp_path):
    check_against_the_kernel(front_end, gw.GraphWidget(REFERENCE / name), tmp_path)


@pytest.mark.parametrize("recursive", [False, True])
def test_a_billion_call_sites_are_recorded_up_to_a_limit(recursive, tmp_path):
    graph = calling_graph(10, 10, recursive)
    recorded = outcomes(gw.GraphWidget(graph).to_html(tmp_path / "page.html"))
    paths = {outcome["reply"]["path"] for key, outcome in recorded.items() if key.startswith("node{")}
    once = {instance.path(node) for instance in first_instances(graph._model) for node in range(len(instance.body))}
    assert once < paths
    assert "outer/second:op/inner/abs" in paths
    assert len(paths) <= len(once) + MOST_REPEATED_NODES


def test_calls_nested_past_the_limit_add_nothing_to_a_snapshot():
    shallow, deep = (covered_instances(calling_graph(depth, 1)._model) for depth in (40, 400))
    assert [each.prefix for each in deep] == [each.prefix for each in shallow]
    assert max(each.prefix.count(":") for each in deep) == 32


def test_a_diff_keeps_its_colours(tmp_path):
    found = gw.diff(sketch("x Placeholder"), sketch("x Placeholder \n y Neg x"))
    recorded = outcomes(found.to_html(tmp_path / "page.html"))
    (marks,) = [outcome["reply"] for key, outcome in recorded.items() if key.startswith('colours{"by":"change"')]
    assert marks["items"] == [None, {"tone": "added", "badge": "added"}]
