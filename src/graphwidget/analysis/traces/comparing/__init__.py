"""Finds where a run first parts from another, or from a port's arrays."""

from graphwidget.analysis.traces.comparing.outcome import Outcome, compare_runs
from graphwidget.analysis.traces.comparing.pairs import Pair

__all__ = ["Outcome", "Pair", "compare_runs"]
