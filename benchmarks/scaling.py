"""Kernel time and memory to the first picture, each in a fresh process: python -m benchmarks.scaling GRAPHS

GRAPHS is the folder that benchmarks.picture takes. The larger graphs are made from its transformer_100k.pb.
"""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bytecode import kept_bytecode
from graphwidget.schema import protos

RUNS = 7
LAYERS = 125


def replicate(source: Path, copies: int) -> protos.GraphDef:
    """Repeats every node that belongs to a layer, its gradients and updates included, with new layer numbers."""
    graph_def = protos.GraphDef.FromString(source.read_bytes())
    originals = [node for node in graph_def.node if "layer_" in node.name]
    for copy in range(1, copies):

        def renumber(name: str, offset: int = copy * LAYERS) -> str:
            return re.sub(r"layer_(\d+)", lambda match: f"layer_{int(match[1]) + offset}", name)

        for original in originals:
            node = graph_def.node.add()
            node.CopyFrom(original)
            node.name = renumber(node.name)
            node.input[:] = map(renumber, original.input)
    return graph_def


def chain(length: int) -> protos.GraphDef:
    graph_def = protos.GraphDef(node=[{"name": "n0", "op": "Placeholder"}])
    for number in range(1, length):
        graph_def.node.add(name=f"n{number}", op=("Relu", "Tanh", "Neg")[number % 3], input=[f"n{number - 1}"])
    return graph_def


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss starts from the parent's
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def open_once(path: str) -> None:
    from graphwidget.api.internals import model_of
    from graphwidget.widget import GraphWidget

    before, started = peak_megabytes(), time.perf_counter()
    widget = GraphWidget(path)
    seconds = time.perf_counter() - started
    print(json.dumps([model_of(widget.graph).body.size, seconds, peak_megabytes() - before]))


def main(graphs: Path) -> None:
    print("| Graph | Nodes | File (MB) | Seconds | More memory (MB) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, kept_bytecode():
        made = {name: Path(scratch, f"{name}.pb") for name in ("transformer_1m", "chain_10k", "chain_100k")}
        made["transformer_1m"].write_bytes(replicate(graphs / "transformer_100k.pb", 11).SerializeToString())
        made["chain_10k"].write_bytes(chain(10_000).SerializeToString())
        made["chain_100k"].write_bytes(chain(100_000).SerializeToString())
        paths = [graphs / "frozen_400mb.pb", graphs / "transformer_100k.pb", *made.values()]
        command = [sys.executable, "-m", "benchmarks.scaling", "--once"]
        # Compiling leaves free memory behind, which would hide a small graph's share.
        subprocess.check_output([*command, str(made["chain_10k"])])
        # Each round takes every graph, so that a slow spell of the machine falls on no single one.
        rounds = [[json.loads(subprocess.check_output([*command, str(path)])) for path in paths] for _ in range(RUNS)]
        for path, *runs in zip(paths, *rounds, strict=True):
            nodes, seconds, memory = map(statistics.median, zip(*runs, strict=True))
            print(f"| {path.stem} | {nodes:,} | {path.stat().st_size / 1e6:.1f} | {seconds:.2f} | {memory:.0f} |")


if __name__ == "__main__":
    if sys.argv[1] == "--once":
        open_once(sys.argv[2])
    else:
        main(Path(sys.argv[1]))
