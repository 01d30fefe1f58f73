"""A thread that looks at the program twice a second, for what only Python can tell.

It samples the program's stack, has PyTorch's flight recorder dumped when the rank stands still, and
tells long work from idleness. It also tells the probe how long the garbage collector runs, and how
the interpreter ends.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys
import threading
import time
import traceback
from typing import NoReturn

import torch

from faultline_probe import guard, own_files
from faultline_probe import library as lib
from faultline_probe.calls import Recorder
from faultline_probe.marks import COMPILATION, TRAINING, Marks
from faultline_probe.progress import Progress
from faultline_probe.stacks import stack_at, text_of

INTERVAL_S = 0.5
STACK_OF_MOVING_JOB_EVERY_S = 5
DUMP_AFTER_S = 3

# A marked phase is never a hang, so it counts only while it gets somewhere. A compiler's workers
# are other processes, and a save may wait for all that it has written to reach a slow disk.
LONGEST_IDLE_PHASE_S, LONGEST_IDLE_COMPILATION_S = 8, 120
SLOWEST_DISK_BYTES_PER_S = 10e6

# Unmarked work without a call is no hang either, unless it never ends.
BUSY_AFTER_S, LONGEST_BUSY_S = 4, 120

INTERRUPTED = 130


def _flight_record(on_gpus: bool) -> bytes:
    """Each of PyTorch's backends for NCCL has a recorder of its own, and the unused ones are empty."""
    c10d = torch._C._distributed_c10d
    if not on_gpus:
        return bytes(c10d._dump_fr_trace())
    records = [c10d._dump_nccl_trace()]
    if hasattr(c10d, "ProcessGroupNCCL2"):
        names = ("nccl", "nccl2", "nccl-lazy")
        records += [c10d._dump_fr_trace(backend=name) for name in names]
    return bytes(max(records, key=len))


class Monitor:
    def __init__(
        self,
        probe: lib.Library,
        recorder: Recorder,
        marks: Marks,
        rank: int,
        on_gpus: bool,
    ) -> None:
        self._probe, self._recorder, self._marks, self._on_gpus = (
            probe,
            recorder,
            marks,
            on_gpus,
        )
        prefix = os.environ.get("FAULTLINE_DUMP_PREFIX")
        self._dump_path = f"{prefix}{rank}" if prefix else None
        self._has_dumped = False
        self._done = (0, 0)
        self._moved_at = self._worked_at = time.monotonic()
        self._progress = Progress(on_gpus)
        self._phases_begun = -1  # so that its own thread takes the first measure
        self._bytes_before = 0  # the rank's last call or phase
        self._last_stack: tuple[int, bytes] | None = None
        self._stack_sent_at = {lib.WORKING: float("-inf"), lib.WAITING: float("-inf")}
        self._collecting_s = self._collecting_since = 0.0
        self._stop = threading.Event()
        self._thread = threading.Thread(
            target=self._run, name="faultline-probe", daemon=True
        )

    def start(self) -> None:
        self._thread.start()
        guard.hide_from_compiler(Monitor._time_collector)
        gc.callbacks.append(self._time_collector)
        atexit.register(self._at_exit)
        exit_at_once = os._exit

        def say_goodbye_and_exit(status: int) -> NoReturn:
            """This is how a rank that multiprocessing has forked ends, with no other handler run."""
            self._probe.faultline_program_exit(status)
            exit_at_once(status)

        os._exit = say_goodbye_and_exit

    def _time_collector(self, phase: str, _info: object) -> None:
        if phase == "start":
            self._collecting_since = time.monotonic()
        elif self._collecting_since:
            self._collecting_s += time.monotonic() - self._collecting_since

    def _run(self) -> None:
        while guard.is_on and not self._stop.wait(INTERVAL_S):
            self._look(time.monotonic())

    @guard.guarded
    def _look(self, now: float) -> None:
        done = (self._recorder.calls, self._marks.steps)
        has_moved = done != self._done
        is_first_step = self._done[1] == 0 and done[1] > 0
        if is_first_step:  # stacks from the start-up say nothing now
            self._stack_sent_at = dict.fromkeys(self._stack_sent_at, float("-inf"))
        if has_moved:
            self._done, self._moved_at = done, now
            self._remove_dump()
        self._sample_stack(has_moved, now)
        self._judge_work(has_moved, now)
        self._probe.faultline_program_set_collecting(self._collecting_s)
        is_dump_due = self._dump_path is not None and not self._has_dumped
        if is_dump_due and now - self._moved_at >= DUMP_AFTER_S:
            self._dump()
            self._progress.start()

    def _judge_work(self, has_moved: bool, now: float) -> None:
        marks, progress = self._marks, self._progress
        is_new_phase = marks.phases_begun != self._phases_begun
        if has_moved or is_new_phase or self._recorder.is_waiting:
            self._phases_begun, self._worked_at = marks.phases_begun, now
            self._bytes_before = progress.bytes_moved
            progress.start()
        elif progress.has_come(self._recorder.program_thread):
            self._worked_at = now
        idle_s, still_s = now - self._worked_at, now - self._moved_at
        if marks.phase == COMPILATION:
            marks.set_excused(idle_s < LONGEST_IDLE_COMPILATION_S)
        elif marks.phase != TRAINING:
            unflushed = progress.bytes_moved - self._bytes_before
            marks.set_excused(
                idle_s < LONGEST_IDLE_PHASE_S + unflushed / SLOWEST_DISK_BYTES_PER_S
            )
        else:
            is_starting = not self._recorder.is_thread_known
            marks.set_excused(
                idle_s < BUSY_AFTER_S <= still_s
                and (is_starting or still_s < LONGEST_BUSY_S)
                and not self._recorder.is_waiting
            )

    def _sample_stack(self, has_moved: bool, now: float) -> None:
        kind = lib.WAITING if self._recorder.is_waiting else lib.WORKING
        if has_moved and now - self._stack_sent_at[kind] < STACK_OF_MOVING_JOB_EVERY_S:
            return
        stack = stack_at(sys._current_frames().get(self._recorder.program_thread))
        if (kind, stack) != self._last_stack:
            self._last_stack, self._stack_sent_at[kind] = (kind, stack), now
            self._probe.faultline_program_offer_stack(kind, stack)

    def _dump(self) -> None:
        if self._dump_path is None:
            return
        try:
            if not self._has_dumped:
                own_files.keep_earlier(self._dump_path)
            self._has_dumped = True
            os.makedirs(os.path.dirname(self._dump_path), exist_ok=True)
            # A launcher may end the process while the record is being made, which must leave no empty file.
            record = _flight_record(self._on_gpus)
            with open(self._dump_path, "wb") as file:
                file.write(record)
        except (AttributeError, OSError, RuntimeError) as error:
            guard.warn(f"cannot write {self._dump_path}: {error}")
            self._remove_dump()
            self._dump_path = None

    def _remove_dump(self) -> None:
        """The rank was only waiting."""
        if self._has_dumped and self._dump_path is not None:
            self._has_dumped = False
            with contextlib.suppress(OSError):
                os.remove(self._dump_path)
                os.rmdir(os.path.dirname(self._dump_path))

    @guard.guarded
    def _at_exit(self) -> None:
        # A thread that is inside PyTorch while the interpreter ends can abort the process.
        self._stop.set()
        with contextlib.suppress(ValueError):
            gc.callbacks.remove(self._time_collector)
        self._thread.join(timeout=2)
        error = getattr(sys, "last_value", None)
        if error is None:
            self._remove_dump()
            return
        kind = lib.WAITING if self._recorder.is_waiting else lib.WORKING
        self._probe.faultline_program_offer_stack(
            kind, text_of(traceback.walk_tb(error.__traceback__))
        )
        is_interrupt = isinstance(error, KeyboardInterrupt)
        # Before the interpreter closes our connections, which makes the peers fail too.
        self._probe.faultline_program_exit(INTERRUPTED if is_interrupt else 1)
        if not is_interrupt:
            self._dump()
