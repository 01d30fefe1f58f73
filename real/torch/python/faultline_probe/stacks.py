"""Python stacks as text."""

from __future__ import annotations

import os
from collections.abc import Iterable
from types import FrameType

_OWN_FOLDER = os.path.dirname(__file__)
_KEPT_AT_EACH_END = 30


def text_of(frames: Iterable[tuple[FrameType, int]]) -> bytes:
    """Takes the outermost frame first, and leaves out the probe's own."""
    lines = [
        f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in frames
        if not frame.f_code.co_filename.startswith(_OWN_FOLDER)
    ]
    if len(lines) > 2 * _KEPT_AT_EACH_END:
        lines[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END] = ["..."]
    return "\n".join(lines).encode(errors="backslashreplace")


def stack_at(frame: FrameType | None) -> bytes:
    frames = []
    while frame is not None:
        frames.append((frame, frame.f_lineno))
        frame = frame.f_back
    return text_of(reversed(frames))
