"""Fits the figures of the GPUs and the frameworks to measured steps."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from program import estimates
from published_runs import Run, Scenario

Values = Any  # an array of the parameters' logarithms

# Errors beyond this, as a logarithm, count less. A parameter that moves by a factor of e costs as much as an error of PRIOR.
OUTLIER = 0.08
PRIOR = 0.1
STEP = 0.03
ROUNDS = 3


@dataclass(frozen=True)
class Parameter:
    key: str
    of: str  # the GPUs or the frameworks that it belongs to
    guess: float
    unit: str = ""

    def section(self, scenario: Scenario) -> Scenario | None:
        """Where it goes in a scenario, if it applies."""
        workload: Scenario = scenario["workload"]
        if self.key == "efficiency":
            gpu: Scenario = scenario["cluster"]["gpu"]
            return gpu if gpu["preset"].split("-")[0] in self.of.split() else None
        framework: Scenario = workload["framework"]
        if self.of != "all" and framework["preset"] not in self.of.split():
            return None
        if self.key.endswith("_overlap"):
            return None if self.key in workload else workload
        return None if self.key in framework else framework


PARAMETERS = [
    Parameter("efficiency", "a100", 60, "%"),
    Parameter("efficiency", "h100 h200", 54, "%"),
    Parameter("efficiency", "b200 gb200 b300 gb300", 54, "%"),
    *(
        Parameter("attention_efficiency", name, 65, "%")
        for name in ("ordinary", "megatron", "torchtitan", "fsdp1")
    ),
    *(
        Parameter("memory_traffic", name, 1.5)
        for name in ("ordinary", "megatron", "megatron-2021", "torchtitan", "fsdp1")
    ),
    Parameter("launch_time", "ordinary megatron-2021 torchtitan fsdp1", 3, "ms"),
    Parameter("launch_time", "megatron", 1, "ms"),
    Parameter("fabric_time", "ordinary", 1, "ms"),
    Parameter("tp_latency", "ordinary", 100, "us"),
    Parameter("zero_latency", "ordinary", 20, "us"),
    Parameter("sync_time", "ordinary", 5, "ms"),
    Parameter("tp_overlap", "ordinary", 25, "%"),
    Parameter("ep_overlap", "megatron", 30, "%"),
    Parameter("kernel_time", "all", 5, "us"),
    Parameter("interference", "all", 10, "%"),
    Parameter("straggling", "all", 1, "%"),
]
GUESS = np.log([parameter.guess for parameter in PARAMETERS])


def with_values(scenario: Scenario, values: Values) -> Scenario:
    scenario = deepcopy(scenario)
    for parameter, value in zip(PARAMETERS, np.exp(values)):
        if (section := parameter.section(scenario)) is not None:
            most = 100 if parameter.unit == "%" else value
            section[parameter.key] = f"{min(value, most):.3f}{parameter.unit}"
    return scenario


def log_errors(runs: list[Run], values: Values) -> Any:
    said = estimates([with_values(run.scenario, values) for run in runs])
    return np.log([each["step_s"] / run.seconds for run, each in zip(runs, said)])


class Linearised:
    def __init__(self, runs: list[Run], at: Values) -> None:
        self.at, self.errors = at, log_errors(runs, at)
        self.slopes = np.zeros((len(runs), len(at)))
        for place, step in enumerate(STEP * np.eye(len(at))):
            rows = [
                i
                for i, run in enumerate(runs)
                if PARAMETERS[place].section(run.scenario) is not None
            ]
            moved = log_errors([runs[i] for i in rows], at + step)
            self.slopes[rows, place] = (moved - self.errors[rows]) / STEP
        # The runs of one job share their errors, so a sweep of 256 counts as 64.
        sizes = Counter(run.job for run in runs)
        self.weights = np.array([sizes[run.job] ** -0.25 for run in runs])

    def fit(self, used: Any) -> Values:
        """Least squares over the runs that are `used`, reweighted so that outliers count less."""
        values, slopes = self.at, self.slopes[used]
        for _ in range(50):
            errors = self.errors[used] + slopes @ (values - self.at)
            weighted = slopes.T * self.weights[used] / (1 + (errors / OUTLIER) ** 2)
            curvature = weighted @ slopes + PRIOR**2 * np.eye(len(values))
            values = values - np.linalg.solve(
                curvature, weighted @ errors + PRIOR**2 * (values - GUESS)
            )
        return values


def fit(runs: list[Run]) -> tuple[Values, dict[str, Values]]:
    """On all runs, and without each model."""
    fitted = GUESS
    for _ in range(ROUNDS):
        linear = Linearised(runs, fitted)
        fitted = linear.fit(np.full(len(runs), True))
    return fitted, {
        model: linear.fit(np.array([run.model != model for run in runs]))
        for model in {run.model for run in runs}
    }
