"""Ranks from mp.spawn, with forked data loaders, buffers to broadcast, and a new group in each epoch."""

import itertools
import sys
import time

import torch
import torch.distributed as dist


def train(rank, port):
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=3)
    layers = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = torch.utils.data.DataLoader(
        torch.randn(160, 8), batch_size=8, num_workers=1, multiprocessing_context="fork"
    )
    for _ in itertools.count():
        for batch in loader:
            time.sleep(0.1)
            model(batch).square().mean().backward()
            optimizer.step()
        dist.barrier(dist.new_group())


if __name__ == "__main__":
    torch.multiprocessing.spawn(train, args=(sys.argv[1],), nprocs=3)
