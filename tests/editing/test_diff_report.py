"""What a diff says beside its nodes, and how it shows in the panels and on a page."""

import json

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner

import graphwidget as gw
from graphwidget.cli.commands import main
from tests.checkpoints.samples import tf1, whole, write
from tests.editing.test_diff import export
from tests.sharing.saved import outcomes
from tests.sketch import sketch


def train(folder, padding, steps):
    folder.mkdir()
    with tf.Graph().as_default(), tf1.Session() as session:
        kernel = tf1.Variable(tf.fill((2, 2, 1, 8), 0.5), name="kernel")
        output = tf.nn.conv2d(
            tf1.placeholder_with_default(tf.ones((1, 3, 3, 1)), None), kernel, 1, padding, name="conv"
        )
        step = tf1.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(output))
        session.run(tf1.global_variables_initializer())
        for _ in range(steps):
            session.run(step)
        tf1.train.Saver().save(session, str(folder / "model.ckpt"))
    return folder / "model.ckpt.meta"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    return train(root / "monday", "VALID", 0), train(root / "friday", "SAME", 1)


def replies(found, folder, **options):
    recorded = outcomes(found.to_html(folder / "page.html", **options))
    return {key: outcome.get("reply") for key, outcome in recorded.items()}


def command(*arguments):
    return CliRunner().invoke(main, ["diff", *map(str, arguments)])


def test_the_sides_are_told_apart(pair):
    assert repr(gw.diff(*pair)).startswith("monday/model.ckpt.meta -> friday/model.ckpt.meta: ")
    found = gw.diff(pair[0], gw.load(pair[0], checkpoint=pair[1])).to_dict()
    assert (found["before"], found["after"]) == tuple(
        f"model.ckpt.meta with {day}/model.ckpt" for day in ("monday", "friday")
    )


def test_optimizer_slots_are_listed_apart(pair):
    found = gw.diff(*pair)
    assert sorted(found.slots) == ["beta1_power", "beta2_power", "kernel/Adam", "kernel/Adam_1"]
    assert "1 weight moved, 4 optimizer slots moved" in repr(found)
    assert "Weights moved (1)\n  kernel  32 of 32 elements, by at most 0.1, 20% of its norm" in repr(found)


def test_a_page_lists_the_changes_and_marks_the_nodes(pair, tmp_path):
    recorded = replies(gw.diff(*pair), tmp_path)
    groups = {group["title"]: group["rows"] for group in recorded["changes{}"]["groups"]}
    padding = {"what": "padding", "before": "VALID", "after": "SAME", "is_attr": True}
    assert (groups["Changed nodes"][0]["path"], groups["Changed nodes"][0]["values"]) == ("conv", [padding])
    assert len(groups["Changed nodes"]) == 1
    assert "gradients/conv_grad/Conv2DBackpropFilter" in [row["path"] for row in groups["Gradient and saver nodes"]]
    assert [row["move"]["relative"] for row in groups["Weights moved"]] == [pytest.approx(0.2, rel=1e-4)]
    assert recorded['node_facts{"more":0,"path":"conv"}']["change"]["values"] == [padding]
    assert recorded['node_facts{"more":0,"path":"ones"}']["change"] is None
    assert str(pair[0].parent.parent) not in json.dumps(recorded)


def test_only_the_input_that_was_rewired_is_shown(tmp_path):
    before, after = (sketch(f"a Placeholder \n b Placeholder \n y Add a {last}") for last in "ab")
    (group,) = replies(gw.diff(before, after), tmp_path)["changes{}"]["groups"]
    assert group["rows"][0]["values"] == [{"what": "input 1", "before": "a:0", "after": "b:0", "is_attr": False}]


def test_a_page_has_weights_only_if_asked(pair, tmp_path):
    key = 'value{"name":"kernel","slice":null,"source":"node"}'
    assert replies(gw.diff(*pair), tmp_path).get(key) is None
    assert replies(gw.diff(*pair), tmp_path, weights=True)[key]


def test_a_page_says_when_nothing_differs(pair, tmp_path):
    listed = replies(gw.diff(pair[0], pair[0]), tmp_path)["changes{}"]
    assert (listed["differs"], listed["summary"], listed["groups"]) == (False, "no differences", [])


def test_a_change_inside_a_function_leads_to_its_node(tmp_path):
    found = gw.diff(export(tmp_path / "one", 2.0), export(tmp_path / "two", 3.0))
    recorded = replies(found, tmp_path)
    (row,) = [row for group in recorded["changes{}"]["groups"] for row in group["rows"] if row["name"] == "y"]
    change = recorded[f'node_facts{{"more":0,"path":"{row["path"]}"}}']["change"]
    assert [each["after"] for each in change["values"]] == ["float32 3."]


def test_the_command_writes_a_page_and_keeps_its_json_and_exit_code(pair, tmp_path):
    result = command(*pair, "--html", tmp_path / "page.html", "--json")
    assert (result.exit_code, json.loads(result.stdout)["after"]) == (1, "friday/model.ckpt.meta")
    assert "changes{}" in outcomes(tmp_path / "page.html")
    assert command(*pair[::-1], "--html", tmp_path / "page.html").exit_code == 2


def test_bare_checkpoints_are_compared_key_by_key(tmp_path):
    ones = np.ones(4, np.float32)
    values = {"w": ones, "w/Adam": ones}
    stored = [values, values, {"w": ones * 2, "w/Adam": ones * 0}, {"w": ones[:2], "new": ones}]
    first, same, moved, other = (write(tmp_path / str(number), whole(each)) for number, each in enumerate(stored))
    assert [command(first, each).exit_code for each in (same, moved, other)] == [0, 1, 1]
    found = gw.diff(first, moved)
    assert (found.weights["w"].distance, found.slots) == (2, ["w/Adam"])
    assert list(map(str, gw.diff(first, other).metadata)) == [
        "checkpoint key new: (none) -> float32 [4]",
        "checkpoint key w: float32 [4] -> float32 [2]",
        "checkpoint key w/Adam: float32 [4] -> (none)",
    ]
    assert replies(found, tmp_path)["changes{}"]["summary"] == "1 weight moved, 1 optimizer slot moved"


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (
            lambda meta: setattr(meta.signature_def["serve"].outputs["y"], "name", "ones:0"),
            "signature serve, output y: conv:0 float32 scalar -> ones:0 float32 scalar",
        ),
        (lambda meta: setattr(meta.saver_def, "max_to_keep", 9), "saver_def max_to_keep: 5 -> 9"),
        (
            lambda meta: meta.collection_def["train_op"].node_list.value.append("conv"),
            "collection train_op: 1 item -> 2 items, with conv",
        ),
        (
            lambda meta: meta.collection_def.pop("trainable_variables"),
            "collection trainable_variables: kernel:0 -> (none)",
        ),
        (lambda meta: setattr(meta.meta_info_def, "tensorflow_version", "0.1"), None),
    ],
)
def test_what_lies_beside_the_graph_is_compared(pair, tmp_path, edit, said):
    meta = tf1.MetaGraphDef.FromString(pair[0].read_bytes())
    meta.signature_def["serve"].outputs["y"].MergeFrom(tf1.TensorInfo(name="conv:0", dtype=1))
    before, after = tmp_path / "a.meta", tmp_path / "b.meta"
    before.write_bytes(meta.SerializeToString())
    edit(meta)
    after.write_bytes(meta.SerializeToString())
    assert list(map(str, gw.diff(before, after).metadata)) == ([said] if said else [])
    assert command(before, after).exit_code == bool(said)
