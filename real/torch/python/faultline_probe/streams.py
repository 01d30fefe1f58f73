"""Tells the probe where the GPU's compute stream waits for NCCL, so that it can time those waits.

The compute stream is the one on which the optimizer steps.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from faultline_probe import guard
from faultline_probe.library import Library


class StreamWaits:
    def __init__(self, probe: Library, current_stream: Callable[[], int]) -> None:
        self._probe, self._current_stream = probe, current_stream
        self._compute_stream = 0
        self._backward_pass = -1

    def install(self) -> None:
        """FSDP makes its calls on other streams, and has the compute stream wait for their events."""
        Work = torch._C._distributed_c10d.Work
        Work.wait = self.timed(Work.wait)
        torch._C.Future.wait = self.timed(torch._C.Future.wait)
        dist._broadcast_coalesced = self.timed(dist._broadcast_coalesced)
        torch.cuda.Stream.wait_event = self.timed(torch.cuda.Stream.wait_event, 0)
        torch.cuda.Event.wait = self.timed(torch.cuda.Event.wait, 1)

    def timed(
        self, wait: Callable[..., Any], stream_at: int | None = None
    ) -> Callable[..., Any]:
        """`stream_at` is the place of the argument that can name another than the current stream."""

        @guard.hide_from_compiler
        def timed_wait(*args: Any, **kwargs: Any) -> Any:
            named = args[stream_at:] if stream_at is not None else ()
            if not self._begin(named[0] if named else kwargs.get("stream")):
                return wait(*args, **kwargs)
            try:
                return wait(*args, **kwargs)
            finally:
                self._probe.faultline_program_end_stream_wait()

        return functools.update_wrapper(timed_wait, wait, updated=())

    @guard.guarded
    def _begin(self, stream: Any = None) -> bool:
        waiting = getattr(stream, "cuda_stream", None)
        if (
            self._current_stream() if stream is None else waiting
        ) != self._compute_stream:
            return False
        self._probe.faultline_program_begin_stream_wait(self._compute_stream)
        return True

    def note_call(self) -> None:
        backward_pass = torch._C._current_graph_task_id()
        if backward_pass >= 0 and backward_pass != self._backward_pass:
            self._backward_pass = backward_pass
            _queue_callback(self._at_end_of_backward)

    def _at_end_of_backward(self) -> None:
        """DDP waits for its buckets in a callback of its own, which comes between these two."""
        if self._begin():
            _queue_callback(self._probe.faultline_program_end_stream_wait)

    def end_step(self) -> None:
        self._compute_stream = self._current_stream()


def _queue_callback(callback: Callable[[], object]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(callback)


def current_cuda_stream() -> int:
    """Without starting CUDA, which a job may leave to the children that it forks."""
    if not torch.cuda.is_initialized():
        return -1
    stream: int = torch._C._cuda_getCurrentRawStream(torch.cuda.current_device())
    return stream
