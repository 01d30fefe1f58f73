"""An ordinary PyTorch training script, in any of six layouts. It knows nothing of Faultline.

    torchrun --nproc-per-node 4 train.py --layout fsdp

It runs on CPUs with Gloo, or with --device cuda on GPUs with NCCL. Rank 0 prints each loss exactly.
"""

import argparse
import itertools
import os
import tempfile
import time

import torch
import torch.distributed as dist
from layouts import LAYOUTS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=LAYOUTS, default="ddp")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--steps", type=int, help="without it, it trains until it is stopped"
    )
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument(
        "--compile", metavar="BACKEND", help="such as inductor or aot_eager"
    )
    parser.add_argument("--evaluate-every", type=int, default=40, help="steps")
    parser.add_argument("--save-every", type=int, default=100, help="steps")
    return parser.parse_args()


def start_job(device: str) -> None:
    if device == "cuda":
        if int(os.environ["LOCAL_WORLD_SIZE"]) > torch.cuda.device_count():
            # NCCL accepts two ranks on one GPU only if it takes them for different hosts.
            os.environ.update(
                NCCL_HOSTID=f"rank{os.environ['RANK']}",
                NCCL_NET="Socket",
                NCCL_SOCKET_IFNAME="lo",
                NCCL_IB_DISABLE="1",
                NCCL_MAX_CTAS="2",
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    dist.init_process_group("nccl" if device == "cuda" else "gloo")


def main() -> None:
    options = parse_options()
    start_job(options.device)
    torch.manual_seed(0)
    job = LAYOUTS[options.layout](options.width, options.device)
    if options.compile:
        job.compile(options.compile)
    optimizer = torch.optim.SGD(job.model.parameters(), lr=0.01, foreach=False)
    data = torch.Generator().manual_seed(job.replica)

    def next_batch() -> torch.Tensor:
        return torch.randn(options.batch, options.width, generator=data).to(
            options.device
        )

    for step in itertools.islice(itertools.count(1), options.steps):
        started_at = time.perf_counter()
        loss = job.train(next_batch())
        optimizer.step()
        optimizer.zero_grad()
        dist.all_reduce(loss)
        if dist.get_rank() == 0:
            print(
                f"step {step} loss {loss.item().hex()} seconds {time.perf_counter() - started_at:.6f}"
            )

        if step % options.evaluate_every == 0:
            job.model.eval()
            with torch.no_grad():
                total = torch.stack(
                    [job.evaluate(next_batch()) for _ in range(3)]
                ).sum()
            dist.all_reduce(total)
            job.model.train()
        if step % options.save_every == 0:
            state = job.model.state_dict()
            if dist.get_rank() == 0:
                with tempfile.TemporaryFile() as file:
                    torch.save(state, file)
            dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
