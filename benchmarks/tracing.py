"""Times a warm trace beside a plain run, and the first read of its values.

    python -m benchmarks.tracing <folder of SavedModels>

Each SavedModel has a values.npz whose first array is its input. Two loops of scalar ops follow.
The rounds take turns, and the best of each counts.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import graphwidget as gw

ROUNDS = 7
TURNS = 5000
RATIO_LIMIT = 2.0

Workload = tuple[str, gw.Graph, str, dict[str, Any]]


def networks(folder: Path) -> Iterator[Workload]:
    for path in sorted(folder.glob("*/values.npz")):
        graph, values = gw.load(path.parent), np.load(path)
        yield path.parent.name, graph, graph.outputs()[0].name, {graph.inputs()[0].name: values[values.files[0]]}


def loops() -> Iterator[Workload]:
    import tensorflow as tf

    v1 = tf.compat.v1
    for name, choose in (("TF1", v1.disable_control_flow_v2), ("TF2", v1.enable_control_flow_v2)):
        choose()
        with tf.Graph().as_default() as graph:
            start = [0, v1.placeholder(tf.float32, [], "x")]
            result = tf.while_loop(lambda i, _: i < TURNS, lambda i, x: (i + 1, x * 0.99 + 1), start)[1]
        yield f"{name} loop, {TURNS:,} turns", gw.load(graph), result.name, {"x:0": 1}


def compare(name: str, graph: gw.Graph, fetch: str, feeds: dict[str, Any]) -> float:
    """Prints one row, and returns its ratio."""
    rounds = []
    for _ in range(ROUNDS + 1):
        clock = [time.perf_counter()]
        graph.run(fetch, feeds)
        clock.append(time.perf_counter())
        trace = graph.trace(fetch, feeds)
        clock.append(time.perf_counter())
        tensors = len(trace)
        rounds.append(np.diff([*clock, time.perf_counter()]) * 1000)
        del trace
    run, traced, read = np.min(rounds[1:], axis=0)
    print(f"| {name} | {tensors:,} | {run:.0f} ms | {traced:.0f} ms ({traced / run:.1f}) | {read:.0f} ms |", flush=True)
    return float(traced / run)


def main(folder: str) -> None:
    print("| Model | Tensors | Run | Trace | First read |\n" + "|---" * 5 + "|")
    worst = max(compare(*each) for workloads in (networks(Path(folder)), loops()) for each in workloads)
    print(f"\nA trace takes at most {worst:.1f} times a run's time (target {RATIO_LIMIT:g} or less).")
    sys.exit(worst > RATIO_LIMIT)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
