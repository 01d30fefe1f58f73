"""What the probe costs a PyTorch job: `torch_overhead.py PROGRAM [PAIRS]` prints a table's rows.

A machine's speed drifts by more than the probe costs. So each job runs twice at once, with the
probe and without, and the two take turns: one is stopped while the other has the cores.
"""

import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRAIN = Path(__file__).resolve().parents[1] / "examples/pytorch/train.py"
RANKS, STEPS, WARM_UP_STEPS, TURN_S = 2, 130, 10, 0.7

# For steps of a little over 100 ms on two recent cores.
BATCHES = {
    "ddp": 1088,
    "fsdp": 512,
    "hsdp": 576,
    "tp": 1216,
    "pipeline": 768,
    "experts": 800,
}


class Job:
    def __init__(self, prefix: list[str], layout: str, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        self.log = folder / str(port)
        variables = {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(port),
            "WORLD_SIZE": str(RANKS),
        }
        variables |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        # Whether malloc returns memory in each step is chance, and moves a step by several percent.
        variables |= {
            "MALLOC_TRIM_THRESHOLD_": str(2**30),
            "MALLOC_MMAP_THRESHOLD_": str(2**25),
        }
        script = [
            str(TRAIN),
            f"--layout={layout}",
            f"--steps={STEPS}",
            f"--batch={BATCHES[layout]}",
        ]
        with self.log.open("w") as log:
            self.ranks = [
                subprocess.Popen(
                    [*prefix, "python3", "-u", *script],
                    env=os.environ | variables | {"RANK": str(rank)},
                    stdout=log,
                )
                for rank in range(RANKS)
            ]

    def signal(self, number: int) -> None:
        for rank in self.ranks:
            rank.send_signal(number)

    def steps(self) -> list[tuple[str, str]]:
        return re.findall(r"loss (\S+) seconds (\S+)\n", self.log.read_text())

    def is_training(self) -> bool:
        return len(self.steps()) < STEPS and self.ranks[0].poll() is None

    def step_s(self) -> float:
        """The mean of the middle half, of the steps that no stop fell into."""
        every = (float(seconds) for _, seconds in self.steps()[WARM_UP_STEPS:])
        times = sorted(seconds for seconds in every if seconds < TURN_S)
        return statistics.mean(times[len(times) // 4 : len(times) * 3 // 4])


def compare(attach: list[str], layout: str, folder: Path) -> tuple[float, float, bool]:
    """The step without the probe, the ratio with it, and whether all losses were the same."""
    plain, probed = Job([], layout, folder), Job(attach, layout, folder)
    while not all(job.steps() or not job.is_training() for job in (plain, probed)):
        time.sleep(0.05)
    running, stopped = plain, probed
    while plain.is_training() or probed.is_training():
        stopped.signal(signal.SIGSTOP)
        running.signal(signal.SIGCONT)
        time.sleep(TURN_S)
        running, stopped = stopped, running
    for job in (plain, probed):
        job.signal(signal.SIGCONT)
    if any(rank.wait() != 0 for rank in plain.ranks + probed.ranks):
        sys.exit(f"the {layout} job failed")
    same = [loss for loss, _ in plain.steps()] == [loss for loss, _ in probed.steps()]
    return plain.step_s(), probed.step_s() / plain.step_s(), same


def main() -> None:
    program, pairs = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 3
    command = [program, "watch", "--listen", "127.0.0.1:0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as watch,
    ):
        try:
            greeting = watch.stderr.readline() if watch.stderr else ""
            attach = [
                program,
                "attach",
                "--address",
                re.findall(r"on (\S+),", greeting)[0],
                "--",
            ]
            for layout in BATCHES:
                steps, ratios, same = zip(
                    *(compare(attach, layout, Path(folder)) for _ in range(pairs))
                )
                print(
                    f"| {layout} | {1000 * statistics.median(steps):.0f} | {statistics.median(ratios):.3f} "
                    f"| {min(ratios):.3f} to {max(ratios):.3f} | {'yes' if all(same) else 'NO'} |",
                    flush=True,
                )
        finally:
            watch.terminate()


if __name__ == "__main__":
    main()
