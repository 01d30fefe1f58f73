"""Runs a watch under cluster_load, and prints what it found and what it cost.

cluster_load.py BUILD FOLDER SECONDS
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

BUILD, FOLDER, SECONDS = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
CLASSES = {
    "stall": "H1",
    "mismatch": "H2",
    "crash": "H3",
    "link_drop": "H3",
    "throttle": "S1",
}


def cost_of(process: int) -> tuple[float, float]:
    """Seconds of CPU, and MiB."""
    fields = Path(f"/proc/{process}/stat").read_text().rsplit(")")[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(
        fields[21]
    ) * os.sysconf("SC_PAGE_SIZE") / 2**20


def fetch(url: str) -> tuple[str, float]:
    began_at = time.monotonic()
    with urllib.request.urlopen(url) as answer:
        return answer.read().decode(), time.monotonic() - began_at


FOLDER.mkdir(parents=True, exist_ok=True)
with open(FOLDER / "notes", "w") as notes, open(FOLDER / "planted", "w") as planted:
    command = [
        str(BUILD / "faultline"),
        "watch",
        "--listen",
        "0",
        "--out",
        str(FOLDER / "out"),
        "--on-diagnosis",
        "cat >/dev/null",
    ]
    watch = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=notes)
    while not (
        found := re.search(
            r"listening on (\S+), .* page at (\S+)", (FOLDER / "notes").read_text()
        )
    ):
        time.sleep(0.1)
    load = subprocess.Popen(
        [BUILD / "bench/cluster_load", found[1], str(SECONDS)], stdout=planted
    )
    while "watching" not in (FOLDER / "notes").read_text() and load.poll() is None:
        time.sleep(0.1)

    print(
        "| Minute | Most jobs | Most ranks | Share of a core | MiB | Median scrape, ms |\n|---|---|---|---|---|---|"
    )
    for minute in range(1, SECONDS // 60 + 1):
        began_at, (used, _), samples = time.monotonic(), cost_of(watch.pid), []
        while time.monotonic() < began_at + 59:
            time.sleep(5)
            metrics, took = fetch(found[2] + "metrics")
            ranks = int(metrics.split("\nfaultline_connections ")[1].split()[0])
            samples.append(
                (
                    len(
                        re.findall(
                            r"^faultline_job_running.* 1$", metrics, re.MULTILINE
                        )
                    ),
                    ranks,
                    took,
                )
            )
        (FOLDER / "page.html").write_text(fetch(found[2])[0])
        now, memory = cost_of(watch.pid)
        jobs, connections, times = zip(*samples)
        print(
            f"| {minute} | {max(jobs)} | {max(connections)} | {(now - used) / (time.monotonic() - began_at):.0%} | {memory:.0f} | {statistics.median(times) * 1e3:.0f} |",
            flush=True,
        )
    load.wait()
    watch.kill()
    watch.wait()

incidents = json.loads(
    subprocess.check_output([BUILD / "faultline", "history", FOLDER / "out", "--json"])
)["incidents"]
truths = {
    each["job"]: each
    for each in map(json.loads, (FOLDER / "planted").read_text().splitlines())
}
right = [
    each
    for each in incidents
    if (each["class"], each["ranks"], each["hosts"])
    == (
        CLASSES.get((truth := truths[each["job"]])["kind"]),
        [truth["rank"]],
        [f"{each['job']}-node{truth['rank'] // 8}"],
    )
]
print(
    f"\nOf {len(truths)} jobs, {sum(bool(each['kind']) for each in truths.values())} had a fault. After SIGKILL of the watch, its history has "
    f"{len({each['job'] for each in right})} of those with the right job, class, rank and host, and {len(incidents) - len(right)} other incidents."
)
