"""Gradients of the ops that read a variable. Its handle takes the gradient of its value."""

from graphwidget.ops.array.gathering_gradients import batch_axes, scattered, ungathered
from graphwidget.ops.backward import Step, Term, gradient


@gradient("ReadVariableOp", takes_complex=True)
def read(s: Step, dy: Term, handle: Term) -> Term:
    return dy


@gradient("ResourceGather", takes_complex=True)
def gather(s: Step, dy: Term, handle: Term, indices: Term) -> Term:
    batch_dims = batch_axes(s, indices)
    return ungathered(s, dy, s.op("VariableShape", handle), indices, batch_dims, batch_dims)


@gradient("ResourceGatherNd", takes_complex=True)
def gather_nd(s: Step, dy: Term, handle: Term, indices: Term) -> Term:
    return scattered(s, dy, s.op("VariableShape", handle, out_type=indices.dtype), indices)
