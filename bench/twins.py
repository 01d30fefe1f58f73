"""Sets twins beside the jobs that they were made from, and prints results/twins.md.

Usage: twins.py PROGRAM SCRATCH TRACES HARDWARE
"""

import gzip
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from stragglers import convert

SOURCE = Path(__file__).resolve().parent.parent
TRAIN = SOURCE / "examples/pytorch/train.py"
RANKS, ONSET_S, DURATION_S = 2, 8, 26
FAULTS: list[dict[str, Any]] = [
    {"kind": "throttle", "factor": 3},
    {"kind": "input_delay", "delay": "200ms"},
    {"kind": "link_degrade", "factor": 10},
]


def run(
    program: str,
    file: Path,
    workload: dict[str, Any],
    faults: list[dict[str, Any]],
    *flags: str,
) -> Any:
    scenario = {
        "duration": f"{DURATION_S if faults else ONSET_S + 4}s",
        "cluster": {"nodes": RANKS, "gpus_per_node": 1},
        "workload": workload,
        "faults": [fault | {"rank": 1, "at": f"{ONSET_S}s"} for fault in faults],
        "detectors": ["faultline"],
    }
    file.write_text(json.dumps(scenario))
    done = subprocess.run(
        [program, "run", file, "--json", *flags], capture_output=True, check=True
    )
    return json.loads(done.stdout)


def verdict_of(result: Any) -> str:
    diagnoses = result["detectors"]["faultline"]["diagnoses"]
    said = {
        f"{each['class']} on {', '.join(map(str, each['ranks']))}" for each in diagnoses
    }
    return "; ".join(sorted(said)) or "nothing"


def print_row(
    layout: str, fault: str, real_s: float, twin_s: float, real: Any, twin: Any
) -> None:
    steps = f"{1000 * real_s:.1f} | {1000 * twin_s:.1f} | {twin_s / real_s - 1:+.1%}"
    print(
        f"| {layout} | {fault} | {steps} | {verdict_of(real)} | {verdict_of(twin)} |",
        flush=True,
    )


def print_gloo_jobs(program: str, folder: Path) -> None:
    print(
        "| Job | Fault on rank 1 | Real step, ms | Twin's | Error | Real verdict | Twin's |\n|---|---|---|---|---|---|---|"
    )
    for layout in ("ddp", "fsdp", "tp", "pipeline"):
        job = {"command": ["python3", str(TRAIN), "--layout", layout, "--width", "512"]}
        recording = {"trace": str(folder / layout)}
        real = run(
            program,
            folder / "real.yaml",
            job,
            [],
            "--record",
            "--out",
            recording["trace"],
        )
        twin = run(program, folder / "twin.yaml", recording, [])
        events = json.loads((folder / layout / "calls/rank-0.json").read_text())[
            "traceEvents"
        ]
        steps = sorted(each["dur"] / 1e6 for each in events if each["cat"] == "step")
        print_row(
            layout,
            "none",
            steps[len(steps) // 2],
            twin["steps"]["median_s"],
            real,
            twin,
        )
        for fault in FAULTS:
            real = run(program, folder / "real.yaml", job, [fault])
            twin = run(program, folder / "twin.yaml", recording, [fault])
            real_s, twin_s = (
                each["injected"][0]["step_during_s"] for each in (real, twin)
            )
            print_row(
                layout, " ".join(map(str, fault.values())), real_s, twin_s, real, twin
            )


def diagnose(program: str, folder: Path) -> Any:
    return json.loads(
        subprocess.run(
            [program, "diagnose", folder, "--json"], capture_output=True, check=True
        ).stdout
    )


def print_public_traces(program: str, folder: Path, traces: Path) -> None:
    print(
        "| Trace | Measured step, s | Replayed | Error | Costliest cause | Step without it, s |\n|---|---|---|---|---|---|"
    )
    for name in ("AR", "ST", "SE", "ddp-a100", "dlrm-8-ranks"):
        is_table = not (traces / name).exists()
        measured = (
            convert(traces / f"stragglers/trace-{name}.tsv.gz", folder / name)
            if is_table
            else None
        )
        result = diagnose(program, (folder if is_table else traces) / name)
        measured = measured or result["measured_step_s"]
        cause = " | "
        for first in result["causes"][:1]:
            cause = f"`{first['cause']}` {', '.join(map(str, first['ranks']))} | {first['step_s_without']:.4g}"
        print(
            f"| {name} | {measured:.4g} | {result['step_s']:.4g} | {result['step_s'] / measured - 1:+.1%} | {cause} |"
        )


def print_speeds(program: str, folder: Path, traces: Path) -> None:
    job = {"command": ["python3", str(TRAIN), "--layout", "fsdp", "--steps", "60"]}
    file = folder / "wide.yaml"
    file.write_text(
        json.dumps({"cluster": {"nodes": 4, "gpus_per_node": 1}, "workload": job})
    )
    subprocess.run(
        [program, "run", file, "--record", "--out", folder / "four"],
        capture_output=True,
        check=True,
    )
    print(
        "| Fault in a recording of 4 ranks, run as 4,096 H100s | Times real time | Verdict |\n|---|---|---|"
    )
    for fault in [{"kind": "stall"}, {"kind": "link_drop"}, *FAULTS]:
        scenario = {
            "duration": "40s",
            "cluster": {"nodes": 512, "gpu": "h100"},
            "workload": {"trace": "four"},
            "detectors": ["faultline"],
            "faults": [fault | {"rank": 1234, "at": "15s"}],
        }
        file.write_text(json.dumps(scenario))
        began_at = time.monotonic()
        result = json.loads(
            subprocess.run(
                [program, "run", file, "--json"], capture_output=True, check=True
            ).stdout
        )
        print(
            f"| {fault['kind']} | {40 / (time.monotonic() - began_at):.1f} | {verdict_of(result)} |"
        )

    with gzip.open(traces / "ddp-a100/nccl_data.json.gz") as packed:
        trace = json.load(packed)
    events = trace.pop("traceEvents")
    (folder / "large").mkdir()
    with open(folder / "large/rank-0.json", "w") as large:
        large.write(json.dumps(trace)[:-1] + ', "traceEvents": [')
        text = json.dumps(events, indent=1)[1:-1]
        # The copies are of no step, so they are read and kept, but not replayed.
        earlier = text.replace('"ts": 4', '"ts": 3').replace("ProfilerStep", "Earlier")
        for key in ('"correlation": ', '"External id": '):
            earlier = earlier.replace(key, key + "99")
        large.writelines([earlier + ","] * ((1 << 30) // len(text)) + [text, "]}"])
    cost = subprocess.run(
        ["time", "-f", "%e %M", program, "diagnose", folder / "large"],
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, kib = cost.stderr.split()[-2:]
    print(
        f"\n1 GiB of profiler JSON is read and diagnosed in {seconds} s and {int(kib) // 1024} MiB."
    )


def main() -> None:
    program, folder, traces, hardware = (
        sys.argv[1],
        Path(sys.argv[2]),
        Path(sys.argv[3]),
        sys.argv[4],
    )
    print(f"""# Twins

Made by `scripts/results-twins` on {hardware}. Real steps and speeds are **measured on host processes**, and
twins and replays are **simulated**.

## Real jobs on Gloo

`examples/pytorch/train.py` on {RANKS} ranks. Each twin comes from one healthy recording, and its links are fitted to that
recording's step. So the rows without a fault check only the fit, and those with one are predictions.
""")
    print_gloo_jobs(program, folder)
    print("""
## Public traces

Replayed by `diagnose`, with nothing fitted. AR, ST and SE are production jobs from ByteDance-Seed/StragglerAnalysis, whose authors
get 23.48, 1.843 and 5.897 s without all stragglers. The others are from facebookresearch/HolisticTraceAnalysis and /param. The
ranks of `dlrm-8-ranks` begin its one step at different times, and the measured step is that of the last.
""")
    print_public_traces(program, folder, traces)
    print("\n## Speed\n")
    print_speeds(program, folder, traces)


if __name__ == "__main__":
    main()
