"""Prints results/logs.md: how often logs alone give a simulated failure's origin, and how fast they are read."""

from __future__ import annotations

import collections
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

JOBS = 312
FAULTS = (
    "stall",
    "init_hang",
    "mismatch, what: op",
    "mismatch, what: size",
    "mismatch, what: skip",
    "mismatch, what: extra",
    "mismatch, what: send_size",
    "crash",
    "exception",
    "gpu_hang",
    "kernel_hang",
    "link_drop",
    "link_drop, silent: true",
)
PIPELINES = ("{tp: 8, pp: 2}", "{tp: 2, pp: 4}", "{pp: 2}")
LAYOUTS = (*PIPELINES, "{tp: 8}", "{tp: 4}, zero: 3", "{}, zero: 3", "{}")
OUTCOMES = ("exact", "ambiguous", "undetermined", "wrong")


def run_json(*command: str | Path) -> Any:
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def scenario_of(seed: int, fault: str) -> str:
    draw = random.Random(seed)
    nodes = draw.choice((4, 8, 16))
    layout = draw.choice(PIPELINES if "send" in fault else LAYOUTS)
    return f"""
seed: {seed}
duration: 14s
cluster: {{nodes: {nodes}}}
workload: {{model: {{layers: 8, hidden: 4096}}, global_batch: {16 * nodes}, noise: {{jitter: 1%}}, parallelism: {layout}}}
faults: [{{kind: {fault}, rank: {draw.randrange(8 * nodes)}, at: {draw.randrange(2000, 5000)}ms}}]
detectors: [faultline]
"""


def outcome_of(diagnoses: list[Any], fault: Any) -> str:
    """An undetermined diagnosis that names an innocent rank is wrong. An ambiguous one must hold the culprit."""
    said = [(each["class"], each["ranks"], each["component"]) for each in diagnoses]
    if said == [(fault["class"], fault["ranks"], fault["component"])]:
        return "exact"
    if len(said) == 1 and diagnoses[0]["ambiguous"]:
        kind, ranks, component = said[0]
        is_right = (kind, component) == (fault["class"], fault["component"])
        return (
            "ambiguous" if is_right and set(fault["ranks"]) <= set(ranks) else "wrong"
        )
    is_vague = [(kind, set(ranks) <= set(fault["ranks"])) for kind, ranks, _ in said]
    return "undetermined" if is_vague == [("undetermined", True)] else "wrong"


def print_accuracy(program: str, folder: Path, first_seed: int) -> None:
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(
        collections.Counter
    )
    seed, done = first_seed, 0
    while done < JOBS:
        seed += 1
        fault = FAULTS[done % len(FAULTS)]
        (folder / "job.yaml").write_text(scenario_of(seed, fault))
        out = folder / "out"
        run = run_json(program, "run", folder / "job.yaml", "--json", "--out", out)
        # A fault that does not stop the job leaves no logs.
        if not (out / "logs").exists():
            continue
        found = run_json(program, "diagnose", out / "logs", "--json")["diagnoses"]
        outcome = outcome_of(found, run["injected"][0])
        if outcome == "wrong":
            print(f"seed {seed}, {fault}: {found}"[:900], file=sys.stderr)
        counts[fault][outcome] += 1
        done += 1
    print("| Fault | Exact | Ambiguous | Undetermined | Wrong |\n|---|---|---|---|---|")
    for fault, count in counts.items():
        print(f"| `{fault}` |", " | ".join(str(count[key]) for key in OUTCOMES), "|")
    total = sum(counts.values(), collections.Counter[str]())
    shares = (f"{total[key]} ({total[key] / JOBS:.1%})" for key in OUTCOMES)
    print(f"| all {JOBS} |", " | ".join(shares), "|")


def pad(log: Path, size: int) -> None:
    """Puts a running job's output before the failure, with a warning on one line in twenty."""
    ending = log.read_text()
    host = log.stem.removeprefix("simulated-")
    channel = f"{host}:4100:4312 [0] NCCL INFO Channel 01/0 : 3[3] -> 4[4] via P2P/CUMEM/read\n"
    step = "2026-03-02 09:00:01 INFO step 1 | loss 6.0256 | lr 3.0e-04 | grad norm 1.25 | 3964 ms/step\n"
    warning = f"{host}:4100:4312 [0] transport/net_ib.cc:199 NCCL WARN NET/IB : mlx5_0:1 Got async error event: client reregistration\n"
    block = 10 * channel + 9 * step + warning
    log.write_text(block * ((size - len(ending)) // len(block) + 1) + ending)


def print_speed(program: str, folder: Path) -> None:
    (folder / "job.yaml").write_text(
        "{duration: 8s, cluster: {nodes: 2048}, detectors: [faultline], faults: [{kind: stall, rank: 9001, at: 2s}],"
        " workload: {parallelism: {tp: 8}, step: [{op: compute, time: 500ms},"
        " {op: all_reduce, size: 4MiB, group: tp}, {op: all_reduce, size: 64MiB, group: dp}]}}"
    )
    run_json(program, "run", folder / "job.yaml", "--json", "--out", folder / "large")
    logs = sorted((folder / "large" / "logs").glob("*.log"))
    print("| MiB of logs | Said | CPU s | Peak memory, MiB |\n|---|---|---|---|")
    for size in (2**30 // 10, 2**30):
        for log in logs:
            pad(log, size // len(logs))
        cost = folder / "cost"
        found = run_json(
            *("time", "-o", cost, "-f", "%U %S %M"),
            *(program, "diagnose", logs[0].parent, "--json"),
        )["diagnoses"]
        user, system, kib = map(float, cost.read_text().split())
        said = ", ".join(f"{each['class']} on {each['ranks']}" for each in found)
        mib = sum(log.stat().st_size for log in logs) >> 20
        print(f"| {mib} | {said} | {user + system:.1f} | {kib / 1024:.0f} |")


def main(program: str, hardware: str, first_seed: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print(f"""# Diagnosis from logs

Made by `scripts/results-logs {first_seed}` on {hardware}.

## Simulated failures

**Simulated.** Each job has 32 to 128 ranks, one of seven layouts and one fault that stops it. `diagnose` gets only the
[simulated logs](../docs/diagnose.md#simulated-logs). Exact means the right class, ranks and component. Ambiguous means that
the diagnosis is marked so, and names the culprit among other ranks. The rules were
developed on seeds below 1,000. The logs come from our own model of a failing job, so real ones may well do worse.
""")
        print_accuracy(program, Path(scratch), int(first_seed))
        print("""
## Speed

**Measured on the host**, on one core. The logs are of a stall of rank 9001 among 16,384, in 2,048 files, after a healthy job's output.
""")
        print_speed(program, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
