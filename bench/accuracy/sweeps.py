"""Writes down as scenarios the published sweeps, and the steps that bench/gpu_steps.py has measured.

None of them names a framework.
"""

import json
from copy import deepcopy
from pathlib import Path

from program import ROOT
from published_runs import Row, Run, Scenario, read


def workload_of(row: Row, model: Scenario | str) -> Scenario:
    other = dict(word.partition("=")[::2] for word in row["other"].split())
    layout = {
        name: int((row | other).get(name, 1)) for name in ("tp", "pp", "ep", "cp")
    }
    if "shard" in other:
        layout["shard"] = int(other["shard"])
    return {
        "model": model,
        "parallelism": layout,
        "sequence_length": int(row["seq"]),
        "global_batch": int(row["batch"]),
        "micro_batch": int(row["mb"]),
        "virtual_stages": int(other.get("vp", 1)),
        "precision": "fp8" if "fp8" in other else "bf16",
        "zero": int(row["zero"]),
        "recompute": row["recompute"],
        "framework": {"preset": "ordinary"},
    }


def published_sweeps(folder: Path) -> list[Run]:
    """A run whose time must not be judged has none. Those with more stages than layers are left out."""
    models = json.loads((folder / "models.json").read_text())
    sources = json.loads((folder / "clusters.json").read_text())
    runs = []
    for number, row in enumerate(read(folder / "sweeps.tsv")):
        model = models[row["model"]]
        if isinstance(model, dict) and int(row["pp"]) > model["layers"]:
            continue
        scenario, gpus = deepcopy(sources[row["source"]]), int(row["gpus"])
        cluster = scenario["cluster"]
        per_node = cluster["gpus_per_node"] = min(gpus, 8)
        cluster["nodes"] = gpus // per_node
        cluster["nic"]["per_node"] = cluster["nic"]["per_node"] if gpus >= 8 else 1
        if isinstance(cluster["gpu"], str):
            cluster["gpu"] = {"preset": cluster["gpu"]}
        scenario["workload"] |= workload_of(row, model)
        runs.append(
            Run(
                name=f"sweep row {number + 2}",
                model=row["model"],
                job=f"{row['source']} {row['model']}",
                families=[row["source"]],
                seconds=float(row["step_s"]) if row["timing"] == "steady" else 0,
                scenario=scenario,
                peak_gib=float(row["mem_gib"]) if row["mem_gib"] else None,
                has_run=row["status"] == "ok",
            )
        )
    return runs


def own_steps() -> list[tuple[Row, Scenario]]:
    """Their calls moved nothing, so the links here cost nothing either."""
    steps = []
    for row in read(ROOT / "results/gpu-steps.tsv"):
        gpus = int(row["dp"]) * int(row["tp"])
        gpu = {
            "preset": "h100",
            "nvlink_bandwidth": "1000TB/s",
            "nvlink_latency": "10ns",
        }
        workload = {
            "model": {"config": str(ROOT / f"bench/gpu_steps/{row['model']}.json")},
            "parallelism": {"tp": int(row["tp"])},
            "sequence_length": int(row["seq"]),
            "micro_batch": int(row["mb"]),
            "recompute": row["recompute"],
            "zero": 3,
            "gradient_dtype": "float32",
            "sequence_parallel": False,
        }
        cluster = {"nodes": 1, "gpus_per_node": gpus, "gpu": gpu}
        steps.append((row, {"cluster": cluster, "workload": workload}))
    return steps
