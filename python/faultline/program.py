"""Calls the program."""

from __future__ import annotations

import contextlib
import ctypes
import json
import shutil
import signal
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from faultline.detector import Detector, served
from faultline.result import Result
from faultline.values import to_json

_BUNDLED = Path(__file__).parent / "bin/faultline"
_PR_SET_PDEATHSIG = 1


class Error(Exception):
    """With the program's own message."""


class InputError(Error):
    """A scenario, a flag or a file is wrong."""


class BackendError(Error):
    """The backend is missing or broke."""


def find_program() -> str:
    program = str(_BUNDLED) if _BUNDLED.exists() else shutil.which("faultline")
    if program is None:
        raise BackendError(
            "the program faultline is not on the PATH; install the wheel, which has it"
        )
    return program


def _several(value: Any) -> list[Any]:
    is_one = isinstance(value, (str, Mapping)) or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


class _Arguments:
    def __init__(self, flags: Mapping[str, Any], operands: Iterable[Any]) -> None:
        self.input: str | None = None
        self.words = [
            word
            for name, value in flags.items()
            for word in self._flag("--" + name.replace("_", "-"), value)
        ]
        self.words += [
            "--",
            *(self._word(each) for operand in operands for each in _several(operand)),
        ]

    def _word(self, value: Any) -> str:
        if not isinstance(value, Mapping):
            return str(value)
        if self.input:
            raise InputError(
                "only one scenario of a call can be a dict; write the others to files"
            )
        self.input = to_json(value)
        return "-"

    def _flag(self, flag: str, value: Any) -> list[str]:
        if value is None or isinstance(value, bool):
            return [flag] if value else []
        if flag == "--set" and isinstance(value, Mapping):
            value = [f"{key}={to_json(each)}" for key, each in value.items()]
        return [f"{flag}={self._word(each)}" for each in _several(value)]


def _entry_of(detector: Any, stack: contextlib.ExitStack) -> Mapping[str, Any]:
    """As a scenario's list of detectors has it."""
    if isinstance(detector, Detector):
        return {
            "name": type(detector).__name__,
            "command": stack.enter_context(served(detector)),
        }
    if not isinstance(detector, (str, Mapping)):
        raise InputError(
            f"a detector is a name, a dict or an instance of faultline.Detector, not {detector!r}"
        )
    return {"name": detector} if isinstance(detector, str) else detector


def _execute(words: list[str], given: str | None) -> tuple[int, str, str]:
    """The program hears of Ctrl-C once, and then gets the time to store its work. It ends with this process."""
    prctl = ctypes.CDLL(None).prctl
    with subprocess.Popen(
        words,
        stdin=subprocess.PIPE if given else None,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),  # noqa: PLW1509
    ) as process:
        try:
            output, errors = process.communicate(given)
        except BaseException:
            process.send_signal(signal.SIGINT)
            process.communicate()
            raise
    return process.returncode, output, errors


def call(
    command: str,
    operands: Iterable[Any],
    flags: Mapping[str, Any],
    detector: Any = None,
) -> Result:
    """An expectation that fails is a result, and no error."""
    words = [find_program(), command, "--json"]
    with contextlib.ExitStack() as stack:
        if detector is not None:
            settings = (
                _entry_of(detector, stack)
                if command == "diagnose"
                else {
                    "detectors": [_entry_of(each, stack) for each in _several(detector)]
                }
            )
            words += [
                f"--set={key}={to_json(value)}" for key, value in settings.items()
            ]
        out = flags.get("out")
        if out is None and command != "estimate":
            out = stack.enter_context(tempfile.TemporaryDirectory())
        arguments = _Arguments({**flags, "out": out}, operands)
        status, output, errors = _execute(words + arguments.words, arguments.input)
        report = Path(out, "report.html") if out is not None else None
        page = report.read_text("utf-8") if report and report.exists() else None
    if status not in (0, 1):
        message = (
            errors.rpartition("faultline: error: ")[2].strip().removeprefix("-:1: ")
        )
        raise (InputError if status == 2 else BackendError)(
            message or f"the program ended with status {status}"
        )
    result = Result(json.loads(output), page)
    for warning in result.get("warnings", []):
        warnings.warn(warning, stacklevel=3)
    return result
