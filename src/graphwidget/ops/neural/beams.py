"""The end of a beam search."""

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.ops.neural.operands import require_indices, require_rank, require_shape
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import merge_shapes


@op("GatherTree", "Addons>GatherTree", shape=lambda site: [merge_shapes(site.dims(0, 3), site.dims(1, 3))])
def gather_tree(step_ids: Array, parent_ids: Array, lengths: Array, end_token: Array) -> Array:
    """Follows each beam of a search back through its parents, to spell out its whole sequence."""
    require_rank(3, step_ids=step_ids)
    require_rank(0, end_token=end_token)
    require_shape(step_ids.shape, parent_ids=parent_ids)
    steps, batch, width = step_ids.shape
    require_shape((batch,), max_sequence_lengths=lengths)
    sequences = np.full_like(step_ids, end_token)
    beams = np.tile(np.arange(width), (batch, 1))
    for time in reversed(range(steps)):
        rows = np.flatnonzero(time < lengths)
        require_indices(width, parent_ids=beams[rows])
        sequences[time, rows] = step_ids[time, rows[:, None], beams[rows]]
        beams[rows] = parent_ids[time, rows[:, None], beams[rows]]
    return np.where(np.logical_or.accumulate(sequences == end_token), end_token, sequences)
