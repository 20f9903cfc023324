"""Times `graphwidget info` on each model in GRAPHWIDGET_TEST_DATA: python -m benchmarks.command_line

The clock runs from process start to exit, with compiled bytecode, as after `pip install`.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.bytecode import kept_bytecode
from tests.data import corpus_models

RUNS = 5
SLOWEST_SHOWN = 8


def seconds_for(model: Path) -> float:
    command = [str(Path(sys.executable).parent / "graphwidget"), "info", str(model)]
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    models = {entry["name"]: entry["path"] for entry in corpus_models()}
    if not models:
        sys.exit("Set GRAPHWIDGET_TEST_DATA to the folder that holds corpus/.")
    with kept_bytecode():
        # Each round takes every model, so that a slow spell of the machine falls on no single one.
        _, *rounds = [{name: seconds_for(path) for name, path in models.items()} for _ in range(RUNS + 1)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in models}
    print("| Model | Seconds |\n|---|---|")
    for name in sorted(medians, key=medians.__getitem__, reverse=True)[:SLOWEST_SHOWN]:
        print(f"| {name} | {medians[name]:.2f} |")
    print(f"| the median of {len(medians)} | {statistics.median(medians.values()):.2f} |")


if __name__ == "__main__":
    main()
