"""Writes published training runs down as scenarios, from the tables runs.tsv, models.tsv and layouts.tsv."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, str]
Scenario = dict[str, Any]

FRAMEWORKS = {
    "megatron-lm-2021": "megatron-2021",
    "megatron-lm-2022": "megatron-2021",
    "torchtitan": "torchtitan",
    "fsdp1": "fsdp1",
}
NIC_GBPS = {"a100": 200, "a100-40gb": 200, "b300": 800, "gb300": 800}
ZERO = {"none": 0, "zero2": 2, "zero3": 3, "hsdp": 3}
# Its source gives only a range for this part's peak. This is the H100 NVL's, the lower end.
SLOW_H100 = {
    "preset": "h100",
    "tflops": 835,
    "memory": "95GiB",
    "memory_bandwidth": "2400GB/s",
}


@dataclass(frozen=True)
class Run:
    name: str
    model: str  # cut-down and altered copies count as the model itself
    job: str  # runs of one job differ only in layout and size
    families: list[str]
    seconds: float
    scenario: Scenario
    settings_known: bool = True
    peak_gib: float | None = None
    has_run: bool = True


def read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def model_of(row: Row) -> Scenario:
    names = ("layers", "hidden", "ffn", "heads", "kv_heads", "head_dim", "experts")
    model: Scenario = {name: int(row[name]) for name in names}
    model |= {"vocabulary": int(row["vocab"]), "gated": row["gated"] == "yes"}
    if model["experts"] > 1:
        model |= {
            name: int(row[name])
            for name in ("expert_ffn", "shared_experts", "dense_layers")
        }
        model["experts_per_token"] = int(row["top_k"])
    if row["mla"] != "no":
        widths = map(int, re.findall(r"\d+", row["mla"]))
        model["mla"] = dict(
            zip(("q_lora", "kv_lora", "qk_nope", "qk_rope", "v"), widths)
        )
    if "sliding-window" in row["notes"]:
        model |= {"sliding_window": 128, "sliding_layers": model["layers"] // 2}
    return model


def cluster_of(row: Row) -> Scenario:
    gpu, per_node = row["gpu"], int(row["gpus_per_node"])
    stated = re.search(r"(\d+) Gb", row["notes"])
    gbps = int(stated[1]) / per_node if stated else NIC_GBPS.get(gpu, 400)
    cluster = {
        "nodes": int(row["gpus"]) // per_node,
        "gpus_per_node": per_node,
        "gpu": SLOW_H100 if gpu.startswith("h100-") else {"preset": gpu},
        "nic": {"bandwidth": f"{gbps}Gbps"},
    }
    return cluster | (
        {"nvlink_domain": 72, "used_per_domain": 64} if gpu.startswith("gb") else {}
    )


def stated_settings(row: Row, workload: Scenario) -> None:
    """What a run's notes say of overlap and routing."""
    notes = row["notes"]
    if workload["framework"]["preset"] == "torchtitan" and "async TP" not in notes:
        workload["tp_overlap"] = "0%"
    if "all overlap off" in notes:
        workload |= {
            "tp_overlap": "0%",
            "ep_overlap": "0%",
            "gradient_dtype": "float32",
        }
        workload["framework"] |= {"overlaps_dp": False, "merges_dispatch": False}
    if "NCCL all-to-all" in notes:
        workload["framework"]["merges_dispatch"] = False
    if "sequence parallel" in notes:
        workload["sequence_parallel"] = True
    if "real routing" in notes:
        workload["noise"] = {"expert_imbalance": "20%"}
    if "expert TP 1" in notes or row["framework"] == "megatron-bridge":
        workload["parallelism"]["ep_folded"] = True


def workload_of(row: Row, model: Scenario) -> Scenario:
    layout = {name: int(row[name]) for name in ("tp", "pp", "cp", "ep")}
    stages, batch = layout["pp"], int(row["global_batch"])
    if row["sharding"] == "hsdp":
        layout["shard"] = int(row["gpus_per_node"])
    # Where a source does not say: the most chunks of one size, up to 8, and no split without a pipeline to fill.
    chunks = max(v for v in range(1, 9) if -(-model["layers"] // stages) % v == 0)
    unsplit = batch // int(row["dp"]) if stages == 1 else 1
    workload: Scenario = {
        "model": model,
        "parallelism": layout,
        "sequence_length": int(row["seq_len"]),
        "global_batch": batch,
        "micro_batch": int(row["micro_batch"].replace("?", str(unsplit))),
        "virtual_stages": int(row["vp"].replace("?", str(chunks))),
        "precision": row["precision"],
        "framework": {"preset": FRAMEWORKS.get(row["framework"], "megatron")},
        "zero": ZERO.get(row["sharding"], 1),
        "recompute": {"?": "none", "none": "none", "full": "full"}.get(
            row["recompute"], "selective"
        ),
    }
    if row["recompute"] == "selective+moe":
        workload["framework"]["selective_share"] = "50%"
    stated_settings(row, workload)
    return workload


def families_of(row: Row, model: Scenario) -> list[str]:
    sharded = ZERO.get(row["sharding"], 1) >= 2
    belongs = {
        "dense": model["experts"] == 1 and not sharded,
        "FSDP": sharded,
        "MoE": model["experts"] > 1,
        "FP8 and FP4": "16" not in row["precision"],
        "Blackwell": bool(re.match("g?b[23]00", row["gpu"])),
    }
    return [name for name, holds in belongs.items() if holds]


def published_runs(folder: Path) -> list[Run]:
    """Those of grade A and B."""
    models = {row["model"]: model_of(row) for row in read(folder / "models.tsv")}
    runs = []
    for row in read(folder / "runs.tsv"):
        if row["grade"] == "C":
            continue
        model = models[row["model"]]
        release = re.findall(
            r"@\w+|container [\d.]+|eager|real routing", row["source"] + row["notes"]
        )
        peak = re.search(r"peak_alloc_gib=([\d.]+)", row["notes"])
        runs.append(
            Run(
                name=row["id"],
                model=re.sub(r"-(l\d+|kv16)$", "", row["model"]),
                job=" ".join(
                    [row[key] for key in ("model", "gpu", "precision", "framework")]
                    + release
                ),
                families=families_of(row, model),
                seconds=float(row["step_seconds"]),
                scenario={
                    "cluster": cluster_of(row),
                    "workload": workload_of(row, model),
                },
                settings_known="?"
                not in row["micro_batch"]
                + row["vp"]
                + row["sharding"]
                + row["recompute"]
                and row["recompute"] != "some-layers",
                peak_gib=float(peak[1]) if peak else None,
            )
        )
    return runs


def layout_sweeps(folder: Path) -> list[Run]:
    """vTrain's four jobs on several nodes, each in many layouts."""
    runs = []
    for number, row in enumerate(read(folder / "layouts.tsv")):
        if row["set"] != "multi":
            continue
        size = {key: int(value) for key, value in row.items() if value.isdigit()}
        cluster = {
            "nodes": size["gpus"] // 8,
            "gpu": {"preset": "a100"},
            "nic": {"per_node": 4, "bandwidth": "200Gbps"},
        }
        workload = {
            "model": {key: size[key] for key in ("hidden", "heads", "layers")}
            | {"vocabulary": 51200},
            "parallelism": {key: size[key] for key in ("tp", "pp")},
            "sequence_length": size["seq_len"],
            "global_batch": size["global_batch"],
            "micro_batch": size["micro_batch"],
            "framework": {"preset": "megatron-2021"},
            "zero": 0,
            "recompute": "full",
        }
        job = f"vTrain, hidden {size['hidden']}"
        scenario = {"cluster": cluster, "workload": workload}
        runs.append(
            Run(
                f"layout {number}", job, job, [], float(row["step_ms"]) / 1000, scenario
            )
        )
    return runs
