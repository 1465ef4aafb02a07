"""Keeps compiler outputs for the other sandboxes of the same run. They are untrusted, so no other run gets them."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping

_MAX_ENTRY_COUNT = 8


class CompileCache:
    """Maps a `Compilation.cache_key` to its output files, and evicts the least recently used. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outputs: OrderedDict[Hashable, Mapping[str, bytes]] = OrderedDict()

    def get_outputs(self, cache_key: Hashable) -> Mapping[str, bytes] | None:
        with self._lock:
            if cache_key in self._outputs:
                self._outputs.move_to_end(cache_key)
            return self._outputs.get(cache_key)

    def add_outputs(self, cache_key: Hashable, outputs: Mapping[str, bytes]) -> None:
        with self._lock:
            self._outputs[cache_key] = outputs
            if len(self._outputs) > _MAX_ENTRY_COUNT:
                self._outputs.popitem(last=False)
