"""Finds a job's steps, and the phases in which it does other work than training."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from threading import get_ident
from types import ModuleType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from faultline_probe import guard
from faultline_probe.calls import Recorder, backward_pass_id
from faultline_probe.groups import Group
from faultline_probe.imports import when_imported
from faultline_probe.library import BROADCAST, Library
from faultline_probe.observer import EVALUATING, LOADING, SAVING, Observer
from faultline_probe.operations import Operation
from faultline_probe.steps import OptimizerSteps, PeriodFinder

TRAINING, CHECKPOINT, EVALUATION, COMPILATION = (
    b"training",
    b"checkpoint",
    b"evaluation",
    b"compilation",
)

# Inner functions, which their callers look up each time. The public ones may already be bound
# under other names when the job begins.
_ACTIVITIES = (
    ("torch.serialization", "_save", SAVING),
    ("torch.serialization", "_legacy_save", SAVING),
    ("torch.distributed.checkpoint.state_dict_saver", "_save_state_dict", SAVING),
    ("safetensors.torch", "serialize_file", SAVING),
    ("torch.serialization", "_load", LOADING),
    ("torch.serialization", "_legacy_load", LOADING),
    ("torch.distributed.checkpoint.state_dict_loader", "_load_state_dict", LOADING),
    ("safetensors.torch", "safe_open", LOADING),
    # A rank that has run out of input mirrors its peers' calls, and makes no steps.
    ("torch.distributed.algorithms.join", "Join.__exit__", EVALUATING),
)
_PHASES = {SAVING: CHECKPOINT, EVALUATING: EVALUATION}


class Marks:
    def __init__(self, probe: Library, recorder: Recorder) -> None:
        self.phase = TRAINING
        self.phases_begun = 0
        self.steps = 0
        self.observers: list[Observer] = []
        self._is_in_backward = self._has_gradients = False
        self._sending_objects: set[int] = set()  # threads
        self._probe, self._recorder = probe, recorder
        self._scopes: list[bytes] = []
        self._is_evaluating = self._is_overruled = False
        self._shown = TRAINING
        self._optimizers, self._period = OptimizerSteps(), PeriodFinder()

    def install(self) -> None:
        self._recorder.on_call = self._on_call
        guard.hide_from_compiler(self._on_optimizer_step.__func__)  # type: ignore[attr-defined]
        register_optimizer_step_post_hook(self._on_optimizer_step)
        self._call_before(
            torch.optim.Optimizer, "add_param_group", self._on_new_optimizer
        )
        self._call_before(torch.nn.Module, "eval", self._on_eval)
        self._call_before(torch.nn.Module, "train", self._on_train)
        torch.autograd._engine_run_backward = self._marked_backward(
            torch.autograd._engine_run_backward
        )
        for module, path, activity in _ACTIVITIES:
            when_imported(
                module, functools.partial(self._mark_function, path, activity)
            )
        for name in ("_object_to_tensor", "_tensor_to_object"):
            self._mark_no_checkpoint(torch.distributed.distributed_c10d, name)
        when_imported("torch._dynamo.callback", self._mark_compilations)

    def begin_again(self, size: int) -> None:
        self._optimizers.forget()
        for observer in self.observers:
            observer.begin_again(size)

    def _marked_backward(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @guard.hide_from_compiler
        def marked(outputs: Any, gradients: Any, *args: Any, **kwargs: Any) -> Any:
            if (
                self._is_in_backward
                or not guard.is_on
                or not kwargs.get("accumulate_grad")
            ):
                return run(outputs, gradients, *args, **kwargs)
            self._is_in_backward = self._has_gradients = has_failed = True
            try:
                for observer in self.observers:
                    gradients = observer.before_backward(outputs, gradients)
                result = run(outputs, gradients, *args, **kwargs)
                has_failed = False
                return result
            finally:
                self._is_in_backward = False
                for observer in self.observers:
                    observer.after_backward(has_failed)

        return marked

    def set_excused(self, is_excused: bool) -> None:
        """Until the next call or phase. Long work of an unknown kind counts as an evaluation, and a
        phase that gets nowhere as training."""
        self._is_overruled = is_excused == (self.phase == TRAINING)
        self._show_phase()

    def _show_phase(self) -> None:
        unscoped = EVALUATION if self._is_evaluating else TRAINING
        phase = self._scopes[0] if self._scopes else unscoped
        if phase != self.phase:
            self.phase, self._is_overruled = phase, False
            self.phases_begun += 1
        if self._is_overruled:
            phase = EVALUATION if phase == TRAINING else TRAINING
        if phase != self._shown:
            self._shown = phase
            self._probe.faultline_mark_phase(phase)

    def _set_evaluating(self, is_evaluating: bool) -> None:
        self._is_evaluating = is_evaluating
        self._show_phase()

    def _end_step(self, optimizer: Any | None) -> None:
        self._is_overruled = False
        self._set_evaluating(False)
        self._recorder.end_step()
        self.steps += 1
        self._probe.faultline_program_end_step(optimizer is None)

    def _tell_of_step(self, optimizer: Any | None) -> None:
        for observer in self.observers:
            observer.after_step(optimizer)

    def _on_call(self, group: Group, operation: Operation) -> None:
        if self._is_overruled:
            self.set_excused(self.phase != TRAINING)
        if self._is_evaluating and backward_pass_id() >= 0:
            self._set_evaluating(False)
        # Start-up is full of broadcasts, which repeat too.
        if (
            not self._optimizers.has_counted
            and operation.kind != BROADCAST
            and self._period.begins_step((group, operation))
        ):
            self._end_step(None)
            self._tell_of_step(None)

    def before_optimizer_step(self, optimizer: Any) -> None:
        for observer in self.observers:
            observer.before_step(optimizer)

    def _on_optimizer_step(self, optimizer: Any, _args: Any, _kwargs: Any) -> None:
        if not torch.compiler.is_compiling() and self._count_optimizer_step(optimizer):
            self._tell_of_step(optimizer)

    @guard.guarded
    def _count_optimizer_step(self, optimizer: Any) -> bool:
        # Before it loads, torch.distributed.checkpoint steps a new optimizer at a rate of 0, to make its state.
        if not self._has_gradients and not any(
            group.get("lr", 1) for group in optimizer.param_groups
        ):
            return False
        counts = self._optimizers.ends_step(optimizer, self._recorder.calls)
        if counts:
            self._has_gradients = False
            self._end_step(optimizer)
        return counts

    @guard.guarded
    def _on_new_optimizer(self, *_args: Any, **_kwargs: Any) -> None:
        self._period.expect_optimizer()

    def _on_eval(self, module: Any) -> None:
        if self._begins_evaluation(module):
            for observer in self.observers:
                observer.enter(EVALUATING)

    @guard.guarded
    def _begins_evaluation(self, module: Any) -> bool:
        # A frozen part, such as a teacher, stays in this mode while the rest trains.
        begins = any(parameter.requires_grad for parameter in module.parameters())
        if begins:
            self._set_evaluating(True)
        return begins

    @guard.guarded
    def _on_train(self, _module: Any, mode: bool = True) -> None:
        if mode and self._is_evaluating:
            self._set_evaluating(False)

    @staticmethod
    def _call_before(owner: type, name: str, hook: Callable[..., None]) -> None:
        method = getattr(owner, name)
        is_compiling = torch.compiler.is_compiling

        @functools.wraps(method)
        def hooked(*args: Any, **kwargs: Any) -> Any:
            if not is_compiling():
                hook(*args, **kwargs)
            return method(*args, **kwargs)

        setattr(owner, name, hooked)

    @guard.guarded
    def _enter(self, phase: bytes) -> bool:
        if self._recorder.is_in_background():
            return False
        self._scopes.append(phase)
        self._show_phase()
        return True

    @guard.guarded
    def _leave(self, phase: bytes) -> None:
        if phase in self._scopes:
            self._scopes.remove(phase)
        self._show_phase()

    def _mark_no_checkpoint(self, module: ModuleType, name: str) -> None:
        """A tensor in an object that ranks exchange is pickled by torch.save and torch.load."""
        function = getattr(module, name)

        @functools.wraps(function)
        def marked(*args: Any, **kwargs: Any) -> Any:
            self._sending_objects.add(get_ident())
            try:
                return function(*args, **kwargs)
            finally:
                self._sending_objects.discard(get_ident())

        setattr(module, name, marked)

    def _mark_function(self, path: str, activity: int, module: ModuleType) -> None:
        *owners, name = path.split(".")
        owner = functools.reduce(getattr, owners, module)
        function: Any = getattr(owner, name, None)
        if function is None:
            return

        phase = _PHASES.get(activity)

        @functools.wraps(function, updated=())
        def marked(*args: Any, **kwargs: Any) -> Any:
            if get_ident() in self._sending_objects:
                return function(*args, **kwargs)
            has_entered = phase is not None and self._enter(phase)
            observers = self.observers if guard.is_on else []
            began_at = time.perf_counter()
            try:
                for observer in observers:
                    observer.enter(activity)
                return function(*args, **kwargs)
            finally:
                for observer in observers:
                    observer.leave(activity, time.perf_counter() - began_at)
                if phase is not None and has_entered:
                    self._leave(phase)

        setattr(owner, name, marked)

    def _mark_compilations(self, callbacks: ModuleType) -> None:
        callbacks.on_compile_start(lambda *_: self._enter(COMPILATION))
        callbacks.on_compile_end(lambda *_: self._leave(COMPILATION))
