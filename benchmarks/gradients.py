"""Times a warm gradient beside a plain run, for the input and for all trainable weights.

    python -m benchmarks.gradients <folder of SavedModels>

Each SavedModel has a values.npz whose first array is its input. The rounds take turns, and the best of each counts.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import graphwidget as gw

ROUNDS = 7
RATIO_LIMIT = 4.0


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(folder: Path) -> float:
    """Prints one row, and returns its greatest ratio."""
    graph, values = gw.load(folder), np.load(folder / "values.npz")
    given, result, value = graph.inputs()[0].name, graph.outputs()[0].name, values[values.files[0]]
    feeds = {given: value}
    weights = [each for each in graph.variables.values() if each.trainable]
    targets = [weights, [given]] if value.dtype.kind == "f" else [weights]
    works = [partial(graph.run, result, feeds), *(partial(graph.gradients, result, to, feeds) for to in targets)]
    first, *warm = ([seconds(work) for work in works] for _ in range(ROUNDS + 1))
    run, *gradients = map(min, zip(*warm, strict=True))
    cells = [f"{each * 1000:.0f} ms ({each / run:.1f})" for each in gradients] + ["ids"] * (2 - len(gradients))
    print(f"| {folder.name} | {run * 1000:.0f} ms | {' | '.join(cells)} | {first[1]:.1f} s |", flush=True)
    return float(max(gradients) / run)


def main(folder: str) -> None:
    print("| Model | Run | For the weights | For the input | First call, for the weights |\n" + "|---" * 5 + "|")
    worst = max(compare(path.parent) for path in sorted(Path(folder).glob("*/values.npz")))
    print(f"\nA gradient takes at most {worst:.1f} times a run's time (target {RATIO_LIMIT:g} or less).")
    sys.exit(worst > RATIO_LIMIT)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
