"""Calls the program."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from faultline.detector import Detector, served
from faultline.result import Result

_BUNDLED = Path(__file__).parent / "bin/faultline"


class Error(Exception):
    """With the program's own message."""


class InputError(Error):
    """A scenario, a flag or a file is wrong."""


class BackendError(Error):
    """The backend is missing or broke."""


def main() -> None:
    """The command `faultline` of a wheel."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python has set aside
        signal.signal(number, signal.SIG_DFL)
    os.execv(_BUNDLED, ["faultline", *sys.argv[1:]])


def _plain(value: Any) -> Any:
    """A path, or one of NumPy's numbers or arrays."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _yaml(value: Any) -> str:
    return json.dumps(value, default=_plain, ensure_ascii=False)


class _Arguments:
    def __init__(self, flags: Mapping[str, Any], operands: Iterable[Any]) -> None:
        self.input = ""
        self.words = [
            word
            for name, value in flags.items()
            for word in self._flag("--" + name.replace("_", "-"), value)
        ]
        self.words += ["--", *map(self._word, operands)]

    def _word(self, value: Any) -> str:
        if not isinstance(value, Mapping):
            return str(value)
        if self.input:
            raise InputError(
                "only one scenario of a call can be a dict; write the others to files"
            )
        self.input = _yaml(dict(value))
        return "-"

    def _flag(self, flag: str, value: Any) -> list[str]:
        if value is None or isinstance(value, bool):
            return [flag] if value else []
        if flag == "--set" and isinstance(value, Mapping):
            value = [f"{key}={_yaml(each)}" for key, each in value.items()]
        return [
            f"{flag}={self._word(each)}"
            for each in (value if isinstance(value, (list, tuple)) else [value])
        ]


def call(
    command: str,
    operands: Iterable[Any],
    flags: Mapping[str, Any],
    detector: Detector | None = None,
) -> Result:
    """An expectation that fails is a result, and no error."""
    program = str(_BUNDLED) if _BUNDLED.exists() else shutil.which("faultline")
    if program is None:
        raise BackendError(
            "the program faultline is not on the PATH; install the wheel, which has it"
        )
    with contextlib.ExitStack() as stack:
        words = [program, command, "--json"]
        if detector is not None:
            own: dict[str, Any] = {
                "name": type(detector).__name__,
                "command": stack.enter_context(served(detector)),
            }
            settings = own if command == "diagnose" else {"detectors": [own]}
            words += [f"--set={key}={_yaml(value)}" for key, value in settings.items()]
        out = flags.get("out")
        if out is None and command != "estimate":
            out = stack.enter_context(tempfile.TemporaryDirectory())
        arguments = _Arguments({**flags, "out": out}, operands)
        done = subprocess.run(
            words + arguments.words,
            input=arguments.input,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        report = Path(out, "report.html") if out is not None else None
        page = report.read_text("utf-8") if report and report.exists() else None
    if done.returncode not in (0, 1):
        message = done.stderr.rpartition("faultline: error: ")[2].strip()
        raise (InputError if done.returncode == 2 else BackendError)(message)
    return Result(json.loads(done.stdout), page)
