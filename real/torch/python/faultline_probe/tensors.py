"""Reads parts of tensors without changing them, and without making the host wait for a GPU.

A part is bytes, or on a GPU a tensor that `Reader.deliver` turns into bytes once it has arrived. The path for GPUs
has not run on one.
"""

from __future__ import annotations

import ctypes
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import torch

from faultline_probe.library import Library
from faultline_probe.operations import DATA_TYPES

Part = Any

_FLOATS = {dtype: code for dtype, code in DATA_TYPES.items() if dtype.is_floating_point}
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def local_parts(tensors: Iterable[Any]) -> list[Any]:
    """This rank's shard of each that holds plain floating-point numbers, side by side in memory."""
    found = []
    for tensor in tensors:
        if type(tensor) not in _PLAIN:
            tensor = getattr(tensor, "_local_tensor", None)
        if (
            type(tensor) in _PLAIN
            and tensor.dtype in _FLOATS
            and tensor.layout is torch.strided
            and (tensor.is_cpu or tensor.is_cuda)
            and (
                tensor.is_contiguous()
                or tensor.is_contiguous(memory_format=torch.channels_last)
            )
            # A sharded model frees the memory of weights that it is not using.
            and 0 < tensor.nbytes <= tensor.untyped_storage().nbytes()
        ):
            found.append(tensor)
    return found


def _spread(tensor: Any, most: int) -> Any:
    count = min(tensor.numel(), most)
    stride = (tensor.numel() - 1) // (count - 1) if count > 1 else 1
    return tensor.detach().as_strided((count,), (stride,))


class Reader:
    """Its tensors are those of `local_parts`."""

    def __init__(self, probe: Library) -> None:
        self._probe = probe
        self._under_way: deque[tuple[Any, list[Part], Callable[..., None]]] = deque()

    def sample(self, tensors: list[Any], of_each: int) -> Part:
        """As float32."""
        if on_gpu := [
            _spread(each, of_each)
            for each in tensors
            if each.is_cuda and each.device == tensors[0].device
        ]:
            return torch.cat(on_gpu).float()
        room, filled = ctypes.create_string_buffer(4 * of_each * len(tensors)), 0
        for tensor in tensors:
            if tensor.is_cpu:
                size = tensor.numel()
                count = min(size, of_each)
                self._probe.faultline_program_sample(
                    tensor.data_ptr(),
                    size,
                    count,
                    _FLOATS[tensor.dtype],
                    ctypes.addressof(room) + filled,
                )
                filled += 4 * count
        return room.raw[:filled]

    def is_finite(self, tensor: Any, most: int) -> Part:
        """One byte."""
        if tensor.is_cuda:
            return _spread(tensor, most).sum(dtype=torch.float32).isfinite()
        size = tensor.numel()
        return bytes(
            [
                self._probe.faultline_program_are_finite(
                    tensor.data_ptr(), size, min(size, most), _FLOATS[tensor.dtype]
                )
            ]
        )

    def sum_bits(self, tensor: Any, first: int, count: int) -> Part:
        """Whole numbers add up to the same in any order."""
        if tensor.is_cuda:
            part = tensor.detach().as_strided(
                (count,), (1,), tensor.storage_offset() + first
            )
            return part.view(torch.int16).sum(dtype=torch.int16)
        width = tensor.element_size()
        total: int = self._probe.faultline_program_sum_bits(
            tensor.data_ptr() + first * width, count * width
        )
        return total.to_bytes(4, "little")

    def deliver(self, parts: list[Part], use: Callable[..., None]) -> None:
        """Calls `use` with the bytes of each part: now, or else from a later call, and always in order."""
        arrived = None
        if not all(type(each) is bytes for each in parts):
            parts = [
                each if type(each) is bytes else each.to("cpu", non_blocking=True)
                for each in parts
            ]
            arrived = torch.cuda.Event()
            arrived.record()
        self._under_way.append((arrived, parts, use))
        self._pick_up()

    def _pick_up(self) -> None:
        while self._under_way and (
            self._under_way[0][0] is None or self._under_way[0][0].query()
        ):
            _, parts, use = self._under_way.popleft()
            use(
                *(
                    each
                    if type(each) is bytes
                    else ctypes.string_at(each.data_ptr(), each.nbytes)
                    for each in parts
                )
            )

    def finish(self) -> None:
        give_up_at = time.monotonic() + 2
        while self._under_way and time.monotonic() < give_up_at:
            time.sleep(0.001)
            self._pick_up()
