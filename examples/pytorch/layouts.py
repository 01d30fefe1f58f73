"""One small model under six kinds of parallelism. Those on a mesh need an even number of ranks."""

from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives as collectives
from torch.distributed import pipelining
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import parallel


def blocks(width: int, count: int = 4) -> Any:
    return nn.Sequential(
        *(
            nn.Sequential(
                nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
            )
            for _ in range(count)
        )
    )


def loss_of(output: Any, target: Any) -> Any:
    return nn.functional.mse_loss(output, target)


class Layout:
    def __init__(self, model: Any, replica: int) -> None:
        self.model = model
        self.replica = replica  # ranks of one replica get the same batches

    def compile(self, backend: str) -> None:
        self.model.compile(backend=backend)

    def evaluate(self, batch: Any) -> Any:
        return loss_of(self.model(batch), batch)

    def train(self, batch: Any) -> Any:
        loss = self.evaluate(batch)
        loss.backward()
        return loss.detach()


class Ddp(Layout):
    def __init__(self, width: int, device: str) -> None:
        model = nn.parallel.DistributedDataParallel(
            blocks(width).to(device), bucket_cap_mb=1
        )
        super().__init__(model, dist.get_rank())


class Fsdp(Layout):
    def __init__(self, width: int, device: str) -> None:
        model, mesh = blocks(width).to(device), self.mesh(device)
        for module in (*model, model):
            fully_shard(module, mesh=mesh)
        super().__init__(model, dist.get_rank())

    def mesh(self, device: str) -> Any:
        return init_device_mesh(device, (dist.get_world_size(),))


class Hsdp(Fsdp):
    def mesh(self, device: str) -> Any:
        return init_device_mesh(
            device,
            (dist.get_world_size() // 2, 2),
            mesh_dim_names=("replicate", "shard"),
        )


class TensorParallel(Layout):
    """Pairs of ranks split each block, and the pairs average their gradients."""

    def __init__(self, width: int, device: str) -> None:
        self._mesh = init_device_mesh(
            device, (dist.get_world_size() // 2, 2), mesh_dim_names=("dp", "tp")
        )
        model = blocks(width).to(device)
        for block in model:
            plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
            parallel.parallelize_module(block, self._mesh["tp"], plan)
        super().__init__(model, self._mesh["dp"].get_local_rank())

    def train(self, batch: Any) -> Any:
        loss = super().train(batch)
        gradients = [parameter.grad.to_local() for parameter in self.model.parameters()]
        flat = (
            torch.cat([gradient.flatten() for gradient in gradients])
            / self._mesh["dp"].size()
        )
        dist.all_reduce(flat, group=self._mesh["dp"].get_group())
        for gradient, mean in zip(
            gradients, flat.split([each.numel() for each in gradients]), strict=True
        ):
            gradient.copy_(mean.view_as(gradient))
        return loss


class Pipeline(Layout):
    """A stage on each rank, under the 1F1B schedule."""

    def __init__(self, width: int, device: str) -> None:
        super().__init__(blocks(width).to(device), replica=0)
        ranks = dist.get_world_size()
        self._stage = pipelining.PipelineStage(
            self.model, dist.get_rank(), ranks, torch.device(device)
        )
        self._schedule = pipelining.Schedule1F1B(self._stage, ranks, loss_fn=loss_of)

    def train(self, batch: Any) -> Any:
        losses: list[Any] = []
        inputs = [batch] if self._stage.is_first else []
        self._schedule.step(
            *inputs, target=batch if self._stage.is_last else None, losses=losses
        )
        return sum((loss.detach() for loss in losses), batch.new_zeros(()))


class Experts(nn.Module):  # type: ignore[misc]
    """An expert on each rank. A token goes to the one that its first features choose."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.before, self.expert = blocks(width, 1), blocks(width, 3)

    def forward(self, batch: Any) -> Any:
        ranks, world = dist.get_world_size(), dist.group.WORLD
        choices, order = batch[:, :ranks].argmax(dim=1).sort()
        sent = torch.bincount(choices, minlength=ranks)
        received = torch.empty_like(sent)
        dist.all_to_all_single(received, sent)
        exchange = collectives.all_to_all_single_autograd
        tokens = exchange(
            self.before(batch)[order], received.tolist(), sent.tolist(), world
        )
        return exchange(self.expert(tokens), sent.tolist(), received.tolist(), world)[
            order.argsort()
        ]


class ExpertParallel(Layout):
    def __init__(self, width: int, device: str) -> None:
        super().__init__(Experts(width).to(device), dist.get_rank())

    def train(self, batch: Any) -> Any:
        loss = super().train(batch)
        for parameter in self.model.before.parameters():
            dist.all_reduce(parameter.grad)
            parameter.grad /= dist.get_world_size()
        return loss


LAYOUTS: dict[str, Any] = {
    "ddp": Ddp,
    "fsdp": Fsdp,
    "hsdp": Hsdp,
    "tp": TensorParallel,
    "pipeline": Pipeline,
    "experts": ExpertParallel,
}
