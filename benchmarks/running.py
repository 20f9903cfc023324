"""Times three real models on the built-in engine and in TensorFlow: to a first value, and warm.

    GRAPHWIDGET_TEST_DATA=<folder> python -m benchmarks.running

Each measurement is a fresh process that may use every core. TensorFlow has its default optimizations, and both
sides have compiled bytecode, as they do after `pip install`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bytecode import kept_bytecode

ROUNDS = 3
WARM_SECONDS = 1.0
SOONER_TARGET = 5.0
SLOWER_LIMIT = 3.0
ENGINES = ("graphwidget", "tensorflow")
BATCH = 32


@dataclass(frozen=True)
class Workload:
    entry: str
    fetch: str
    feeds: Callable[[np.random.Generator], dict[str, Any]]


WORKLOADS = {
    "MLP (gan-mnist)": Workload(
        "gan-mnist/generator.ckpt.meta",
        "generator_1/Tanh:0",
        lambda random: {"noise_img:0": random.random((BATCH, 100), np.float32)},
    ),
    "CNN (cifar-cnn)": Workload(
        "cifar-cnn/model.ckpt.meta",
        "add_1:0",
        lambda random: {
            "Input:0": random.random((BATCH, 32, 32, 3), np.float32),
            "Placeholder_1:0": False,
            "Placeholder_2:0": 1.0,
        },
    ),
    "RNN (thai-bigru)": Workload(
        "thai-bigru",
        "dense/BiasAdd:0",
        lambda random: {
            "IteratorGetNext:0": np.full(BATCH, 50),
            "IteratorGetNext:1": random.integers(1, 50, (BATCH, 50)),
            "Placeholder_1:0": False,
            "Placeholder_2:0": 0.0,
        },
    ),
}


def open_session(engine: str, path: Path) -> Any:
    if engine == "graphwidget":
        import graphwidget as gw

        return gw.load(path).session()
    import tensorflow as tf

    v1 = tf.compat.v1
    v1.disable_eager_execution()
    session = v1.Session()
    if path.is_dir():
        v1.saved_model.load(session, ["serve"], str(path))
    else:
        v1.train.import_meta_graph(str(path), clear_devices=True).restore(session, str(path.with_suffix("")))
    return session


def measure_here(engine: str, name: str, result_file: str) -> None:
    workload = WORKLOADS[name]
    feeds = workload.feeds(np.random.default_rng(0))
    session = open_session(engine, Path(os.environ["GRAPHWIDGET_TEST_DATA"], "corpus", workload.entry))
    value = session.run(workload.fetch, feeds)
    first_value_at = time.time()
    durations: list[float] = []
    while sum(durations) < WARM_SECONDS or len(durations) < 5:
        started = time.perf_counter()
        session.run(workload.fetch, feeds)
        durations.append(time.perf_counter() - started)
    np.save(result_file, value)
    print(json.dumps([first_value_at, statistics.median(durations)]))


def measure(engine: str, name: str) -> tuple[float, float, Any]:
    """Seconds from starting a process to its first value, seconds for a warm run, and the value."""
    with tempfile.TemporaryDirectory() as folder:
        result_file, started = os.path.join(folder, "value.npy"), time.time()
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.running", engine, name, result_file], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        first_value_at, warm = json.loads(done.stdout.splitlines()[-1])
        return first_value_at - started, warm, np.load(result_file)


def compare(name: str) -> tuple[float, float]:
    """Prints one row, and returns how many times sooner and how many times slower the built-in engine is."""
    rounds = [[measure(engine, name) for engine in ENGINES] for _ in range(ROUNDS)]
    np.testing.assert_allclose(rounds[0][0][2], rounds[0][1][2], rtol=1e-3, atol=1e-4)
    first, their_first, warm, their_warm = (
        statistics.median(each[engine][figure] for each in rounds) for figure in (0, 1) for engine in (0, 1)
    )
    sooner, slower = their_first / first, warm / their_warm
    print(
        f"| {name} | {first:.2f} s | {their_first:.2f} s | {sooner:.1f} "
        f"| {warm * 1000:.2f} ms | {their_warm * 1000:.2f} ms | {slower:.2f} |",
        flush=True,
    )
    return sooner, slower


def main() -> None:
    if "GRAPHWIDGET_TEST_DATA" not in os.environ:
        sys.exit("Set GRAPHWIDGET_TEST_DATA to the folder that holds corpus/.")
    with kept_bytecode():
        for engine in ENGINES:
            measure(engine, next(iter(WORKLOADS)))
        report()


def report() -> None:
    print("| Model | First value | TensorFlow | Times sooner | Warm run | TensorFlow | Ratio |\n" + "|---" * 7 + "|")
    sooner, slower = (statistics.geometric_mean(ratios) for ratios in zip(*map(compare, WORKLOADS), strict=True))
    print(f"\nGeometric means: first value {sooner:.1f} times sooner (target {SOONER_TARGET:g} or more); ", end="")
    print(f"warm runs take {slower:.2f} times TensorFlow's time (target {SLOWER_LIMIT:g} or less).")
    sys.exit(sooner < SOONER_TARGET or slower > SLOWER_LIMIT)


if __name__ == "__main__":
    measure_here(*sys.argv[1:]) if sys.argv[1:] else main()
