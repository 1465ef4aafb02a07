"""Single-option variants of a DL4J case, which triage tries as workarounds."""

import json
import re
from collections.abc import Iterator

from crashlab.domain.case import Case, Tensor
from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j import models, releases
from crashlab_worker.frameworks.dl4j.dtypes import from_nd4j_dtype
from crashlab_worker.frameworks.switches import (
    Switch,
    describe_dtype_mismatch,
    get_alternative_dtype,
    list_float_dtypes,
    list_op_dtype_switches,
    list_setting_switches,
    list_single_thread_switches,
    replace_float_dtypes,
)

# The channels-first and channels-last layouts for each input rank.
_LAYOUTS = {3: ("NCW", "NWC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}
_FLOAT64_USAGE = re.compile(r"\bdouble\s*\[|\bDataType\.DOUBLE\b")
_NETWORK_BUILDER = re.compile(r"new\s+NeuralNetConfiguration\s*\.\s*Builder\s*\(\s*\)")


def list_option_variants(
    submission: Submission, inputs: list[Tensor], out_of_memory: bool
) -> Iterator[Switch]:
    case = submission.case
    release = releases.get_release(case.version)
    if case.op:
        yield from list_op_dtype_switches(case, out_of_memory)
    elif case.model is not None:
        config = models.load_config(submission)
        yield from _list_dtype_variants(case, config, out_of_memory)
        yield from _list_workspace_variants(case, config)
        if submission.config:
            yield from _list_layout_variants(config, inputs)
    elif case.script and release.is_at_least("1.0.0-beta4") and not out_of_memory:
        yield from _list_default_dtype_variants(case, submission.script_text or "")
    has_helpers = case.device == "cuda" or release.bundles_onednn or "onednn" in (case.build or "")
    if has_helpers and release.is_at_least("1.0.0-beta4"):
        library = "cuDNN" if case.device == "cuda" else "oneDNN"
        yield from list_setting_switches(case, "helpers", False, f"{library} off", library)
    if out_of_memory and (case.script or case.steps > 1):
        change = "frequent garbage collection"
        yield from list_setting_switches(
            case, "collect_garbage", True, change, "arrays that await a collection"
        )
    if "OMP_NUM_THREADS" not in case.env:
        yield from list_single_thread_switches(case)


def _list_dtype_variants(case: Case, config: object, out_of_memory: bool) -> Iterator[Switch]:
    """Yield dtype variants. An input without a dtype has the network's dtype."""
    network_dtype = case.settings.get("dtype") or from_nd4j_dtype(
        str(models.get_member(config, "dataType") or "FLOAT")
    )
    if other_dtypes := [
        dtype for dtype in list_float_dtypes(case.inputs, network_dtype) if dtype != network_dtype
    ]:
        suspect = f"a dtype mismatch ({other_dtypes[0]} inputs to a {network_dtype} network)"
        yield Switch(
            f"inputs as {network_dtype}",
            {"inputs": replace_float_dtypes(case.inputs, network_dtype, None)},
            suspect,
            is_root_cause=True,
        )
        yield Switch(
            f"the network as {other_dtypes[0]}",
            {"settings": {"dtype": other_dtypes[0]}},
            suspect,
            is_root_cause=True,
        )
    elif (dtype := get_alternative_dtype(network_dtype, out_of_memory)) and not any(
        tensor.file for tensor in case.inputs
    ):
        fields = {"settings": {"dtype": dtype}, "inputs": replace_float_dtypes(case.inputs, dtype, None)}
        yield Switch(f"the network and inputs as {dtype}", fields, network_dtype)


def _list_default_dtype_variants(case: Case, script: str) -> Iterator[Switch]:
    """Yield a variant in which float64 is the default, for a script that mixes it with the implicit float32."""
    if "dtype" in case.settings or not _FLOAT64_USAGE.search(script):
        return
    # A network's default dtype is independent of ND4J's.
    script = _NETWORK_BUILDER.sub(r"\g<0>.dataType(org.nd4j.linalg.api.buffer.DataType.DOUBLE)", script)
    mismatch = describe_dtype_mismatch("float32", "float64")
    fields = {"settings": {"dtype": "float64"}, "script": script}
    yield Switch("float64 as the default dtype", fields, "the default dtype float32", joint_suspect=mismatch)


def _list_workspace_variants(case: Case, config: object) -> Iterator[Switch]:
    mode = models.get_member(
        config, "trainingWorkspaceMode" if case.action == "train" else "inferenceWorkspaceMode"
    )
    if case.settings.get("workspaces", mode != "NONE"):
        yield Switch("workspaces off", {"settings": {"workspaces": False}}, "workspaces")
    else:
        yield Switch("workspaces on", {"settings": {"workspaces": True}}, None)


def _list_layout_variants(config: object, inputs: list[Tensor]) -> Iterator[Switch]:
    """Yield the variant with the opposite channel layout, for a sequential network that uses one layout.

    Graphs are excluded, since their vertices refer to axes by index.
    """
    shape = inputs[0].shape if len(inputs) == 1 and not (inputs[0].file or inputs[0].permute) else None
    if models.detect_model_kind(config) != "network" or shape is None or len(shape) not in _LAYOUTS:
        return
    first_layout, last_layout = _LAYOUTS[len(shape)]
    text = json.dumps(config)
    used_layouts = [layout for layout in (first_layout, last_layout) if f': "{layout}"' in text]
    if len(used_layouts) != 1:
        return
    batch, *sizes = shape
    new_layout, sizes = (
        (last_layout, [*sizes[1:], sizes[0]])
        if used_layouts == [first_layout]
        else (first_layout, [sizes[-1], *sizes[:-1]])
    )
    text = text.replace(f': "{used_layouts[0]}"', f': "{new_layout}"')
    text = re.sub(
        r'("(?:is)?NCDHW": )\w+', rf"\g<1>{json.dumps(new_layout == first_layout)}", text, flags=re.IGNORECASE
    )
    tensor = {**inputs[0].model_dump(exclude_none=True), "shape": [batch, *sizes]}
    yield Switch(
        f"the layout {new_layout}",
        {"model": json.loads(text), "inputs": [tensor]},
        f"the layout {used_layouts[0]}",
    )
