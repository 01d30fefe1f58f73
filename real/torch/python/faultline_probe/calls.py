"""Sees every collective, send and receive of the process, and every wait for one.

Calls are caught by a kernel for each c10d operator at the dispatcher's BackendSelect key. Every
caller passes through it: Python, DDP's reducer in C++, DTensor and compiled graphs. The job gets
back the very Work that its backend made. Waits are caught where a job can wait: Work.wait,
Future.wait, wait_tensor, the end of a backward pass, and DDP's broadcast of buffers.

On NCCL the host does not wait, so there the plugin times the calls, while this tells of their
groups and their order, and leaves their waits to streams.py.
"""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable
from threading import get_ident
from typing import Any

import torch
import torch.distributed as dist

from faultline_probe import guard
from faultline_probe import library as lib
from faultline_probe.groups import Group, Groups
from faultline_probe.operations import (
    DATA_TYPES,
    Operation,
    bytes_in,
    known_operations,
    tensors_in,
)
from faultline_probe.recording import CallRecording
from faultline_probe.stacks import stack_at
from faultline_probe.streams import StreamWaits

Work = torch._C._distributed_c10d.Work
unbox_group, unbox_work, pack_call = dist.ProcessGroup.unbox, Work.unbox, lib.CALL.pack
backward_pass_id = torch._C._current_graph_task_id  # -1 outside of one

# An open call keeps its tensors alive, so those that the job never waits for must not pile up.
FEW_OPEN_CALLS, MOST_OPEN_CALLS = 4, 1024

LARGEST_INT = 2**31 - 1
REDUCTIONS = (lib.ALL_REDUCE, lib.REDUCE_SCATTER)


def _call(function: Callable[..., Any], *args: Any) -> Any:
    return function(*args)


class Call:
    __slots__ = ("is_stale", "number", "outputs", "work")

    def __init__(self, number: int, work: Any, outputs: Any) -> None:
        self.number, self.work, self.outputs, self.is_stale = (
            number,
            work,
            outputs,
            False,
        )


class Listener:
    """Hears the program's own thread. The injector is one; the probe's times include its delays."""

    def call(self, operation: Operation, keys: Any, args: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def before_wait(self) -> None: ...

    def after_wait(self, numbers: list[int]) -> None: ...


class Recorder:
    def __init__(self, probe: lib.Library, streams: StreamWaits | None) -> None:
        self._streams = streams
        self._untracked: Callable[..., Any] = _call
        if streams:
            self._untracked = streams.timed(_call)
        self.groups = Groups(probe)
        self.calls = 0
        self.is_waiting = False
        self.program_thread = get_ident()
        self._program_threads = {
            get_ident()
        }  # the one that has joined, and those that step
        self.is_thread_known = (
            False  # until the first step, any thread may be the program's
        )
        self.listener: Listener | None = None
        self.on_call: Callable[[Group, Operation], None] | None = None
        self.on_reduction: Callable[[list[Any]], None] | None = None
        self.on_failure: Callable[[], None] | None = None
        self.recording: CallRecording | None = None
        self._probe = probe
        self._open: dict[int, Call] = {}  # by the id of the Work
        self._backward_pass = -1
        self._unwaited: list[Call] | None = (
            None  # of a backward pass or a broadcast of buffers
        )
        self._is_blocking = False
        self._libraries: list[Any] = []

    def begin_again(self, rank: int, size: int, replica_size: int) -> None:
        self.groups.begin_again(rank, size, replica_size)
        self._open, self.is_waiting = {}, False

    def is_in_background(self) -> bool:
        """As an asynchronous checkpoint's thread is. Autograd's threads work for the program."""
        return (
            self.is_thread_known
            and get_ident() not in self._program_threads
            and backward_pass_id() < 0
        )

    def install(self) -> None:
        after = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
        c10d, functional = (
            torch.library.Library(space, "IMPL")
            for space in ("c10d", "_c10d_functional")
        )
        self._libraries += [c10d, functional]
        for operation in known_operations():
            c10d.impl(
                operation.name,
                self._kernel(operation, after),
                "BackendSelect",
                with_keyset=True,
            )
        for name in ("wait_tensor", "wait_tensors"):
            if hasattr(torch.ops._c10d_functional, name):
                functional.impl(
                    name,
                    self._wait_kernel(name, after),
                    "BackendSelect",
                    with_keyset=True,
                )
        Work.wait = self._watched_wait(Work.wait)
        torch._C.Future.wait = self._watched_future_wait(torch._C.Future.wait)
        dist._broadcast_coalesced = self._blocking(dist._broadcast_coalesced)
        if self._streams:
            self._streams.install()

    def _kernel(self, operation: Operation, after: Any) -> Callable[..., Any]:
        @guard.hide_from_compiler
        def kernel(keys: Any, *args: Any) -> Any:
            if (
                self.listener is not None
                and guard.is_on
                and not self.is_in_background()
            ):
                return self.listener.call(operation, keys & after, args)
            return self.make(operation, keys & after, args)

        return kernel

    def make(self, operation: Operation, keys: Any, args: tuple[Any, ...]) -> Any:
        """Makes the call, and tells the probe. Every line here is paid for at each call."""
        try:
            number = self._issue(operation, args) if guard.is_on else 0
        except Exception as error:  # noqa: BLE001
            guard.turn_off(error)
            number = 0
        if not number:
            return self._untracked(operation.redispatch, keys, *args)
        if operation.results == 0:
            return self._wait(
                Call(number, None, None), operation.redispatch, (keys, *args), {}
            )
        try:
            result = operation.redispatch(keys, *args)
        except Exception:
            self._begin_wait(number)
            self._note_failure()
            raise
        try:
            self._track(
                number, result[-1] if operation.results > 1 else result, args[0]
            )
        except Exception as error:  # noqa: BLE001
            guard.turn_off(error)
        return result

    def _issue(self, operation: Operation, args: tuple[Any, ...]) -> int:
        """Returns the call's number, or 0 if it is not ours to time."""
        tensors = tensors_in(args[operation.payload_at])
        group = self.groups.find(unbox_group(args[operation.group_at]))
        if group is None or not tensors or tensors[0].is_meta:
            return 0
        self.calls = number = self.calls % LARGEST_INT + 1
        is_in_background = self.is_in_background()
        if not is_in_background:
            self.is_waiting = False
            if self.on_call is not None:
                self.on_call(group, operation)
            if self.on_reduction is not None and operation.kind in REDUCTIONS:
                self.on_reduction(tensors)
        is_on_nccl = group.uses_nccl and tensors[0].is_cuda
        send_to = -1 if operation.send_to_at is None else args[operation.send_to_at]
        receive_from = (
            -1 if operation.receive_from_at is None else args[operation.receive_from_at]
        )
        call = pack_call(
            bytes_in(tensors) if operation.has_agreed_size else 0,
            number,
            0 if is_on_nccl else group.number(),
            operation.kind,
            DATA_TYPES.get(tensors[0].dtype, lib.UINT8),
            send_to,
            receive_from,
            is_in_background,
        )
        if is_on_nccl:
            if self._streams:
                self._streams.note_call()
            self._note(self._probe.faultline_program_issue_on_nccl(call, group.label))
            return 0
        if self.recording and self.recording.is_on and not is_in_background:
            self.recording.note_call(
                number,
                group,
                operation.kind,
                bytes_in(tensors),
                (send_to, receive_from),
            )
        self._note(self._probe.faultline_program_issue(call))
        return number

    def _note(self, departs: int) -> None:
        if departs > 0:
            self._probe.faultline_program_offer_stack(
                lib.DEPARTURE, stack_at(sys._getframe())
            )

    def _track(self, number: int, boxed_work: Any, outputs: Any) -> None:
        work = unbox_work(boxed_work)
        if work is None:
            self._probe.faultline_program_complete(number, False)
            return
        if len(self._open) >= FEW_OPEN_CALLS:
            for oldest in list(itertools.islice(self._open.values(), FEW_OPEN_CALLS)):
                work_done = oldest.work is None or oldest.work.is_completed()
                if work_done or len(self._open) >= MOST_OPEN_CALLS:
                    self._complete(oldest)
        call = self._open[id(work)] = Call(number, work, outputs)
        if (
            backward_pass := backward_pass_id()
        ) >= 0 and backward_pass != self._backward_pass:
            self._backward_pass, self._unwaited = backward_pass, []
            torch.autograd.Variable._execution_engine.queue_callback(
                self._at_end_of_backward
            )
        if self._unwaited is not None and not self.is_in_background():
            self._unwaited.append(call)
            if self._is_blocking:
                self._begin_wait(number)

    def _complete(self, call: Call, ends_wait: bool = False) -> None:
        self._open.pop(id(call.work), None)
        call.work = call.outputs = None
        self._probe.faultline_program_complete(call.number, ends_wait)

    def _begin_wait(self, number: int) -> None:
        if self.listener is not None:
            self.listener.before_wait()
        self.is_waiting = True
        if self.recording and self.recording.is_on:
            self.recording.begin_wait()
        self._probe.faultline_program_begin_wait(number)

    def _end_wait(self, completed: list[Call]) -> None:
        for call in completed[:-1]:
            self._complete(call)
        if completed:
            self._complete(completed[-1], True)
        else:
            self._probe.faultline_program_complete(0, True)
        self.is_waiting = False
        if self.recording and self.recording.is_on:
            self.recording.end_wait([call.number for call in completed])
        if self.listener is not None:
            self.listener.after_wait([call.number for call in completed])

    def _note_failure(self) -> None:
        """The rank stays in the call that has failed, which marks it as a victim."""
        if self.on_failure is not None:
            self.on_failure()
        self._probe.faultline_program_offer_stack(
            lib.WAITING, stack_at(sys._getframe())
        )

    def _wait(
        self,
        call: Call,
        wait: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        if self.is_in_background():
            result = wait(*args, **kwargs)
            self._complete(call)
            return result
        self._begin_wait(call.number)
        try:
            result = wait(*args, **kwargs)
        except Exception:
            self._note_failure()
            raise
        self._end_wait([call])
        return result

    def _watched_wait(self, wait: Callable[..., Any]) -> Callable[..., Any]:
        @guard.hide_from_compiler
        def watched(*args: Any, **kwargs: Any) -> Any:
            call = self._open.get(id(args[0])) if guard.is_on else None
            return (
                wait(*args, **kwargs)
                if call is None
                else self._wait(call, wait, args, kwargs)
            )

        return watched

    def _wait_kernel(self, name: str, after: Any) -> Callable[..., Any]:
        redispatch = getattr(
            torch.ops._c10d_functional, name
        ).default._handle.redispatch_boxed

        @guard.hide_from_compiler
        def kernel(keys: Any, awaited: Any) -> Any:
            call = self._call_that_fills(awaited) if self._open else None
            args = (keys & after, awaited)
            return (
                self._untracked(redispatch, *args)
                if call is None
                else self._wait(call, redispatch, args, {})
            )

        return kernel

    @guard.guarded
    def _call_that_fills(self, awaited: Any) -> Call | None:
        for tensor in tensors_in(awaited):
            for call in reversed(list(self._open.values())):
                for output in tensors_in(call.outputs):
                    if output is tensor or (
                        output is not None and torch._C._is_alias_of(output, tensor)
                    ):
                        return call
        return None

    def _watched_future_wait(self, wait: Callable[..., Any]) -> Callable[..., Any]:
        """A future does not say which call it is for, if any."""

        @guard.hide_from_compiler
        def watched(future: Any) -> Any:
            if (
                not self._open
                or not guard.is_on
                or self.is_waiting
                or self.is_in_background()
            ):
                return wait(future)
            self._begin_wait(0)
            result = wait(future)
            self._end_wait_for(list(self._open.values()))
            return result

        return watched

    @guard.guarded
    def _end_wait_for(self, calls: list[Call]) -> None:
        self._end_wait(
            [
                call
                for call in calls
                if call.work is not None and call.work.is_completed()
            ]
        )

    @guard.guarded
    def _at_end_of_backward(self) -> None:
        """DDP waits for its buckets in a callback of its own, which comes between these two."""
        calls = [call for call in self._unwaited or [] if call.work is not None]
        self._unwaited = None
        if calls:
            self._begin_wait(calls[-1].number)
            engine = torch.autograd.Variable._execution_engine
            engine.queue_callback(functools.partial(self._end_wait_for, calls))

    def _blocking(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """For a function of C++ that waits for the calls that it makes."""

        @guard.hide_from_compiler
        def blocking(*args: Any, **kwargs: Any) -> Any:
            calls: list[Call] = []
            outer, self._unwaited, self._is_blocking = self._unwaited, calls, True
            try:
                result = function(*args, **kwargs)
            finally:
                self._unwaited, self._is_blocking = outer, False
            self._end_wait_for(calls)
            return result

        return blocking

    def end_step(self) -> None:
        """A call that a whole step has not waited for is taken to be complete."""
        self.is_thread_known = True
        if self.recording:
            self.recording.end_step()
        if backward_pass_id() < 0:
            if self._streams:
                self._streams.end_step()
            self.program_thread = get_ident()
            self._program_threads.add(self.program_thread)
        for call in list(self._open.values()):
            if call.is_stale:
                self._complete(call)
            call.is_stale = True
