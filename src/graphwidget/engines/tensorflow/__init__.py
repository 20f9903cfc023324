"""Runs the pruned graph in TensorFlow, in a child process."""
