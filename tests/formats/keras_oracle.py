"""Has Keras 3 or Keras 2 make a model and save it."""

import warnings

import numpy as np


def library(generation):
    import keras
    import tensorflow as tf
    import tf_keras

    return (keras.layers, keras, keras.ops) if generation == 3 else (tf_keras.layers, tf_keras, tf)


def randomized(model, random):
    """Fresh weights are mostly zeros and ones, which would hide a mix-up."""
    for weight in model.weights:
        if "float" in str(getattr(weight, "dtype", "")):
            low = 0.5 if "variance" in weight.name else -1
            weight.assign(random.uniform(low, 1, tuple(weight.shape)).astype("float32"))
    return model


def saved(model, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.save(str(path))
    return path


def flat(outputs):
    import tensorflow as tf

    return [np.asarray(each) for each in tf.nest.flatten(outputs)]
