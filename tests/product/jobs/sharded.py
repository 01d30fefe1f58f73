"""FSDP2 with checkpoints that are written in the background, and that it loads in PyTorch's usual way."""

import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
savers = dist.new_group(backend="gloo")
torch.manual_seed(0)
model = fully_shard(
    torch.nn.Linear(64, 64), mesh=dist.init_device_mesh("cpu", (dist.get_world_size(),))
)
optimizer = torch.optim.AdamW(model.parameters())
folder = Path(sys.argv[1])
step = max((int(each.parent.name) for each in folder.glob("*/.metadata")), default=0)
if step:
    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))
    dcp.load(state, checkpoint_id=folder / str(step))
    set_state_dict(
        model,
        optimizer,
        model_state_dict=state["model"],
        optim_state_dict=state["optimizer"],
    )
    print(f"resumed from {step}", flush=True)
saving = None
while step < 50:
    time.sleep(0.02)
    dist.all_gather_object([None] * dist.get_world_size(), torch.ones(1))
    optimizer.zero_grad()
    model(
        torch.randn(4, 64, generator=torch.Generator().manual_seed(step))
    ).square().mean().backward()
    optimizer.step()
    step += 1
    if saving and step % 10 == 3:
        saving.result()
    if step % 10 == 0:
        state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))
        saving = dcp.async_save(
            state, checkpoint_id=folder / str(step), process_group=savers
        )
saving.result()
dist.destroy_process_group()
