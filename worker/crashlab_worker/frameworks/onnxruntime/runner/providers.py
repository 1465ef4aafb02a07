"""Reports a session that does not use its first requested execution provider. ONNX Runtime only logs a warning."""

import functools
import inspect
from typing import Any

from ....runtimes.python.runner.events import emit_event


def watch_providers(ort: Any) -> None:
    for name in ("__init__", "set_providers"):
        if hasattr(ort, "InferenceSession") and hasattr(ort.InferenceSession, name):
            _wrap_method(ort.InferenceSession, name)


def _wrap_method(session_class: Any, name: str) -> None:
    original_method = getattr(session_class, name)
    parameters = list(inspect.signature(original_method).parameters)[1:]

    @functools.wraps(original_method)
    def select_providers(session: Any, *arguments: Any, **keywords: Any) -> None:
        original_method(session, *arguments, **keywords)
        providers = {**dict(zip(parameters, arguments)), **keywords}.get("providers")
        if providers and isinstance(providers, (list, tuple)):
            # An entry is a name, or a name and its options.
            requested_providers = [
                provider[0] if isinstance(provider, (list, tuple)) else provider for provider in providers
            ]
            active_providers = session.get_providers()
            if requested_providers[0] not in active_providers:
                emit_event(
                    provider_fallback=[
                        str(requested_providers[0])[:60],
                        active_providers[0],
                        active_providers[0] in requested_providers,
                    ]
                )

    setattr(session_class, name, select_providers)
