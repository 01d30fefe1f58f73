"""Hugging Face's Trainer, which resumes from its last checkpoint. It downloads nothing.

faultline drill -- torchrun --nproc-per-node 2 --max-restarts 3 trainer_job.py {dir}
"""

import sys

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint

set_seed(0)
samples = [
    {"input_ids": each, "labels": each} for each in torch.randint(1000, (2048, 32))
]
config = GPT2Config(
    vocab_size=1000,
    n_positions=32,
    n_embd=64,
    n_layer=2,
    n_head=4,
    bos_token_id=0,
    eos_token_id=0,
)
arguments = TrainingArguments(
    sys.argv[1],
    use_cpu=True,
    ddp_backend="gloo",
    max_steps=100,
    save_steps=20,
    logging_steps=10,
    disable_tqdm=True,
    report_to=[],
)
trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=samples)
trainer.train(resume_from_checkpoint=get_last_checkpoint(sys.argv[1]))
