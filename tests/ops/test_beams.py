"""TensorFlow 2 has no GatherTree, so the results are worked out one beam at a time."""

import numpy as np
import pytest

import graphwidget as gw

END = 2


def gathered(op, ids, parents, lengths):
    feeds = {"ids": ids, "parents": parents, "lengths": lengths, "end": END}
    int32 = "value { type: DT_INT32 }"
    text = "".join(f'node {{ name: "{name}" op: "Placeholder" attr {{ key: "dtype" {int32} }} }}' for name in feeds)
    text += f'node {{ name: "beams" op: "{op}" input: {list(feeds)} attr {{ key: "T" {int32} }} }}'
    return gw.load(text.encode()).run("beams:0", feeds)


@pytest.mark.parametrize("op", ["GatherTree", "Addons>GatherTree"])
def test_each_beam_is_followed_back_and_filled_after_its_end(op):
    random, lengths = np.random.default_rng(0), [6, 0, 3, 9]
    ids, parents = random.integers(0, 9, (6, 4, 3)), random.integers(0, 3, (6, 4, 3))
    result = gathered(op, ids, parents, lengths)
    for row, last in np.ndindex(4, 3):
        beam, tokens = last, []
        for time in reversed(range(min(lengths[row], 6))):
            tokens.insert(0, ids[time, row, beam])
            beam = parents[time, row, beam]
        tokens = tokens[: [*tokens, END].index(END)]
        assert result[:, row, last].tolist() == tokens + [END] * (6 - len(tokens))


def test_a_parent_that_is_no_beam_is_refused():
    with pytest.raises(gw.GraphError, match="parent_ids holds -1"):
        gathered("GatherTree", [[[1]], [[1]]], [[[0]], [[-1]]], [2])
