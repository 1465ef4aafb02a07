"""Runs callbacks after a module is imported, without changing when the script imports it."""

import importlib.util
import sys
import types
from importlib.machinery import ModuleSpec
from typing import Any, Callable, Dict, List, Optional, Set


def call_after_import(name: str, callback: Callable[[], None]) -> None:
    if name in sys.modules:
        callback()
        return
    _IMPORT_HOOK.callbacks.setdefault(name, []).append(callback)
    if _IMPORT_HOOK not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORT_HOOK)


class _ImportHook:
    """A meta path finder. One instance serves all modules, since each finder slows down every import."""

    def __init__(self) -> None:
        self.callbacks: Dict[str, List[Callable[[], None]]] = {}
        self._pending_names: Set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        if name not in self.callbacks or name in self._pending_names:
            return None
        self._pending_names.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._pending_names.discard(name)
        loader: Any = spec and spec.loader
        if loader:
            original_exec_module = loader.exec_module

            def execute_and_notify(module: types.ModuleType) -> None:
                original_exec_module(module)
                for callback in self.callbacks.pop(name, ()):
                    callback()

            loader.exec_module = execute_and_notify
        return spec


_IMPORT_HOOK = _ImportHook()
