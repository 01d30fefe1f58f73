"""The cost of the probe's readings of weights and gradients, and their silence in a healthy job.

faultline attach -- torchrun --nproc-per-node 2 bench/numerics.py cost
faultline attach -- torchrun --nproc-per-node 3 bench/numerics.py healthy SECONDS
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

STEP_S = 0.1


def model_of(width: int, layers: int) -> torch.nn.Module:
    blocks = [
        torch.nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        for _ in range(layers)
    ]
    return torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*blocks))


def cost() -> None:
    """Times all that the readings and the journal do, inside the steps that they are part of."""
    from faultline_probe.numerics import Numerics

    spent = [0.0]

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def timed_method(*args: Any) -> Any:
            began_at = time.perf_counter()
            result = method(*args)
            spent[0] += time.perf_counter() - began_at
            return result

        return timed_method

    for name in (
        "before_backward",
        "_look_at_payload",
        "after_backward",
        "before_step",
        "after_step",
    ):
        setattr(Numerics, name, timed(getattr(Numerics, name)))
    for width, layers, tokens in ((128, 4, 1024), (256, 4, 256), (512, 2, 96)):
        model = model_of(width, layers)
        optimizer = torch.optim.AdamW(model.parameters())
        steps, costs = [], []
        for _ in range(60):
            began_at, spent[0] = time.perf_counter(), 0.0
            optimizer.zero_grad()
            model(torch.randn(tokens // 32, 32, width)).square().mean().backward()
            optimizer.step()
            steps.append(time.perf_counter() - began_at)
            costs.append(spent[0])
        step, own = statistics.median(steps), statistics.mean(costs[10:])
        weights = sum(each.numel() for each in model.parameters())
        if dist.get_rank() == 0:
            print(
                f"| {weights / 1e6:.1f} M | {step * 1e3:.0f} ms | {own * 1e3:.2f} ms | {own / step:.2%} | {own / STEP_S:.2%} |"
            )
        del optimizer


def healthy(seconds: float) -> None:
    """The scale grows every 20 steps, so it keeps overflowing."""
    model = model_of(32, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler("cpu", init_scale=2**24, growth_interval=20)
    until, steps, overflows = time.monotonic() + seconds, 0, 0
    is_over = torch.zeros(1)
    while not is_over:
        time.sleep(0.2)
        optimizer.zero_grad()
        inputs = torch.randn(4, 8, 32)
        with torch.autocast("cpu", torch.float16):
            loss = torch.nn.functional.mse_loss(model(inputs).float(), inputs.flip(1))
        scale = scaler.get_scale()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        steps, overflows = steps + 1, overflows + (scaler.get_scale() < scale)
        is_over[0] = time.monotonic() > until
        dist.all_reduce(is_over)
    if dist.get_rank() == 0:
        print(f"{steps} steps, of which {overflows} overflowed")


dist.init_process_group("gloo")
if sys.argv[1] == "cost":
    cost()
else:
    healthy(float(sys.argv[2]))
dist.destroy_process_group()
