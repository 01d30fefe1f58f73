"""Where a job's steps end: at its optimizer's, or else where its calls begin to repeat."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable
from typing import Any


class OptimizerSteps:
    """Of several optimizers one counts: the first to step, until another trains in its place."""

    STEPS_TO_TAKE_OVER = 3

    def __init__(self) -> None:
        self.has_counted = False
        self._counting: Callable[[], Any] = lambda: None
        self._steps_of_others = (
            0  # since the counting one's last, each after calls of its own
        )
        self._calls_at_last_step = 0

    def forget(self) -> None:
        """A job that has begun again may have made its optimizer anew."""
        self._counting = lambda: None

    def ends_step(self, optimizer: Any, calls: int) -> bool:
        follows_calls = calls != self._calls_at_last_step
        self._calls_at_last_step = calls
        self._steps_of_others += follows_calls
        if self._counting() is None or self._steps_of_others > self.STEPS_TO_TAKE_OVER:
            self._counting = weakref.ref(optimizer)
        if self._counting() is not optimizer:
            return False
        self.has_counted, self._steps_of_others = True, 0
        return True


class PeriodFinder:
    """Finds the period with which calls repeat. It tries at fixed counts, so like ranks agree."""

    FIRST_TRY, LAST_TRY, REPEATS = 16, 8192, 3

    # Layers repeat too, so an optimizer gets this long to step. A compiled one is never seen to.
    OPTIMIZERS_TIME_S = 10

    def __init__(self) -> None:
        self._history: list[Any] = []
        self._next_try = self.FIRST_TRY
        self._period = 0
        self._calls = 0
        self._expects_optimizer = False
        self._quiet_until = 0.0

    def expect_optimizer(self) -> None:
        self._expects_optimizer = True

    def begins_step(self, call: Any) -> bool:
        if self._expects_optimizer:
            self._expects_optimizer = False
            self._quiet_until = time.monotonic() + self.OPTIMIZERS_TIME_S
        self._calls += 1
        if not self._period and self._next_try <= self.LAST_TRY:
            self._history.append(call)
            if len(self._history) == self._next_try:
                self._next_try *= 2
                self._period = self._period_of(self._history[len(self._history) // 4 :])
        is_at_period = self._period > 0 and self._calls % self._period == 0
        return is_at_period and time.monotonic() >= self._quiet_until

    def _period_of(self, calls: list[Any]) -> int:
        periods = range(1, len(calls) // self.REPEATS + 1)
        return next(
            (period for period in periods if calls[period:] == calls[:-period]), 0
        )
