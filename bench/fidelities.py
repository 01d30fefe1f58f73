"""Compares the step times of the two fidelities on drawn jobs: `fidelities.py PROGRAM FIRST_SEED COUNT`.

The jobs are small models on slow or shared links, so that communication is much of a step.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SLOW_NICS = {
    "nodes": 8,
    "gpus_per_node": 4,
    "nic": {"per_node": 4, "bandwidth": "100Gbps"},
}
CLUSTERS: dict[str, dict[str, Any]] = {
    "a NIC for each GPU": {"nodes": 4},
    "NVLink domains of 16": {
        "nodes": 8,
        "gpus_per_node": 4,
        "gpu": "gb200",
        "nvlink_domain": 16,
    },
    "four GPUs on a NIC": {"nodes": 4, "nic": {"per_node": 2}},
    "ECMP": {**SLOW_NICS, "fabric": {"nodes_per_leaf": 2, "routing": "ecmp"}},
    "oversubscribed 4 to 1": {
        **SLOW_NICS,
        "fabric": {"kind": "fat_tree", "nodes_per_leaf": 2, "oversubscription": 4},
    },
}
LAYOUTS: list[dict[str, Any]] = [
    {"parallelism": {"tp": 4, "pp": 2}},
    {"parallelism": {"tp": 2, "pp": 4}, "zero": 0},
    {"parallelism": {"tp": 4}, "zero": 3},
    {"parallelism": {"tp": 4, "cp": 2}, "zero": 3},
    {"parallelism": {"tp": 2, "ep": 8}},
    {"parallelism": {"ep": 8, "pp": 2}, "zero": 2},
    {"parallelism": {"tp": 4, "cp": 2, "pp": 2}},
    {"parallelism": {"shard": 8}, "zero": 3},
    {"parallelism": {"tp": 8, "pp": 2}, "virtual_stages": 2},
]
FAULTS: list[list[dict[str, Any]]] = [
    [],
    [{"kind": "link_degrade", "factor": 3}],
    [{"kind": "link_degrade", "link": "nvlink", "factor": 4}],
    [{"kind": "link_flap", "period": "50ms", "down": "10ms"}],
    [{"kind": "throttle", "factor": 1.5}],
]
NOISES = [
    {},
    {"network": "20%", "expert_imbalance": "20%"},
    {"sequence_imbalance": "10%"},
]


def error_of(program: str, file: Path, cluster: dict[str, Any], seed: int) -> float:
    pick = random.Random(seed).choice
    layout = pick(LAYOUTS)
    model = {
        "layers": 4,
        "hidden": 4096,
        "vocabulary": 8192,
        "experts": 8 if "ep" in layout["parallelism"] else 1,
    }
    workload = {
        "model": model,
        "sequence_length": 4096,
        "global_batch": 32,
        "noise": pick(NOISES),
        **layout,
    }
    faults = [{**fault, "rank": pick(range(32)), "at": "0s"} for fault in pick(FAULTS)]
    file.write_text(
        json.dumps(
            {
                "duration": "20s",
                "seed": seed,
                "cluster": cluster,
                "workload": workload,
                "faults": faults,
            }
        )
    )

    def step(*flags: str) -> float:
        done = subprocess.run(
            [program, "run", str(file), "--json", *flags],
            capture_output=True,
            check=True,
        )
        return float(json.loads(done.stdout)["steps"]["mean_s"])

    duration = f"--set=duration={round(4500 * step())}ms"
    return abs(step(duration) / step(duration, "--fidelity=step") - 1)


if __name__ == "__main__":
    first, count = int(sys.argv[2]), int(sys.argv[3])
    print(
        "| Cluster | Median difference | 90th percentile | Largest |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name, links in CLUSTERS.items():
            errors = [
                error_of(sys.argv[1], Path(scratch) / "job.yaml", links, seed)
                for seed in range(first, first + count)
            ]
            print(
                f"| {name} | {statistics.median(errors):.1%} | {statistics.quantiles(errors, n=10)[-1]:.1%} | {max(errors):.1%} |"
            )
