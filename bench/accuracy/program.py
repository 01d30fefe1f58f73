"""Runs the faultline program, and formats what it says as Markdown."""

import json
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


class Refusal(Exception):
    pass


def faultline(*arguments: object) -> Any:
    command = [str(ROOT / "build/faultline"), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1 or done.returncode < 0:
        kind = Refusal if done.returncode == 2 else SystemExit
        raise kind(f"{' '.join(command)}: {done.stderr}")
    return json.loads(done.stdout)


def estimates(scenarios: list[Any]) -> list[Any]:
    """What `estimate` says of each, with all cores."""

    def ask(part: list[Any]) -> list[Any]:
        lines = "".join(json.dumps(scenario) + "\n" for scenario in part)
        said = subprocess.check_output(
            ROOT / "build/bench/estimates", input=lines, text=True
        )
        return [json.loads(line) for line in said.splitlines()]

    cores = cpu_count() or 1
    answers: list[Any] = [None] * len(scenarios)
    with ThreadPoolExecutor(cores) as pool:
        for core, part in enumerate(
            pool.map(ask, (scenarios[i::cores] for i in range(cores)))
        ):
            answers[core::cores] = part
    return answers


def overrides(settings: dict[str, object]) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [" | ".join(map(str, row)) for row in [header, *rows]]
    lines.insert(1, " | ".join("---" for _ in header))
    return "\n".join(f"| {line} |" for line in lines)


def summary(errors: Iterable[float]) -> list[object]:
    """Their number, their median size, its 90th percentile, and the worst."""
    by_size = sorted(errors, key=abs)
    return [
        len(by_size),
        percent(median(abs(error) for error in by_size)),
        percent(abs(by_size[len(by_size) * 9 // 10])),
        percent(by_size[-1], "+"),
    ]


def percent(fraction: float, sign: str = "") -> str:
    return f"{100 * fraction:{sign}.1f}%"
