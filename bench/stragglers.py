"""Turns the tables of ByteDance's StragglerAnalysis into profiler traces, one for each worker."""

import collections
import csv
import gzip
import json
import os
import statistics
from pathlib import Path
from typing import Any

# The tables have no sizes, so a call gets the bytes that this rate moves in its shortest times.
BYTES_A_SECOND = 20e9
PEERS = {
    "forward-send": ("send", 1),
    "forward-recv": ("recv", -1),
    "backward-send": ("send", -1),
    "backward-recv": ("recv", 1),
}


def convert(table: Path, folder: Path) -> float:
    """Returns the mean of the measured steps."""
    with gzip.open(table, "rt") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    replicas = 1 + max(int(row["dp_rank"]) for row in rows)
    stages = 1 + max(int(row["stage"]) for row in rows)
    world = list(range(replicas * stages))
    lengths = collections.defaultdict(list)
    for row in rows:
        lengths[row["optype"].split("-")[-1]].append(float(row["duration"]))
    sizes = {
        kind: max(int(statistics.quantiles(all_, n=20)[0] * BYTES_A_SECOND), 4)
        for kind, all_ in lengths.items()
    }

    def call_of(kind: str, replica: int, stage: int) -> Any:
        of_stage = [stage * replicas + each for each in range(replicas)]
        if kind in PEERS:
            name, way = PEERS[kind]
            return name, "pp", world, {"Dst Rank": (stage + way) * replicas + replica}
        return {
            "params-all-gather": ("all_gather", "dp", of_stage, {}),
            "grads-reduce-scatter": ("reduce_scatter", "dp", of_stage, {}),
            "optimizer-clip-main-grad": ("all_reduce", "default_pg", world, {}),
            "embedding-grads-all-reduce": (
                "all_reduce",
                "embedding",
                [replica, (stages - 1) * replicas + replica],
                {},
            ),
        }.get(kind)

    events = collections.defaultdict(list)
    spans: dict[tuple[int, int], list[float]] = collections.defaultdict(list)
    for row in sorted(rows, key=lambda row: (int(row["step"]), float(row["start_ts"]))):
        replica, stage, step = int(row["dp_rank"]), int(row["stage"]), int(row["step"])
        rank = stage * replicas + replica
        start, length = (
            1e6 * (1000 * step + float(row["start_ts"])),
            1e6 * float(row["duration"]),
        )
        spans[step, rank] += [start, start + length]
        event = {"cat": "kernel", "name": row["optype"], "ts": start, "dur": length}
        if call := call_of(row["optype"], replica, stage):
            name, label, ranks, more = call
            size = sizes[
                "send" if row["optype"] in PEERS else row["optype"].split("-")[-1]
            ]
            event["name"] = "ncclDevKernel"
            event["args"] = {
                "Collective name": name,
                "Process Group Name": label,
                "Process Group Description": label,
                "Process Group Ranks": str(ranks),
                "Out msg nelems": size,
                "dtype": "Byte",
                **more,
            }
        if call:
            # A call's end is noted up to 0.2 ms after the compute that it held up has begun.
            event["dur"] = max(length - 200, length / 2)
        if row["optype"] == "layernorm-grads-all-reduce":
            # Before it, workers stand still in a barrier that the tables leave out.
            since = max(spans[step, rank][:-2], default=start)
            events[rank].append(
                {"cat": "wait", "ts": since, "dur": max(start - since, 0)}
            )
        events[rank].append(event)

    steps: dict[int, list[float]] = collections.defaultdict(list)
    for (step, rank), times in spans.items():
        steps[step] += times
        events[rank].append(
            {
                "name": f"ProfilerStep#{step}",
                "ts": min(times),
                "dur": max(times) - min(times) + 1,
            }
        )
    os.makedirs(folder, exist_ok=True)
    for rank in world:
        with open(os.path.join(folder, f"rank-{rank}.json"), "w") as file:
            json.dump(
                {
                    "distributedInfo": {"rank": rank, "world_size": len(world)},
                    "traceEvents": events[rank],
                },
                file,
            )
    return statistics.mean(max(times) - min(times) for times in steps.values()) / 1e6
