"""Fits the model to published training runs, and measures its error on models left out.

Usage: training.py FOLDER, with training/ and sweeps/. Prints results/training.md.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from os import cpu_count
from pathlib import Path
from typing import Any

import numpy as np
from fit import PARAMETERS, fit, with_values
from program import Refusal, estimates, faultline, percent, summary, table
from published_runs import Run, Scenario, layout_sweeps, published_runs
from sweeps import own_steps, published_sweeps

COLUMNS = ["Runs", "Median error", "90th percentile", "Worst", "In the range"]

Verdict = tuple[float, bool]  # the error, and whether the range holds the run


def ask(command: str, scenario: Scenario, *flags: object) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(scenario, file)
        file.flush()
        return faultline(command, file.name, *flags)


def for_each(work: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(work, items))


def judge(runs: list[Run]) -> list[Verdict]:
    return [
        (
            said["step_s"] / run.seconds - 1,
            said["step_range_s"][0] <= run.seconds <= said["step_range_s"][1],
        )
        for run, said in zip(runs, estimates([run.scenario for run in runs]))
    ]


def row_of(name: str, verdicts: list[Verdict]) -> list[object]:
    errors, held = zip(*verdicts)
    return [name, *summary(errors), percent(float(np.mean(held)))]


def rows_by_family(runs: list[Run], names: list[str]) -> list[list[object]]:
    verdicts = judge(runs)
    return [row_of("all", verdicts)] + [
        row_of(
            name, [each for run, each in zip(runs, verdicts) if name in run.families]
        )
        for name in names
    ]


def calibrated(name: str, runs: list[Run], most: int) -> list[object]:
    """Each job is calibrated on up to `most` of its runs in turn, evenly spaced, and judged on its others."""

    def others_after(known: Run) -> list[Run]:
        try:
            fitted = ask(
                "calibrate", known.scenario, "--step-time", f"{known.seconds}s"
            )["fitted"]
        except Refusal:
            return []
        others = [deepcopy(run) for run in jobs[known.job] if run is not known]
        for run in others:
            run.scenario["workload"]["framework"] |= {
                key.split(".")[-1]: value for key, value in fitted.items()
            }
        return others

    jobs = {run.job: [other for other in runs if other.job == run.job] for run in runs}
    chosen = [
        run
        for job in jobs.values()
        if len(job) > 1
        for run in job[:: -(-len(job) // most)]
    ]
    predicted = for_each(others_after, chosen)
    verdicts = judge([run for others in predicted for run in others])
    return [*row_of(name, verdicts), f"{predicted.count([])} of {len(chosen)}"]


def estimate_over_run(run: Run) -> float:
    step = ask("estimate", run.scenario)["step_s"]
    result = ask(
        "run", run.scenario | {"duration": f"{3.3 * step}s", "detectors": ["watchdog"]}
    )
    return float(step / result["steps"]["median_s"] - 1)


def report(folder: Path) -> str:
    tuned = published_runs(folder / "training")
    steady = [run for run in published_sweeps(folder / "sweeps") if run.seconds]
    layouts = layout_sweeps(folder / "training")
    fitted, without = fit(tuned + steady)
    small = [
        run
        for run in tuned
        if run.scenario["cluster"]["nodes"] <= 32 and run.seconds < 30
    ][::4]
    with_presets = [
        row_of("other software", judge(steady)),
        row_of("named frameworks", judge(tuned)),
    ]
    tuned, steady = (
        [
            replace(run, scenario=with_values(run.scenario, without[run.model]))
            for run in runs
        ]
        for runs in (tuned, steady)
    )
    own = [
        Run("", "", "", [], float(row["step_s"]), scenario)
        for row, scenario in own_steps()
        if row["status"] == "ok" and row["tp"] == "1"
    ]
    unfitted = [
        row_of("vTrain's layouts", judge(layouts)),
        row_of("Transformers' models on an H100", judge(own)),
    ]
    after_one = [
        calibrated("other software", steady, 16),
        calibrated("named frameworks", tuned, 2),
        calibrated("vTrain's layouts", layouts, 4),
    ]
    figures = [
        [f"`{each.key}`", each.of, f"{value:.3g}{each.unit}"]
        for each, value in zip(PARAMETERS, np.exp(fitted))
    ]
    sources = sorted({run.families[0] for run in steady})
    return f"""# Training steps against published runs

Made by `scripts/results-model`. Our steps are **simulated**, by `faultline estimate`. The reference steps were **measured on GPUs**
by others, and [the model](../docs/model.md#sources) credits them. An error is our step over theirs, less 1. The range is `step_range_s`.

The figures were fitted once for each of the {len(without)} models, without any run of that model. All runs were in view while the model's
form, the fit's starting values and the range's width were chosen, so this is weaker than a blind test. The playbook has two models, and each is
predicted from the other, on the same cluster and software.

## Other software, with no framework named

{table(["Source", *COLUMNS], rows_by_family(steady, sources))}

NeMo and Automodel are tuned, so the default is too slow for them.

## With the framework named

{table(["Family", *COLUMNS], rows_by_family(tuned, ["dense", "FSDP", "MoE", "FP8 and FP4", "Blackwell"]))}

Where a source leaves a setting out, `bench/accuracy/published_runs.py` has what is assumed.

## Calibrated on one run

A job is calibrated with `calibrate --step-time` on one run, and judged on its other layouts and sizes. That is repeated for several of its runs.
A calibration is refused if the model has the job wait so long that its compute would have to beat the GPUs' peak.

{table(["Runs of", "Predictions", *COLUMNS[1:], "Calibrations refused"], after_one)}

## With the presets

No figure was fitted to the first two rows. The second is [our own measurement](gpu-steps.tsv), without communication. The presets were fitted to the last two.

{table(["Runs of", *COLUMNS], unfitted + with_presets)}

## `estimate` against `run`

On every fourth of the named frameworks' runs with up to 32 nodes and steps under 30 s:

{table(COLUMNS[:4], [summary(for_each(estimate_over_run, small))])}

## The fitted figures

The presets are these, rounded.

{table(["Figure", "Of", "Fitted on all runs"], figures)}"""


if __name__ == "__main__":
    print(report(Path(sys.argv[1])))
