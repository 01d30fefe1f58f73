"""Compares the cost model with tables of nccl-tests. Prints results/collectives.md.

Usage: collectives.py FOLDER, where nccl-tests/ has tables named GPU_NODESxGPUS_FABRIC_OP.txt, and collectives/ has
systems.tsv and times.tsv.
"""

import json
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from program import faultline, overrides, percent, table
from published_runs import read

MIB = 1 << 20


@dataclass(frozen=True)
class System:
    name: str
    tables: str  # a pattern for the names of its tables
    gpu: str
    nics: int = 8
    gbps: int = 400
    domain: int | None = None
    shaped_presets: bool = False


FAST = [
    System("Azure A100, one node", "a100_1x", "a100", shaped_presets=True),
    System("Alps GH200, one node", "gh200_1x", "gh200", shaped_presets=True),
    System("H100, one node", "h100_1x8_nvlink_", "h100", shaped_presets=True),
    System("H100, 10 nodes of 1 GPU", "h100_10x1_", "h100", shaped_presets=True),
    System("H100, 10 nodes of 2 GPUs", "h100_10x2_", "h100", shaped_presets=True),
    System("H100, 10 nodes of 8 GPUs", "h100_10x8_", "h100", shaped_presets=True),
    System("GB200, 20 racks", "gb200_360x", "gb200", 4, domain=72, shaped_presets=True),
    System("MI300X, one node", "mi300x_1x", "mi300x", shaped_presets=True),
    System("GB200, one rack", "gb200_18x", "gb200", 4, domain=72),
    System("AWS H100, one node", "h100_1x8_nvlink-aws", "h100"),
    System("AWS H100 with EFA", "h100_2x8_efa", "h100", 32, 100),
    System("Nebius H100", "h100_2x8_ib400", "h100"),
    System("Lambda B200", "b200_2x8", "b200"),
    System("OCI MI300X", "mi300x_2x8", "mi300x", shaped_presets=True),
]
GROWING = [
    System("ALCF Polaris", r"a100_\d+x4_slingshot", "a100", 2, 200),
    System("CSCS Alps", "gh200_", "gh200", 4, 200),
]
SLOWER = [
    System("ALCF Polaris", r"a100_\d+x4_slingshot", "a100", 2, 200),
    System("CSCS Alps", r"gh200_\d+x4_slingshot", "gh200", 4, 200),
    System("Azure A100", r"a100_\dx8_ib200_", "a100", 8, 200),
    System("Azure A100 on AKS", "a100_2x8_ib200-aks", "a100", 8, 200),
    System("ALCF Sophia", "a100_2x8_ib200-sophia", "a100", 8, 200),
    System("Google A3 Mega", "h100_2x8_tcpxo", "h100", 8, 200),
]
AZURE = System("Azure A100", r"a100_\dx\d_(nvlink|ib200)_", "a100", 8, 200)


@dataclass(frozen=True)
class Log:
    path: Path
    nodes: int
    gpus: int
    op: str


@dataclass(frozen=True)
class Row:
    system: System
    log: Log
    size: int
    error: float


def logs_of(system: System, folder: Path) -> list[Log]:
    logs = []
    for path in sorted(folder.glob("*.txt")):
        name = re.fullmatch(r"[^_]+_(\d+)x(\d+)_[^_]+_(.+)", path.stem)
        if name and re.match(system.tables, path.stem):
            logs.append(Log(path, int(name[1]), int(name[2]), name[3]))
    return logs


def measured_seconds(log: Log, least: int) -> dict[int, float]:
    """The out-of-place times as printed, read without the program's own reader."""
    rows = (line.split() for line in log.path.read_text().splitlines())
    times = {int(w[0]): float(w[-8]) / 1e6 for w in rows if w and w[0].isdigit()}
    return {size: time for size, time in times.items() if size >= least * 0.98}


def describe(system: System, gpus: int, path: Path) -> Path:
    cluster = {
        "nodes": 1,
        "gpus_per_node": gpus,
        "gpu": system.gpu,
        "nic": {"per_node": system.nics, "bandwidth": f"{system.gbps}Gbps"},
    }
    path.write_text(json.dumps({"cluster": cluster}))
    return path


def compare(system: System, log: Log, file: Path, least: int) -> list[Row]:
    measured = measured_seconds(log, least)
    shape = {
        "cluster.nodes": log.nodes,
        "cluster.gpus_per_node": log.gpus,
        "cluster.nvlink_domain": system.domain or log.gpus,
    }
    sizes = ",".join(f"{size}B" for size in measured)
    result = faultline(
        "collective", file, "--op", log.op, "--sizes", sizes, *overrides(dict(shape))
    )
    return [
        Row(system, log, row["bytes"], row["time_s"] / measured[row["bytes"]] - 1)
        for row in result["rows"]
    ]


def summary(rows: list[Row]) -> list[object]:
    worst = max(rows, key=lambda row: abs(row.error))
    where = f"{worst.log.op}, {worst.log.nodes}x{worst.log.gpus}"
    return [
        len(rows),
        percent(median(abs(row.error) for row in rows)),
        f"{percent(worst.error, '+')} ({where}, {worst.size / MIB:.0f} MiB)",
    ]


def grouped(title: str, rows: list[Row], key: Callable[[Row], str]) -> str:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    lines = [[name, *summary(group)] for name, group in groups.items()]
    return table([title, "Rows", "Median error", "Worst"], lines)


def with_presets(systems: list[System], folder: Path, scratch: Path) -> list[Row]:
    return [
        row
        for system in systems
        for log in logs_of(system, folder)
        for row in compare(
            system, log, describe(system, log.gpus, scratch / "preset.yaml"), 256 * MIB
        )
    ]


def calibrated(
    system: System, most_nodes: int, folder: Path, scratch: Path
) -> tuple[list[Row], list[Row], list[Row]]:
    """The rows that were fitted on, and the larger runs before and after."""
    logs = logs_of(system, folder)
    small = [log for log in logs if log.nodes <= most_nodes]
    large = [log for log in logs if log.nodes > most_nodes]
    before = describe(system, max(log.gpus for log in logs), scratch / "before.yaml")
    after = scratch / "after.yaml"
    faultline("calibrate", before, *(log.path for log in small), "--out", after)

    def rows(chosen: list[Log], file: Path) -> list[Row]:
        return [row for log in chosen for row in compare(system, log, file, MIB)]

    return rows(small, after), rows(large, before), rows(large, after)


def from_providers(folder: Path, scratch: Path) -> list[Row]:
    """Times that providers printed outside of whole tables, with presets alone."""
    systems = {row["system"]: row for row in read(folder / "systems.tsv")}
    rows = []
    for time in read(folder / "times.tsv"):
        shape, size = systems[time["system"]], int(time["bytes"])
        nodes, gpus = int(shape["nodes"]), int(shape["gpus_per_node"])
        if size < 250 * MIB or int(shape["gbps_per_nic"]) < 400:
            continue
        system = System(
            time["system"],
            "",
            shape["gpu"],
            int(shape["nics_per_node"]),
            int(shape["gbps_per_nic"]),
            shaped_presets=time["op"] == "send_recv"
            or nodes * gpus > int(shape["nvlink_domain"]) >= 64
            and time["op"] != "all_to_all",
        )
        file = describe(system, gpus, scratch / "provider.yaml")
        settings = overrides(
            {
                "cluster.nodes": nodes,
                "cluster.nvlink_domain": int(shape["nvlink_domain"]),
            }
        )
        [row] = faultline(
            "collective", file, "--op", time["op"], "--sizes", f"{size}B", *settings
        )["rows"]
        rows.append(
            Row(
                system,
                Log(folder, nodes, gpus, time["op"]),
                size,
                row["time_s"] * 1e6 / float(time["time_us"]) - 1,
            )
        )
    return rows


def tables_within(rows: list[Row], limit: float) -> str:
    errors: dict[tuple[str, Log], list[float]] = {}
    for row in rows:
        errors.setdefault((row.system.name, row.log), []).append(abs(row.error))
    return f"{sum(median(each) <= limit for each in errors.values())} of {len(errors)}"


def report(data: Path, scratch: Path) -> str:
    folder = data / "nccl-tests"
    printed = from_providers(data / "collectives", scratch)
    fast = with_presets(FAST, folder, scratch)
    shaped = [row for row in fast if row.system.shaped_presets]
    others = [row for row in fast if not row.system.shaped_presets]
    fits = {system: calibrated(system, 8, folder, scratch) for system in GROWING}
    fits[AZURE] = calibrated(AZURE, 2, folder, scratch)
    larger = [row for _, _, after in fits.values() for row in after]
    fit_lines = [
        [system.name, summary(small)[1], summary(before)[1], *summary(after)]
        for system, (small, before, after) in fits.items()
    ]
    fit_header = ["Cluster", "Fitted rows", "Larger runs with presets"]
    fit_header += ["Their rows", "Calibrated", "Worst"]

    def name(row: Row) -> str:
        return row.system.name

    def op(row: Row) -> str:
        return row.log.op

    return f"""# Collectives against real clusters

Made by `scripts/results-model`. The model's times are **simulated**, by `faultline collective`. The reference times were
**measured on GPUs** by others, and are the out-of-place column of nccl-tests. An error is the model's time over the
measured one, less 1; medians are of its size. [The model](../docs/model.md#sources) credits the logs.

All tables were in view while the model's form was chosen. So "not fitted" means that no figure was set from those rows,
and is weaker than a blind test.

## Presets alone, from 256 MiB up

On NVLink and 400 Gb/s systems:

{grouped("Rows", fast, lambda row: "fitted" if row.system.shaped_presets else "not fitted")}

{grouped("Collective", fast, op)}

{grouped("Fitted: a preset's figure came from it", shaped, name)}

{grouped("Not fitted", others, name)}

Blackwell, NVL72 racks and send/recv, from times that providers printed. Rings across racks and send/recv count as fitted, since the
model's rules for them came from these rows. In {tables_within(printed, 0.15)} tables the median error is within 15%.

{grouped("Rows", printed, lambda row: "fitted" if row.system.shaped_presets else "not fitted")}

{grouped("System", printed, name)}

Slower fabrics differ too much for presets, and need `calibrate`:

{grouped("Not fitted", with_presets(SLOWER, folder, scratch), name)}

## Calibrated on small runs, judged on larger ones, from 1 MiB up

Polaris and Alps were fitted on up to 8 nodes, and judged on 32 to 540. Azure was fitted on up to 2, and judged on 4.
The columns are median errors.

{table(fit_header, fit_lines)}

{grouped("Larger runs, not fitted", larger, lambda _: "all")}

{grouped("Larger runs, not fitted", larger, lambda row: f"{name(row)}, {op(row)}")}"""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        print(report(Path(sys.argv[1]), Path(directory)))
