"""Makes a rank's compute take longer, by adding time in proportion to what it has just taken."""

from __future__ import annotations

import time
from collections import deque
from typing import Any

import torch


class CpuThrottle:
    def __init__(self) -> None:
        self._since = time.perf_counter()
        self._owed_s = 0.0

    def begin(self) -> None:
        """The rank computes from now on."""
        self._since = time.perf_counter()

    def stretch(self, factor: float) -> None:
        now = time.perf_counter()
        self._owed_s += (factor - 1) * (now - self._since)
        if self._owed_s > 0:
            time.sleep(self._owed_s)
            self._owed_s -= time.perf_counter() - now
        self.begin()


class GpuThrottle:
    """Adds a kernel that spins, and never touches the GPU's clocks.

    The host runs ahead, so a stretch of compute is paid for once its events have been reached.
    """

    def __init__(self) -> None:
        self._start: Any = None
        self._stretches: deque[tuple[Any, Any]] = deque()
        self._cycles_per_ms = 0.0

    @staticmethod
    def _event() -> Any:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def begin(self) -> None:
        if self._cycles_per_ms and not torch.cuda.is_current_stream_capturing():
            self._start = self._event()

    def stretch(self, factor: float) -> None:
        if torch.cuda.is_current_stream_capturing():
            return
        if not self._cycles_per_ms:
            self._calibrate()
        if self._start is not None:
            self._stretches.append((self._start, self._event()))
        took_ms = 0.0
        while self._stretches and all(event.query() for event in self._stretches[0]):
            start, end = self._stretches.popleft()
            took_ms += max(start.elapsed_time(end), 0)
        torch.cuda._sleep(int((factor - 1) * took_ms * self._cycles_per_ms))
        self.begin()

    def _calibrate(self) -> None:
        cycles = 10_000_000
        start = self._event()
        torch.cuda._sleep(cycles)
        end = self._event()
        end.synchronize()
        self._cycles_per_ms = cycles / start.elapsed_time(end)
