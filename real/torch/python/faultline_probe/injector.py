"""Makes a scenario's faults happen in this rank. Without a scenario it is never imported.

It stands between the script and the recorder, and tells the probe nothing: the probe sees a rank
that is late or wrong, as it would without us.
"""

from __future__ import annotations

import atexit
import math
import os
import random
import signal
import subprocess
import threading
import time
from typing import Any

import torch
import torch.distributed as dist

from faultline_probe import driver, guard
from faultline_probe.calls import Listener, Recorder
from faultline_probe.driver import Condition, Driver
from faultline_probe.links import Links
from faultline_probe.marks import Marks
from faultline_probe.mismatches import can_apply, make_wrong_call
from faultline_probe.numerics import Numerics, trained_by
from faultline_probe.observer import SAVING, Observer
from faultline_probe.operations import Operation, bytes_in, tensors_in
from faultline_probe.saves import Saves
from faultline_probe.tensors import local_parts
from faultline_probe.throttle import CpuThrottle, GpuThrottle

SCAN_INTERVAL_S = 0.5


class Injector(Listener, Observer):
    def __init__(
        self,
        connection: Driver,
        store_port: int,
        recorder: Recorder,
        marks: Marks,
        numerics: Numerics,
    ) -> None:
        self._driver, self._links = connection, Links(store_port)
        self._recorder, self._marks, self._numerics = recorder, marks, numerics
        self._conditions = connection.conditions()
        self._condition = next(self._conditions, Condition())
        # The sites that have had an effect under this condition.
        self._reported: set[int] = set()
        self._throttle: CpuThrottle | GpuThrottle = CpuThrottle()
        # When the rank last began to compute. Writing a checkpoint is no compute.
        self._phases_begun = 0
        # By call: its size and its start.
        self._under_way: dict[int, tuple[int, float]] = {}
        self._changing_links = threading.Lock()
        self._sockets: list[int] = []
        self._saves = Saves(
            lambda: connection.send(driver.SAVE, []), self._meets_full_disk
        )
        self._saves_running = 0
        self._is_step_due, self._has_backward = True, False
        atexit.register(self._close_save)
        for work in (self._follow_conditions, self._follow_sockets):
            threading.Thread(
                target=guard.guarded(work), name="faultline-injector", daemon=True
            ).start()

    def _report(self, site: int) -> None:
        if site not in self._reported:
            self._reported.add(site)
            self._driver.send(driver.EFFECT, [site, False])

    def _use_up(self, site: int, is_harmless: bool = False) -> None:
        """For a fault that happens once, which the next condition no longer has."""
        self._driver.send(driver.EFFECT, [site, is_harmless])
        self._driver.ask()

    def _follow_conditions(self) -> None:
        for condition in self._conditions:
            before, self._condition = self._condition, condition
            if condition == before:
                continue
            self._reported = set()
            if condition.is_preempted and not before.is_preempted:
                self._report(driver.CRASH)
                os.kill(os.getpid(), signal.SIGTERM)
            if condition.dead_for_ns and not before.dead_for_ns:
                if condition.dies_in_save and self._saves.is_open:
                    self._saves.when_torn = self._crash
                else:
                    self._crash(condition.dead_for_ns)
            self._apply_to_links()
        # The run is gone, and must leave no fault behind.
        healed = [
            word for each in self._condition.link_shares for word in (each, 10**6)
        ]
        self._condition = Condition(link_bytes_per_s=driver.NEVER_NS, link_words=healed)
        self._apply_to_links()

    def _follow_sockets(self) -> None:
        while True:
            self._scan_sockets()
            # A slow link waits until the job's own speed has been measured.
            self._apply_to_links()
            time.sleep(SCAN_INTERVAL_S)

    def _scan_sockets(self) -> None:
        with self._changing_links:
            if (
                self._condition.link_bytes_per_s
                and (found := self._links.scan()) != self._sockets
            ):
                self._sockets = found
                self._driver.send(driver.SOCKETS, found)

    def _apply_to_links(self) -> None:
        with self._changing_links:
            if self._links.apply(
                self._condition.link_bytes_per_s, self._condition.link_shares
            ):
                self._report(driver.LINK)

    def _crash(self, for_ns: int = driver.NEVER_NS) -> None:
        self._report(driver.CRASH)
        if for_ns < driver.NEVER_NS:
            subprocess.run(
                ["sh", "-c", f"(sleep {for_ns / 1e9:.3f}; kill -CONT {os.getpid()}) &"],
                check=False,
            )
        os.kill(
            os.getpid(), signal.SIGSTOP if for_ns < driver.NEVER_NS else signal.SIGKILL
        )

    def _stall_or_raise(self) -> None:
        while self._condition.stalls:
            self._report(driver.STALL)
            if not self._condition.spins:
                time.sleep(0.01)
        if self._condition.raises and not self._condition.lacks_memory:
            self._report(driver.CRASH)
            raise RuntimeError("this exception is a fault that the scenario injects")

    def _run_out_of_memory(self) -> None:
        """Only from Python, as the error would lose its type on the way through the dispatcher."""
        if self._condition.lacks_memory:
            self._use_up(driver.CRASH)
            raise torch.cuda.OutOfMemoryError(
                "CUDA out of memory. This is a fault that the scenario injects."
            )

    def _meets_full_disk(self) -> bool:
        if self._condition.has_full_disk:
            self._report(driver.DISK)
        return bool(self._condition.has_full_disk)

    def _close_save(self) -> None:
        if self._saves.is_open and not self._saves_running:
            self._saves.close()
            # Its saves may go to a store that is no file system.
            if self._saves.when_torn is not None and not self._saves.has_seen_files():
                self._crash()

    def _begin_step(self) -> None:
        """A step begins with its first backward pass, by when the last one's checkpoint is written."""
        self._is_step_due = False
        self._close_save()
        if not self._sockets:
            self._scan_sockets()
        if self._condition.asks:
            self._driver.ask(begins_step=True)

    def before_backward(self, outputs: Any, gradients: Any) -> Any:
        self._has_backward = True
        if self._is_step_due:
            self._begin_step()
        self._stall_or_raise()
        self._run_out_of_memory()
        if driver.CORRUPTIONS[self._condition.corruption] != "nan":
            return gradients
        self._use_up(driver.NUMBERS, self._numerics.may_overflow)
        return tuple(each if each is None else each * math.nan for each in gradients)

    def _change_a_weight(self, optimizer: Any) -> None:
        if weights := local_parts(trained_by(optimizer)):
            self._use_up(driver.NUMBERS)
            dice = random.Random(len(weights))
            tensor = dice.choice(weights).data
            tensor[tuple(map(dice.randrange, tensor.shape))] += 1

    def enter(self, activity: int) -> None:
        is_nested = activity == SAVING and self._saves.is_open
        if activity == SAVING:
            self._saves_running += 1
            self._saves.open()
        if self._condition.asks and not is_nested:
            self._driver.ask()
            self._stall_or_raise()
            self._run_out_of_memory()

    def leave(self, activity: int, took_s: float) -> None:
        if activity == SAVING:
            self._saves_running -= 1
            if not self._saves_running:
                time.sleep(took_s * (self._condition.checkpoint_millionths / 1e6 - 1))

    def _end_compute(self) -> None:
        if self._condition.compute_millionths > 10**6 and not self._recorder.is_waiting:
            self._report(driver.COMPUTE)
            if self._marks.phases_begun == self._phases_begun:
                self._throttle.stretch(self._condition.compute_millionths / 1e6)
        self._begin_compute()

    def _begin_compute(self) -> None:
        self._phases_begun = self._marks.phases_begun
        self._throttle.begin()

    def call(self, operation: Operation, keys: Any, args: tuple[Any, ...]) -> Any:
        tensors = tensors_in(args[operation.payload_at])
        group = self._recorder.groups.find(
            dist.ProcessGroup.unbox(args[operation.group_at])
        )
        if group is None or not tensors or tensors[0].is_meta:
            return self._recorder.make(operation, keys, args)
        if tensors[0].is_cuda and isinstance(self._throttle, CpuThrottle):
            self._throttle = GpuThrottle()
        self._end_compute()
        self._stall_or_raise()

        condition = self._condition
        mismatch = driver.MISMATCHES[condition.mismatch]
        if mismatch and can_apply(mismatch, operation):
            self._use_up(driver.MISMATCH)
            return make_wrong_call(mismatch, self._recorder, operation, keys, args)

        started_at = time.perf_counter()
        result = self._recorder.make(operation, keys, args)
        if condition.link_bytes_per_s and not tensors[0].is_cuda:
            self._under_way[self._recorder.calls] = (bytes_in(tensors), started_at)
        self._begin_compute()
        return result

    def before_wait(self) -> None:
        self._end_compute()

    def after_wait(self, numbers: list[int]) -> None:
        for size, started_at in filter(
            None, (self._under_way.pop(number, None) for number in numbers)
        ):
            self._links.speedometer.add(size, time.perf_counter() - started_at)
        self._begin_compute()

    def after_step(self, optimizer: Any | None) -> None:
        self._under_way.clear()
        self._end_compute()
        self._is_step_due = True
        if not self._has_backward:
            self._begin_step()
            self._run_out_of_memory()
        if (
            optimizer is not None
            and driver.CORRUPTIONS[self._condition.corruption] == "weights"
        ):
            self._change_a_weight(optimizer)
        if delay_ns := self._condition.input_delay_ns:
            self._report(driver.INPUT)
            time.sleep(delay_ns / 1e9)
            self._begin_compute()
