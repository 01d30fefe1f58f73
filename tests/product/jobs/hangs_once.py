"""Trains until the file that it is given exists, or for 20 steps after a restart. Before one, the rank given hangs."""

import os
import sys
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
is_restarted = (
    int(os.environ.get("SLURM_RESTART_COUNT", os.environ["TORCHELASTIC_RESTART_COUNT"]))
    > 0
)
step, is_over = 0, torch.zeros(1)
while not is_over:
    if step == 40 and sys.argv[2:] == [str(dist.get_rank())] and not is_restarted:
        print("hanging on", os.environ.get("SLURMD_NODENAME"), flush=True)
        time.sleep(3600)
    time.sleep(0.1)
    model(torch.randn(4, 8)).sum().backward()
    optimizer.step()
    step += 1
    is_over[0] = os.path.exists(sys.argv[1]) or (is_restarted and step == 20)
    dist.all_reduce(is_over)
print("finished on", os.environ.get("SLURMD_NODENAME"), flush=True)
# An exit right after a collective races with Gloo's threads, here and at the peer, and may end in an abort.
time.sleep(1)
dist.destroy_process_group()
