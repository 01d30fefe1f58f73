"""Makes another call than the one that the script meant, as a bug in it would."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from faultline_probe import library as lib
from faultline_probe.calls import Recorder
from faultline_probe.operations import Operation, tensors_in


def can_apply(what: str, operation: Operation) -> bool:
    if what.startswith("send_"):
        return operation.send_to_at is not None
    if operation.kind == lib.SEND_RECV or operation.results == 0:
        return False
    if what == "size":
        return operation.has_agreed_size
    return operation.kind != lib.BARRIER or what in ("op", "skip")


def _changed(argument: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(argument, list):
        return [_changed(entry, change) for entry in argument]
    return change(argument) if isinstance(argument, torch.Tensor) else argument


def make_wrong_call(
    what: str,
    recorder: Recorder,
    operation: Operation,
    keys: Any,
    args: tuple[Any, ...],
) -> Any:
    """Returns what the dispatcher expects of the call that was meant."""
    group = dist.ProcessGroup.unbox(args[operation.group_at])
    payload = tensors_in(args[operation.payload_at])
    if what == "send_order":
        peer, tag = args[operation.send_to_at :][:2]
        group.recv([torch.empty_like(payload[0])], peer, tag).wait()
        return recorder.make(operation, keys, args)
    if what == "send_size":
        # Gloo takes a shorter message without a word.
        longer = [tensor.new_zeros(2 * tensor.numel()) for tensor in payload]
        return recorder.make(operation, keys, (longer, *args[1:]))
    if what == "extra":
        group.barrier().wait()
        return recorder.make(operation, keys, args)
    if what == "skip":
        done: Any = torch.futures.Future()
        done.set_result(tensors_in(args[0]))
        work = torch._C._distributed_c10d._create_work_from_future(done).boxed()
    elif what == "op":
        is_all_reduce = operation.kind == lib.ALL_REDUCE
        work = (
            group.broadcast(payload[:1])
            if is_all_reduce
            else group.allreduce([payload[0].clone()])
        ).boxed()
    else:
        buffers = [
            tensor
            for argument in args[: operation.group_at]
            for tensor in tensors_in(argument)
        ]
        scale = 2 if any(tensor.numel() % 2 for tensor in buffers) else 0.5
        other_type = (
            torch.bfloat16 if payload[0].dtype == torch.float32 else torch.float32
        )

        def change(tensor: Any) -> Any:
            return (
                tensor.new_zeros(int(tensor.numel() * scale))
                if what == "size"
                else tensor.to(other_type)
            )

        result = recorder.make(operation, keys, tuple(_changed(list(args), change)))
        work = result[-1] if operation.results > 1 else result
    return (args[0], work) if operation.results > 1 else work
