"""Prints the tables of speed in results/scaling.md: `scaling.py PROGRAM RELEASED_PROGRAM`."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

JOBS = Path(__file__).parent / "jobs"

# The least gain that is asked of each, and the gain that is hoped for.
GAINS = {
    "dense-70b": (1.5, 3),
    "dense-405b": (1.5, 3),
    "fsdp": (5, 10),
    "context": (5, 10),
    "fsdp-nvl72": (8, 20),
    "mixtral-noisy": (3, 10),
    "deepseek": (3, 10),
}
FAULTS = ["link_flap, period: 700ms, down: 100ms", "throttle, factor: 1.5, duty: 50%"]
LAYOUTS: list[dict[str, Any]] = [
    {"parallelism": {"tp": 8}},
    {"parallelism": {"tp": 8, "pp": 4}},
    {"parallelism": {"tp": 8}, "zero": 3},
    {"parallelism": {"tp": 8, "cp": 2}},
    {"zero": 3},
]
NOISES: list[dict[str, Any]] = [
    {},
    {"network": "20%"},
    {"gpu_spread": "2%", "sequence_imbalance": "5%"},
    {"gc_pause": {"every": "2min", "takes": "300ms"}},
]


def cost(*command: object, tries: int = 3) -> tuple[float, float]:
    """The least CPU seconds of some tries, children included, and the peak MiB."""
    costs = []
    for _ in range(tries):
        with subprocess.Popen(
            [*map(str, command), "--json"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise SystemExit(f"failed: {command}")
        costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(costs)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")


def kinds_of_jobs(program: str, released: str) -> None:
    rows = []
    for job, (least, hoped) in GAINS.items():
        run = [
            "run",
            JOBS / f"{job}.yaml",
            "--set=detectors=[faultline]",
            "--set=telemetry.profile=torch",
        ]
        tries = 1 if job == "dense-405b" else 3
        before, _ = cost(released, *run, tries=tries)
        now, memory = cost(program, *run, tries=tries)
        shares = [
            now
            / cost(
                program,
                *run,
                f"--set=faults=[{{rank: 1234, at: 5s, kind: {fault}}}]",
                tries=tries,
            )[0]
            for fault in FAULTS
        ]
        speeds = [
            f"{60 / before:.1f}",
            f"{60 / now:.1f}",
            f"{before / now:.1f}",
            f"{least}; {hoped}",
        ]
        rows.append(
            [
                f"[{job}](../bench/jobs/{job}.yaml)",
                *speeds,
                round(memory),
                *(f"{share:.0%}" for share in shares),
            ]
        )
    print("## Kinds of jobs\n")
    print(
        "Each job runs for 60 simulated seconds on one core, with the `faultline` detector."
    )
    print("Speed is in simulated seconds for a CPU second, and the release is commit")
    print(
        "b61860d, built and run beside this one. The last two columns are the share of its healthy speed that a job keeps.\n"
    )
    table(
        [
            "Job",
            "The release",
            "Speed",
            "Gain",
            "Asked; hoped",
            "Peak MiB",
            "With a flapping link",
            "With a throttle that comes and goes",
        ],
        rows,
    )


def scenario_of(seed: int, growth: int) -> tuple[dict[str, Any], str]:
    pick = random.Random(seed).choice
    nodes = pick([24, 36, 48, 64, 100, 128])
    gpus = pick([["h100"], ["h100"], ["h100", "mi300x"]])
    cluster = {
        "nic": {"per_node": pick([1, 2, 4, 8])},
        "fabric": {
            "routing": pick(["adaptive", "ecmp"]),
            "oversubscription": pick([1, 2]),
        },
        "placement": pick(["packed", "scattered"]),
    }
    workload = {**pick(LAYOUTS), "noise": pick(NOISES)}
    op = pick(["all_reduce", "all_gather", "all_to_all", "send_recv"])
    pools = [{"nodes": growth * nodes // len(gpus), "gpu": gpu} for gpu in gpus]
    model = {"model": "llama3-70b", "global_batch": 8 * growth * nodes}
    return {
        "duration": "30s",
        "cluster": {"pools": pools, **cluster},
        "workload": {**model, **workload},
    }, op


def twice_the_ranks(program: str, file: Path) -> None:
    count = 40
    found: dict[str, list[tuple[float, float, int]]] = {
        "run": [],
        "estimate": [],
        "collective": [],
    }
    for seed in range(count):
        for command, pairs in found.items():
            seconds = []
            for growth in (1, 2):
                scenario, op = scenario_of(seed, growth)
                file.write_text(json.dumps(scenario))
                flags = (
                    [f"--op={op}", "--sizes=1MiB,1GiB"]
                    if command == "collective"
                    else []
                )
                seconds.append(cost(program, command, file, *flags, tries=2)[0])
            pairs.append((seconds[1] / seconds[0], seconds[1], seed))
    print("\n## Twice the ranks\n")
    print(
        f"Llama 3 70B in {count} seeded draws of vendors, NICs a node, routing, oversubscription, placement, layout and noise,"
    )
    print(
        "each on 192 to 1,024 ranks and on twice as many. Twice the ranks should cost at most three times as much.\n"
    )
    rows = [
        [
            f"`{command}`",
            f"{statistics.median(each[0] for each in pairs):.1f}",
            f"{max(pairs)[0]:.1f}",
            max(pairs)[2],
            f"{max(each[1] for each in pairs):.1f}",
        ]
        for command, pairs in found.items()
    ]
    table(["Command", "Median growth", "Most", "In draw", "Longest, CPU s"], rows)


def plans(program: str, file: Path) -> None:
    file.write_text(
        "{cluster: {nodes: 128}, workload: {model: llama3-70b, global_batch: 1024}}"
    )
    settings = [
        "cluster.fabric.oversubscription=2",
        "cluster.fabric.routing=ecmp",
        "cluster.nic.per_node=2",
        "cluster.placement=scattered",
        "workload.noise.gpu_spread=2%",
        "workload.noise.network=20%",
    ]
    others = [
        "cluster={pools: [{nodes: 64}, {nodes: 64, gpu: mi300x}]}",
        "workload.noise.gc_pause={every: 2min, takes: 300ms}",
    ]
    cases: dict[str, list[str]] = {
        "none": [],
        **{f"`{each}`": [each] for each in settings + others},
        "the first six together": settings,
    }
    print("\n## Planning Llama 3 70B on 1,024 GPUs\n")
    rows = [
        [
            name,
            f"{cost(program, 'plan', file, *(f'--set={each}' for each in case), tries=1)[0]:.1f}",
        ]
        for name, case in cases.items()
    ]
    table(["Setting", "CPU s"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kinds_of_jobs(sys.argv[1], sys.argv[2])
        twice_the_ranks(sys.argv[1], Path(scratch) / "job.yaml")
        plans(sys.argv[1], Path(scratch) / "job.yaml")
