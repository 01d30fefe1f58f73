"""Sets a study's goodput beside that of a real job under repeated faults, and prints results/recovery.md.

Usage: recovery.py PROGRAM SCRATCH HARDWARE
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

SCRIPT = Path(__file__).resolve().parent.parent / "examples/pytorch/resilient.py"
CLUSTER = {"nodes": 2, "gpus_per_node": 1}
SAVE_EVERY, STEPS, FAULTS_S = 60, 900, (11, 30, 52, 70)
REHEARSED_FAULTS_S = (9, 26, 45, 61)


def result_of(program: str, command: str, file: Path, scenario: Any) -> Any:
    file.write_text(json.dumps({"cluster": CLUSTER} | scenario))
    done = subprocess.run(
        [program, command, file, "--json"], capture_output=True, check=True
    )
    return json.loads(done.stdout)


def train(program: str, folder: Path, steps: int, faults_s: tuple[int, ...]) -> Any:
    flags = ["--steps", str(steps), "--save-every", str(SAVE_EVERY)]
    scenario = {
        "duration": "5min",
        "workload": {
            "command": ["python3", str(SCRIPT), str(folder / str(steps)), *flags]
        },
        "detectors": [{"name": "faultline", "hang_after": "4s"}],
        "recovery": {"policy": "restart", "restart_time": "1s"},
        "faults": [
            {"kind": "stall", "rank": i % 2, "at": f"{at}s"}
            for i, at in enumerate(faults_s)
        ],
    }
    return result_of(program, "run", folder / "real.yaml", scenario)


def steps_redone(result: Any) -> int:
    return sum(recovery["steps_lost"] for recovery in result["recoveries"])


def main() -> None:
    program, folder, hardware = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    healthy = train(program, folder, 100, ())
    step_s = healthy["steps"]["median_s"]
    start_s = healthy["duration_s"] - 100 * step_s

    # A start varies by a second, so the time of a restart is the mean of several.
    rehearsed = train(program, folder, 800, REHEARSED_FAULTS_S)
    detection_s = fmean(
        verdict["latency_s"]
        for verdict in rehearsed["detectors"]["faultline"]["verdicts"]
    )
    steps_run = rehearsed["steps"]["completed"] + steps_redone(rehearsed)
    idle_s = rehearsed["duration_s"] - start_s - steps_run * step_s
    restart_s = idle_s / len(rehearsed["recoveries"]) - detection_s

    repeated = train(program, folder, STEPS, FAULTS_S)
    horizon_s = repeated["duration_s"] - start_s
    real = STEPS * step_s / horizon_s

    failures = len(repeated["recoveries"])
    # A failure log covers a day at least, so every time is stretched until the run does.
    stretch = 86400 / horizon_s
    study = {
        "workload": {
            "step": [
                {"op": "compute", "time": f"{stretch * step_s:.2f}s"},
                {"op": "all_reduce", "size": "16KiB"},
            ],
            "checkpoint": {
                "every": f"{stretch * SAVE_EVERY * step_s:.0f}s",
                "takes": "1ms",
            },
        },
        "study": {
            "horizon": "1d",
            "failures": {
                "trace": "failures.csv",
                "trace_nodes": 2,
                "causes": [{"words": "stall", "kind": "stall"}],
            },
            "recovery": {
                "policy": "restart",
                "detection_time": f"{stretch * detection_s:.0f}s",
                "restart_time": f"{stretch * restart_s:.0f}s",
            },
        },
    }
    rows = [
        f"{(at - start_s) / horizon_s:.6f},node{i % 2},stall"
        for i, at in enumerate(FAULTS_S)
    ]
    (folder / "failures.csv").write_text("\n".join(["day,node,cause", *rows]))
    row = result_of(program, "study", folder / "study.yaml", study)["rows"][0]
    predicted = row["goodput"]["mean"]
    rollback = steps_redone(repeated) * step_s / horizon_s

    print(f"""# Recovery

Made by `scripts/results-recovery` on {hardware}. The job is `examples/pytorch/resilient.py` on two ranks of Gloo, under
`restart`. Its figures are **measured on host processes**, and the study's are **simulated**.

Two earlier runs, one healthy and one with stalls at other times, give the study its times: {1000 * step_s:.0f} ms for a step, {detection_s:.1f} s for
detection and {restart_s:.1f} s for a restart. It also gets the length of the third run and the times of its faults, all stretched to a day.

| Restarts | Real goodput | The study's | Difference, in points |
|---|---|---|---|
| {failures} in {horizon_s:.0f} s | {real:.1%} | {predicted:.1%} | {100 * (predicted - real):+.1f} |

Steps done twice took {rollback:.1%} of the real run and {row["lost"]["rollback"]:.1%} of the study's. That share depends on how long after a
checkpoint each fault happens to fall.""")


if __name__ == "__main__":
    main()
