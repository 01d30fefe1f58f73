"""Lightning, which resumes from its last checkpoint.

faultline drill -- torchrun --nproc-per-node 2 --max-restarts 3 lightning_job.py {dir}
"""

import os
import sys
import time
from typing import Any

import lightning
import torch


class Regression(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.network = torch.nn.Linear(32, 4)

    def training_step(self, batch: Any) -> torch.Tensor:
        time.sleep(0.02)  # stands for a larger model
        return torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


lightning.seed_everything(0)
data = torch.utils.data.TensorDataset(torch.randn(1280, 32), torch.randn(1280, 4))
trainer = lightning.Trainer(
    accelerator="cpu",
    devices=int(os.environ["LOCAL_WORLD_SIZE"]),
    strategy="ddp",
    max_epochs=5,
    callbacks=[
        lightning.pytorch.callbacks.ModelCheckpoint(sys.argv[1], save_last=True)
    ],
    logger=False,
    enable_progress_bar=False,
)
trainer.fit(
    Regression(), torch.utils.data.DataLoader(data, 32, shuffle=True), ckpt_path="last"
)
