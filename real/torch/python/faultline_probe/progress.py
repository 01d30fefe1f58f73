"""Tells a rank that works without making a call from one that is stuck.

Its use of the CPU cannot, as a busy loop uses as much. Work leaves traces: bytes that are read or
written, memory that is filled, a model that runs layer by layer, or a long computation outside of
the interpreter.
"""

from __future__ import annotations

import ctypes
import functools
import operator
import os
import sys
import threading
import time
import traceback

# More than a log, or a loop that polls a file, comes to.
LEAST_BYTES = 64 << 10
LEAST_MEMORY = 1 << 20

# For this long the interpreter's lock is held. A thread that gets on meanwhile is in native code.
# Now and then one system call takes as long, so it must do that more than once.
HOLD_US, HOLDS = 10_000, 3
LEAST_NATIVE_S = 0.0005

_MODULES = os.path.join("torch", "nn", "modules", "")
_sleep_with_lock = ctypes.PyDLL(None).usleep


def _bytes_moved() -> int:
    """By all threads but the probe's, whose dumps and scans are none of the job's work."""

    def count(path: str) -> int:
        with open(path) as file:
            return sum(int(line.split()[1]) for line in file if "char:" in line)

    own = [each for each in threading.enumerate() if each.name.startswith("faultline-")]
    try:
        return count("/proc/self/io") - sum(
            count(f"/proc/self/task/{each.native_id}/io") for each in own
        )
    except OSError:  # a kernel without I/O accounting
        return 0


def _memory() -> int:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Progress:
    def __init__(self, on_gpus: bool) -> None:
        self._on_gpus = on_gpus
        self._place: list[tuple[int, int]] | None = None
        self.start()

    def start(self) -> None:
        """Only what happens from now on counts."""
        self.bytes_moved, self._memory, self._place = _bytes_moved(), _memory(), None

    def has_come(self, thread: int) -> bool:
        """Since `start`, or since it was last true."""
        place = self._place_in_model(thread)
        has_come = (
            self._place not in (None, place)
            or _bytes_moved() - self.bytes_moved >= LEAST_BYTES
            or _memory() - self._memory >= LEAST_MEMORY
            # A host that waits for its GPU spins in native code.
            or (
                not self._on_gpus
                and all(self._computes_natively(thread) for _ in range(HOLDS))
            )
        )
        if has_come:
            self.start()
        self._place = place
        return has_come

    @staticmethod
    def _place_in_model(thread: int) -> list[tuple[int, int]]:
        """The stack down to the innermost layer, so without a loop that spins in a hook."""
        frame = sys._current_frames().get(thread)
        while frame is not None and _MODULES not in frame.f_code.co_filename:
            frame = frame.f_back
        frames = traceback.walk_stack(frame) if frame is not None else ()
        return [(id(each.f_code), line) for each, line in frames]

    @staticmethod
    def _computes_natively(thread: int) -> bool:
        if thread not in sys._current_frames():
            return False
        read = functools.partial(time.clock_gettime, time.pthread_getcpuclockid(thread))
        hold = functools.partial(_sleep_with_lock, HOLD_US)
        # All within one instruction, as the lock can go to that thread between any two.
        before, _, after = map(operator.methodcaller("__call__"), (read, hold, read))
        return float(after - before) >= LEAST_NATIVE_S
