"""Drills the example and its flawed variants, and holds each result to the script's own log. Prints two tables.

drills.py PROGRAM FOLDER
"""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

PROGRAM, FOLDER = sys.argv[1], Path(sys.argv[2])
SCRIPT = Path(__file__).parents[1] / "examples/pytorch/recoverable.py"
STEPS = 100

RESTARTING = {
    "crash",
    "stall",
    "preempt",
    "link_drop",
    "torn_checkpoint",
    "disk_full",
    "nan",
}
SHOULD_FAIL = {
    "nothing": set(),
    "restart": RESTARTING,
    "watchdog": {"stall", "link_drop"},
    "atomic-save": {"torn_checkpoint", "disk_full"},
    "optimizer-state": RESTARTING,
    "data-position": RESTARTING,
    "nan-check": {"nan"},
}


def drill(lack: str) -> list[dict[str, Any]]:
    launcher = [
        "torchrun",
        "--standalone",
        "--nproc-per-node",
        "2",
        "--max-restarts",
        "0" if lack == "restart" else "3",
    ]
    flaw = [] if lack in ("nothing", "restart") else ["--without", lack]
    command = [
        PROGRAM,
        "drill",
        "--out",
        str(FOLDER / lack),
        "--",
        *launcher,
        str(SCRIPT),
        "--checkpoints",
        "{dir}",
        *flaw,
    ]
    subprocess.run(command, stdout=sys.stderr, check=False)
    cases: list[dict[str, Any]] = json.loads(
        (FOLDER / lack / "result.json").read_text()
    )["cases"]
    return cases


def by_the_log(path: Path) -> tuple[int, float]:
    """The steps that it made twice, and its longest time from one step to the next."""
    times = [
        float(each)
        for each in re.findall(r"^(\S+) step \d+ loss", path.read_text(), re.MULTILINE)
    ]
    return len(times) - STEPS, max(
        later - earlier for earlier, later in itertools.pairwise(times)
    )


print("| The script lacks | Cases that failed | As they should |\n|---|---|---|")
errors, exact = [], 0
for lack, wanted in SHOULD_FAIL.items():
    cases = drill(lack)
    failed = [case["name"] for case in cases if not case["passed"]]
    print(
        f"| {lack} | {', '.join(failed) or 'none'} | {'yes' if set(failed) == wanted else 'NO'} |",
        flush=True,
    )
    for case in cases:
        if case["recovery_s"] is not None:
            lost, pause = by_the_log(
                FOLDER / lack / "drill-logs" / f"{case['name']}.log"
            )
            exact += lost == case["steps_lost"]
            errors.append(abs(pause - case["recovery_s"]))
print(
    f"\nThe steps lost agree with the script's own log in {exact} of {len(errors)} recoveries. The time to train again is "
    f"within {max(errors):.2f} s of the log's longest time between two steps."
)
