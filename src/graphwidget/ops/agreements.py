"""What an op demands of its inputs' shapes beyond what its shape rule needs, so that a builder can refuse early.

Each raises as a shape rule does. They are not in the rules, so that a file's wrong node still has a shape.
"""

from collections.abc import Callable

from graphwidget.model.tensors import shape_text
from graphwidget.ops.array.axes import axis_in
from graphwidget.ops.array.partial import known_items, needed
from graphwidget.ops.shapes import Dim, Site, broadcast_shapes, merge_dims, merge_shapes

Check = Callable[[Site], object]
AGREEMENTS: dict[str, Check] = {}


def _agreement(*ops: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        AGREEMENTS.update(dict.fromkeys(ops, check))
        return check

    return register


def _channels(site: Site) -> Dim:
    return site.dims(0)[1 if site.attrs.get("data_format", "").startswith("NC") else -1]


@_agreement("Conv2D", "Conv3D")
def _filters_fit_in_groups(site: Site) -> None:
    given, taken = needed(_channels(site)), needed(site.dims(1)[-2])
    if given % taken:
        raise ValueError(f"the input has {given} channels, but the filter is for {taken}")


@_agreement("DepthwiseConv2dNative")
def _filters_fit(site: Site) -> None:
    if (given := needed(_channels(site))) != (taken := needed(site.dims(1)[-2])):
        raise ValueError(f"the input has {given} channels, but the filter is for {taken}")


@_agreement("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _one_number_per_channel(site: Site) -> None:
    for position in (1, 2) if site.attrs["is_training"] else (1, 2, 3, 4):
        merge_dims(_channels(site), site.dims(position, 1)[0])


@_agreement("Split")
def _splits_evenly(site: Site) -> None:
    dims = site.dims(1)
    if (size := needed(dims[axis_in(needed(site.integer(0)), len(dims))])) % site.output_count:
        raise ValueError(f"an axis of length {size} has no {site.output_count} equal parts")


@_agreement("SplitV")
def _parts_add_up(site: Site) -> None:
    dims, parts = site.dims(0), needed(known_items(site, 1))
    size = needed(dims[axis_in(needed(site.integer(2)), len(dims))])
    if sum(parts) >= size if -1 in parts else sum(parts) != size:
        raise ValueError(f"the parts {list(parts)} do not add up to the length {size}")


@_agreement("BroadcastTo")
def _only_grows(site: Site) -> None:
    merge_shapes(broadcast_shapes(site.shape(0), wanted := needed(known_items(site, 1))), wanted)


@_agreement("MatrixSolve", "MatrixSolveLs")
def _as_many_rows(site: Site) -> None:
    merge_dims(site.dims(0)[-2], site.dims(1)[-2])


@_agreement("Fill")
def _one_value(site: Site) -> None:
    site.dims(1, 0)


@_agreement("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin")
def _one_id_per_row(site: Site) -> None:
    merge_shapes(site.dims(0)[: len(site.dims(1))], site.dims(1))


@_agreement("AssignAdd", "AssignSub")
def _same_as_variable(site: Site) -> None:
    merge_shapes(site.shape(0), site.shape(1))


@_agreement("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")
def _same_as_resource(site: Site) -> None:
    merge_shapes(needed(site.inputs[0].holds)[0], site.shape(1))


@_agreement("PlaceholderWithDefault", "EnsureShape")
def _has_declared_shape(site: Site) -> None:
    try:
        merge_shapes(site.shape(0), site.attrs["shape"])
    except ValueError:
        raise ValueError(f"its input must have the shape {shape_text(site.attrs['shape'])}") from None


@_agreement("StridedSlice")
def _indices_in_range(site: Site) -> None:
    dims, starts, attrs = site.dims(0), needed(site.items(1)), site.attrs
    new_axes, ellipsis = attrs["new_axis_mask"] & ~attrs["ellipsis_mask"], attrs["ellipsis_mask"]
    taking = [position for position in range(len(starts)) if not (new_axes | ellipsis) >> position & 1]
    for axis, position in enumerate(taking):
        size = dims[axis - len(taking) if 0 < ellipsis < 1 << position else axis]
        start = starts[position] if attrs["shrink_axis_mask"] >> position & 1 else None
        if size is not None and start is not None and not -size <= start < size:
            raise ValueError(f"the index {start} is outside an axis of length {size}")
