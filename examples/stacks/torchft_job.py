"""One replica of a job under torchft, which never calls init_process_group. torchft_job.sh starts them."""

import os
import time
from datetime import timedelta
from typing import Any

import torch
import torchft

replica = int(os.environ["REPLICA_GROUP_ID"])
torch.manual_seed(0)
network = torch.nn.Linear(32, 4)
adam = torch.optim.AdamW(network.parameters())


def load(state: dict[str, Any]) -> None:
    network.load_state_dict(state["model"])
    adam.load_state_dict(state["optimizer"])


manager = torchft.Manager(
    pg=torchft.ProcessGroupGloo(timeout=timedelta(seconds=5)),
    load_state_dict=load,
    state_dict=lambda: {"model": network.state_dict(), "optimizer": adam.state_dict()},
    min_replica_size=2,
    replica_id=f"replica_{replica}",
    timeout=timedelta(seconds=15),
    hostname="127.0.0.1",
)
model = torchft.DistributedDataParallel(manager, network)
optimizer = torchft.Optimizer(manager, adam)

while manager.current_step() < 200:
    optimizer.zero_grad()
    time.sleep(0.04)  # stands for a larger model
    seed = 3 * manager.current_step() + replica
    inputs = torch.randn(32, 32, generator=torch.Generator().manual_seed(seed))
    torch.nn.functional.mse_loss(model(inputs), inputs[:, :4].tanh()).backward()
    optimizer.step()
manager.shutdown()
