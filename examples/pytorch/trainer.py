"""Hugging Face's Trainer on a small GPT-2 with random weights. It downloads nothing.

torchrun --nproc-per-node 3 trainer.py
accelerate launch --config_file accelerate.yaml trainer.py
"""

import os
import tempfile

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainingArguments,
    set_seed,
)

set_seed(0)
samples = [
    {"input_ids": tokens, "labels": tokens}
    for tokens in torch.randint(1000, (4096, 64))
]
config = GPT2Config(
    vocab_size=1000,
    n_positions=64,
    n_embd=128,
    n_layer=2,
    n_head=4,
    bos_token_id=0,
    eos_token_id=0,
)
arguments = TrainingArguments(
    output_dir=os.path.join(tempfile.gettempdir(), f"gpt2-{os.getppid()}"),
    use_cpu=True,
    ddp_backend="gloo",
    max_steps=2000,
    eval_strategy="steps",
    eval_steps=30,
    save_steps=50,
    save_total_limit=1,
    logging_steps=10,
    dataloader_num_workers=1,
    report_to=[],
)
Trainer(
    GPT2LMHeadModel(config), arguments, train_dataset=samples, eval_dataset=samples[:96]
).train()
