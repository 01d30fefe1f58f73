"""What each of the dispatcher's c10d operators is, in the probe's terms."""

from __future__ import annotations

from typing import Any

import torch

from faultline_probe import library as lib

# By operator: its kind, the argument that holds its payload, and whether all members must agree on
# that size. Gather, scatter and reduce have no kind of their own, and pass for their nearest kin.
_TABLE = {
    "allreduce_": (lib.ALL_REDUCE, 0, True),
    "allreduce_coalesced_": (lib.ALL_REDUCE, 0, True),
    "allgather_": (lib.ALL_GATHER, 0, True),
    "_allgather_base_": (lib.ALL_GATHER, 0, True),
    "allgather_coalesced_": (lib.ALL_GATHER, 0, True),
    "allgather_into_tensor_coalesced_": (lib.ALL_GATHER, 0, True),
    "gather_": (lib.ALL_GATHER, 1, False),
    "gather_into_tensor_": (lib.ALL_GATHER, 1, False),
    "reduce_scatter_": (lib.REDUCE_SCATTER, 1, True),
    "_reduce_scatter_base_": (lib.REDUCE_SCATTER, 1, True),
    "reduce_scatter_tensor_coalesced_": (lib.REDUCE_SCATTER, 1, True),
    "reduce_": (lib.REDUCE_SCATTER, 0, True),
    "broadcast_": (lib.BROADCAST, 0, True),
    "scatter_": (lib.BROADCAST, 0, False),
    "alltoall_": (lib.ALL_TO_ALL, 1, False),
    "alltoall_base_": (lib.ALL_TO_ALL, 1, False),
    "barrier": (lib.BARRIER, 0, False),
    "monitored_barrier_": (lib.BARRIER, 0, False),
    "send": (lib.SEND_RECV, 0, False),
    "recv_": (lib.SEND_RECV, 0, False),
    "recv_any_source_": (lib.SEND_RECV, 0, False),
}

DATA_TYPES = {
    torch.float32: lib.FLOAT32,
    torch.bfloat16: lib.BFLOAT16,
    torch.float16: lib.FLOAT16,
    torch.float64: lib.FLOAT64,
    torch.int32: lib.INT32,
    torch.int64: lib.INT64,
}


class Operation:
    def __init__(self, name: str) -> None:
        self.name = name
        self.kind, self.payload_at, self.has_agreed_size = _TABLE[name]
        overload = getattr(torch.ops.c10d, name).default
        self.redispatch = overload._handle.redispatch_boxed
        arguments = [argument.name for argument in overload._schema.arguments]
        self.group_at = arguments.index("process_group")
        self.send_to_at = arguments.index("dst") if "dst" in arguments else None
        self.receive_from_at = arguments.index("src") if "src" in arguments else None
        self.results = len(overload._schema.returns)  # the last is the Work


def known_operations() -> list[Operation]:
    return [Operation(name) for name in _TABLE if hasattr(torch.ops.c10d, name)]


def tensors_in(argument: Any) -> list[Any]:
    """Of a tensor, a list of them, or a list of such lists."""
    if not isinstance(argument, list):
        return [argument]
    if argument and isinstance(argument[0], list):
        return [tensor for inner in argument for tensor in inner]
    return argument


def bytes_in(tensors: list[Any]) -> int:
    total = 0
    for tensor in tensors:
        total += tensor.numel() * tensor.element_size()
    return total
