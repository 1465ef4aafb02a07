"""The paths, messages and APIs in a report that bound its release of TensorFlow."""

from crashlab.patterns.report_rules import ReleaseMarker

_KERAS_VERSION = r"(?<![\w./-])keras(?: version)?[\s:=*`'\"(-]{1,40}(?:keras )?v?"

RELEASE_MARKERS = (
    ReleaseMarker(r"\[\[node: ", None, "1.12"),
    ReleaseMarker(r"see above for traceback", None, "1.14"),
    ReleaseMarker(r"\[\[\{*node [\w/]", "1.11"),
    ReleaseMarker(r"\btf\.(?:session|placeholder|contrib)\b(?![^\n]{0,200}attribute)(?=[(.])", None, "2.0"),
    ReleaseMarker(r"using tensorflow backend|error when checking (?:model )?(?:input|target)", None, "2.3"),
    ReleaseMarker(r"\(op: '\w+'\) with input shapes", None, "2.2"),
    ReleaseMarker(r"[/\\]tensorflow_core[/\\]", "1.15", "2.2"),
    ReleaseMarker(r"in converted code:", "1.14", "2.2"),
    ReleaseMarker(r"__inference_\w*function|\btf\.function\b", "1.14"),
    ReleaseMarker(r"in user code:|\)' with input shapes", "2.2"),
    ReleaseMarker(r"logits and labels must have the same shape \(", None, "2.7"),
    ReleaseMarker(r"exception encountered when calling layer|of layer \"\w+\" is incompatible", "2.7"),
    ReleaseMarker(r"of layer \w+ is incompatible with the layer", None, "2.7"),
    ReleaseMarker(r"graph execution error", "2.8"),
    ReleaseMarker(r"function_node __wrapped__\w+_device_", "2.10"),
    ReleaseMarker(r"\btensorflow/tsl/", "2.11", "2.15"),
    ReleaseMarker(r"-packages[/\\]keras[/\\](?:engine|utils|backend\.py|losses\.py)", None, "2.13"),
    ReleaseMarker(r"keras[/\\]src[/\\]", "2.13"),
    ReleaseMarker(
        r"keras[/\\]src[/\\]engine|keras\.api\._v2|shapes \(none, \d+\) and .{1,30} are incompatible",
        None,
        "2.16",
    ),
    ReleaseMarker(r"external/local_(?:xla|tsl)/", "2.15"),
    ReleaseMarker(r"keras\._tf_keras|when calling \w+\.call\(\)|target\.shape=|kerastensor shape=", "2.16"),
    ReleaseMarker(rf"{_KERAS_VERSION}3\.\d", "2.16"),
    # Each release requires a minimum version of Keras 3.
    ReleaseMarker(rf"{_KERAS_VERSION}3\.[01]\.\d", None, "2.17"),
    ReleaseMarker(rf"{_KERAS_VERSION}3\.[2-4]\.\d", None, "2.18"),
    ReleaseMarker(rf"{_KERAS_VERSION}3\.[5-9]\.\d", None, "2.20"),
    ReleaseMarker(rf"{_KERAS_VERSION}2\.4\.\d", "2.2", "2.6"),
    ReleaseMarker(rf"{_KERAS_VERSION}2\.3\.\d", "1.14", "2.3"),
    ReleaseMarker(rf"{_KERAS_VERSION}(?:1\.\d|2\.[0-2])\.\d", None, "2.0"),
)
