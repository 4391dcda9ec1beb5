"""Run each notebook in a new kernel: binder/start taskset -c 0 python -m benchmarks.workshop

Prints the time from the first cell to the first widget, the whole time, and the kernel's peak memory.
"""

import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
PEAK = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"


def row(path: Path) -> str:
    notebook, first = nbformat.read(path, 4), None
    notebook.cells.append(nbformat.v4.new_code_cell(PEAK))
    client = NotebookClient(notebook)
    client.reset_execution_trackers()
    with client.setup_kernel(cwd=str(NOTEBOOKS)):
        began = time.perf_counter()
        for index, cell in enumerate(notebook.cells):
            outputs = client.execute_cell(cell, index).get("outputs", [])
            if first is None and any("widget-view" in kind for output in outputs for kind in output.get("data", {})):
                first = time.perf_counter() - began
        whole = time.perf_counter() - began
    return f"| {path.stem} | {first:.1f} s | {whole:.0f} s | {outputs[0]['text'].strip()} MB |"


if __name__ == "__main__":
    print("| Notebook | First widget | Whole | Peak memory |\n|---|---|---|---|")
    for each in sorted(NOTEBOOKS.glob("*.ipynb")):
        print(row(each), flush=True)
