"""Writes a rank's calls and waits as a Chrome trace, from which the simulator builds the job's twin.

On GPUs the host's times say little, so there PyTorch's profiler takes a few steps instead.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable
from typing import Any

import torch

from faultline_probe import guard, own_files
from faultline_probe import library as lib
from faultline_probe.groups import Group

STEPS_OF_START_UP, MOST_STEPS, MOST_EVENTS, PROFILED_STEPS = 5, 500, 200_000, 10
_NAMES = {
    lib.ALL_REDUCE: "all_reduce",
    lib.ALL_GATHER: "all_gather",
    lib.REDUCE_SCATTER: "reduce_scatter",
    lib.BROADCAST: "broadcast",
    lib.ALL_TO_ALL: "all_to_all",
    lib.BARRIER: "barrier",
}
_END = b"]}"


def _now_us() -> float:
    return time.time_ns() / 1000


class CallRecording:
    """The file is whole after every step, since a job may be killed at any time."""

    def __init__(self, prefix: str, rank: int, world_size: int, on_gpus: bool) -> None:
        self.is_on = False
        self._path, self._on_gpus = f"{prefix}{rank}.json", on_gpus
        self._job = {"rank": rank, "world_size": world_size}
        self._steps = self._written = self._end_at = 0
        self._step_began_at = self._wait_began_at = 0.0
        self._events: list[tuple[str, str, float, float, dict[str, Any]]] = []
        self._described: set[Group] = set()
        self._profiler: Any = None
        self._has_failed = False

    def note_call(
        self, number: int, group: Group, kind: int, size: int, peers: tuple[int, int]
    ) -> None:
        send_to, receive_from = peers
        name = _NAMES.get(kind, "send" if send_to >= 0 else "recv")
        details = {
            "Call": number,
            "Process Group Name": group.name,
            "Process Group Description": group.description,
            "Out msg nelems": size,
            "dtype": "Byte",
        }
        if kind == lib.SEND_RECV:
            details["Dst Rank" if send_to >= 0 else "Src Rank"] = max(
                send_to, receive_from
            )
        if group not in self._described:
            self._described.add(group)
            details["Process Group Ranks"] = str(group.ranks)
        self._events.append(("call", name, _now_us(), 0, details))

    def begin_wait(self) -> None:
        self._wait_began_at = self._wait_began_at or _now_us()

    def end_wait(self, numbers: list[int]) -> None:
        now = _now_us()
        began_at, self._wait_began_at = self._wait_began_at or now, 0.0
        for number in numbers:
            self._events.append(
                ("wait", "wait", began_at, now - began_at, {"Call": number})
            )

    @guard.guarded
    def end_step(self) -> None:
        self._steps += 1
        if self._on_gpus:
            self._profile()
            return
        now = _now_us()
        began_at, self._step_began_at = self._step_began_at, now
        if self.is_on:
            self._events.append(
                ("step", f"ProfilerStep#{self._steps}", began_at, now - began_at, {})
            )
            self._attempt(self._write)
        self.is_on = (
            not self._has_failed
            and STEPS_OF_START_UP <= self._steps < MOST_STEPS
            and self._written < MOST_EVENTS
        )

    def _attempt(self, write: Callable[[], object]) -> None:
        """A write that fails ends the recording, and nothing else."""
        try:
            if not self._written:
                own_files.claim(self._path)
                own_files.keep_earlier(self._path)
            write()
        except (OSError, RuntimeError) as error:
            guard.warn(f"cannot write {self._path}: {error}; that recording ends here")
            self._has_failed = True

    def _write(self) -> None:
        events = json.dumps(
            [
                {
                    "ph": "X",
                    "pid": self._job["rank"],
                    "tid": 0,
                    "cat": category,
                    "name": name,
                    "ts": start,
                    "dur": length,
                    "args": details,
                }
                for category, name, start, length, details in self._events
            ]
        )[1:-1]
        head = f'{{"distributedInfo": {json.dumps(self._job)}, "traceEvents": ['
        more = ((",\n" if self._written else head) + events).encode()
        try:
            self._write_end(more + _END)
        except OSError:
            with contextlib.suppress(OSError):
                if self._written:
                    self._write_end(_END)
                else:
                    os.remove(self._path)
            raise
        self._end_at += len(more)
        self._written += len(self._events)
        self._events.clear()

    def _write_end(self, text: bytes) -> None:
        with open(self._path, "r+b" if self._written else "wb") as file:
            file.seek(self._end_at)
            file.write(text)
            file.truncate()

    def _profile(self) -> None:
        if self._steps == STEPS_OF_START_UP and not torch.autograd._profiler_enabled():
            self._profiler = torch.profiler.profile(
                schedule=torch.profiler.schedule(
                    wait=0, warmup=1, active=PROFILED_STEPS, repeat=1
                ),
                on_trace_ready=lambda done: self._attempt(
                    lambda: done.export_chrome_trace(self._path)
                ),
                record_shapes=True,
            )
            self._profiler.start()
        elif self._profiler is not None:
            self._profiler.step()
            if self._steps > STEPS_OF_START_UP + PROFILED_STEPS:
                self._profiler.stop()
                self._profiler = None
