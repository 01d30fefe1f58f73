"""What the parts of the probe, and the injector, can hear of a job's progress."""

from __future__ import annotations

from typing import Any

# Activity, counted from 1
SAVING, EVALUATING, LOADING = 1, 2, 3


class Observer:
    def begin_again(self, size: int) -> None:
        """The process has joined the job, or a rebuilt group of this size."""

    def before_backward(self, outputs: Any, gradients: Any) -> Any:
        """Returns the gradients that the pass is to start from."""
        return gradients

    def after_backward(self, has_failed: bool) -> None: ...

    def before_step(self, optimizer: Any) -> None: ...

    def after_step(self, optimizer: Any | None) -> None:
        """Without an optimizer, the step is guessed from the calls."""

    def enter(self, activity: int) -> None:
        """On any thread."""

    def leave(self, activity: int, took_s: float) -> None: ...
