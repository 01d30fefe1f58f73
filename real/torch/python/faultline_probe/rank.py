"""Puts the probe's parts together in a process that has joined a job."""

from __future__ import annotations

import os

from faultline_probe import guard, library, output
from faultline_probe.calls import Recorder
from faultline_probe.driver import Driver
from faultline_probe.journal import Journal
from faultline_probe.marks import EVALUATION, Marks
from faultline_probe.monitor import Monitor
from faultline_probe.numerics import Numerics
from faultline_probe.recording import CallRecording
from faultline_probe.streams import StreamWaits, current_cuda_stream

# A job that nothing is injected into needs no more to count its steps.
MOST_JOURNALS = 64


class Rank:
    """The size is 0 if the job has none that is fixed."""

    def __init__(self, rank: int, size: int, on_gpus: bool, has_plugin: bool) -> None:
        if on_gpus and not has_plugin and rank == 0 and size != 1:
            guard.warn(
                "NCCL's calls go unseen, as that takes NCCL 2.28.3 or later and no other "
                "NCCL_PROFILER_PLUGIN"
            )
        guard.ignore_forked_children()
        injects = bool(os.environ.get("FAULTLINE_INJECTS"))
        address = os.environ.get("FAULTLINE_FAULT_DRIVER")
        driver = None
        if address and (injects or rank < MOST_JOURNALS):
            driver = Driver.connect(address, rank, size, injects)
        if driver is not None:
            rank = driver.rank
        if prefix := os.environ.get("FAULTLINE_LOG_PREFIX"):
            output.copy_to(f"{prefix}{rank}.log")

        self._probe = probe = library.load(os.environ["FAULTLINE_PROBE"])
        self._on_gpus, self._has_joined = on_gpus, False
        self.replaces_job = False
        self._store_port = int(os.environ.get("MASTER_PORT") or 0)
        waits = StreamWaits(probe, current_cuda_stream)
        self._recorder = recorder = Recorder(
            probe, waits if on_gpus and has_plugin else None
        )
        if size and (prefix := os.environ.get("FAULTLINE_CALLS_PREFIX")):
            recorder.recording = CallRecording(prefix, rank, size, on_gpus)
        self.marks = Marks(probe, recorder)
        numerics = Numerics(probe, recorder)
        self.marks.observers.append(numerics)
        if driver is not None:
            journal = Journal(driver)
            self.marks.observers.append(journal)
            numerics.on_reading, recorder.on_failure = (
                journal.note_step,
                journal.note_failure,
            )
            if injects:
                from faultline_probe.injector import Injector

                injector = Injector(
                    driver, self._store_port, recorder, self.marks, numerics
                )
                self.marks.observers.append(injector)
                recorder.listener = injector
        recorder.install()
        self.marks.install()
        # A rank in a phase is never blamed for calls that are not seen, and its heartbeat goes on.
        guard.when_off.append(lambda: probe.faultline_program_complete(0, True))
        guard.when_off.append(lambda: probe.faultline_mark_phase(EVALUATION))
        Monitor(probe, recorder, self.marks, rank, on_gpus).start()

    def join(self, rank: int, size: int, replica_size: int = 0) -> None:
        """Again for each rebuilt group, whose members must all count from 0. A replica's size is given
        if PyTorch's own ranks count only within that."""
        is_rebuilt = self._has_joined or self.replaces_job or replica_size > 0
        if self._has_joined:
            self._probe.faultline_program_leave()
        self._has_joined = True
        error = self._probe.faultline_program_join(
            rank, size, not self._on_gpus, self._store_port, is_rebuilt
        )
        if error:
            raise RuntimeError(error.decode())
        self._recorder.begin_again(rank, size, replica_size)
        self.marks.begin_again(size)
