"""Prints results/flight-recorder.md: `diagnose` on public dumps, and its time on large sets beside torchfrtrace's.

Usage: flight_dumps.py FOLDER HARDWARE, with a Python that has torch. FOLDER has the sets of ANSWERS.
"""

import functools
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build/faultline"
TORCHFRTRACE = Path(sys.executable).with_name("torchfrtrace")
ANSWERS = {
    "gloo_healthy": "nothing",
    "gloo_not_entered": "H1 on [5]",
    "gloo_wrong_op_json": "H2 on [2]",
    "gloo_wrong_dtype": "H2 on [1]",
    "gloo_missing_dump": "undetermined on [3]",
    "gloo_slow_json": "S1 on [4]",
    "gloo_one_group_wrong_op": "H2 on [1]",
    "nccl_gpu_error": "H3 on [12, 14]",
    "nccl_frozen_python": "H1 on [9, 14]",
}
STALLED = 77
FRAMES = [
    {
        "name": "all_reduce",
        "filename": "torch/distributed/distributed_c10d.py",
        "line": 3906,
    },
    {"name": "step", "filename": "train.py", "line": 65},
]
NAMES = {"tp": "TPGROUP", "dp": "DPGROUP"}


def template(count: int, is_hung: bool) -> bytes:
    """The entries of any rank, with its groups' names still to be filled in."""
    groups = [(name, kind) for kind, name in NAMES.items()]
    entries = [
        {
            "frames": FRAMES,
            "record_id": i,
            "pg_id": i % 2,
            "process_group": groups[i % 2],
            "collective_seq_id": i // 2 + 1,
            "p2p_seq_id": 0,
            "op_id": i // 2 + 1,
            "profiling_name": "nccl:all_reduce",
            "time_created_ns": 1_798_000_000_000_000_000 + i * 10_000_000,
            "input_sizes": [[4096, 1024]],
            "input_dtypes": ["BFloat16"],
            "output_sizes": [[4096, 1024]],
            "output_dtypes": ["BFloat16"],
            "state": "scheduled" if is_hung and i == count - 1 else "completed",
            "time_discovered_started_ns": None,
            "time_discovered_completed_ns": None,
            "retired": not (is_hung and i == count - 1),
            "timeout_ms": 600_000,
            "is_p2p": False,
        }
        for i in range(count)
    ]
    return pickle.dumps(entries, protocol=2)


@functools.cache
def listed(members: range) -> str:
    return str(list(members))


def write_dumps(folder: Path, ranks: int, count: int) -> None:
    """Tensor parallelism of 8. One rank has not entered its last tp call."""
    stalled = template(count - 2, False)
    neighbour, other = template(count - 1, True), template(count, True)
    for rank in range(ranks):
        first = rank // 8 * 8
        members = {"tp": range(first, first + 8), "dp": range(rank % 8, ranks, 8)}
        names = {"tp": f"t{first:06}", "dp": f"d{rank % 8:06}"}
        entries = neighbour if STALLED in members["tp"] else other
        entries = stalled if rank == STALLED else entries
        config = {}
        for kind, name in names.items():
            entries = entries.replace(NAMES[kind].encode(), name.encode())
            config[name] = {
                "name": name,
                "desc": kind,
                "ranks": listed(members[kind]),
            }
        head = pickle.dumps({"version": "2.10", "pg_config": config}, protocol=2)
        # Splicing the two pickles saves minutes: the key, the list, then SETITEM and STOP.
        dump = head[:-1] + b"X\x07\x00\x00\x00entries" + entries[2:-1] + b"s."
        (folder / f"trace_{rank}").write_bytes(dump)


def measure(*command: object) -> tuple[float, float, str]:
    """Seconds, peak MiB, and what it printed."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output
        )
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        output.seek(0)
        return seconds, usage.ru_maxrss / 1024, output.read()


def rows(ranks: int, count: int, with_torch: bool = False) -> list[str]:
    tools = {"`faultline diagnose`": ([PROGRAM, "diagnose"], f"on rank {STALLED},")}
    if with_torch:
        tools["`torchfrtrace`"] = ([TORCHFRTRACE], f"{{{STALLED}}}")
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        write_dumps(Path(folder), ranks, count)
        size = sum(file.stat().st_size for file in Path(folder).iterdir()) >> 20
        for tool, (command, answer) in tools.items():
            seconds, mebibytes, printed = measure(*command, folder)
            named = "yes" if answer in printed else "no"
            lines.append(
                f"| {ranks} | {count} | {size} | {tool} | {seconds:.2f} | {mebibytes:.0f} | {named} |"
            )
    return lines


def verdict_row(folder: Path) -> str:
    result = json.loads(
        subprocess.check_output([PROGRAM, "diagnose", folder, "--json"])
    )
    said = "; ".join(
        f"{each['class']} on {each['ranks']}" for each in result["diagnoses"]
    )
    return f"| {folder.name} | {ANSWERS[folder.name]} | {said or 'nothing'} |"


if __name__ == "__main__":
    table = "\n".join(
        rows(256, 2000, True) + rows(4096, 2000) + rows(16384, 20) + rows(65536, 20)
    )
    verdicts = "\n".join(verdict_row(Path(sys.argv[1], name)) for name in ANSWERS)
    print(f"""# Reading flight-recorder dumps

Made by `scripts/results-flight-recorder` on {sys.argv[2]}, with PyTorch {version("torch")}.

## Verdicts

The reader was developed with these sets in view. Those of NCCL are from NVIDIA/nvidia-resiliency-ext, and those of Gloo from jobs of 4 or 8 ranks.

| Set | Right | `diagnose` |
|---|---|---|
{verdicts}

## Speed

Times are wall time, **measured on the host** in one run, with the files in the page cache. `torchfrtrace`'s includes importing PyTorch.
The dumps are generated pickles whose entries have two stack frames each. One rank has not entered a call. As in PyTorch's own,
each dump lists the members of its groups, so the files together grow with the square of the ranks.

| Dumps | Entries in each | MiB of files | Tool | Seconds | Peak MiB | Names that rank |
|---|---|---|---|---|---|---|
{table}""")
