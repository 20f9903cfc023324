"""Parameters, bytes and multiply-adds, as one number per node, so that any set of nodes is a cheap sum."""

from graphwidget.analysis.costs.forward import forward_nodes
from graphwidget.analysis.costs.parameters import Parameters, node_parameters
from graphwidget.analysis.costs.work import COUNTING_NOTE, Work, node_multiply_adds, node_work

__all__ = ["COUNTING_NOTE", "Parameters", "Work", "forward_nodes", "node_multiply_adds", "node_parameters", "node_work"]
