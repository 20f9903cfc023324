"""Times networks of everyday size on each engine and in TensorFlow, each in a fresh process that may use every core.

    python -m benchmarks.running NETWORKS [--busy] [--tf2onnx PYTHON]

NETWORKS has a folder for each network, with a SavedModel and values.npz: an input `x` and TensorFlow's output `y`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bytecode import kept_bytecode

ROUNDS = 3
WARM_SECONDS = 1.0
FEWEST_WARM_RUNS = 7
Row = list[tuple[float, float]]
"""For each column, our seconds and those that they are compared with."""


def warm_seconds(action: Callable[[], object]) -> float:
    durations: list[float] = []
    while sum(durations) < WARM_SECONDS or len(durations) < FEWEST_WARM_RUNS:
        started = time.perf_counter()
        action()
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)


def opened(engine: str, folder: Path, x: Any) -> Callable[[], Any]:
    if engine == "tensorflow":
        import tensorflow as tf

        loaded = tf.saved_model.load(str(folder))
        return lambda: next(iter(loaded.signatures["serving_default"](tf.constant(x)).values())).numpy()
    import graphwidget as gw

    graph = gw.load(folder)
    session, signature = graph.session(engine=engine), graph.signatures["serving_default"]
    (source,), (result,) = ([each.name for each in side.values()] for side in (signature.inputs, signature.outputs))
    return lambda: session.run(result, {source: x})


def measure_here(engine: str, folder: Path) -> None:
    values = np.load(folder / "values.npz")
    run = opened(engine, folder, values["x"])
    first = run()
    first_value_at = time.time()
    np.testing.assert_allclose(first, values["y"], rtol=1e-3, atol=1e-3)
    print(json.dumps({"first": first_value_at, "run": warm_seconds(run)}))


def finish(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def measure(engine: str, folder: Path) -> dict[str, float]:
    started = time.time()
    printed = finish(sys.executable, "-m", "benchmarks.running", folder, "--only", engine)
    figures: dict[str, float] = json.loads(printed.splitlines()[-1])
    return figures | {"first": figures["first"] - started}


def run_row(folder: Path) -> Row:
    theirs, ours, onnx = (measure(engine, folder) for engine in ("tensorflow", "numpy", "onnxruntime"))
    return [(ours["first"], theirs["first"]), (ours["run"], theirs["run"]), (onnx["run"], theirs["run"])]


def conversion_row(folder: Path, python: Path) -> Row:
    def seconds(*command: object) -> float:
        with tempfile.TemporaryDirectory() as out:
            started = time.perf_counter()
            finish(*command, Path(out, "model.onnx"))
            return time.perf_counter() - started

    ours = seconds(Path(sys.executable).with_name("graphwidget"), "convert", folder)
    return [(ours, seconds(python, "-m", "tf2onnx.convert", "--saved-model", folder, "--output"))]


def report(headings: Sequence[str], folders: Sequence[Path], row_of: Callable[[Path], Row], rounds: int) -> None:
    print(f"| Network | {' | '.join(headings)} |\n{'|---' * (len(headings) + 1)}|")
    ratios = []
    for folder in folders:
        medians = np.median([row_of(folder) for _ in range(rounds)], axis=0)
        ratios.append(medians[:, 0] / medians[:, 1])
        cells = (f"{ours * 1000:,.1f} / {other * 1000:,.1f} = {ours / other:.2f}" for ours, other in medians)
        print(f"| {folder.name} | {' | '.join(cells)} |", flush=True)
    means = (f"{statistics.geometric_mean(column):.2f}" for column in np.transpose(ratios))
    print(f"| Geometric mean | {' | '.join(means)} |")


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", type=Path)
    parser.add_argument("--busy", action="store_true", help="another process holds a core meanwhile")
    parser.add_argument("--tf2onnx", type=Path, metavar="PYTHON", help="times conversion, beside this Python's tf2onnx")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--only", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        return measure_here(options.only, options.networks)
    folders = sorted(each.parent for each in options.networks.glob("*/values.npz"))
    with kept_bytecode(), busy_core() if options.busy else nullcontext():
        if options.tf2onnx:
            conversion_row(folders[0], options.tf2onnx)
            convert = ["Conversion / tf2onnx's"]
            return report(convert, folders, lambda each: conversion_row(each, options.tf2onnx), options.rounds)
        run_row(folders[0])
        headings = ["First value / TensorFlow's", "Built-in / TensorFlow", "onnxruntime / TensorFlow"]
        return report(headings, folders, run_row, options.rounds)


if __name__ == "__main__":
    main()
