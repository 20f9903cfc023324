"""Small Keras models, each as the shapes of its inputs and a function from them to its outputs.

`L` is the library's layers, `K` the library, and `F` its functions: `keras.ops`, or `tf` for Keras 2.
"""

import numpy as np

ROWS, STEPS, IMAGES, VOLUMES = [(4,)], [(5, 3)], [(7, 6, 4)], [(4, 5, 4, 2)]
IDS = [("ids", 6)]
"""Whole numbers below 5, with zeros at the ends and inside."""
BY_RANK = {1: STEPS, 2: IMAGES, 3: VOLUMES}


def one(shapes, name, *args, only=None, **options):
    label = "-".join([name, *map(str, args), *(f"{key}={value}" for key, value in options.items())]).replace(" ", "")
    return label, shapes, lambda L, K, F, *x: getattr(L, name)(*args, **options)(x[0] if len(x) == 1 else list(x)), only


def model(label, shapes, build, only=None):
    return label, shapes, build, only


def _windows():
    for rank, shapes in BY_RANK.items():
        for options in [
            {},
            {"padding": "same", "strides": 2, "use_bias": False},
            {"dilation_rate": 2, "padding": "same"},
        ]:
            yield one(shapes, f"Conv{rank}D", 2, 2, activation="tanh", **options)
            if "dilation_rate" not in options:
                yield one(shapes, f"Conv{rank}DTranspose", 2, 3, **options)
            if rank < 3:
                yield one(shapes, f"SeparableConv{rank}D", 3, 2, depth_multiplier=2, **options)
                yield one(shapes, f"DepthwiseConv{rank}D", 2, depth_multiplier=2, **options)
        for kind in ("Max", "Average"):
            yield one(shapes, f"{kind}Pooling{rank}D", 2)
            yield one(shapes, f"{kind}Pooling{rank}D", 3, strides=2, padding="same")
            yield one(shapes, f"Global{kind}Pooling{rank}D", keepdims=kind == "Max")
        yield one(shapes, f"ZeroPadding{rank}D", 1)
        yield one(shapes, f"Cropping{rank}D", 1)
        yield one(shapes, f"UpSampling{rank}D", 2)
        yield one(shapes, f"SpatialDropout{rank}D", 0.5)
        yield one([(3, *shapes[0])], f"ConvLSTM{rank}D", 2, 2, padding="same", return_sequences=rank == 2)
    yield one(STEPS, "Conv1D", 2, 3, padding="causal", dilation_rate=2)
    yield one(IMAGES, "Conv2D", 4, (3, 2), groups=2)
    yield one(IMAGES, "Conv2D", 2, 3, data_format="channels_first", only=3)
    yield one(IMAGES, "Conv2DTranspose", 2, 3, strides=2, output_padding=1, only=2)
    yield one(STEPS, "LocallyConnected1D", 2, 2, strides=2, activation="relu", only=2)
    yield one(IMAGES, "LocallyConnected2D", 2, (3, 2), strides=(2, 1), only=2)
    yield one(IMAGES, "GlobalMaxPooling2D", data_format="channels_first")
    yield one(IMAGES, "ZeroPadding2D", ((1, 0), (2, 1)), data_format="channels_first")
    yield one(IMAGES, "Cropping2D", ((1, 0), (2, 1)))
    yield one(IMAGES, "UpSampling2D", (2, 3), interpolation="bilinear")


def _recurrent():
    for kind in ("SimpleRNN", "GRU", "LSTM"):
        yield one(STEPS, kind, 2, return_state=True, return_sequences=True)
        yield one([(None, 3)], kind, 2, go_backwards=True, use_bias=False)
        for backwards in (False, True):
            yield model(
                f"masked-{kind}-{backwards}",
                IDS,
                lambda L, K, F, x, kind=kind, backwards=backwards: getattr(L, kind)(
                    2, return_sequences=True, return_state=True, go_backwards=backwards
                )(L.Embedding(5, 3, mask_zero=True)(x)),
            )
    yield one(STEPS, "GRU", 2, reset_after=False, recurrent_activation="hard_sigmoid")
    for mode in ("concat", "sum", "mul", "ave", None):
        yield model(
            f"bidirectional-{mode}",
            IDS,
            lambda L, K, F, x, mode=mode: L.Bidirectional(L.LSTM(2, return_sequences=mode != "sum"), merge_mode=mode)(
                L.Embedding(5, 3, mask_zero=True)(x)
            ),
        )
    yield model("bidirectional-states", STEPS, lambda L, K, F, x: L.Bidirectional(L.GRU(2, return_state=True))(x))
    yield model("given-state", [(5, 3), (2,), (2,)], lambda L, K, F, x, h, c: L.LSTM(2)(x, initial_state=[h, c]))
    yield model(
        "sequence-to-sequence",
        [(5, 3), (4, 2)],
        lambda L, K, F, x, y: L.LSTM(2, return_sequences=True)(y, initial_state=L.LSTM(2, return_state=True)(x)[1:]),
    )
    yield model("cells", STEPS, lambda L, K, F, x: L.RNN([L.GRUCell(2), L.LSTMCell(3), L.SimpleRNNCell(2)])(x))
    yield model("cell", STEPS, lambda L, K, F, x: L.RNN(L.LSTMCell(2), return_sequences=True)(x))
    yield model("masking", IDS, lambda L, K, F, x: L.GRU(2)(L.Masking()(L.Reshape((6, 1))(F.cast(x, "float32")))))
    yield model("masked-mean", IDS, lambda L, K, F, x: L.GlobalAveragePooling1D()(L.Embedding(5, 3, mask_zero=True)(x)))


def _attention():
    pair = [(5, 3), (4, 3)]
    yield one(pair, "Attention", use_scale=True)
    yield one(pair, "Attention", score_mode="concat")
    yield one(pair, "AdditiveAttention")
    yield model(
        "causal", STEPS, lambda L, K, F, x: L.Attention()([x, x], use_causal_mask=True, return_attention_scores=True)
    )
    yield model(
        "heads", pair, lambda L, K, F, x, y: L.MultiHeadAttention(2, 4, value_dim=3)(x, y, return_attention_scores=True)
    )
    yield model(
        "heads-causal", STEPS, lambda L, K, F, x: L.MultiHeadAttention(2, 4, use_bias=False)(x, x, use_causal_mask=True)
    )
    yield model(
        "heads-keywords", STEPS, lambda L, K, F, x: L.MultiHeadAttention(2, 4, output_shape=5)(query=x, value=x, key=x)
    )
    yield model("heads-images", IMAGES, lambda L, K, F, x: L.MultiHeadAttention(2, 2, attention_axes=(1, 2))(x, x))
    yield model(
        "heads-masked", IDS, lambda L, K, F, x: L.MultiHeadAttention(2, 2)(y := L.Embedding(5, 3, mask_zero=True)(x), y)
    )
    yield model(
        "heads-dropout",
        IDS,
        lambda L, K, F, x: L.MultiHeadAttention(2, 2, dropout=0.1)(y := L.Embedding(5, 3, mask_zero=True)(x), y),
    )
    yield model(
        "attention-masked", IDS, lambda L, K, F, x: L.Attention()([y := L.Embedding(5, 3, mask_zero=True)(x), y])
    )
    yield model("grouped", pair, lambda L, K, F, x, y: L.GroupQueryAttention(3, 4, 2)(x, y), only=3)


def _pointwise():
    names = "relu elu selu tanh sigmoid softplus softsign exponential softmax linear gelu swish hard_sigmoid mish"
    newer = "relu6 log_softmax leaky_relu hard_silu celu hard_tanh hard_shrink soft_shrink tanh_shrink log_sigmoid"
    newer += " squareplus"
    for only, listed in ((None, names), (3, newer)):
        yield model(
            f"activations-{only}",
            STEPS,
            lambda L, K, F, x, listed=listed: [L.Activation(name)(x) for name in listed.split()],
            only,
        )
    yield one(STEPS, "ReLU", max_value=0.8, negative_slope=0.1, threshold=0.2)
    yield one(STEPS, "ReLU", 6.0)
    yield one(STEPS, "LeakyReLU", 0.1)
    yield one(STEPS, "ELU", 0.5)
    yield one(STEPS, "ThresholdedReLU", 0.3, only=2)
    yield one(IMAGES, "PReLU", shared_axes=[1, 2])
    yield one(STEPS, "Softmax", axis=1)
    yield one(STEPS, "Dense", 2, activation="relu")
    yield model("activation-layer", ROWS, lambda L, K, F, x: L.Dense(2, activation=L.LeakyReLU(0.1))(x))
    yield one(STEPS, "EinsumDense", "abc,cde->abde", (5, 2, 3), bias_axes="de")
    yield one(STEPS, "EinsumDense", "...c,cd->...d", 2, bias_axes="d")
    for kind in ("Dropout", "GaussianNoise", "GaussianDropout", "AlphaDropout"):
        yield one(ROWS, kind, 0.5)
    yield one(ROWS, "ActivityRegularization", 0.1)
    yield one(ROWS, "Identity")
    yield one(IMAGES, "BatchNormalization")
    yield one(IMAGES, "BatchNormalization", axis=1, scale=False)
    yield one(ROWS, "BatchNormalization", center=False)
    yield one(STEPS, "LayerNormalization", axis=[1, 2])
    yield one(STEPS, "LayerNormalization", center=False)
    yield one(STEPS, "RMSNormalization", only=3)
    yield one(IMAGES, "GroupNormalization", 2)
    yield one(STEPS, "UnitNormalization", axis=1)
    yield one(STEPS, "Normalization", mean=[1, 2, 3], variance=[4, 5, 6])
    yield one(STEPS, "Normalization", axis=None, mean=1.0, variance=3.0, invert=True)
    yield one(IMAGES, "Flatten")
    yield one(IMAGES, "Flatten", data_format="channels_first")
    yield one([(None, 4)], "Reshape", (-1, 2))
    yield one(STEPS, "Permute", (2, 1))
    yield one(ROWS, "RepeatVector", 3)
    for kind in ("Add", "Multiply", "Average", "Maximum", "Minimum"):
        yield one([(5, 3), (5, 3), (3,)], kind)
    yield one(STEPS * 2, "Subtract")
    yield one([(5, 3), (2, 3)], "Concatenate", axis=1)
    yield one([(5, 3), (2, 3)], "Dot", 2, normalize=True)
    yield one([(5, 3), (2, 5)], "Dot", (1, 2))
    yield one(ROWS * 2, "Dot", 1)


def _inner(L, K, frozen=False):
    x = K.Input((4,))
    y = L.BatchNormalization(trainable=not frozen)(L.Dense(4, trainable=not frozen)(x))
    return K.Model(x, L.Dense(4)(L.BatchNormalization()(y)))


def _wiring():
    yield model("shared", ROWS * 2, lambda L, K, F, x, y: [(same := L.Dense(4))(x), same(same(y))])
    yield model("nested", ROWS, lambda L, K, F, x: L.Dense(2)(_inner(L, K)(x)))
    yield model("nested-frozen", ROWS, lambda L, K, F, x: _inner(L, K, frozen=True)(x))
    yield model(
        "nested-shared",
        ROWS * 2,
        lambda L, K, F, x, y: [L.Subtract()([(same := _inner(L, K))(x), same(y)]), same(same(x))],
    )
    yield model("nested-sequential", ROWS, lambda L, K, F, x: K.Sequential([L.Dense(4), _inner(L, K), L.Dense(2)])(x))
    yield model("named-outputs", ROWS, lambda L, K, F, x: {"z": L.Dense(1)(x), "a": L.Dense(2)(x)})
    yield model("each-step", [(3, 5, 4, 2)], lambda L, K, F, x: L.TimeDistributed(L.Conv2D(2, 2))(x))
    yield model("each-step-model", [(None, 4)], lambda L, K, F, x: L.TimeDistributed(_inner(L, K))(x))
    yield model("each-step-rnn", [(2, 5, 3)], lambda L, K, F, x: L.TimeDistributed(L.Bidirectional(L.GRU(2)))(x))


def _same_in_both(L, K, F, x):
    y = x * x + 0.5
    return [
        *(x + 1, 2 - x, x * y, x / y, 1 / y, -x, y**2),
        *(abs(x), x // 0.3, x % 0.3, x > 0, x[:, 0], x[:, :, ::-1], x[:, 1:-1, None]),
        *(
            F.exp(x),
            F.sqrt(y),
            F.square(x),
            F.sin(x),
            F.tanh(x),
            F.sigmoid(x),
            F.floor(x),
            F.sign(x),
            F.maximum(x, 0.1),
        ),
        *(F.cast(x * 3, "int32"), F.reshape(x, (-1, 3, 5))),
        *(F.expand_dims(x, -1), F.squeeze(x[:, :1], 1), F.stack([x, y], 1)),
        *(F.transpose(x, (0, 2, 1)), F.tile(x, [1, 2, 1])),
        *(F.where(x > 0, x, y), F.argmax(x, axis=-1), F.cumsum(x, axis=1)),
        *(F.matmul(x, F.transpose(y, (0, 2, 1))), F.pad(x, [[0, 0], [1, 2], [0, 1]])),
        *(F.split(x, 3, axis=2)[1], F.unstack(x, axis=1)[2]),
        *(F.one_hot(F.cast(y, "int32"), 4), F.zeros_like(x), F.nn.relu(x)),
        *(F.nn.softmax(x, axis=1), F.nn.gelu(x), F.nn.leaky_relu(x)),
        x * np.array([1, 2, 3], "float32"),
    ]


def _keras_ops(L, K, F, x):
    return [
        *(F.mean(x, axis=1), F.sum(x, axis=(1, 2), keepdims=True)),
        *(F.max(x, axis=-1), F.std(x, axis=1), F.any(x > 1, axis=1)),
        *(F.concatenate([x, x], axis=-1), F.clip(x, -0.5, 0.5), F.swapaxes(x, 1, 2)),
        *(F.flip(x, 1), F.log2(x * x + 1), F.round(x, 1)),
        *(F.take(x, np.array([2, 0]), axis=1), F.split(x, [1, 3], axis=1)[2]),
        *(F.einsum("abc,adc->abd", x, x), F.elu(x, 0.5)),
        *(F.cast(x, "int32") * 0.5, x[..., 1]),
    ]


def _tensorflow_functions(L, K, tf, x):
    return [
        *(tf.reduce_mean(x, axis=1), tf.reduce_sum(x, [1, 2], keepdims=True)),
        *(tf.math.reduce_std(x, 1), tf.concat([x, x], -1)),
        *(tf.clip_by_value(x, -0.5, 0.5), tf.reverse(x, [1]), tf.gather(x, [2, 0], axis=1), tf.split(x, [1, 4], 1)[1]),
        *(tf.reshape(x, [tf.shape(x)[0], -1]), tf.math.l2_normalize(x, -1)),
        *(tf.matmul(x, x, transpose_b=True), tf.add_n([x, x])),
        tf.image.resize(x[:, :, :, None], (7, 4)),
        *(tf.pad(x, [[0, 0], [1, 1], [0, 0]], "REFLECT"), x[:, : tf.shape(x)[2]]),
    ]


CASES = [
    *_windows(),
    *_recurrent(),
    *_attention(),
    *_pointwise(),
    *_wiring(),
    model("functions", STEPS, _same_in_both),
    model("keras-ops", STEPS, _keras_ops, only=3),
    model("tensorflow-functions", STEPS, _tensorflow_functions, only=2),
]
