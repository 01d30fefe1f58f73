"""Tells the run of each step and each trouble as it happens, so that a kill loses none of them.

From these the run learns what the job has recovered from, and at what cost. No detector sees them.
"""

from __future__ import annotations

import struct

from faultline_probe import driver
from faultline_probe.driver import Driver
from faultline_probe.numerics import SKETCH_SIZE, Reading
from faultline_probe.observer import Observer

_FLOATS, _WORDS = (struct.Struct(f"{1 + SKETCH_SIZE}{kind}") for kind in "dQ")


class Journal(Observer):
    def __init__(self, connection: Driver) -> None:
        self._driver = connection
        self._has_told: set[int] = set()  # in this step

    def begin_again(self, size: int) -> None:
        self._driver.send(driver.JOINED, [size])

    def note_step(self, reading: Reading) -> None:
        """real/torch/journal.cpp reads these words."""
        self._has_told.clear()
        numbers = _WORDS.unpack(_FLOATS.pack(reading.learning_rate, *reading.sketch))
        self._driver.send(
            driver.STEP_END,
            [reading.is_of_new_optimizer, *reading.before, *reading.after, *numbers],
        )

    def note_failure(self) -> None:
        self._driver.send(driver.FAILURE, [])

    def after_backward(self, has_failed: bool) -> None:
        if has_failed:
            self.note_failure()

    def enter(self, activity: int) -> None:
        if activity not in self._has_told:
            self._has_told.add(activity)
            self._driver.send(driver.ACTIVITY, [activity - 1])
