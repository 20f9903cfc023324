"""The code that is offered runs as pasted, and the Run tab's first click works on the same outputs."""

import base64
import gzip
import re
import shutil
import sys

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.magic import run_magic
from graphwidget.schema import protos
from tests.analysis.varied_graphs import BUILDERS, dense
from tests.cells import pasted
from tests.data import DATA, ROOT, each_corpus_model, needs_data
from tests.front_end import FrontEnd
from tests.sketch import sketch_def
from tests.sketches import anonymous, names

pytestmark = pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")
REGRESSION = ROOT / "examples/models/regression"
TOO_SLOW = ("ffn-conv3d",)


def click_run(graph, name):
    widget = gw.GraphWidget(graph)
    try:
        front = FrontEnd(widget)
        plan = front.plan(name)
        status = front.run(name, texts={each["name"]: each["text"] for each in plan["fields"] if not each["optional"]})
        assert status["state"] == "done", status
    finally:
        widget.close()


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    """The variables of a notebook whose folder is `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", type(sys)("__main__"))
    return vars(sys.modules["__main__"])


def offered(widget, request="endpoint_code"):
    return FrontEnd(widget).ask(request, group="outputs", name=widget.graph.outputs()[0].name)["snippet"]


def test_code_loads_the_graph_with_its_options_and_leaves_graph_alone(notebook, tmp_path):
    shutil.copytree(REGRESSION, "weights")
    shutil.move("weights/model.ckpt.meta", "my model.meta")
    notebook["graph"] = "unrelated"
    widget = run_magic('"my model.meta" -c weights/model.ckpt', notebook)
    code = offered(widget)
    assert 'gw.load("my model.meta", checkpoint="weights/model.ckpt").run(' in code
    output = widget.graph.outputs()[0]
    expected = widget.graph.run(output, {output.needs[0]: np.zeros((1, *widget.graph.inputs()[0].shape[1:]))})
    np.testing.assert_array_equal(pasted(code, notebook), expected)
    assert notebook["graph"] == "unrelated"
    assert offered(widget, "endpoint") == code


def test_code_follows_pins_and_a_change_of_folder(notebook, monkeypatch):
    shutil.copytree(REGRESSION, "here")
    graph = gw.load("here/model.ckpt.meta")
    data = graph.inputs()[0]
    monkeypatch.chdir(ROOT)
    assert len(pasted(graph.with_shapes({data: (5, *data.shape[1:])}).outputs()[0].snippet)) == 5


def test_code_follows_the_choice_of_another_graph(notebook, tmp_path):
    saved = protos.SavedModel()
    for tag, op in (("serve", "Neg"), ("train", "Exp")):
        meta = saved.meta_graphs.add(graph_def=sketch_def(f"x Placeholder \n y {op} x"))
        meta.meta_info_def.tags.append(tag)
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    widget = gw.GraphWidget(gw.load(".", tags=iter(["train"])))
    assert pasted(offered(widget)) == pytest.approx(np.e)
    FrontEnd(widget).ask("choose_graph", index=0)
    assert pasted(offered(widget)) == -1


def test_what_is_shared_lacks_the_users_folders(notebook, tmp_path, monkeypatch):
    shutil.copytree(REGRESSION, "private")
    path = tmp_path / "private/model.ckpt.meta"
    widget = gw.GraphWidget(path)
    assert 'gw.load("private/model.ckpt.meta")' in offered(widget, "endpoint")
    monkeypatch.chdir(ROOT)
    assert str(path) in offered(widget)
    assert '# Add the folder to the path.\ngw.load("model.ckpt.meta")' in offered(widget, "endpoint")
    page = widget.to_html(tmp_path / "page.html").read_text()
    recorded = "".join(
        gzip.decompress(base64.b64decode(each)).decode() for each in re.findall('"data": "(H4sI.+?)"', page)
    )
    assert "Add the folder" in recorded
    assert tmp_path.name not in recorded + page


def test_a_graph_with_no_file_is_named_by_its_variable(notebook):
    notebook["content"] = sketch_def("x Placeholder \n y Neg x").SerializeToString()
    code = offered(run_magic("content", notebook))
    assert "gw.load(content)" in code
    assert pasted(code, notebook) == -1
    notebook["part"] = gw.load(REGRESSION).subgraph(gw.load(REGRESSION).outputs()[0], freeze=True)
    assert "\npart.run(" in notebook["part"].outputs()[0].snippet
    pinned = notebook["part"].with_shapes({notebook["part"].inputs()[0]: (3, None)})
    assert len(pasted(pinned.outputs()[0].snippet, notebook)) == 3


def test_an_unrelated_variable_is_never_used(notebook):
    notebook["content"] = earlier = sketch_def("x Placeholder \n y Neg x").SerializeToString()
    graph = gw.load(earlier)
    notebook["content"] = sketch_def("x Placeholder \n y Exp x").SerializeToString()
    notebook["graph"] = gw.load(notebook["content"])
    assert "assign it to `this_graph`" in graph.outputs()[0].snippet
    with pytest.raises(NameError):
        pasted(graph.outputs()[0].snippet, notebook)


@each_corpus_model
def test_real_models_run_or_say_why_not(entry):
    graph = gw.load(entry["path"])
    best = graph.outputs()[0]
    if "# This cannot run" in best.snippet:
        with pytest.raises(gw.GraphError, match=r"unsupported op|not in the assets folder"):
            pasted(best.snippet)
    elif entry["has_weights"] and entry["name"] not in TOO_SLOW:
        assert isinstance(pasted(best.snippet), np.ndarray)
        click_run(graph, best.name)


@needs_data
def test_every_output_of_a_beam_search_is_outside_its_loop():
    graph = gw.load(DATA / "faults/files/beam_search/m.meta")
    outputs = [each for each in graph.outputs() if "# This cannot run" not in each.snippet]
    assert len(graph.run(outputs, {"ids:0": [[3, 4, 5], [6, 7, 8]]})) > 3


@pytest.fixture(scope="module", params=[False, True], ids=["v1", "v2"])
def is_v2(request):
    """Whether variables are resources, and branches and loops are functions."""
    return request.param


@pytest.fixture(scope="module", params=BUILDERS)
def built(request, is_v2, tmp_path_factory):
    from tests.runtime.engines import new_graph, v1

    with new_graph(functional=is_v2) as graph, v1.variable_scope("", use_resource=is_v2):
        leading = v1.nest.flatten(request.param(v1))
    path = tmp_path_factory.mktemp("built") / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return graph, gw.load(path), {tensor.name for tensor in leading}


def test_the_right_outputs_lead_with_names_and_without(built):
    original, graph, leading = built
    assert set(names(graph.outputs())[: len(leading)]) == leading
    nameless, new = anonymous(original.as_graph_def())
    assert set(names(nameless.outputs())[: len(leading)]) == {new[name.removesuffix(":0")] + ":0" for name in leading}


def test_all_that_is_listed_runs_here_and_in_tensorflow(built, monkeypatch):
    tf = pytest.importorskip("tensorflow").compat.v1
    original, graph, _ = built
    outputs = graph.outputs()
    listed = [*outputs, *outputs.losses, *outputs.metrics, *outputs.train_ops]
    for each in listed:
        pasted(each.snippet)
        click_run(graph, each.name)
    with original.as_default(), tf.Session() as session:
        session.run(tf.global_variables_initializer())
        monkeypatch.setattr(gw, "load", lambda _: session)
        for each in listed:
            pasted(each.snippet)


def test_the_count_of_a_dequeue_is_a_flag():
    tf = pytest.importorskip("tensorflow").compat.v1
    with tf.Graph().as_default() as graph:
        count = tf.placeholder(tf.int32, name="count")
        dense(tf, tf.FIFOQueue(9, [tf.float32], [[3]]).dequeue_many(count, name="batch"), 2)
    assert [(each.name, each.kind) for each in gw.load(graph).inputs()] == [("batch:0", "data"), ("count:0", "flag")]


def test_the_run_tab_feeds_a_dequeue_only_until_its_queue_is_filled():
    tf = pytest.importorskip("tensorflow").compat.v1
    with tf.Graph().as_default() as graph:
        queue = tf.FIFOQueue(9, [tf.float32], [[]])
        queue.enqueue(2.0, name="put")
        tf.negative(queue.dequeue(name="take"), name="y")
    front = FrontEnd(gw.GraphWidget(graph))
    assert [each["name"] for each in front.plan("y")["fields"]] == ["take:0"]
    front.run("put")
    assert front.plan("y")["fields"] == []
