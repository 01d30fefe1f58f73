"""A data-parallel script that recovers from every case of `faultline drill`. It knows nothing of Faultline.

    faultline drill -- torchrun --nproc-per-node 2 --max-restarts 3 THIS_FILE --checkpoints {dir}

Each --without takes away one thing that a sound recovery needs, to show what the drill then says.
"""

import argparse
import faulthandler
import os
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

SAFEGUARDS = [
    "watchdog",
    "atomic-save",
    "optimizer-state",
    "data-position",
    "nan-check",
]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", type=Path, required=True, help="a folder")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--save-every", type=int, default=20, help="steps")
    parser.add_argument(
        "--watchdog", type=float, default=5, help="seconds without a step"
    )
    parser.add_argument("--without", choices=SAFEGUARDS, action="append", default=[])
    return parser.parse_args()


def join_job() -> None:
    """torchrun's store outlives a restart, so each attempt needs keys of its own there."""
    store, rank, size = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=size)


def save(state: dict[str, Any], path: Path, is_atomic: bool) -> None:
    written = path.with_suffix(".new") if is_atomic else path
    torch.save(state, written)
    written.replace(path)


def log(text: str) -> None:
    if dist.get_rank() == 0:
        print(f"{time.time():.3f} {text}", flush=True)


def main() -> None:
    options = parse_options()
    join_job()
    torch.manual_seed(0)
    inputs = torch.randn(4096, 64)
    targets = (inputs @ torch.randn(64, 8)).tanh()
    network = torch.nn.Sequential(
        torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 8)
    )
    optimizer = torch.optim.AdamW(network.parameters())
    step = batches_read = 0

    options.checkpoints.mkdir(parents=True, exist_ok=True)
    checkpoint = options.checkpoints / "checkpoint.pt"
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["model"])
        step = state["step"]
        if "optimizer-state" not in options.without:
            optimizer.load_state_dict(state["optimizer"])
        if "data-position" not in options.without:
            batches_read = state["batches_read"]
        log(f"resumed from step {step}")
    model = torch.nn.parallel.DistributedDataParallel(network)

    while step < options.steps:
        if "watchdog" not in options.without:
            faulthandler.dump_traceback_later(options.watchdog, exit=True)
        time.sleep(0.02)  # stands for reading the batch
        seed = batches_read * dist.get_world_size() + dist.get_rank()
        rows = torch.randint(
            len(inputs), (64,), generator=torch.Generator().manual_seed(seed)
        )
        batches_read += 1
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(inputs[rows]), targets[rows])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(
            model.parameters(), 1, error_if_nonfinite="nan-check" not in options.without
        )
        optimizer.step()
        step += 1
        log(f"step {step} loss {loss.item().hex()}")
        if step % options.save_every == 0 and dist.get_rank() == 0:
            state = {
                "model": network.state_dict(),
                "optimizer": optimizer.state_dict(),
                "step": step,
                "batches_read": batches_read,
            }
            save(state, checkpoint, "atomic-save" not in options.without)
    faulthandler.cancel_dump_traceback_later()
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
