"""Link faults, made by the kernel on the rank's own TCP sockets. Neither option needs root.

A slow link is a pacing rate. A dead link is a minimum time to live that no packet has, so the
kernel drops all that arrives, and the peers retransmit as they would into a pulled cable.
"""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import itertools
import os
import socket
from collections import deque

SO_MAX_PACING_RATE, IP_MINTTL, IPV6_MINHOPCOUNT = 47, 21, 73
UNLIMITED, HIGHEST_TTL = 0xFFFFFFFF, 255
ESTABLISHED = "01"
IPV4_IN_IPV6 = "0000000000000000FFFF0000"

# A new socket object could change the flags of a descriptor that is not ours.
_libc = ctypes.CDLL(None)


def _set_option(file: int, level: int, option: int, value: int) -> None:
    _libc.setsockopt(file, level, option, ctypes.byref(ctypes.c_uint32(value)), 4)


def _hash_of(near: str, far: str) -> int:
    ends = f"{near} {far}".replace(IPV4_IN_IPV6, "")
    return int(hashlib.blake2b(ends.encode(), digest_size=8).hexdigest(), 16)


def _name_of(file: int) -> str:
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/self/fd/{file}")
    return ""


class Speedometer:
    """How fast the job's calls move their bytes, which is all that it gets of a link."""

    FEWEST_CALLS = 16

    def __init__(self) -> None:
        self._calls: deque[tuple[int, float]] = deque(maxlen=512)

    def add(self, size: int, seconds: float) -> None:
        self._calls.append((size, size / max(seconds, 1e-6)))

    def bytes_per_s(self) -> float | None:
        """The rate that a quarter of its bytes reach. Slower calls have mostly waited for peers."""
        calls = sorted(self._calls.copy(), key=lambda call: call[1], reverse=True)
        if len(calls) < self.FEWEST_CALLS:
            return None
        quarter = sum(size for size, _ in calls) / 4
        totals = itertools.accumulate(size for size, _ in calls)
        return (
            next(rate for (_, rate), total in zip(calls, totals) if total >= quarter)
            or None
        )


class Links:
    def __init__(self, store_port: int) -> None:
        self.speedometer = Speedometer()
        self._store_port = f":{store_port:04X}"
        self._files: dict[
            int, tuple[int, str]
        ] = {}  # by connection: its descriptor, and that one's name
        self._healthy_speed: float | None = None  # as measured before the fault

    def scan(self) -> list[int]:
        """Finds the process's connections, and returns them as the words of a frame."""
        files = {
            _name_of(int(entry)): int(entry) for entry in os.listdir("/proc/self/fd")
        }
        found, words = {}, []
        for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
            with open(table) as lines:
                for fields in map(str.split, lines):
                    near, far, name = fields[1], fields[2], f"socket:[{fields[9]}]"
                    is_store = near.endswith(self._store_port) or far.endswith(
                        self._store_port
                    )
                    if name in files and fields[3] == ESTABLISHED and not is_store:
                        found[_hash_of(near, far)] = (files[name], name)
                        words.append(
                            (files[name], _hash_of(near, far), _hash_of(far, near))
                        )
        self._files = found
        return [word for connection in sorted(words) for word in connection]

    def apply(self, nic_bytes_per_s: int, shares: dict[int, float]) -> bool:
        """True if any connection is now worse than healthy."""
        if all(share == 1 for share in shares.values()):
            self._healthy_speed = None
        elif self._healthy_speed is None:
            self._healthy_speed = self.speedometer.bytes_per_s()
        has_effect = False
        for connection, share in shares.items():
            file, name = self._files.get(connection, (-1, "closed"))
            if _name_of(file) != name:
                continue
            rate: float = nic_bytes_per_s if nic_bytes_per_s < 4e9 else UNLIMITED
            if 0 < share < 1 and (self._healthy_speed is not None or rate < UNLIMITED):
                rate = min(rate, self._healthy_speed or rate) * share
                has_effect = True
            _set_option(file, socket.SOL_SOCKET, SO_MAX_PACING_RATE, max(int(rate), 1))
            _set_option(file, socket.IPPROTO_IP, IP_MINTTL, 0 if share else HIGHEST_TTL)
            _set_option(
                file, socket.IPPROTO_IPV6, IPV6_MINHOPCOUNT, 0 if share else HIGHEST_TTL
            )
            has_effect = has_effect or not share
        return has_effect
