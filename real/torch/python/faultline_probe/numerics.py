"""Reads a little of the weights and gradients in each step, and changes none of them.

A fixed sample of the weights names the state that a step began and ended in. A checksum over a window
that moves through all of them shows a replica that has left the others. The gradients, looked at
before their reduction, show where a NaN began.
"""

from __future__ import annotations

import atexit
import functools
import hashlib
import math
import weakref
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from faultline_probe import guard
from faultline_probe.calls import Recorder
from faultline_probe.imports import when_imported
from faultline_probe.library import Library
from faultline_probe.observer import Observer
from faultline_probe.tensors import Part, Reader, local_parts

SAMPLED_TENSORS, SAMPLED_OF_EACH, SKETCH_SIZE = 8, 64, 8
LINEAGE_STEP = 3  # Numerics::kLineageStep

# The elements that a step's checksum covers, on a CPU and on a GPU.
WINDOW = {True: 1 << 16, False: 1 << 26}
TENSORS_IN_WINDOW = 4

LARGEST_WHOLE_GRADIENT, SAMPLED_OF_GRADIENT = 1 << 16, 1024


@dataclass
class Reading:
    """Of one step. A state is the digests of the weights and of the optimizer's state."""

    is_of_new_optimizer: bool
    before: tuple[int, int]
    after: tuple[int, int]
    learning_rate: float
    sketch: list[
        float
    ]  # sums of parts of the sample, which tell how far two states are apart


def trained_by(optimizer: Any) -> list[Any]:
    return [
        each
        for group in optimizer.param_groups
        for each in group["params"]
        if each.requires_grad
    ]


def _digest(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")


def _computes_in_float16(outputs: Any) -> bool:
    nodes = [each.grad_fn for each in outputs if getattr(each, "grad_fn", None)]
    seen = set(nodes)
    while nodes:
        node = nodes.pop()
        if any(
            each.dtype is torch.float16 for each in getattr(node, "_input_metadata", ())
        ):
            return True
        new = {each for each, _ in node.next_functions if each is not None} - seen
        seen |= new
        nodes += new
    return False


def _optional(method: Callable[..., None]) -> Callable[..., None]:
    """A kind of tensor that cannot be read costs only these readings."""

    @functools.wraps(method)
    def tried(self: Numerics, *args: Any) -> None:
        if not self.is_on or (
            torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        ):
            return
        try:
            method(self, *args)
        except Exception as error:  # noqa: BLE001
            self.is_on = False
            guard.warn(
                f"the weights cannot be read, so wrong results go unseen: {error}"
            )

    return tried


class Numerics(Observer):
    def __init__(self, probe: Library, recorder: Recorder) -> None:
        self.is_on = True
        self.on_reading: Callable[[Reading], None] | None = None
        self.may_overflow = (
            False  # as it does under a loss scaler, which skips that step
        )
        self._probe, self._recorder = probe, recorder
        self._optimizer: Callable[[], Any] = lambda: None
        self._before: tuple[int, list[Any]] = (0, [])
        self._reader = Reader(probe)
        # Of this pass: whether each gradient is finite, with the count of calls then, or -1 for an input.
        self._looks: list[tuple[int, Part]] = []
        self._has_seen_graph = False
        self._steps = self._calls_before = self._checksum = 0
        self._window = (0, 0)  # a tensor, and an element in it
        self._suspect: tuple[int, int] | None = None
        self._has_spoiled_gradient = self._has_spoiled_weights = False
        when_imported("torch.amp.grad_scaler", self._watch_scalers)
        atexit.register(guard.guarded(self._reader.finish))

    def _watch_scalers(self, module: Any) -> None:
        start = module.GradScaler._lazy_init_scale_growth_tracker

        def note_and_start(*args: Any) -> None:
            self.may_overflow = True
            start(*args)

        module.GradScaler._lazy_init_scale_growth_tracker = note_and_start

    def begin_again(self, size: int) -> None:
        self._steps, self._checksum, self._window = 0, 0, (0, 0)
        self._calls_before = self._recorder.calls

    def _calls(self) -> int:
        return self._recorder.calls - self._calls_before

    # Gradients

    def before_backward(self, outputs: Any, gradients: Any) -> Any:
        self._begin_pass(outputs, gradients)
        return gradients

    @_optional
    def _begin_pass(self, outputs: Any, gradients: Any) -> None:
        if not self._has_seen_graph:
            self._has_seen_graph = True
            self.may_overflow |= _computes_in_float16(outputs)
        self._looks = []
        # A stage of a pipeline starts from what the next one has sent.
        self._look_at(
            [each for each in gradients if each is not None and each.dim() > 0], -1
        )
        self._recorder.on_reduction = self._look_at_payload

    @_optional
    def _look_at_payload(self, tensors: list[Any]) -> None:
        self._look_at(tensors[:TENSORS_IN_WINDOW], self._calls())

    def _look_at(self, tensors: list[Any], calls: int) -> None:
        for tensor in local_parts(tensors):
            is_small = tensor.numel() <= LARGEST_WHOLE_GRADIENT
            most = tensor.numel() if is_small else SAMPLED_OF_GRADIENT
            self._looks.append((calls, self._reader.is_finite(tensor, most)))

    @_optional
    def after_backward(self, has_failed: bool) -> None:
        self._recorder.on_reduction = None
        optimizer = self._optimizer()
        if optimizer is not None and all(calls < 0 for calls, _ in self._looks):
            self._look_at(
                [each.grad for each in self._sampled(trained_by(optimizer))],
                self._calls(),
            )
        if self._looks:
            counts, flags = zip(*self._looks)
            self._reader.deliver(
                list(flags),
                functools.partial(self._judge_pass, self._steps + 1, counts),
            )

    def _judge_pass(self, step: int, counts: tuple[int, ...], *flags: bytes) -> None:
        bad = [calls for calls, flag in zip(counts, flags) if not flag[0]]
        if bad and bad[0] >= 0 and not self._has_spoiled_gradient:
            self._suspect = (step, bad[0])
            if not self.may_overflow or self._has_spoiled_weights:
                self._probe.faultline_program_note_spoiled(*self._suspect)
        self._has_spoiled_gradient = bool(bad)

    # Weights

    @staticmethod
    def _sampled(weights: list[Any]) -> list[Any]:
        """From the last on, which is the first to get its gradient."""
        return weights[:: -max(-(-len(weights) // SAMPLED_TENSORS), 1)]

    def _state_of(self, optimizer: Any, weights: list[Any]) -> list[Part]:
        sampled = self._sampled(weights)
        moments = optimizer.state.get(sampled[0], {}).values() if sampled else ()
        state = [each for each in local_parts(moments) if each.dim() > 0]
        return [
            self._reader.sample(each, SAMPLED_OF_EACH)
            for each in (local_parts(sampled), state)
        ]

    def _next_window(self, weights: list[Any]) -> list[Part]:
        index, offset = self._window
        sums, room = [], 0
        for _ in range(min(len(weights), TENSORS_IN_WINDOW)):
            index %= len(weights)
            for tensor in local_parts(weights[index : index + 1]):
                room = room or WINDOW[tensor.is_cpu]
                offset = min(offset, tensor.numel() - 1)
                count = min(tensor.numel() - offset, room)
                sums.append(self._reader.sum_bits(tensor, offset, count))
                offset, room = offset + count, room - count
                if not room and offset < tensor.numel():
                    self._window = (index, offset)
                    return sums
            index, offset = index + 1, 0
        self._window = (index, 0)
        return sums

    @_optional
    def before_step(self, optimizer: Any) -> None:
        if self.on_reading is not None and self._optimizer() in (None, optimizer):
            self._before = (
                id(optimizer),
                self._state_of(optimizer, trained_by(optimizer)),
            )

    @_optional
    def after_step(self, optimizer: Any | None) -> None:
        if optimizer is None:
            return
        is_new = self._optimizer() is not optimizer
        self._optimizer = weakref.ref(optimizer)
        self._steps += 1
        weights = trained_by(optimizer)
        after = self._state_of(optimizer, weights)
        before = self._before[1] if self._before[0] == id(optimizer) else after
        checked = self._next_window(weights)
        if self._steps == LINEAGE_STEP:
            checked.append(self._reader.sample(local_parts(weights), SAMPLED_OF_EACH))
        rate = optimizer.param_groups[0].get("lr") if optimizer.param_groups else 0
        rate = float(rate) if isinstance(rate, (int, float)) else 0.0
        judge = functools.partial(
            self._judge_step, self._steps, self._calls(), is_new, rate
        )
        self._reader.deliver([*before, *after, *checked], judge)

    def _judge_step(
        self, step: int, calls: int, is_new: bool, rate: float, *parts: bytes
    ) -> None:

        values = array("f", parts[2])
        sketch = [float(sum(values[part::SKETCH_SIZE])) for part in range(SKETCH_SIZE)]
        self._has_spoiled_weights = not math.isfinite(sum(sketch))
        if self._suspect is not None and self._has_spoiled_weights:
            self._probe.faultline_program_note_spoiled(*self._suspect)
        self._suspect = None
        self._checksum = _digest(
            b"".join([self._checksum.to_bytes(8, "little"), parts[2], *parts[4:]])
        )
        # A NaN has many spellings, so replicas that all hold one need not agree.
        if not self._has_spoiled_weights:
            self._probe.faultline_program_note_checksum(step, calls, self._checksum)
        if self.on_reading is not None:
            a, b, c, d = map(_digest, parts[:4])
            self.on_reading(Reading(is_new, (a, b), (c, d), rate, sketch))
