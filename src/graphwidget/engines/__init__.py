"""The engines, which run a pruned graph, and the Runner that drives one for a session."""
