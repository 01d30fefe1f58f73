"""Runs real PyTorch jobs on Gloo and their twins, healthy and with faults, and prints a table of both.

    python3 bench/twins.py PROGRAM FOLDER
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

TRAIN = Path(__file__).resolve().parent.parent / "examples/pytorch/train.py"
RANKS, ONSET_S, DURATION_S = 2, 8, 26
FAULTS: list[dict[str, Any]] = [
    {"kind": "throttle", "factor": 3},
    {"kind": "input_delay", "delay": "200ms"},
    {"kind": "link_degrade", "factor": 10},
]


def run(program: str, file: Path, workload: dict[str, Any], faults: list[dict[str, Any]], *flags: str) -> Any:
    scenario = {
        "duration": f"{DURATION_S if faults else ONSET_S + 4}s",
        "cluster": {"nodes": RANKS, "gpus_per_node": 1},
        "workload": workload,
        "faults": [fault | {"rank": 1, "at": f"{ONSET_S}s"} for fault in faults],
        "detectors": ["faultline"],
    }
    file.write_text(json.dumps(scenario))
    done = subprocess.run([program, "run", file, "--json", *flags], capture_output=True, check=True)
    return json.loads(done.stdout)


def verdict_of(result: Any) -> str:
    diagnoses = result["detectors"]["faultline"]["diagnoses"]
    said = {f"{each['class']} on {', '.join(map(str, each['ranks']))}" for each in diagnoses}
    return "; ".join(sorted(said)) or "nothing"


def print_row(layout: str, fault: str, real_s: float, twin_s: float, real: Any, twin: Any) -> None:
    steps = f"{1000 * real_s:.1f} | {1000 * twin_s:.1f} | {twin_s / real_s - 1:+.1%}"
    print(f"| {layout} | {fault} | {steps} | {verdict_of(real)} | {verdict_of(twin)} |", flush=True)


def main() -> None:
    program, folder = sys.argv[1], Path(sys.argv[2])
    for layout in ("ddp", "fsdp", "tp", "pipeline"):
        job = {"command": ["python3", str(TRAIN), "--layout", layout, "--width", "512"]}
        recording = {"trace": str(folder / layout)}
        real = run(program, folder / "real.yaml", job, [], "--record", "--out", recording["trace"])
        twin = run(program, folder / "twin.yaml", recording, [])
        events = json.loads((folder / layout / "calls/rank-0.json").read_text())["traceEvents"]
        steps = sorted(each["dur"] / 1e6 for each in events if each["cat"] == "step")
        print_row(layout, "none", steps[len(steps) // 2], twin["steps"]["median_s"], real, twin)
        for fault in FAULTS:
            real = run(program, folder / "real.yaml", job, [fault])
            twin = run(program, folder / "twin.yaml", recording, [fault])
            real_s, twin_s = (each["injected"][0]["step_during_s"] for each in (real, twin))
            print_row(layout, " ".join(map(str, fault.values())), real_s, twin_s, real, twin)


if __name__ == "__main__":
    main()
