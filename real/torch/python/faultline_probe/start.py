"""Finds the moments at which a process joins a job, or a rebuilt one. Until then it costs a few hooks."""

from __future__ import annotations

import functools
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from faultline_probe import guard
from faultline_probe.imports import when_imported

if TYPE_CHECKING:
    from faultline_probe.rank import Rank

# NCCL 2.27 can fail a large all-to-all while a profiler watches.
OLDEST_SAFE_NCCL = (2, 28, 3)

_rank: Rank | None = None
_has_plugin = False


def when_a_job_begins() -> None:
    when_imported("torch.distributed.distributed_c10d", _watch_default_group)
    when_imported("torch.optim.optimizer", _watch_optimizers)
    when_imported("torchft.manager", _watch_torchft)


def _watch_default_group(c10d: Any) -> None:
    global _has_plugin
    _has_plugin = _offer_plugin_to_nccl(sys.modules["torch"])
    update = c10d._update_default_pg

    def update_and_join(group: Any) -> None:
        update(group)
        # Under torchft it holds only one replica.
        if group is not None and "torchft" not in sys.modules:
            _join_default_group(group)

    c10d._update_default_pg = update_and_join
    if hasattr(c10d, "_reconfigure"):
        reconfigure = c10d._reconfigure

        @functools.wraps(reconfigure)
        def reconfigure_and_join(*args: Any, **kwargs: Any) -> Any:
            work = reconfigure(*args, **kwargs)
            if _rank is not None and c10d.is_initialized():
                _join_default_group(c10d._get_default_group())
            return work

        c10d._reconfigure = reconfigure_and_join


def _offer_plugin_to_nccl(torch: ModuleType) -> bool:
    code = torch._C._nccl_version() if hasattr(torch._C, "_nccl_version") else 0
    library = os.environ["FAULTLINE_PROBE"]
    if (code >> 32, code >> 16 & 0xFFFF, code & 0xFFFF) < OLDEST_SAFE_NCCL:
        return False
    # Without this, NCCL hides broadcasts from a profiler and mistimes the ops after them.
    os.environ.setdefault("NCCL_ALLGATHERV_ENABLE", "0")
    return os.environ.setdefault("NCCL_PROFILER_PLUGIN", library) == library


def _become_rank(rank: int, size: int, on_gpus: bool) -> Rank | None:
    """None in a process that a rank has started, such as one that writes its checkpoints.

    A lone process may only have tried a few steps, and then the ranks that it starts take its place.
    """
    global _rank
    own = str(os.getpid())
    process, earlier_size = os.environ.get("FAULTLINE_RANK_PROCESS", f"{own} 0").split()
    takes_over = earlier_size == "1" and size > 1
    if _rank is None and (process == own or takes_over):
        from faultline_probe.rank import Rank

        os.environ["FAULTLINE_RANK_PROCESS"] = f"{own} {size}"
        _rank = Rank(rank, size, on_gpus, _has_plugin)
        _rank.replaces_job = takes_over
    return _rank


@guard.guarded
def _join_default_group(group: Any) -> None:
    import torch

    rank, size = group.rank(), group.size()
    # Some libraries make a group of their own process alone before the job's.
    if _rank is None and size == 1 and os.environ.get("WORLD_SIZE", "1") != "1":
        return
    uses_nccl = "nccl" in torch.distributed.get_backend_config(group)
    if own := _become_rank(rank, size, uses_nccl and torch.cuda.is_available()):
        own.join(rank, size)


def _watch_optimizers(module: Any) -> None:
    @guard.hide_from_compiler
    def before_step(optimizer: Any, _args: Any, _kwargs: Any) -> None:
        if not sys.modules["torch"].compiler.is_compiling():
            _before_step(optimizer)

    module.register_optimizer_step_pre_hook(before_step)


@guard.guarded
def _before_step(optimizer: Any) -> None:
    """A process that trains without a group is a job too."""
    if _rank is None:
        import torch

        if torch.distributed.is_initialized():
            _join_default_group(torch.distributed.group.WORLD)
        elif os.environ.get("WORLD_SIZE", "1") == "1" and (
            own := _become_rank(0, 1, torch.cuda.is_initialized())
        ):
            own.join(0, 1)
    if _rank is not None:
        _rank.marks.before_optimizer_step(optimizer)


def _watch_torchft(module: Any) -> None:
    """Each of its quorums is the job anew. Its replicas come and go, so none knows the job's size."""
    make, find_quorum = module.Manager.__init__, module.Manager._async_quorum

    @guard.guarded
    def become_rank(manager: Any) -> None:
        import torch

        _become_rank(manager._global_rank, 0, torch.cuda.is_initialized())

    @guard.guarded
    def join_quorum(manager: Any) -> None:
        group = getattr(manager._pg, "_pg", manager._pg)
        if _rank is not None and group is not None and manager.errored() is None:
            each, place = manager._group_world_size, manager._group_rank
            _rank.join(group.rank() * each + place, group.size() * each, each)

    @functools.wraps(make)
    def make_and_join(manager: Any, *args: Any, **kwargs: Any) -> None:
        make(manager, *args, **kwargs)
        become_rank(manager)

    @functools.wraps(find_quorum)
    def find_and_join(manager: Any, *args: Any, **kwargs: Any) -> None:
        before = manager._quorum_id
        find_quorum(manager, *args, **kwargs)
        if manager._quorum_id != before:
            join_quorum(manager)

    module.Manager.__init__, module.Manager._async_quorum = make_and_join, find_and_join
