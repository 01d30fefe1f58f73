"""A small data-parallel PyTorch job that marks its steps and phases for the NCCL plugin.

    torchrun --nproc-per-node 2 examples/torch_job.py [--stall RANK]

Rank 0 prints the median step time in seconds. It has not yet run on a GPU.
"""

import argparse
import ctypes
import os
import statistics
import time

import torch
import torch.distributed as dist


class Marks:
    """Does nothing in a job that runs without the plugin."""

    def __init__(self) -> None:
        path = os.environ.get("NCCL_PROFILER_PLUGIN")
        self._plugin = ctypes.CDLL(path) if path else None

    def phase(self, name: str) -> None:
        if self._plugin:
            self._plugin.faultline_mark_phase(name.encode())

    def step(self) -> None:
        if self._plugin:
            self._plugin.faultline_mark_step()


def share_one_gpu(rank: int) -> None:
    """NCCL accepts two ranks on one GPU only if it takes them for different hosts."""
    os.environ.update(
        NCCL_HOSTID=f"rank{rank}",
        NCCL_NET="Socket",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        NCCL_MAX_CTAS="2",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--stall", type=int, help="this rank stops for 25 s halfway")
    options = parser.parse_args()

    rank = int(os.environ["RANK"])
    if int(os.environ["LOCAL_WORLD_SIZE"]) > torch.cuda.device_count():
        share_one_gpu(rank)
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    marks = Marks()
    marks.phase("compilation")
    dist.init_process_group("nccl")
    layers = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4)))
    model = torch.nn.parallel.DistributedDataParallel(layers.cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    marks.phase("training")

    times = []
    for step in range(options.steps):
        if rank == options.stall and step == options.steps // 2:
            time.sleep(25)
        start = time.perf_counter()
        optimizer.zero_grad()
        model(torch.randn(8192, 1024, device="cuda")).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        marks.step()
        times.append(time.perf_counter() - start)
    if rank == 0:
        print(statistics.median(times))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
