"""A job with no model and no optimizer."""

import argparse
import datetime
import sys
import time

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=10**9)
parser.add_argument("--timeout", type=int, default=1800)
parser.add_argument("--failing-rank", type=int)
options = parser.parse_args()

dist.init_process_group("gloo")
group = dist.new_group(timeout=datetime.timedelta(seconds=options.timeout))
for step in range(1, options.steps + 1):
    time.sleep(0.05)
    if step == 30 and dist.get_rank() == options.failing_rank:
        raise ValueError("a bad sample")
    dist.all_reduce(torch.ones(1024), group=group)
    dist.barrier(group)
    print(f"step {step}", file=sys.stderr)
dist.destroy_process_group()
