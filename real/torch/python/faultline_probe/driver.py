"""The rank's connection to the run. The journal writes to it, and the injector hears there what is wrong."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

# Frame::Kind
HELLO, IDENTITY, STEP_END, EFFECT, FAILURE, SOCKETS, CONDITION = 0, 2, 8, 9, 11, 16, 17
JOINED, ACTIVITY, SAVE, QUESTION = 18, 19, 20, 21
# Site
STALL, MISMATCH, _, CRASH, COMPUTE, INPUT, LINK, DISK, NUMBERS = range(9)
MISMATCHES = (
    None,
    "op",
    "size",
    "dtype",
    "skip",
    "extra",
    "order",
    "send_order",
    "send_size",
)
CORRUPTIONS = (None, "nan", "weights")

PROTOCOL_VERSION = 1
NEVER_NS = 1 << 61
_HEADER = struct.Struct("<III")

# A job that is only watched must not wait for us.
LONGEST_CONNECT_S = {True: 30, False: 2}
LONGEST_ANSWER_S = 5


@dataclass
class Condition:
    """In the order in which FaultDriver::condition_of writes it."""

    asks: int = 0  # a fault waits for the job to get somewhere, so the rank asks before it goes on
    stalls: int = 0
    spins: int = 0
    dead_for_ns: int = 0
    dies_in_save: int = 0
    is_preempted: int = 0
    raises: int = 0
    lacks_memory: int = 0
    has_full_disk: int = 0
    corruption: int = 0
    mismatch: int = 0
    compute_millionths: int = 10**6
    checkpoint_millionths: int = 10**6
    input_delay_ns: int = 0
    link_bytes_per_s: int = 0  # 0 if the scenario leaves the links alone
    link_words: Sequence[int] = field(default_factory=tuple)

    @property
    def link_shares(self) -> dict[int, float]:
        """By connection."""
        words = self.link_words
        return {words[i]: words[i + 1] / 1e6 for i in range(0, len(words), 2)}


class Driver:
    def __init__(
        self, connection: socket.socket, rank: int, size: int, injects: bool
    ) -> None:
        self._socket = connection
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sending = threading.RLock()
        self._answer = threading.Condition()
        self._asked = self._answered = 0
        self.send(
            HELLO, [PROTOCOL_VERSION], os.environ["FAULTLINE_FAULT_TOKEN"].encode()
        )
        self.send(IDENTITY, [rank, size])
        self.rank = self._receive()[
            0
        ]  # another, if the job has no fixed ranks and that one is taken
        self._socket.settimeout(None if injects else 0)
        # The run takes the end of the connection for the end of the rank.
        os.register_at_fork(after_in_child=self._socket.close)

    @staticmethod
    def connect(address: str, rank: int, size: int, injects: bool) -> Driver | None:
        host, _, port = address.rpartition(":")
        try:
            connection = socket.create_connection(
                (host.strip("[]"), int(port)), LONGEST_CONNECT_S[injects]
            )
            return Driver(connection, rank, size, injects)
        except (OSError, struct.error):
            if injects:
                raise
            return None

    def send(self, kind: int, words: Sequence[int], text: bytes = b"") -> None:
        frame = (
            _HEADER.pack(kind, len(words), len(text))
            + struct.pack(f"<{len(words)}Q", *words)
            + text
        )
        with self._sending:
            try:
                self._socket.sendall(frame)
            except OSError:
                self._socket.close()

    def ask(self, begins_step: bool = False) -> None:
        """Returns once the condition takes in all that has been sent."""
        with self._answer:
            self._asked = number = self._asked + 1
            self.send(QUESTION, [number, begins_step])
            self._answer.wait_for(lambda: self._answered >= number, LONGEST_ANSWER_S)

    def _receive(self) -> tuple[int, ...]:
        _, count, _ = _HEADER.unpack(
            self._socket.recv(_HEADER.size, socket.MSG_WAITALL)
        )
        return struct.unpack(
            f"<{count}Q", self._socket.recv(8 * count, socket.MSG_WAITALL)
        )

    def conditions(self) -> Iterator[Condition]:
        """Until the run is gone. A question counts as answered when the next condition is asked for."""
        fixed = len(Condition.__dataclass_fields__) - 1
        with contextlib.suppress(OSError, struct.error):
            while True:
                answered, *words = self._receive()
                yield Condition(*words[:fixed], words[fixed:])  # type: ignore[arg-type, call-arg]
                self._note_answer(answered)
        self._note_answer(NEVER_NS)

    def _note_answer(self, number: int) -> None:
        with self._answer:
            self._answered = number
            self._answer.notify_all()
