"""Answers about a graph: roles, inputs and outputs, shapes, costs and differences."""
