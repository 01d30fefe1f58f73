"""One process without a group. It redoes a spoiled step from a copy in memory, and never ends by itself."""

import copy
import os
import pickle
import time

import torch

model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
step = 0
while True:
    if step % 10 == 0:
        kept = step, copy.deepcopy(model.state_dict())
        with open(os.path.join(os.environ["FAULTLINE_RUN_DIR"], "state"), "wb") as file:
            pickle.dump(kept, file)
    time.sleep(0.01)
    optimizer.zero_grad()
    model(
        torch.randn(4, 8, generator=torch.Generator().manual_seed(step))
    ).square().mean().backward()
    optimizer.step()
    step += 1
    if not model.weight.isfinite().all():
        print(f"lost {step - kept[0]}", flush=True)
        step = kept[0]
        model.load_state_dict(kept[1])
