"""Faultline's commands as functions. Each runs the program, and returns its JSON.

A scenario is a path or a dict. A keyword is the flag of that name, and `set` takes a dict:

    result = faultline.run("scenario.yaml", seed=2, set={"faults.0.factor": 3})
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union

from faultline.detector import Detector
from faultline.program import BackendError, Error, InputError, call
from faultline.result import Result

__all__ = [
    "BackendError",
    "Detector",
    "Error",
    "InputError",
    "Result",
    "diagnose",
    "drill",
    "estimate",
    "plan",
    "run",
    "study",
    "suite",
]

Path = Union[str, "os.PathLike[str]"]
Scenario = Union[Path, Mapping[str, Any]]
AnyDetector = Union[Detector, str, Mapping[str, Any]]
Detectors = Union[AnyDetector, Sequence[AnyDetector], None]


def run(scenario: Scenario, detector: Detectors = None, **flags: Any) -> Result:
    """Runs a scenario, and scores its detectors, or those that are given."""
    return call("run", [scenario], flags, detector)


def estimate(scenario: Scenario, **flags: Any) -> Result:
    """The healthy step and the memory of a job."""
    return call("estimate", [scenario], flags)


def plan(scenario: Scenario, **flags: Any) -> Result:
    """Searches the layouts of a model, a batch and a cluster."""
    return call("plan", [scenario], flags)


def study(scenario: Scenario, **flags: Any) -> Result:
    """Goodput over weeks of failures, for each point of a sweep."""
    return call("study", [scenario], flags)


def suite(
    *scenarios: Scenario | Sequence[Scenario], detector: Detectors = None, **flags: Any
) -> Result:
    """Scores detectors over scenarios, campaigns and folders of them. One of those may be a dict."""
    return call("suite", scenarios, flags, detector)


def diagnose(
    *paths: Path | Iterable[Path], detector: AnyDetector | None = None, **flags: Any
) -> Result:
    """Analyses one job's logs, dumps or telemetry."""
    if any(isinstance(each, Mapping) for each in paths):
        raise InputError("diagnose takes the paths of logs, dumps or telemetry")
    return call("diagnose", paths, flags, detector)


def drill(
    command: Sequence[Path] | str, scenario: Scenario | None = None, **flags: Any
) -> Result:
    """Scores a job's own recovery. Its command is a list of words, or one line for sh."""
    words = ["sh", "-c", command] if isinstance(command, str) else command
    return call("drill", words, flags | {"scenario": scenario})
