"""Random numbers, with TensorFlow's distributions but not its streams."""

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import Value, Writer

_REDRAWS = 7  # which leaves one number in 10**10 to be clipped


@rule("RandomUniform")
def uniform(w: Writer, shape: Value, *, dtype: str, seed: int, seed2: int) -> Value:
    return w.random("RandomUniformLike", w.filled(w.vector(shape), 0, dtype), [seed, seed2])


@rule("RandomStandardNormal")
def normal(w: Writer, shape: Value, *, dtype: str, seed: int, seed2: int) -> Value:
    return w.random("RandomNormalLike", w.filled(w.vector(shape), 0, dtype), [seed, seed2])


@rule("TruncatedNormal")
def truncated_normal(w: Writer, shape: Value, *, dtype: str, seed: int, seed2: int) -> Value:
    draws = normal(w, w.Concat([_REDRAWS + 1], w.vector(shape), axis=0), dtype=dtype, seed=seed, seed2=seed2)
    x = w.Gather(draws, _REDRAWS)
    for at in range(_REDRAWS):
        x = w.Where(w.Less(w.Abs(x), 2), x, w.Gather(draws, at))
    return w.Clip(x, -2, 2)


@rule("RandomUniformInt")
def uniform_int(w: Writer, shape: Value, low: Value, high: Value, *, seed: int, seed2: int) -> Value:
    fraction = uniform(w, shape, dtype="float64", seed=seed, seed2=seed2)
    span = w.cast(w.Sub(w.int64(high), w.int64(low)), "float64")
    return w.cast(w.Add(w.int64(w.Mul(fraction, span)), w.int64(low)), low.dtype)


@rule("Multinomial")
def multinomial(w: Writer, logits: Value, count: Value, *, seed: int, seed2: int, output_dtype: str) -> Value:
    """The largest logit after adding Gumbel noise. ONNX's own op needs a constant count."""
    shape = w.Concat(w.Shape(logits, end=1), w.vector(count), w.Shape(logits, start=1), axis=0)
    noise = w.Log(w.Neg(w.Log(uniform(w, shape, dtype="float64", seed=seed, seed2=seed2))))
    scores = w.cast(w.Sub(w.Unsqueeze(w.cast(logits, "float64"), [1]), noise), "float32")
    return w.cast(w.ArgMax(scores, axis=2, keepdims=0), output_dtype)
