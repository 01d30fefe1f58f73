"""DDP in the manner of PyTorch's tutorial on fault tolerance: a snapshot, and torchrun's restarts.

faultline drill -- torchrun --nproc-per-node 2 --max-restarts 3 torchrun_job.py {dir}
"""

import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(0)
data = torch.utils.data.TensorDataset(torch.randn(1280, 32), torch.randn(1280, 4))
sampler: torch.utils.data.DistributedSampler[int] = torch.utils.data.DistributedSampler(
    data
)
network = torch.nn.Linear(32, 4)
optimizer = torch.optim.SGD(network.parameters(), lr=0.01)

snapshot, first_epoch = Path(sys.argv[1]) / "snapshot.pt", 0
if snapshot.exists():
    state = torch.load(snapshot)
    network.load_state_dict(state["model"])
    first_epoch = state["epochs"]
model = torch.nn.parallel.DistributedDataParallel(network)

for epoch in range(first_epoch, 5):
    sampler.set_epoch(epoch)
    for inputs, targets in torch.utils.data.DataLoader(data, 32, sampler=sampler):
        time.sleep(0.02)  # stands for a larger model
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    if dist.get_rank() == 0:
        torch.save({"model": network.state_dict(), "epochs": epoch + 1}, snapshot)
dist.destroy_process_group()
