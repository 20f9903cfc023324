"""Convolution, pooling and the other ops that slide a window."""

import numpy as np
import pytest
import tensorflow as tf

from graphwidget.ops.neural import correlation
from tests.ops.neural_cases import (
    check_channels_first,
    combinations,
    first,
    flags,
    inferred,
    integers,
    normal,
    ours,
    theirs,
)
from tests.ops.oracle import assert_same, case, check, matches_tensorflow, refused

IMAGES, VOLUMES, EMPTY = normal(2, 5, 6, 4), normal(2, 4, 5, 3, 2), normal(0, 5, 6, 4)
FILTERS, CUBES = normal(3, 2, 4, 3), normal(2, 3, 1, 2, 3)
SAME, SAME_3D = {"strides": [1, 1, 1, 1], "padding": "SAME"}, {"strides": [1] * 5, "padding": "SAME"}
SIZE, STEP = [1, 3, 2, 1], [1, 2, 2, 1]
POOL = {"ksize": SIZE, "strides": STEP, "padding": "SAME"}
POOL_3D = {"ksize": [1, 2, 2, 2, 1], "strides": [1] * 5, "padding": "SAME"}
NEAR_TIES = np.round(VOLUMES) + VOLUMES * 1e-6
POOLED, TIED = normal(2, 3, 3, 4), integers(2, 5, 6, 4, high=2, dtype=np.float32)
PEAKS = tf.nn.max_pool2d(TIED, SIZE, STEP, "SAME").numpy()
PADDED_POOL = POOL | {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 0, 0]}
DILATIONS = combinations(strides=[STEP], rates=[[1, 1, 1, 1], [1, 2, 1, 1]], padding=["SAME", "VALID"])
MIRRORED = [[0, 0], [2, 1], [0, 3], [0, 0]]

CASES = [
    *[case("FusedPadConv2D", IMAGES[:1], MIRRORED, FILTERS, mode=mode, **SAME) for mode in ("REFLECT", "SYMMETRIC")],
    *[
        case("FusedResizeAndPadConv2D", IMAGES[:1], [8, 9], MIRRORED, FILTERS, mode="REFLECT", strides=STEP, **attrs)
        for attrs in combinations(resize_align_corners=[False, True], padding=["SAME", "VALID"])
    ],
    case("MaxPoolWithArgmax", IMAGES, ksize=SIZE, strides=STEP, padding="VALID"),
    *[case("Conv2D", IMAGES.astype(dtype), FILTERS.astype(dtype), **SAME) for dtype in ("float16", "float64", "int32")],
    case("Conv2D", EMPTY, FILTERS, **SAME),
    case("Conv2D", IMAGES, normal(3, 3, 2, 6), use_cudnn_on_gpu=False, **SAME),
    case("Conv2D", IMAGES, normal(1, 1, 4, 6), **SAME),
    refused("Conv2D", IMAGES, normal(3, 3, 3, 6), **SAME),
    refused("Conv2D", IMAGES[0], FILTERS, **SAME),
    refused("Conv2D", IMAGES, normal(9, 9, 4, 1), strides=[1, 1, 1, 1], padding="VALID"),
    refused("Conv2D", IMAGES, FILTERS, strides=[2, 1, 1, 1], padding="SAME"),
    case("Conv2DBackpropInput", [5, 6], FILTERS, normal(2, 5, 6, 3), **SAME),
    case("Conv2DBackpropInput", [0, 5, 6, 4], FILTERS, normal(0, 5, 6, 3), **SAME),
    case("Conv2DBackpropFilter", EMPTY, [3, 2, 4, 3], normal(0, 5, 6, 3), **SAME),
    refused("Conv2DBackpropInput", [2, 9, 6, 4], FILTERS, normal(2, 5, 6, 3), **SAME),
    *[
        case(name, VOLUMES, CUBES, normal(2, *size, 3), **SAME_3D | {"padding": padding})
        for name in ("Conv3DBackpropInput", "Conv3DBackpropFilter")
        for padding, size in (("SAME", (4, 5, 3)), ("VALID", (3, 3, 3)))
    ],
    *[
        case(name, IMAGES, normal(2, 3, 4), normal(2, 2, 2, 4), **DILATIONS[1])
        for name in ("Dilation2DBackpropInput", "Dilation2DBackpropFilter")
    ],
    case("FusedPadConv2D", IMAGES[:1], MIRRORED, FILTERS, mode="REFLECT", strides=STEP, padding="VALID"),
    case("FusedResizeAndPadConv2D", IMAGES[:1], [8, 9], MIRRORED, FILTERS, mode="SYMMETRIC", **SAME),
    refused("MaxPoolV2", integers(1, 1, 5, 5, 4), SIZE, STEP, padding="SAME", data_format="NCHW_VECT_C"),
    case("DepthwiseConv2dNative", EMPTY, FILTERS, **SAME),
    refused("DepthwiseConv2dNative", IMAGES, normal(3, 3, 2, 1), **SAME),
    *[case(name, images, **POOL) for name in ("MaxPool", "AvgPool") for images in (EMPTY, IMAGES.astype(np.float16))],
    case("MaxPool", integers(2, 5, 6, 4, low=-9, high=0), **POOL),
    case("MaxPool", IMAGES, **PADDED_POOL),
    case("MaxPool", IMAGES.astype(float), ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
    refused("MaxPool", IMAGES, **POOL | {"ksize": [2, 1, 1, 1]}),
    refused("MaxPool", integers(1, 1, 5, 5, 4), data_format="NCHW_VECT_C", **POOL),
    case("MaxPoolV2", IMAGES, SIZE, STEP, padding="VALID"),
    case("MaxPoolGrad", TIED, POOLED, POOLED, **POOL),
    case("MaxPoolGrad", IMAGES, POOLED, POOLED, **PADDED_POOL),
    case("MaxPoolGradV2", IMAGES, POOLED, POOLED, SIZE, STEP, padding="SAME"),
    case("MaxPoolGradGrad", TIED, PEAKS, IMAGES, **POOL),
    case("MaxPoolGradGradV2", TIED, PEAKS, IMAGES, SIZE, STEP, padding="SAME"),
    case("MaxPool3DGrad", NEAR_TIES, *[tf.nn.max_pool3d(NEAR_TIES, 2, 1, "SAME").numpy()] * 2, **POOL_3D),
    case("MaxPool3DGradGrad", VOLUMES, tf.nn.max_pool3d(VOLUMES, 2, 1, "SAME").numpy(), -VOLUMES, **POOL_3D),
    *[case("MaxPoolWithArgmax", TIED, **POOL, **attrs) for attrs in flags("include_batch_in_index")],
    *[
        case("MaxPoolGradWithArgmax", IMAGES[:1], POOLED[:1], integers(1, 3, 3, 4, dtype=np.int64), **POOL, **attrs)
        for attrs in flags("include_batch_in_index")
    ],
    case("MaxPoolGradWithArgmax", IMAGES, POOLED, integers(2, 3, 3, 4, dtype=np.int64), **POOL),
    *[case("Dilation2D", IMAGES, normal(2, 3, 4), **attrs) for attrs in DILATIONS],
    case("Dilation2D", integers(1, 4, 4, 2, low=-9), integers(3, 3, 2, low=-9), **DILATIONS[0]),
    *[
        case(f"Dilation2DBackprop{part}", images, normal(2, 3, 4).round(), POOLED, **DILATIONS[2])
        for part in ("Input", "Filter")
        for images in (IMAGES, TIED)
    ],
    *[case("ExtractImagePatches", IMAGES, ksizes=SIZE, **attrs) for attrs in DILATIONS],
    *[case("ExtractImagePatches", images, ksizes=SIZE, **DILATIONS[0]) for images in (EMPTY, integers(1, 4, 4, 1))],
    case("ExtractVolumePatches", VOLUMES, ksizes=[1, 2, 3, 2, 1], strides=[1, 2, 1, 2, 1], padding="SAME"),
]


def padded_cases(padding):
    """Each op under one kind of padding, at sizes where every kind is valid."""
    window = {"strides": [1, 1, 1, 1], "padding": padding}
    if padding == "EXPLICIT":
        window["explicit_paddings"] = [0, 0, 2, 0, 0, 1, 0, 0]
    size, pool = (3, 5) if padding == "VALID" else (5, 6), window | {"ksize": SIZE}
    peaks = tf.raw_ops.MaxPool(input=IMAGES, **pool).numpy()
    dense, depthwise, gradient = (normal(2, *size, channels) for channels in (3, 12, 4))
    yield case("Conv2D", IMAGES, FILTERS, use_cudnn_on_gpu=True, **window)
    yield case("Conv2DBackpropInput", list(IMAGES.shape), FILTERS, dense, **window)
    yield case("Conv2DBackpropFilter", IMAGES, FILTERS.shape, dense, **window)
    yield case("DepthwiseConv2dNative", IMAGES, FILTERS, **window)
    yield case("DepthwiseConv2dNativeBackpropInput", list(IMAGES.shape), FILTERS, depthwise, **window)
    yield case("DepthwiseConv2dNativeBackpropFilter", IMAGES, FILTERS.shape, depthwise, **window)
    yield case("MaxPool", IMAGES, **pool)
    yield case("MaxPoolGrad", IMAGES, peaks, gradient, **pool)
    if padding == "EXPLICIT":
        return
    yield case("AvgPool", IMAGES, **pool)
    yield case("AvgPoolGrad", list(IMAGES.shape), gradient, **pool)
    yield case("MaxPoolGradGrad", IMAGES, peaks, -IMAGES, **pool)
    yield case("MaxPoolV2", IMAGES, SIZE, [1, 1, 1, 1], padding=padding)
    yield case("MaxPoolGradV2", IMAGES, peaks, gradient, SIZE, [1, 1, 1, 1], padding=padding)
    yield case("MaxPoolGradGradV2", IMAGES, peaks, -IMAGES, SIZE, [1, 1, 1, 1], padding=padding)
    deep = {"strides": [1] * 5, "padding": padding}
    volumes, cubes, box = IMAGES[:, None], FILTERS[None], deep | {"ksize": [1, *SIZE]}
    yield case("Conv3D", volumes, cubes, **deep)
    yield case("Conv3DBackpropInputV2", list(volumes.shape), cubes, dense[:, None], **deep)
    yield case("Conv3DBackpropFilterV2", volumes, cubes.shape, dense[:, None], **deep)
    yield case("MaxPool3D", volumes, **box)
    yield case("MaxPool3DGrad", volumes, peaks[:, None], gradient[:, None], **box)
    yield case("MaxPool3DGradGrad", volumes, peaks[:, None], -volumes, **box)
    yield case("AvgPool3D", volumes, **box)
    yield case("AvgPool3DGrad", list(volumes.shape), gradient[:, None], **box)


def transposed(example):
    """The same case on channels-first data. Filters, and their sizes, keep their layout."""
    is_convolution = "Conv" in example.op
    inputs = [each if is_convolution and at == 1 else first(each) for at, each in enumerate(example.inputs)]
    return case(example.op, *inputs, **channels_first(example.attrs))


def channels_first(attrs):
    moved = {name: first(attrs[name]) for name in ("strides", "dilations", "ksize") if name in attrs}
    if "explicit_paddings" in attrs:
        moved["explicit_paddings"] = [0, 0, 0, 0, *attrs["explicit_paddings"][2:-2]]
    return attrs | moved | {"data_format": "NCDHW" if len(attrs.get("strides", ())) == 5 else "NCHW"}


PADDED_CASES = [example for padding in ("SAME", "VALID", "EXPLICIT") for example in padded_cases(padding)]
TRANSPOSED_CASES = [transposed(example) for example in PADDED_CASES]

test_op = matches_tensorflow(CASES + PADDED_CASES)


@pytest.mark.parametrize(("example", "other"), list(zip(PADDED_CASES, TRANSPOSED_CASES, strict=True)))
def test_channels_first_gives_the_transposed_result(example, other):
    [expected] = theirs(example)
    assert_same(ours(other)[0], expected if "Filter" in example.op else first(expected), 1e-3)


def convolve_by_taps(images, filters, strides, dilations, padding, explicit_paddings=None):
    """Convolution in a form that TensorFlow can differentiate on a CPU for any geometry: gaps become zero weights."""
    for axis, gap in enumerate(dilations[1:-1]):
        spacing = np.eye((filters.shape[axis] - 1) * gap + 1, dtype=np.float32)[:, ::gap]
        filters = tf.experimental.numpy.moveaxis(tf.tensordot(spacing, filters, [[1], [axis]]), 0, axis)
    if explicit_paddings:
        images, padding = tf.pad(images, np.reshape(explicit_paddings, (-1, 2))), "VALID"
    return (tf.nn.conv2d if len(strides) == 4 else tf.nn.conv3d)(images, filters, strides, padding)


def as_dense(filters, groups):
    """Grouped filters as the blocks on the diagonal of ordinary ones."""
    depth, outputs = filters.shape[-2:]
    mask = np.kron(np.eye(groups), np.ones((depth, outputs // groups))).astype(np.float32)
    return tf.concat([filters] * groups, -2) * mask


@pytest.mark.parametrize("seed", range(72))
def test_convolution_and_its_gradients_match_for_any_geometry(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(correlation, "BLOCK_ELEMENTS", 1)
    monkeypatch.setattr(correlation, "MIN_BLOCK_ROWS", int(random.choice([3, 20, 1000])))
    name = ["Conv2D", "DepthwiseConv2dNative", "Conv3D"][seed % 3]
    rank, depthwise = 3 if name == "Conv3D" else 2, name.startswith("Depthwise")
    size, gaps, steps = (random.integers(1, most, rank) for most in (5, 3, random.choice([2, 4])))
    groups, depth, share = random.integers(1, 4, 3).tolist()
    depth = 1 if depthwise else depth
    images = normal(2, *((size - 1) * gaps + random.integers(1, 6, rank)), groups * depth)
    filters = normal(*size, groups, share) if depthwise else normal(*size, depth, groups * share)
    padding = ["SAME", "VALID", "EXPLICIT"][random.integers(2 if rank == 3 else 3)]
    attrs = {"strides": [1, *steps.tolist(), 1], "dilations": [1, *gaps.tolist(), 1], "padding": padding}
    if padding == "EXPLICIT":
        attrs["explicit_paddings"] = [0, 0, *random.integers(0, 4, 4).tolist(), 0, 0]
    sources = [tf.constant(images), tf.constant(filters)]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        output = convolve_by_taps(sources[0], as_dense(tf.reshape(sources[1], [*size, depth, -1]), groups), **attrs)
    gradient = normal(*output.shape)
    input_gradient, filter_gradient = tape.gradient(output, sources, tf.constant(gradient))

    suffix = "V2" if rank == 3 else ""
    for move, settings in ((lambda same: same, attrs), (first, channels_first(attrs))):
        sizes, spread = move(list(images.shape)), move(gradient)
        checks = [
            (case(name, move(images), filters, **settings), move(output.numpy())),
            (case(f"{name}BackpropInput{suffix}", sizes, filters, spread, **settings), move(input_gradient.numpy())),
            (case(f"{name}BackpropFilter{suffix}", move(images), filters.shape, spread, **settings), filter_gradient),
        ]
        for example, expected in checks:
            assert_same(ours(example)[0], np.asarray(expected), 1e-3)
            assert inferred(example) == ([tuple(expected.shape)], filters.size * gradient[..., 0].size)


@pytest.mark.parametrize("name", ["Conv2DBackpropInputV2", "Conv2DBackpropFilterV2"])
def test_gradients_that_take_tensors_match_those_that_take_sizes(name):
    gradient = normal(2, 5, 6, 3)
    operands = (IMAGES.shape, FILTERS) if "Input" in name else (IMAGES, FILTERS.shape)
    [expected] = theirs(case(name.removesuffix("V2"), *operands, gradient, **SAME))
    assert_same(ours(case(name, IMAGES, FILTERS, gradient, **SAME))[0], expected)


@pytest.mark.parametrize("seed", range(32))
def test_pooling_and_its_gradient_match_for_any_geometry(seed):
    random = np.random.default_rng(seed)
    name = ["MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"][seed % 4]
    size, steps, spare = random.integers(1, 4, (3, 3 if name.endswith("3D") else 2))
    if name.endswith("3D"):
        steps = np.minimum(steps, size + 1)  # beyond this, see the test of wide strides
    images = normal(2, *(size + 2 * spare - random.integers(3)), 3)
    attrs = {"ksize": [1, *size.tolist(), 1], "strides": [1, *steps.tolist(), 1]}
    attrs["padding"] = ["SAME", "VALID"][random.integers(2)]
    forward = case(name, images, **attrs)
    [pooled] = theirs(forward)
    operands = [images, pooled] if name.startswith("Max") else [list(images.shape)]
    for example in (forward, case(f"{name}Grad", *operands, normal(*pooled.shape), **attrs)):
        check(example)
        check_channels_first(example, transposed(example))
    assert inferred(forward)[0] == [pooled.shape]


@pytest.mark.parametrize("name", ["MaxPool", "AvgPool"])
def test_wide_strides_start_at_the_edge_in_three_dimensions_as_in_two(name):
    """TensorFlow's plain CPU kernel for 3-D skips leading pixels here, against its own definition of SAME."""
    [flat] = theirs(case(name, IMAGES, ksize=[1] * 4, strides=[1, 3, 3, 1], padding="SAME"))
    [deep] = ours(case(f"{name}3D", IMAGES[:, None], ksize=[1] * 5, strides=[1, 1, 3, 3, 1], padding="SAME"))
    assert_same(deep[:, 0], flat)


def test_fused_convolution_of_a_batch_matches_the_ops_that_it_replaces():
    """TensorFlow's own fused kernel agrees with them only on the first image."""
    expected = tf.nn.conv2d(tf.pad(IMAGES, MIRRORED, "REFLECT"), FILTERS, **SAME).numpy()
    assert_same(ours(case("FusedPadConv2D", IMAGES, MIRRORED, FILTERS, mode="REFLECT", **SAME))[0], expected)
