"""Fits the compute model to published training runs, and measures its error on models left out.

Usage: training.py FOLDER, with runs.tsv, models.tsv and layouts.tsv. Prints results/training.md.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from program import faultline, percent, table
from published_runs import Run, Scenario, layout_sweeps, published_runs

Values = Any  # an array of the parameters' logarithms

# Errors beyond this, as a logarithm, count less. A parameter that moves by a factor of e costs as much as an error of PRIOR.
OUTLIER = 0.08
PRIOR = 0.1
STEP = 0.05
ROUNDS = 2


@dataclass(frozen=True)
class Parameter:
    key: str
    of: str  # the GPUs or the framework that it belongs to
    guess: float
    unit: str = ""

    def section(self, scenario: Scenario) -> Scenario | None:
        """Where it goes in a scenario, if it applies."""
        workload: Scenario = scenario["workload"]
        if self.key == "efficiency":
            gpu: Scenario = scenario["cluster"]["gpu"]
            return gpu if gpu["preset"].split("-")[0] in self.of.split() else None
        framework: Scenario = workload["framework"]
        if self.of not in ("all", framework["preset"]):
            return None
        if self.key == "ep_overlap":
            return None if self.key in workload else workload
        return framework


PARAMETERS = [
    Parameter("efficiency", "a100", 60, "%"),
    Parameter("efficiency", "h100 h200", 54, "%"),
    Parameter("efficiency", "b200", 54, "%"),
    Parameter("efficiency", "gb200", 54, "%"),
    Parameter("efficiency", "b300 gb300", 54, "%"),
    *(
        Parameter("attention_efficiency", name, 65, "%")
        for name in ("megatron", "torchtitan", "fsdp1")
    ),
    *(
        Parameter("memory_traffic", name, 1.5)
        for name in ("megatron", "megatron-2021", "torchtitan", "fsdp1")
    ),
    Parameter("kernel_time", "all", 5, "us"),
    Parameter("interference", "all", 10, "%"),
    Parameter("ep_overlap", "megatron", 30, "%"),
]
GUESS = np.log([parameter.guess for parameter in PARAMETERS])


def with_values(scenario: Scenario, values: Values | None) -> Scenario:
    scenario = deepcopy(scenario)
    for parameter, value in zip(PARAMETERS, [] if values is None else np.exp(values)):
        if (section := parameter.section(scenario)) is not None:
            most = 100 if parameter.unit == "%" else value
            section[parameter.key] = f"{min(value, most):.3f}{parameter.unit}"
    return scenario


def ask(command: str, scenario: Scenario, *flags: object) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(scenario, file)
        file.flush()
        return faultline(command, file.name, *flags)


def for_each(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(work, items))


def log_error(run: Run, values: Values | None) -> float:
    step = ask("estimate", with_values(run.scenario, values))["step_s"]
    return float(np.log(step / run.seconds))


@dataclass(frozen=True)
class Linearised:
    at: Values
    errors: Any
    slopes: Any

    def fit(self, used: Any) -> Values:
        """Least squares over the runs that are `used`, reweighted so that outliers count less."""
        values, slopes = self.at, self.slopes[used]
        for _ in range(50):
            errors = self.errors[used] + slopes @ (values - self.at)
            weighted = slopes.T / (1 + (errors / OUTLIER) ** 2)
            curvature = weighted @ slopes + PRIOR**2 * np.eye(len(values))
            values = values - np.linalg.solve(
                curvature, weighted @ errors + PRIOR**2 * (values - GUESS)
            )
        return values


def linearise(runs: list[Run], at: Values) -> Linearised:
    def row_of(run: Run) -> list[float]:
        error = log_error(run, at)
        return [error] + [
            0
            if parameter.section(run.scenario) is None
            else (log_error(run, at + step) - error) / STEP
            for parameter, step in zip(PARAMETERS, STEP * np.eye(len(at)))
        ]

    rows = np.array(for_each(row_of, runs))
    return Linearised(at, rows[:, 0], rows[:, 1:])


def summary(errors: list[float]) -> list[object]:
    sizes = sorted(abs(error) for error in errors)
    return [
        len(errors),
        percent(median(sizes)),
        percent(sizes[len(sizes) * 9 // 10]),
        percent(max(errors, key=abs), "+"),
    ]


def calibrated_errors(
    runs: list[Run], values_for: Callable[[Run], Values]
) -> list[float]:
    """Each job is calibrated on up to four of its runs in turn, and judged on its others."""

    def after(known: Run) -> list[float]:
        values = values_for(known)
        fit = ask(
            "calibrate",
            with_values(known.scenario, values),
            "--step-time",
            f"{known.seconds}s",
        )
        speed = f"--set=workload.framework.speed={fit['fitted']['workload.framework.speed']}"
        return [
            ask("estimate", with_values(run.scenario, values), speed)["step_s"]
            / run.seconds
            - 1
            for run in jobs[known.job]
            if run is not known
        ]

    jobs = {run.job: [other for other in runs if other.job == run.job] for run in runs}
    chosen = [
        run
        for job in jobs.values()
        if len(job) > 1
        for run in job[:: (len(job) + 3) // 4]
    ]
    return [error for errors in for_each(after, chosen) for error in errors]


def estimate_over_run(run: Run) -> float:
    step = ask("estimate", run.scenario)["step_s"]
    result = ask(
        "run", run.scenario | {"duration": f"{3.3 * step}s", "detectors": ["watchdog"]}
    )
    return float(step / result["steps"]["median_s"] - 1)


def memory_lines(runs: list[Run]) -> str:
    known = [run for run in runs if run.settings_known]
    memory = for_each(lambda run: ask("estimate", run.scenario)["memory"], known)
    refused = [
        f"{run.name}, {run.model}, needs {need['needed_bytes'] / need['capacity_bytes']:.0%}"
        for run, need in zip(known, memory)
        if not need["fits"]
    ]
    peaks = [
        need["needed_bytes"] / 2**30 / run.peak_gib - 1
        for run, need in zip(known, memory)
        if run.peak_gib
    ]
    rows, middle, _, worst = summary(peaks)
    return (
        f"Of the {len(known)} runs whose settings are all known, the number said not to fit is {len(refused)}. "
        f"For the {rows} that printed their peak, the median error is {middle} and the worst {worst}."
        + "".join(f"\n- {line}" for line in refused)
    )


def report(folder: Path) -> str:
    runs, sweeps = published_runs(folder), layout_sweeps(folder)
    fitted = GUESS
    for _ in range(ROUNDS):
        linear = linearise(runs, fitted)
        fitted = linear.fit(np.full(len(runs), True))
    without = {
        model: linear.fit(np.array([run.model != model for run in runs]))
        for model in {run.model for run in runs}
    }
    left_out = np.expm1(for_each(lambda run: log_error(run, without[run.model]), runs))
    presets = np.expm1(for_each(lambda run: log_error(run, None), runs))

    def row_of(name: str) -> list[object]:
        chosen = [name == "all" or name in run.families for run in runs]
        return [
            name,
            *summary(list(left_out[chosen])),
            summary(list(presets[chosen]))[1],
        ]

    families = ["all", "dense", "FSDP", "MoE", "FP8 and FP4", "Blackwell"]
    columns = ["Runs", "Median error", "90th percentile", "Worst"]
    others = [
        [
            "vTrain's layouts, with the presets",
            *summary(
                list(np.expm1(for_each(lambda run: log_error(run, None), sweeps)))
            ),
        ],
        [
            "vTrain's layouts, calibrated on one",
            *summary(calibrated_errors(sweeps, lambda _: None)),
        ],
        [
            "the runs above, calibrated on one",
            *summary(calibrated_errors(runs, lambda run: without[run.model])),
        ],
    ]
    small = [
        run
        for run in runs
        if run.scenario["cluster"]["nodes"] <= 32 and run.seconds < 30
    ][::4]
    figures = [
        [f"`{each.key}`", each.of, f"{value:.3g}{each.unit}"]
        for each, value in zip(PARAMETERS, np.exp(fitted))
    ]
    return f"""# Training steps against published runs

Made by `scripts/results-model`. Our steps are **simulated**, by `faultline estimate`. The reference steps were **measured on GPUs**
by others, and [the model](../docs/model.md#sources) credits them. An error is our step over theirs, less 1.

## With the run's model left out of the fit

The figures below were fitted once for each of the {len(without)} models, without any run of that model. The last column is for the
presets, which were fitted on all. All runs were in view while the model's form was chosen, so this is weaker than a blind test.

{table(["Family", *columns, "Median with the presets"], map(row_of, families))}

Where a source leaves a setting out, `bench/accuracy/published_runs.py` has what is assumed.

## Other layouts of one job

No figure was fitted to vTrain's runs. A job is calibrated with `calibrate --step-time` on one run, and judged on its
others. That is repeated for up to four evenly spaced runs of each job.

{table(["Runs of", "Predictions", *columns[1:]], others)}

## Memory

{memory_lines(runs)}

## `estimate` against `run`

On every fourth of the runs with up to 32 nodes and steps under 30 s:

{table(columns, [summary(for_each(estimate_over_run, small))])}

## The fitted figures

The presets come from the same fit with another starting point, and differ from these a little.

{table(["Figure", "Of", "Fitted on all runs"], figures)}"""


if __name__ == "__main__":
    print(report(Path(sys.argv[1])))
