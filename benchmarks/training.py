"""Times training from the Run tab in JupyterLab, beside the same loop in a cell of the same kernel.

    python -m benchmarks.training

The widget's clock runs from the click on Run until the tab shows the last round's result.
"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.browser.lab import Notebook, chromium, jupyter_server, offline_page

ROOT = Path(__file__).parent.parent
REPEATS = 5
RANDOM = "np.random.default_rng(0).random"
WORKLOADS = {
    "regression": (
        "examples/models/regression",
        ["descent", "loss/mean:0"],
        f"{{'x:0': {RANDOM}((100, 1), 'f'), 'y:0': {RANDOM}((100, 1), 'f'), 'learning_rate:0': np.float32(0.01)}}",
        40_000,
    ),
    "the tour's CNN": (
        "examples/models/shapes",
        ["train", "loss/mean:0"],
        f"{{'images:0': {RANDOM}((32, 12, 12, 1), 'f'), 'labels:0': np.arange(32) % 4, 'keep_prob:0': 0.8}}",
        2_000,
    ),
}
# Playwright's own waits poll the whole page, which would take a core from the run.
UNTIL_DONE = """root => new Promise((resolve) => {
    const check = () => root.querySelector('[data-run="done"] .gw-value') && resolve();
    new MutationObserver(check).observe(root, {childList: true, subtree: true});
})"""


def measure(lab: Notebook, folder: str, fetches: list[str], feeds: str, rounds: int) -> tuple[float, float]:
    lab.run(f"graph, feeds = gw.load({str(ROOT / folder / 'model.ckpt.meta')!r}), {feeds}")
    loop = f"timeit.timeit(lambda: graph.run({fetches}, feeds), number={rounds})"
    in_python = float(lab.value(loop))
    widget = lab.show(f"gw.GraphWidget(graph, session=graph.session(), feeds=feeds, selected={fetches[0]!r})")
    widget.tab("Run").get_by_label("Times").fill(str(rounds))
    widget.settled()
    started = time.perf_counter()
    widget.panel.get_by_role("button", name="Run", exact=True).click()
    widget.root.evaluate(UNTIL_DONE)
    return time.perf_counter() - started, in_python


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, jupyter_server(Path(folder)) as address:
        lab = Notebook(offline_page(browser), address, Path(folder))
        lab.run("import timeit\nimport numpy as np\nimport graphwidget as gw")
        print("| Model | Rounds | Run tab | Python | Ratio |\n" + "|---" * 5 + "|")
        for name, workload in WORKLOADS.items():
            pairs = [measure(lab, *workload) for _ in range(REPEATS)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            print(f"| {name} | {workload[3]:,} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
