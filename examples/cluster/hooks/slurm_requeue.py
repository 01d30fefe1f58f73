#!/usr/bin/env python3
"""Requeues a Slurm job that hangs or has failed, without the nodes that were named. A bug in its code is left alone."""

import os
import re
import subprocess
import sys
import time

from event import nodes_of, read_event

MOST_REQUEUES = int(os.environ.get("FAULTLINE_MOST_REQUEUES", "3"))
MOST_EXCLUDED = int(os.environ.get("FAULTLINE_MOST_NODES", "2"))


def scontrol(*arguments: str) -> str:
    return subprocess.check_output(["scontrol", *arguments], text=True)


def shown(job: str, key: str) -> str:
    """Not from a line that begins with the job's name or comment, which are the user's own words."""
    lines = [
        line
        for line in scontrol("show", "job", job).splitlines()
        if not re.match(r"\s*(JobId|Comment)=", line)
    ]
    found = re.search(rf"\b{key}=(\S+)", "\n".join(lines))
    return found[1].replace("(null)", "") if found else ""


event = read_event()
job = event.get("slurm_job", "")
if (
    not job.isdigit()
    or event["class"] not in ("H1", "H3")
    or event["action"] == "fix_code"
):
    sys.exit()
# Its owner has ended it, or another event has requeued it.
if (
    shown(job, "JobState") not in ("RUNNING", "FAILED", "COMPLETING")
    or shown(job, "Priority") == "0"
):
    sys.exit()
if int(shown(job, "Restarts")) >= MOST_REQUEUES:
    sys.exit(
        f"job {job} has been requeued {MOST_REQUEUES} times, and is left to its owner"
    )

excluded = ",".join(
    filter(None, [shown(job, "ExcNodeList"), *nodes_of(event)[:MOST_EXCLUDED]])
)
scontrol("requeuehold", job)
try:
    # Only a job that waits can be changed.
    give_up_at = time.monotonic() + 45
    while shown(job, "JobState") != "PENDING" and time.monotonic() < give_up_at:
        time.sleep(0.5)
    scontrol("update", f"JobId={job}", f"ExcNodeList={excluded}")
finally:
    scontrol("release", job)
