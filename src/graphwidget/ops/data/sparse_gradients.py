"""Gradients of the ops on sparse and ragged tensors, and of those that hand an input on."""

from graphwidget.ops.backward import Gradients, Step, Term, gradient


@gradient("PlaceholderWithDefault", takes_complex=True)
def default(s: Step, dy: Term, x: Term) -> Term:
    return dy


@gradient("Print", takes_complex=True)
def printed(s: Step, dy: Term, x: Term, shown: list[Term]) -> Gradients:
    return [dy, *[None] * len(shown)]


@gradient("SparseToDense")
def to_dense(s: Step, dy: Term, indices: Term, shape: Term, values: Term, default: Term) -> Gradients:
    placed = s.op("GatherNd", dy, s.op("Reshape", indices, s.vector(-1, s.op("Size", shape))))
    return (
        None,
        None,
        lambda: s.unbroadcast(placed, values, placed),
        lambda: s.op("Sum", s.op("Reshape", dy, [-1]), 0) - s.op("Sum", placed, 0),
    )


@gradient("SparseFillEmptyRows", every_output=True)
def fill_empty_rows(s: Step, dy: list[Term], indices: Term, values: Term, shape: Term, default: Term) -> Gradients:
    for_values, for_default = s.ops("SparseFillEmptyRowsGrad", s.outputs[3], dy[1])
    return None, for_values, None, for_default


@gradient("SparseTensorDenseMatMul")
def sparse_product(s: Step, dy: Term, indices: Term, values: Term, shape: Term, b: Term) -> Gradients:
    flips_a, flips_b = s.attrs["adjoint_a"], s.attrs["adjoint_b"]

    def for_values() -> Term:
        rows, columns = (s.op("GatherV2", indices, int(at != flips_a), 1) for at in (False, True))
        plain_b = s.op("Transpose", b, [1, 0]) if flips_b else b
        return s.op("Sum", s.op("GatherV2", dy, rows, 0) * s.op("GatherV2", plain_b, columns, 0), 1)

    def for_b() -> Term:
        product = s.op(s.kind, indices, values, shape, dy, adjoint_a=not flips_a)
        return s.op("Transpose", product, [1, 0]) if flips_b else product

    return None, for_values, None, for_b


@gradient("RaggedGather", every_output=True)
def ragged_gather(s: Step, dy: list[Term], splits: list[Term], values: Term, indices: Term) -> Gradients:
    """Gathering the rows' numbers tells where each came from."""
    count = s.size(values, 0)
    numbers = s.op("Range", 0, count, 1)
    sources = s.alike(s.kind, splits, numbers, indices)[-1]
    return [*[None] * len(splits), s.op("UnsortedSegmentSum", dy[-1], sources, count)]


@gradient("RaggedTensorToTensor")
def ragged_to_dense(s: Step, dy: Term, shape: Term, values: Term, default: Term, partitions: list[Term]) -> Gradients:
    """Likewise, with the number -1 for the padding."""
    count = s.op("Size", values)
    numbers = s.reshaped(s.op("Range", 0, count, 1), values)
    sources = s.op(s.kind, shape, numbers, -1, partitions, row_partition_types=s.attrs["row_partition_types"])
    return (
        None,
        lambda: s.reshaped(s.op("UnsortedSegmentSum", dy, sources, count), values),
        lambda: s.unbroadcast(s.where(s.op("Less", sources, 0), dy), default, s.y),
    )
