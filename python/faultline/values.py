"""Python's values, as the program reads them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, Iterable):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError(
        f"faultline cannot take {value!r}; give text, a number, a list or a dict"
    )


def to_json(value: Any) -> str:
    """Which is YAML too."""
    return json.dumps(value, default=_plain, ensure_ascii=False)
