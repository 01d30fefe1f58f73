"""Faults in the files of a checkpoint, whichever library writes them.

The run preloads a small library into the job, which calls back after each write while a save is open. A
save is open from its beginning to the next backward pass, since some libraries first save to memory. Its
files are those that are written from their start in that time, so logs are left alone.
"""

from __future__ import annotations

import ctypes
import errno
import os
from collections.abc import Callable

from faultline_probe import guard

_AfterWrite = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_size_t)


class Saves:
    def __init__(
        self, on_first_write: Callable[[], None], is_disk_full: Callable[[], bool]
    ) -> None:
        self.is_open = False
        self.when_torn: Callable[[], None] | None = (
            None  # if set, the next file that gets half way is cut there
        )
        self._on_first_write, self._is_disk_full = on_first_write, is_disk_full
        self._watch = getattr(
            ctypes.CDLL(None), "faultline_watch_writes", lambda _: None
        )
        self._callback = _AfterWrite(
            lambda *args: guard.guarded(self._after_write)(*args) or 0
        )
        self._files: set[tuple[int, int]] = set()
        self._largest = self._largest_before = 0
        os.register_at_fork(after_in_child=lambda: self._watch(None))

    def open(self) -> None:
        self.is_open = True
        self._watch(self._callback)

    def close(self) -> None:
        self._watch(None)
        # A save that was too small to be torn as planned leaves that to the next one's first write.
        self._largest_before = (
            0 if self.when_torn is not None and self._files else self._largest
        )
        self.is_open, self._files = False, set()

    def has_seen_files(self) -> bool:
        return self._largest > 0

    def _after_write(self, file: int, written: int) -> int:
        """Returns the errno that the write is to fail with, or 0."""
        status, end = os.fstat(file), os.lseek(file, 0, os.SEEK_CUR)
        name = (status.st_dev, status.st_ino)
        if name not in self._files and end != written:
            return 0
        if not self._files:
            self._on_first_write()
        self._files.add(name)
        if self._is_disk_full():
            os.ftruncate(file, os.lseek(file, -written, os.SEEK_CUR))
            return errno.ENOSPC
        self._largest = max(self._largest, end)
        half = (self._largest_before or end) // 2
        if self.when_torn is not None and end > half:
            os.ftruncate(file, half)
            self.when_torn()
        return 0
