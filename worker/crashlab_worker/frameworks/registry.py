"""The adapters of every supported framework. A framework's modules are imported on first use."""

from collections.abc import Callable, Sequence

from crashlab.domain.case import Case, FrameworkName
from crashlab_worker.frameworks.adapter import FrameworkAdapter
lazy from crashlab_worker.frameworks.dl4j.adapter import ADAPTERS as DL4J_ADAPTERS
lazy from crashlab_worker.frameworks.jax.adapter import ADAPTERS as JAX_ADAPTERS
lazy from crashlab_worker.frameworks.onnxruntime.adapter import ADAPTERS as ONNXRUNTIME_ADAPTERS
lazy from crashlab_worker.frameworks.pytorch.adapter import ADAPTERS as PYTORCH_ADAPTERS
lazy from crashlab_worker.frameworks.tensorflow.adapter import ADAPTERS as TENSORFLOW_ADAPTERS

# Reading a lazily imported name triggers its import, so each entry defers that with a lambda.
_ADAPTER_LOADERS: dict[FrameworkName, Callable[[], Sequence[FrameworkAdapter]]] = {
    "dl4j": lambda: DL4J_ADAPTERS,
    "jax": lambda: JAX_ADAPTERS,
    "onnxruntime": lambda: ONNXRUNTIME_ADAPTERS,
    "pytorch": lambda: PYTORCH_ADAPTERS,
    "tensorflow": lambda: TENSORFLOW_ADAPTERS,
}


def list_adapters(framework: FrameworkName) -> Sequence[FrameworkAdapter]:
    """Return one adapter for each language of `framework`. The first one runs models and ops."""
    return _ADAPTER_LOADERS[framework]()


def get_adapter(case: Case) -> FrameworkAdapter:
    """Return the adapter for the language of the case's script, or else its framework's first adapter."""
    assert case.framework, "case.framework is None; the case has not been validated"
    adapters, script_name = list_adapters(case.framework), (case.script or "").lower()
    return next(
        (adapter for adapter in adapters if script_name.endswith(adapter.runtime.script_suffix)), adapters[0]
    )
