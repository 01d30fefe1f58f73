"""Keeps a copy of what a rank prints, when a launcher and not faultline has started it."""

from __future__ import annotations

import io
import os
import shutil
import subprocess
import sys

_copiers: list[subprocess.Popen[bytes]] = []


def copy_to(path: str) -> None:
    """Through tee, which also gets what C++ prints, and the last words of a rank that aborts."""
    if shutil.which("tee") is None or not os.access(os.path.dirname(path), os.W_OK):
        return
    for number, stream in ((1, sys.stdout), (2, sys.stderr)):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True)
        copier = subprocess.Popen(
            ["tee", "-a", path],
            stdin=subprocess.PIPE,
            stdout=number,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if copier.stdin is not None:
            os.dup2(copier.stdin.fileno(), number)
            copier.stdin.close()
        _copiers.append(copier)
