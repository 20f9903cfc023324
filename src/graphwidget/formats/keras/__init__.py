"""Keras models of every generation, written out as TensorFlow ops. No code in a file is ever run."""
