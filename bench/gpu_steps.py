"""Trains Transformers' own models for a few steps on one GPU, and prints a row of times and memory for each.

    python3 bench/gpu_steps.py > results/gpu-steps.tsv

The process is rank 0 of a group whose calls move nothing, so it holds and computes exactly what a
rank of a larger job would. The software is ordinary: eager FSDP2 in bfloat16, and fused AdamW.
"""

import gc
import json
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import parallel
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers import AutoConfig, AutoModelForCausalLM

CONFIGS = Path(__file__).with_name("gpu_steps")
GIB = 2**30


class Case(NamedTuple):
    model: str
    seq: int
    mb: int
    dp: int = 8
    tp: int = 1
    recompute: str = "none"


CASES = [
    *(Case("llama-1b", seq, 1) for seq in (128, 1024, 4096, 16384)),
    *(Case("llama-1b", 2048, mb) for mb in (4, 8, 16)),
    Case("llama-1b", 2048, 4, dp=1),
    Case("llama-1b", 2048, 8, recompute="full"),
    Case("llama-1b", 128, 1, tp=4),
    Case("llama-1b", 4096, 2, tp=4),
    *(Case("llama-8b", seq, 1) for seq in (2048, 4096, 8192)),
    Case("llama-8b", 8192, 1, dp=64),
    Case("llama-8b", 8192, 2, recompute="full"),
    Case("llama-8b", 8192, 1, dp=4, tp=2),
    Case("llama-8b", 4096, 2, dp=1, tp=8),
    Case("qwen-3b", 4096, 1),
    Case("qwen-3b", 4096, 4, recompute="full"),
    Case("neox-1b", 2048, 4),
    Case("neox-1b", 2048, 12),
    Case("moe-7b", 128, 1),
    Case("moe-7b", 4096, 1),
    Case("moe-7b", 4096, 2),
    Case("moe-7b", 4096, 4, recompute="full"),
]


def build(case: Case) -> Any:
    mesh = init_device_mesh("cuda", (case.dp, case.tp), mesh_dim_names=("dp", "tp"))
    settings = json.loads((CONFIGS / f"{case.model}.json").read_text())
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(
            AutoConfig.for_model(**settings, use_cache=False), dtype=torch.float32
        )
    if case.recompute == "full":
        model.gradient_checkpointing_enable({"use_reentrant": False})
    plan = {
        "self_attn.[qkv]_proj": parallel.ColwiseParallel(),
        "self_attn.o_proj": parallel.RowwiseParallel(),
        "mlp.gate_proj": parallel.ColwiseParallel(),
        "mlp.up_proj": parallel.ColwiseParallel(),
        "mlp.down_proj": parallel.RowwiseParallel(),
    }
    policy = MixedPrecisionPolicy(torch.bfloat16, torch.float32)
    for layer in model.base_model.layers:
        if case.tp > 1:
            parallel.parallelize_module(layer, mesh["tp"], plan)
        fully_shard(layer, mesh=mesh["dp"], mp_policy=policy)
    fully_shard(model, mesh=mesh["dp"], mp_policy=policy)
    model.to_empty(device="cuda")
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.to_local().normal_(float(parameter.dim() == 1), 0.02)
        for buffer in model.buffers():
            buffer.uniform_()
    return model.train()


def measure(case: Case) -> str:
    model = build(case)
    # A fused step takes the parameters of one mesh.
    meshes = {parameter.device_mesh for parameter in model.parameters()}
    optimizer = torch.optim.AdamW(
        [
            {
                "params": [
                    each for each in model.parameters() if each.device_mesh == mesh
                ]
            }
            for mesh in meshes
        ],
        lr=1e-5,
        fused=True,
    )
    tokens = torch.randint(model.config.vocab_size, (case.mb, case.seq), device="cuda")
    seconds = []
    for _ in range(4):
        started_at = time.perf_counter()
        before = torch.cuda.memory_allocated()
        loss = model(input_ids=tokens, labels=tokens).loss
        kept = torch.cuda.memory_allocated() - before
        loss.backward()
        # The calls have left rubbish there, and a GPU multiplies NaNs faster than numbers.
        for parameter in model.parameters():
            parameter.grad.to_local().zero_()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started_at)
    free, total = torch.cuda.mem_get_info()
    sizes = (
        kept,
        torch.cuda.max_memory_allocated(),
        torch.cuda.max_memory_reserved(),
        total - free - torch.cuda.memory_reserved(),
    )
    figures = [statistics.median(seconds[1:]), *(size / GIB for size in sizes)]
    return "\t".join(
        ["ok" if loss.isfinite() else "nan", *(f"{figure:.4f}" for figure in figures)]
    )


def main() -> None:
    figures = [
        "status",
        "step_s",
        "kept_gib",
        "allocated_gib",
        "reserved_gib",
        "outside_gib",
    ]
    print(*Case._fields, *figures, sep="\t")
    for case in CASES:
        dist.init_process_group(
            "fake", store=FakeStore(), rank=0, world_size=case.dp * case.tp
        )
        torch.cuda.reset_peak_memory_stats()
        try:
            row = measure(case)
        except torch.OutOfMemoryError:
            row = "failed"
        print(*case, row, sep="\t", flush=True)
        dist.destroy_process_group()
        gc.collect()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
