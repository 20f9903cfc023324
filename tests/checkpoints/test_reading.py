"""Checkpoints read as TensorFlow reads them, and damaged ones never give a wrong value."""

import random
import struct
from contextlib import suppress

import cramjam
import numpy as np
import pytest
import tensorflow as tf

from graphwidget.errors import GraphError
from graphwidget.formats.checkpoint import checkpoint_prefix, open_checkpoint
from graphwidget.formats.checkpoint.encoding import checksum, read_varints, varints
from graphwidget.formats.checkpoint.table import Table, encode_table
from graphwidget.model.weights import Region
from tests.checkpoints.samples import V1_DTYPES, V2_DTYPES, assert_same, restored, sample_values, whole, write
from tests.data import CORPUS, DATA, needs_data

both_versions = pytest.mark.parametrize("legacy", [False, True], ids=["V2", "V1"])
GRID = np.arange(9000 * 4, dtype=np.float32).reshape(9000, 4)
# The offsets take one, two and three bytes in a slice's key.
GRID_SLICES = [
    ("grid", "9000 4 0,64:-", GRID[:64]),
    ("grid", "9000 4 64,8200:0,1", GRID[64:8264, :1]),
    ("grid", "9000 4 64,8200:1,3", GRID[64:8264, 1:]),
    ("grid", "9000 4 8264,736:-", GRID[8264:]),
]


def refusal(weights, key):
    with pytest.raises(GraphError) as caught:
        weights.read(key)
    assert not isinstance(caught.value, KeyError)
    return str(caught.value)


@both_versions
def test_every_dtype_reads_back(tmp_path, legacy):
    values = sample_values(V1_DTYPES if legacy else V2_DTYPES)
    weights = open_checkpoint(write(tmp_path / "model [1] 模型", whole(values), legacy))
    assert set(weights.entries) == set(values)
    for key, value in values.items():
        assert_same(weights.read(key), value)
        assert weights.read(key).flags.writeable


@both_versions
def test_quantized_values_are_plain_integers(tmp_path, legacy):
    value = tf.bitcast(np.array([-3, 7], np.int8), tf.qint8)
    weights = open_checkpoint(write(tmp_path / "model", [("q", "", value)], legacy))
    assert weights.entries["q"].dtype == "qint8"
    assert_same(weights.read("q"), np.array([-3, 7], np.int8))


@both_versions
def test_slices_read_whole_and_by_any_region(tmp_path, legacy):
    weights = open_checkpoint(write(tmp_path / "model", GRID_SLICES, legacy))
    assert list(weights.entries) == ["grid"]
    assert_same(weights.read("grid"), GRID)
    rng = random.Random(0)
    for _ in range(20):
        (top, bottom), (left, right) = (sorted(rng.choices(range(size + 1), k=2)) for size in GRID.shape)
        region = Region((top, left), (bottom - top, right - left))
        assert_same(weights.read("grid", region), GRID[top:bottom, left:right])
    with pytest.raises(GraphError, match="no part"):
        weights.read("grid", Region((8999, 0), (2, 4)))


@both_versions
def test_a_missing_slice_spoils_only_the_regions_that_need_it(tmp_path, legacy):
    weights = open_checkpoint(write(tmp_path / "model", GRID_SLICES[:1], legacy))
    assert "256 of the 36,000" in refusal(weights, "grid")
    assert_same(weights.read("grid", Region((0, 0), (64, 4))), GRID[:64])


def test_v1_shards_are_one_checkpoint(tmp_path):
    shards = [write(tmp_path / f"model-0000{n}-of-00002", GRID_SLICES[n::2], legacy=True) for n in range(2)]
    for name in (*shards, tmp_path / "model", tmp_path / "model-?????-of-00002"):
        assert checkpoint_prefix(name) == tmp_path / "model"
    assert_same(open_checkpoint(tmp_path / "model").read("grid"), GRID)


def test_any_file_of_a_checkpoint_names_it(tmp_path):
    prefix = write(tmp_path / "model.ckpt-1.5", [("a", "", 1.0)])
    assert {checkpoint_prefix(path) for path in (prefix, *tmp_path.iterdir())} == {prefix}
    for name in ("notes.txt", "train-00000-of-00001"):
        (tmp_path / name).write_text("no checkpoint")
        assert checkpoint_prefix(tmp_path / name) is None
    assert checkpoint_prefix(tmp_path) is None
    assert checkpoint_prefix(tmp_path / "absent.index") is None


def test_a_data_file_without_its_index_says_so(tmp_path):
    write(tmp_path / "model", [("a", "", 1.0)])
    (tmp_path / "model.index").unlink()
    with pytest.raises(GraphError, match=r"model\.index is missing"):
        open_checkpoint(checkpoint_prefix(tmp_path / "model.data-00000-of-00001"))


def test_data_files_fail_key_by_key(tmp_path):
    prefix = write(tmp_path / "model", [("a", "", np.ones(2)), ("b", "", np.ones(100))])
    data = tmp_path / "model.data-00000-of-00001"
    data.write_bytes(data.read_bytes()[:100])
    weights = open_checkpoint(prefix)
    assert weights.fault("a") is None
    assert_same(weights.read("a"), np.ones(2))
    assert "too short" in refusal(weights, "b")
    assert weights.fault("b") == refusal(weights, "b")

    data.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 816\n")
    assert all("git lfs pull" in refusal(each, key) for key in "ab" for each in (weights, open_checkpoint(prefix)))
    data.unlink()
    assert "is missing" in refusal(open_checkpoint(prefix), "a")
    with pytest.raises(KeyError):
        weights.read("c")


def test_values_are_read_after_the_working_directory_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights = open_checkpoint(write(tmp_path / "model", [("a", "", 1.0)]).relative_to(tmp_path))
    monkeypatch.chdir(tmp_path.parent)
    assert weights.read("a") == 1


def test_a_variant_is_listed_but_refused(tmp_path):
    state = tf.raw_ops.TensorListFromTensor(tensor=[1.0], element_shape=tf.constant([], tf.int32))
    assert "variant" in refusal(open_checkpoint(write(tmp_path / "model", [("state", "", state)])), "state")


def compress_table(path):
    """Rewrites a table of one data block with that block in snappy."""
    content = path.read_bytes()
    (_, _, index_offset, index_size), _ = read_varints(content[-48:], 0, 4)
    index = content[index_offset : index_offset + index_size]
    (_, key_size, _), start = read_varints(index, 0, 3)
    (_, size), _ = read_varints(index, start + key_size, 2)
    block = bytes(cramjam.snappy.compress_raw(content[:size]))
    handle = varints(0, len(block))
    index = varints(0, key_size, len(handle)) + index[start : start + key_size] + handle + struct.pack("<II", 0, 1)
    table = (
        block + struct.pack("<BI", 1, checksum(block, b"\1")) + index + struct.pack("<BI", 0, checksum(index, b"\0"))
    )
    path.write_bytes(table + varints(0, 0, len(block) + 5, len(index)).ljust(40, b"\0") + content[-8:])


def test_a_compressed_index_reads_as_in_tensorflow(tmp_path):
    prefix = write(tmp_path / "model", [(f"layer_{n}/kernel", "", np.full(3, n)) for n in range(30)])
    compress_table(tmp_path / "model.index")
    assert_same(open_checkpoint(prefix).read("layer_7/kernel"), restored(prefix, "layer_7/kernel", tf.int64))


def damaged(content, rng):
    if rng.random() < 0.25:
        return content[: rng.randrange(len(content))]
    position = rng.randrange(len(content))
    return content[:position] + bytes([content[position] ^ rng.randrange(1, 256)]) + content[position + 1 :]


def small_checkpoint(folder, legacy):
    values = sample_values(["int32", "complex64"])
    parts = [("grid", "4 4 0,1:-", GRID[:1]), ("grid", "4 4 1,3:-", GRID[1:4])]
    return write(folder / "model", whole(values) + parts, legacy), values | {"grid": GRID[:4]}


def readable_values(prefix):
    values = {}
    with suppress(GraphError):
        weights = open_checkpoint(prefix)
        for key in weights.entries:
            try:
                values[key] = weights.read(key)
            except GraphError as error:
                assert not isinstance(error, KeyError)
    return values


@both_versions
def test_cut_or_flipped_bytes_never_give_a_wrong_value(tmp_path, legacy):
    prefix, values = small_checkpoint(tmp_path, legacy)
    rng, refused = random.Random(1), 0
    for path in sorted(tmp_path.iterdir()):
        content = path.read_bytes()
        for _ in range(300):
            path.write_bytes(damaged(content, rng))
            read = readable_values(prefix)
            refused += len(read) < len(values)
            for key, value in read.items():
                assert_same(value, values[key])
        path.write_bytes(content)
    assert refused > 250


@both_versions
def test_nonsense_under_a_right_checksum_gives_only_graph_errors(tmp_path, legacy):
    prefix, values = small_checkpoint(tmp_path, legacy)
    path = prefix if legacy else tmp_path / "model.index"
    items, rng, refused = dict(Table(path).items()), random.Random(2), 0
    for _ in range(600):
        key = rng.choice(list(items))
        path.write_bytes(encode_table(items | {key: damaged(items[key], rng)}))
        refused += len(readable_values(prefix)) < len(values)
    assert refused > 100


def real_checkpoints():
    prefixes = [path.with_suffix("") for path in sorted(DATA.rglob("*.index"))]
    return [*prefixes, CORPUS / "mnist-cnn-v1/cnn_simple.ckpt-4", CORPUS / "session-bundle-v1/export-00000-of-00001"]


@needs_data
@pytest.mark.parametrize("prefix", real_checkpoints(), ids=lambda path: str(path.relative_to(DATA)))
def test_real_checkpoints_read_as_in_tensorflow(prefix):
    weights, reader = open_checkpoint(checkpoint_prefix(prefix)), tf.compat.v1.train.NewCheckpointReader(str(prefix))
    dtypes = reader.get_variable_to_dtype_map()
    listed = {key: (dtypes[key].name, tuple(shape)) for key, shape in reader.get_variable_to_shape_map().items()}
    assert {key: (stored.dtype, stored.shape) for key, stored in weights.entries.items()} == listed
    for key, dtype in dtypes.items():
        try:
            expected = np.asarray(reader.get_tensor(key), object if dtype == tf.string else None)
        except tf.errors.OpError:
            assert "is missing" in refusal(weights, key)
        else:
            assert_same(weights.read(key), expected)
