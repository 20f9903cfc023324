"""Signatures by their keys: in Python, on the command line and in the Run tab."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from click.testing import CliRunner
from PIL import Image

import graphwidget as gw
from graphwidget.cli.commands import main
from tests.data import CORPUS, DATA, needs_data
from tests.front_end import FrontEnd
from tests.sharing.saved import CLASSIFIER, REGRESSION

RECORDS = [{"age": 30, "city": "Oslo", "visits": [1, 2]}, {"age": 4.5, "city": "北京"}, {"age": 0, "visits": 7}]


class Scorer(tf.Module):
    def __init__(self):
        self.weights = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["Oslo", "北京"], [10, 20]), -1)
        self.offset = tf.constant([0.5, 0.25] * 100)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def parse(self, examples):
        spec = {
            "age": tf.io.FixedLenFeature([], tf.float32),
            "city": tf.io.FixedLenFeature([], tf.string, "nowhere"),
            "visits": tf.io.VarLenFeature(tf.int64),
        }
        parsed = tf.io.parse_example(examples, spec)
        visits = tf.reduce_sum(tf.sparse.to_dense(parsed["visits"]), 1)
        return {"years": parsed["age"] * 2, "place": self.table.lookup(parsed["city"]), "visits": visits}

    @tf.function(input_signature=[tf.TensorSpec([4, 2]), tf.TensorSpec([])])
    def fixed(self, x, gain):
        return {"y": x @ self.weights * gain, "names": tf.constant(["a", "b"]), "total": tf.reduce_sum(x)}

    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([None, 1])])
    def pair(self, a, b):
        return {"sum": a + b[:, 0]}

    @tf.function
    def __call__(self, x, training=False):
        return x @ self.weights + self.offset[:2] + (100 if training else 0)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder, scorer = tmp_path_factory.mktemp("scorer"), Scorer()
    for training in (True, False):
        scorer.__call__.get_concrete_function(tf.TensorSpec([None, 2]), training=training)
    signatures = {"serving_default": scorer.parse, "fixed": scorer.fixed, "pair": scorer.pair}
    tf.saved_model.save(scorer, str(folder / "signed"), signatures)
    tf.saved_model.save(scorer, str(folder / "bare"), {})
    return folder


@pytest.fixture(scope="module")
def graph(exports):
    return gw.load(exports / "signed")


def listed(results):
    return {key: value.tolist() for key, value in results.items()}


SCORED = {"place": [10, 20, -1], "visits": [3, 0, 7], "years": [60, 9, 0]}


@pytest.mark.parametrize("batch_size", [None, 1, 2, 9])
@pytest.mark.parametrize("given", [RECORDS, pd.DataFrame(RECORDS), {"examples": RECORDS}], ids=range(3))
def test_records_are_written_as_the_examples_that_the_graph_parses(graph, given, batch_size):
    assert listed(graph.call(given, batch_size=batch_size)) == SCORED


def test_a_record_that_does_not_fit_names_its_feature(graph):
    for record, message in [
        ({"city": "Oslo"}, '"age" in record 2: it has no value'),
        ({"age": "old"}, '"old" is not a number'),
        ({"age": [1, 2]}, "takes 1 value, not 2"),
        ({"age": 1, "visits": 1.5}, "not a whole number"),
    ]:
        with pytest.raises(gw.GraphError, match=message):
            graph.call([RECORDS[0], record])
    with pytest.warns(UserWarning, match='does not read "citty" .did you mean "city"'):
        graph.call({"age": 1, "citty": "Oslo"})


@pytest.mark.parametrize(("rows", "batch_size"), [(1, 4), (4, 4), (9, 4), (9, 3), (10, 100)])
def test_a_fixed_batch_is_padded_and_the_results_trimmed(graph, rows, batch_size):
    x = np.random.default_rng(rows).random((rows, 2), np.float32)
    results = graph.call({"x": x, "gain": 2}, "fixed", batch_size=batch_size)
    np.testing.assert_allclose(results["y"], x @ [[1, 2], [3, 4]] * 2, rtol=1e-5)
    assert results["names"].tolist() == [b"a", b"b"]
    assert results["total"].size == -(-rows // min(batch_size, 4))


def test_a_tables_columns_feed_the_inputs_of_their_names(graph):
    assert listed(graph.call(pd.DataFrame({"a": [1, 2], "b": [10, 20]}), "pair")) == {"sum": [11, 22]}


def test_a_wrong_call_says_what_would_be_right(graph):
    for arguments, options, message in [
        (({"x": 1}, "fixd"), {}, 'Did you mean "fixed"'),
        (({"a": [1], "bb": [[1]]}, "pair"), {}, 'Did you mean "b"'),
        (({"a": [1]}, "pair"), {}, 'also needs "b"'),
        (([1], "pair"), {}, "Pass a dict by key"),
        (({"a": [1, 2], "b": [[1]]}, "pair"), {"batch_size": 1}, "has 2 rows, but"),
        ((RECORDS,), {"batch_size": 0}, "at least 1"),
    ]:
        with pytest.raises(gw.GraphError, match=message):
            graph.call(*arguments, **options)
    with pytest.raises(gw.GraphError, match="no signature"):
        gw.load(REGRESSION).call([[1]])


def test_a_saved_model_without_signatures_offers_its_functions(exports):
    bare, theirs = gw.load(exports / "bare"), tf.saved_model.load(str(exports / "bare"))
    x = np.ones((1, 2), np.float32)
    np.testing.assert_array_equal(bare.call(x)["output_0"], theirs(x, training=False))
    assert listed(bare.call(RECORDS, "parse")) == SCORED
    assert bare.outputs()[0].name == bare.signatures["__call__"].outputs["output_0"].name
    assert bare.problems() == []


@needs_data
def test_real_models_are_called():
    assert gw.load(DATA / "faults/files/no_signature").call(np.ones((1, 2)))["output_0"].tolist() == [[4.5, 6.5]]
    assert listed(gw.load(CORPUS / "half-plus-two").call([{"x": 2}, {"x": 6}], "regress_x_to_y")) == {
        "outputs": [[3], [5]]
    }


def run(*arguments):
    outcome = CliRunner().invoke(main, ["run", *map(str, arguments)], catch_exceptions=False)
    return outcome.stdout if outcome.exit_code == 0 else outcome.stderr


def values(*arguments):
    return {key: result["value"] for key, result in json.loads(run(*arguments, "--json")).items()}


@pytest.mark.parametrize(
    "text",
    [
        "age,city,visits\n30,Oslo,3\n4.5,北京,\n0,,7\n",
        '\ufeffvisits;age;city;\r\n\r\n3; 30;"Oslo";\r\n;4.5;北京;\r\n7;0;;\r\n;;;\r\n',
        "age\tcity\tvisits\n30\tOslo\t3\n4.5\t北京\t\n0\t\t7",
    ],
    ids=range(3),
)
def test_the_command_line_reads_a_table_as_records(exports, text, tmp_path):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert values(exports / "signed", "--data", tmp_path / "rows.csv") == SCORED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"age;city\n4,5;Oslo", "Write a point for decimals"),
        ("age\n4".encode("utf-16"), "not UTF-8"),
        (b"My data\nage,city\n4,Oslo", "Line 1 of rows.csv has 1 of the 2 cells"),
        (b"4,Oslo\n5,Oslo", "a header that names the features"),
        (b'age,city\n4,"Oslo\n5,Rome', "cannot be read"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(exports, content, message, tmp_path):
    (tmp_path / "rows.csv").write_bytes(content)
    assert message in run(exports / "signed", "--data", tmp_path / "rows.csv")


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_the_command_line_reads_tfrecords_and_writes_a_table(exports, compression, tmp_path):
    with tf.io.TFRecordWriter(str(path := tmp_path / "ages.tfrecord"), compression) as writer:
        for age in range(40):
            features = {"age": {"float_list": {"value": [age]}}}
            writer.write(tf.train.Example(features={"feature": features}).SerializeToString())
    run(exports / "signed", "--data", path, "--out", out := tmp_path / "out.csv")
    assert [float(row["years"]) for row in csv.DictReader(out.read_text().splitlines())] == list(range(0, 80, 2))
    assert "already exists" in run(exports / "signed", "--data", path, "--out", out)
    path.write_bytes(path.read_bytes()[:-9])
    assert "Error" in run(exports / "signed", "--data", path)


def test_the_command_line_feeds_numbers_by_row_or_by_column(exports, tmp_path):
    (table := tmp_path / "rows.csv").write_text("a,b\n1,10\n2,20\n")
    assert values(exports / "signed", "-s", "pair", "-d", table) == {"sum": [11, 22]}
    run(exports / "signed", "y", "-s", "fixed", "-f", f"x={table}", "-f", "gain=1", "-o", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [[31, 42], [62, 84]]


def test_the_command_line_prepares_pictures_as_an_upload_is(tmp_path):
    front, expected = FrontEnd(gw.GraphWidget(CLASSIFIER)), []
    for number in range(3):
        pixels = np.random.default_rng(number).integers(0, 256, (20, 30 + number, 3), np.uint8)
        Image.fromarray(pixels).save(path := tmp_path / f"{number}.png")
        front.run("probabilities", texts={"images:0": front.upload(path.name, path.read_bytes()) + "|-1..1|inverted"})
        expected += front.widget.results["probabilities:0"].tolist()
    options = ["-d", tmp_path / "*.png", "-f", "keep_prob=1", "--scale", "-1..1", "--invert", "-b", 2]
    run(CLASSIFIER, "probabilities:0", *options, "-o", tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert (header[:2], rows[2][0]) == (["file", "probabilities:0[0]"], str(tmp_path / "2.png"))
    np.testing.assert_allclose([list(map(float, row[1:])) for row in rows], expected, rtol=1e-4, atol=1e-7)


def test_the_run_tab_runs_a_signature_from_a_form(graph):
    front = FrontEnd(gw.GraphWidget(graph))
    first = front.ask("signatures")["signatures"][0]
    plan = front.plan(first["first_output"], signature=first["key"])
    (field,) = plan["fields"]
    assert (plan["output_keys"], field["key"]) == (list(SCORED), "examples")
    rows = [(each["name"], each["type"], each["required"]) for each in field["features"]]
    assert rows == [("age", "float32", True), ("city", "string", False), ("visits", "int64 list", False)]
    assert front.ask("endpoint", group="inputs", name=field["name"])["features"] == field["features"]
    front.run(plan["fetch"], signature=first["key"], texts={field["name"]: '{"age": "4", "visits": ["1", "2"]}'})
    assert [front.widget.results[name].item() for name in plan["outputs"]] == [-1, 3, 8]
