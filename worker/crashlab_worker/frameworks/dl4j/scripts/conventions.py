"""Defines the package and call names through which Java scripts use DL4J's API."""

import re
from dataclasses import replace

from crashlab_worker.runtimes.jvm.scripts.conventions import ScriptConventions
from crashlab_worker.runtimes.outlines.call_names import CallNames

_PROJECT_PREFIXES = ("org.deeplearning4j.", "org.nd4j.", "org.datavec.")
_NETWORK_USAGE = re.compile(r"deeplearning4j|NeuralNetConfiguration|Layer|ComputationGraph|WeightInit")

SCRIPT_CONVENTIONS = ScriptConventions(
    # ND4J calls native code through JavaCPP, and can delegate a graph to ONNX Runtime.
    package_prefixes=(*_PROJECT_PREFIXES, "org.bytedeco.", "ai.onnxruntime."),
    relocatable_prefixes=_PROJECT_PREFIXES,
    preferred_packages=(
        r"org\.nd4j\.linalg\.(?:dataset|factory|activations|learning\.config|lossfunctions(?:\.impl)?)",
        r"org\.nd4j\.linalg\.api\.(?:buffer|ndarray|memory.*|shape)",
        r"org\.deeplearning4j\.nn\.conf(?:\..*)?",
        r"org\.deeplearning4j\.nn\.(?:api|graph|multilayer|weights)",
        r"org\.nd4j\.(?:evaluation.*|(?:common\.|linalg\.)(?:primitives|io)|linalg\.(?:dataset|indexing|ops).*)",
    ),
    fallback_packages=(r"org\.deeplearning4j\..*", r"org\.datavec\..*"),
    preferred_nested_classes=("org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction",),
    call_names=CallNames(
        no_work=frozenset({"getExecutioner", "getBackend", "getNativeOps", "dataType"}),
        setup=frozenset({"valueArrayOf", "writeModel"}),
        capability_query=re.compile(r"getNumberOfDevices|getBackend\("),
    ),
)


def select_conventions(script: str) -> ScriptConventions:
    """Return the conventions for `script`. Without a network, the name of a distribution refers to ND4J's."""
    if _NETWORK_USAGE.search(script):
        return SCRIPT_CONVENTIONS
    preferred_packages = (
        r"org\.nd4j\.linalg\.api\.rng\.distribution.*",
        *SCRIPT_CONVENTIONS.preferred_packages,
    )
    return replace(SCRIPT_CONVENTIONS, preferred_packages=preferred_packages)
