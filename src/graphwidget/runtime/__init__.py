"""Runs graphs: pruning, the interpreter and state."""
