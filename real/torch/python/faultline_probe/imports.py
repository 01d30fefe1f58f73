"""Runs a function once a module has been imported, without importing it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from faultline_probe.guard import guarded

_actions: dict[str, list[Callable[[ModuleType], None]]] = {}


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _actions:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(
            filter(None, (other.find_spec(name, path, target) for other in others)),
            None,
        )
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            for action in _actions.pop(module.__name__, []):
                action(module)

        spec.loader.exec_module = execute_then_act  # type: ignore[assignment]
        return spec


_finder = _Finder()


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        guarded(action)(sys.modules[name])
        return
    _actions.setdefault(name, []).append(guarded(action))
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
