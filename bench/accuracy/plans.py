"""Holds the order in which `plan` lists layouts to vTrain's measured ones.

Usage: plans.py FOLDER, with layouts.tsv. Prints results/plan.md.
"""

import json
import sys
import tempfile
from copy import deepcopy
from pathlib import Path

from program import faultline, percent, table
from published_runs import Run, Scenario, layout_sweeps


def layout_of(settings: Scenario) -> tuple[int, int, int]:
    parallelism = settings["parallelism"]
    return parallelism["tp"], parallelism["pp"], settings["micro_batch"]


def row_of(job: str, runs: list[Run]) -> list[object]:
    measured = {layout_of(run.scenario["workload"]): run.seconds for run in runs}
    scenario = deepcopy(runs[0].scenario)
    del scenario["workload"]["micro_batch"]
    scenario["workload"] |= {"parallelism": {"cp": 1}, "virtual_stages": 1}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "job.yaml"
        file.write_text(json.dumps(scenario))
        rows = faultline("plan", str(file))["rows"]
    first = next(layout_of(row) for row in rows if layout_of(row) in measured)
    best = min(measured, key=measured.__getitem__)
    behind = percent(measured[first] / measured[best] - 1)
    return [job, len(measured), len(rows), first, best, behind]


def report(folder: Path) -> str:
    runs = layout_sweeps(folder)
    jobs = dict.fromkeys(run.job for run in runs)
    rows = [row_of(job, [run for run in runs if run.job == job]) for job in jobs]
    titles = [
        "Job",
        "Measured layouts",
        "Planned",
        "First that was measured",
        "Best measured",
        "Behind by",
    ]
    return f"""# `plan` against measured layouts

Made by `scripts/results-model`. The order is **simulated**, with the presets and no calibration. The steps were **measured on GPUs** by
VIA-Research/vTrain, and no figure was fitted to them. A layout is (tp, pp, micro-batch).

{table(titles, rows)}"""


if __name__ == "__main__":
    print(report(Path(sys.argv[1])))
