"""What the probe knows of a process group, learned at its first call."""

from __future__ import annotations

import ctypes
import hashlib
from typing import Any

import torch.distributed as dist

from faultline_probe.library import Library

_LABELS = {"default_pg": "world", "undefined": "unnamed", "": "unnamed"}

# The C++ side keeps a pointer to each.
_labels_in_use: list[bytes] = []


class Group:
    def __init__(
        self, probe: Library, name: str, label: str, ranks: list[int], member: int
    ) -> None:
        self.label = label.encode()
        _labels_in_use.append(self.label)
        self.uses_nccl = False
        self.name, self.ranks = name, ranks
        self.description = "" if label in _LABELS.values() else label
        self._probe, self._member = probe, member
        self._number: int | None = None

    def number(self) -> int:
        """It is announced only once a call goes past NCCL, whose plugin tells of its own."""
        if self._number is None:
            digest = hashlib.blake2b(
                repr((self.name, self.ranks)).encode(), digest_size=8
            )
            self._number = self._probe.faultline_program_add_group(
                self.label,
                int(digest.hexdigest(), 16) | 1,
                (ctypes.c_int * len(self.ranks))(*self.ranks),
                len(self.ranks),
                self._member,
            )
        return self._number


class Groups:
    """By name, since a reference to a process group would keep it from being destroyed."""

    # Some jobs make a new group for each checkpoint. Later ones are not followed.
    MOST = 512

    def __init__(self, probe: Library) -> None:
        self._probe = probe
        self._by_name: dict[str, Group | None] = {}
        self._first_rank = 0
        self._replicas: list[int] = []

    def begin_again(self, rank: int, size: int, replica_size: int) -> None:
        """With a replica's size, PyTorch's ranks count from that replica's first, and the one group that it
        does not know joins the replicas."""
        self._by_name = {}
        self._first_rank = rank - rank % replica_size if replica_size else 0
        self._replicas = (
            list(range(rank % replica_size, size, replica_size)) if replica_size else []
        )

    def find(self, process_group: Any) -> Group | None:
        """None for a group of one rank, or one that torch.distributed does not know."""
        name = process_group.group_name
        if name not in self._by_name:
            self._by_name[name] = self._learn(name, process_group)
        return self._by_name[name]

    def _learn(self, name: str, process_group: Any) -> Group | None:
        try:
            ranks = [
                self._first_rank + each
                for each in dist.get_process_group_ranks(process_group)
            ]
            uses_nccl = "nccl" in dist.get_backend_config(process_group)
            label = _LABELS.get(process_group.group_desc, process_group.group_desc)
        except (KeyError, ValueError):
            ranks = (
                self._replicas if process_group.size() == len(self._replicas) else []
            )
            name = label = "replicas"
            uses_nccl = any(each.type == "cuda" for each in process_group._device_types)
        if len(ranks) < 2 or len(self._by_name) >= self.MOST:
            return None
        group = Group(self._probe, name, label, ranks, process_group.rank())
        group.uses_nccl = uses_nccl
        return group
