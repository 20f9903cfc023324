"""What the widget, its exported page and the command line show of a TFLite file."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import graphwidget as gw
from tests.front_end import FrontEnd
from tests.sharing.saved import outcomes
from tests.tflite import files


def picture(colour):
    Image.new("RGB", (20, 20), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def shown(content):
    return FrontEnd(gw.GraphWidget(gw.load(content)))


def test_a_picture_is_scaled_by_the_metadata_and_its_scores_are_real_and_named():
    front = shown(files.pets())
    status = front.run("scores", texts={"image:0": front.upload("green.png", picture((0, 191, 64)))})
    assert (status["state"], status["kernels"], status["step_count"]) == ("done", "LiteRT's reference kernels", 2)
    value = front.value(status, "scores:0")
    assert value["preview"]["table"]["cells"] == [["-128", "64", "-64"]]
    assert value["preview"]["meanings"]["cells"] == [["-1", "0.5", "-0.5"]]
    assert front.ask("class_names")["names"][value["classes"]["rows"][0][0]["index"]] == "dog"
    assert front.ask("meta_fields", more=0)["tflite_metadata"][0] == {"name": "name", "text": "Pets"}
    facts = front.ask("node_facts", path="scores", more=0)
    assert facts["outputs"] == ["int8 [1, 3], scale 0.0078125, zero point 0"]


@pytest.mark.parametrize(
    ("mean", "deviation", "fed", "note"), [(0, 255, "127", "0..1 as the metadata says"), (3, 7, "127", "not applied")]
)
def test_the_run_tab_says_whether_it_applied_the_normalization(mean, deviation, fed, note):
    front = shown(files.pets(mean=mean, deviation=deviation))
    text = front.upload("red.png", picture((255, 0, 0)))
    assert note in front.ask("check_feed", name="image:0", text=text)["text"]
    cells = front.value(front.run("scores", texts={"image:0": text}), "scores:0")["preview"]["table"]["cells"]
    assert cells[0][:2] == [fed, "-128" if mean else "0"]


def test_labels_of_values_stand_beside_them():
    front = shown(files.pets(label_type=3))
    status = front.run("scores", texts={"image:0": str(np.tile([2, 0, 9], (1, 8, 8, 1)).tolist())})
    assert front.value(status, "scores:0")["preview"]["meanings"]["cells"] == [["fish", "cat", "?"]]


def test_weights_show_their_real_values_for_each_channel():
    front = shown(files.network("int8"))
    (row,) = [row for row in front.ask("variables")["rows"] if row["shape"] == "[10, 128]"]
    preview = front.ask("value", source=row["source"], name=row["name"], slice=None)
    real = np.float32([cells[:3] for cells in preview["meanings"]["cells"]])
    np.testing.assert_allclose(real, files.DENSE_WEIGHTS[:, :3], atol=0.005)
    inputs = front.ask("node", path=row["name"].rpartition("/")[0], more=0)["inputs"]
    assert [each["arg"] for each in inputs] == ["input", "weights", "bias"]


@pytest.mark.parametrize("weights", [False, True])
def test_a_page_has_the_weights_only_if_asked(tmp_path, weights):
    widget = gw.GraphWidget(gw.load(files.control_flow()))
    replies = outcomes(widget.to_html(tmp_path / "page.html", weights=weights))
    assert [key for key, outcome in replies.items() if "error" in outcome] == []
    previews = [outcome["reply"] for key, outcome in replies.items() if key.startswith("value")]
    assert sum(each["shape"] == [4, 4] for each in previews) == 2 * weights


def test_the_command_line_gives_real_values_and_names_the_kernels(tmp_path):
    (tmp_path / "pets.tflite").write_bytes(files.pets())
    (tmp_path / "green.png").write_bytes(picture((0, 191, 64)))
    command = [sys.executable, "-c", "from graphwidget.cli import script; script()"]
    arguments = ["run", "pets.tflite", "--data", "green.png", "--engine", "litert-optimized"]
    said = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "[[-128,   64,  -64]]" in said and "[[-1. ,  0.5, -0.5]]" in said and "optimized kernels" in said
