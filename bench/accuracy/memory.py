"""Holds the model's memory to peaks that were measured.

Usage: memory.py FOLDER, with training/ and sweeps/. Prints results/memory.md.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from program import ROOT, estimates, percent, summary, table
from published_runs import Run, published_runs
from sweeps import own_steps, published_sweeps

GIB = 2**30
COLUMNS = ["Runs", "Median error", "90th percentile", "Worst"]


def peak_errors(runs: list[Run], said: list[Any], source: str) -> list[float]:
    """The playbook gives the peak of rank 0."""
    return [
        (each["memory"]["stages"][0] if source == "playbook" else each["memory"])[
            "needed_bytes"
        ]
        / GIB
        / run.peak_gib
        - 1
        for run, each in zip(runs, said)
        if run.peak_gib and source in run.families
    ]


def tensors_of(said: Any) -> float:
    stage = max(said["memory"]["stages"], key=lambda each: float(each["needed_bytes"]))
    return float(stage["needed_bytes"] - stage["slack_bytes"]) / GIB


def first_choices(runs: list[Run], said: list[Any]) -> list[list[bool]]:
    """For each model and size, whether each try of the quickest layout that is said to fit has run."""
    tries = defaultdict(list)
    sweeps = defaultdict(list)
    for run, each in zip(runs, said):
        layout = json.dumps(run.scenario)
        tries[layout].append(run.has_run)
        if "playbook" in run.families and each["memory"]["fits"]:
            sweeps[run.model, each["ranks"]].append((each["step_s"], layout))
    return [tries[min(choices)[1]] for choices in sweeps.values()]


def own_rows() -> list[list[object]]:
    rows, scenarios = zip(
        *(
            step
            for step in own_steps()
            if step[0]["status"] == "ok" and step[0]["tp"] == "1"
        )
    )
    pairs = list(zip(rows, estimates(list(scenarios))))
    return [
        [name, *summary(ours(said) / float(row[column]) - 1 for row, said in pairs)]
        for name, column, ours in (
            ("our FSDP jobs, tensors", "allocated_gib", tensors_of),
            (
                "our FSDP jobs, reserved",
                "reserved_gib",
                lambda said: said["memory"]["needed_bytes"] / GIB,
            ),
        )
    ]


def kept_rows() -> list[list[object]]:
    """The loss keeps 4 bytes a logit, and FSDP its gathered embeddings. Both are taken off the measured figure."""
    errors = defaultdict(list)
    for row, scenario in own_steps():
        tokens, workload = int(row["mb"]) * int(row["seq"]), scenario["workload"]
        if row["status"] != "ok" or row["recompute"] != "none" or tokens < 1024:
            continue
        config = json.loads(Path(workload["model"]["config"]).read_text())
        copies = 1 if config.get("tie_word_embeddings") else 2
        outside = config["vocab_size"] * (
            4 * tokens + 2 * copies * config["hidden_size"]
        )
        path = ROOT / "build/without-vocabulary.json"
        path.write_text(json.dumps(config | {"vocab_size": 1}))
        workload["model"]["config"] = str(path)
        ours = estimates([scenario])[0]["memory"]["stages"][0]["activations_bytes"]
        kind = (
            "MoE"
            if "num_experts" in config
            else "dense"
            if row["tp"] == "1"
            else "tensor-parallel"
        )
        errors[kind].append(ours / (float(row["kept_gib"]) * GIB - outside) - 1)
    return [[kind, *summary(each)] for kind, each in errors.items()]


def report(folder: Path) -> str:
    sweeps = published_sweeps(folder / "sweeps")
    said = estimates([run.scenario for run in sweeps])
    known = [run for run in published_runs(folder / "training") if run.settings_known]
    of_known = estimates([run.scenario for run in known])
    peaks = [
        *(
            [source, *summary(peak_errors(sweeps, said, source))]
            for source in ("playbook", "internevo")
        ),
        [
            "Megatron-LM, tensors",
            *summary(
                tensors_of(each) / run.peak_gib - 1
                for run, each in zip(known, of_known)
                if run.peak_gib
            ),
        ],
        *own_rows(),
    ]
    refused = [
        [name, len(fits), fits.count(False), percent(fits.count(False) / len(fits))]
        for name, fits in (
            (
                "other software",
                [
                    each["memory"]["fits"]
                    for run, each in zip(sweeps, said)
                    if run.has_run
                ],
            ),
            ("named frameworks", [each["memory"]["fits"] for each in of_known]),
        )
    ]
    firsts = first_choices(sweeps, said)
    return f"""# Memory against measured peaks

Made by `scripts/results-model`. Ours is **worked out** by `faultline estimate`, and the reference was **measured on GPUs**: by
[others](../docs/model.md#sources), or by `bench/gpu_steps.py` on an H100 ([its rows](gpu-steps.tsv)). An error is ours over theirs, less 1.
The tensors are counted and not fitted. The slack and the bytes for each logit were chosen with all of these runs in view.

## What a forward pass keeps

Of Transformers' models on the H100, in their layers alone:

{table(["Model", *COLUMNS], kept_rows())}

## Peaks

{table(["Runs of", *COLUMNS], peaks)}

## Whether it fits

{table(["Runs of", "That ran", "Said not to fit", "Share"], refused)}

In {sum(map(any, firsts))} of the playbook's {len(firsts)} sweeps, the quickest layout that is said to fit did run, and in {sum(map(all, firsts))} it ran
in every try. The playbook's failures include crashes: about one try in ten failed however little memory it needed."""


if __name__ == "__main__":
    print(report(Path(sys.argv[1])))
