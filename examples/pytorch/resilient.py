"""A data-parallel script that survives the loss of a rank, by a restart or by a spare.

Under `restart` it goes on from its last checkpoint. With --reconfigure, which needs PyTorch 2.16, the
surviving processes live on: they rebuild their group with the spare, which copies their weights.
Either way it ends with the weights of an undisturbed run, whose hash rank 0 prints.
"""

import argparse
import hashlib
import os
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="an empty one, for its files")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--save-every", type=int, default=20, help="steps")
    parser.add_argument("--input-time", type=float, default=0.05, help="seconds a step")
    parser.add_argument("--reconfigure", action="store_true")
    return parser.parse_args()


def join(store: Any, rank: int, ranks: int) -> None:
    """Each rank counts the groups that it has joined, and a spare counts on from its predecessor."""
    c10d = dist.distributed_c10d
    group = store.add(f"joined/{rank}", 1)
    store.set(f"handle/{group}/{rank}", c10d._get_reconfigure_handle())
    handles = [store.get(f"handle/{group}/{each}").decode() for each in range(ranks)]
    c10d._reconfigure(group, handles).wait()


def catch_up(weights: torch.Tensor, step: int) -> int:
    """All take the weights of the rank that is furthest."""
    steps = [torch.zeros(1, dtype=torch.int64) for _ in range(dist.get_world_size())]
    dist.all_gather(steps, torch.tensor([step]))
    furthest = int(torch.cat(steps).argmax())
    dist.broadcast(weights.data, furthest)
    return int(steps[furthest])


def main() -> None:
    options = parse_options()
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    options.folder.mkdir(parents=True, exist_ok=True)
    checkpoint = options.folder / "checkpoint.pt"
    if options.reconfigure:
        # A store in a file outlives any rank.
        store = dist.FileStore(str(options.folder / "store"), -1)
        dist.init_process_group(
            "gloo", store=store, rank=rank, world_size=ranks, enable_reconfigure=True
        )
        join(store, rank, ranks)
    else:
        dist.init_process_group("gloo")

    weights, step = torch.zeros(64, 64, requires_grad=True), 0
    if checkpoint.exists():
        weights.data, step = torch.load(checkpoint)
    optimizer = torch.optim.SGD([weights], lr=0.1)
    is_in_step = False
    while step < options.steps:
        try:
            if not is_in_step:
                step, is_in_step = catch_up(weights, step), True
            time.sleep(options.input_time)
            batch = torch.randn(
                32, 64, generator=torch.Generator().manual_seed(step * ranks + rank)
            )
            optimizer.zero_grad()
            (batch @ weights - batch.tanh()).square().mean().backward()
            dist.all_reduce(weights.grad)
        except RuntimeError:
            if not options.reconfigure:
                raise
            join(store, rank, ranks)
            is_in_step = False
            continue
        optimizer.step()
        step += 1
        if step % options.save_every == 0 and rank == 0:
            torch.save((weights.data, step), checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
    if rank == 0:
        digest = hashlib.sha256(repr(weights.tolist()).encode()).hexdigest()
        print(f"weights {digest[:16]} after {step} steps")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
