"""A detector in Python, and the conversation that the program has with it."""

from __future__ import annotations

import abc
import contextlib
import copy
import json
import os
import socketserver
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from faultline.values import to_json

_RELAY = os.path.join(os.path.dirname(__file__), "relay.py")


class Detector(abc.ABC):
    """Each job, and each of its restarts, gets a copy of the detector as it was at the start."""

    manifest: dict[str, Any]

    @abc.abstractmethod
    def diagnose(
        self, now: float, reports: list[dict[str, Any]]
    ) -> Iterable[dict[str, Any]]:
        """Takes the reports since the last call. Returns all that it believes now, as in {"class": "H1", "ranks": [5]}."""

    def serve(self) -> None:
        """As a program of its own, which a scenario or `faultline watch` names as a detector's command."""
        output = sys.stdout
        with contextlib.redirect_stdout(sys.stderr):
            self._converse(sys.stdin, lambda line: print(line, file=output, flush=True))

    def _converse(
        self, lines: Iterable[str | bytes], answer: Callable[[str], object]
    ) -> None:
        reports: list[dict[str, Any]] = []
        for message in map(json.loads, lines):
            if message["type"] == "manifest":
                self.manifest = message
            elif message["type"] == "report":
                reports.append(message)
            else:
                answer(to_json(self.diagnose(message["now_s"], reports) or []))
                reports = []


@contextlib.contextmanager
def served(detector: Detector) -> Iterator[list[str]]:
    """Gives a command that reaches it, so a class from a notebook needs no file. Raises what the detector has raised."""
    errors: list[Exception] = []

    class Conversation(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            try:
                copy.deepcopy(detector)._converse(
                    self.rfile, lambda line: self.wfile.write(f"{line}\n".encode())
                )
            except ConnectionError:
                return  # the program has ended
            except Exception as error:  # noqa: BLE001
                errors.append(error)

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "detector")
        with socketserver.ThreadingUnixStreamServer(path, Conversation) as server:
            threading.Thread(
                target=server.serve_forever, args=[0.02], daemon=True
            ).start()
            try:
                yield [sys.executable, "-I", "-S", _RELAY, path]
            finally:
                server.shutdown()
                if errors:
                    raise errors[0]
