"""Patterns that identify DL4J, its version and its build in a report."""

import re

from crashlab.domain.case import Device
from crashlab.domain.report import Inference
from crashlab.frameworks.dl4j import releases
from crashlab.frameworks.dl4j.op_failures import read_op
from crashlab.patterns.report_rules import ReportedRelease, ReportRules, RequiredCall, build_model_use_call
from crashlab.patterns.report_text import UPGRADE_PREFIX, ReportText, compile_alternatives, compile_form_field
from crashlab.runtimes.jvm.coordinates import find_coordinates

_NAME = r"(?:deeplearning4j|dl4j|nd4j|datavec|rl4j)"
_STAGE = r"(?:alpha|beta(?:[-_. ]?[1-7](?!\.?\d))?|m[-_ ]?[12](?:\.\d)?)(?![a-z0-9])"
_STAGED_VERSION = rf"1\.0(?:\.0)?[-_. ]{{0,3}}{_STAGE}"
_FULL_VERSION = (
    rf"{_STAGED_VERSION}|1\.0\.0[- ]snapshot|0\.[4-9](?:\.\d|-rc\d(?:\.\d{{1,2}})?)(?!\.?\d)(?:-snapshot)?"
)
_ARTIFACT = rf"{_NAME}(?:-(?!examples-0)[a-z]{{2,12}}|-cuda-\d{{1,2}}\.\d){{0,3}}"

_FORM_FIELD = compile_form_field(rf"{_ARTIFACT}[ ._-]?version")
_VERSION_IN_VALUE = re.compile(rf"(?<![\w.])v?(?P<version>{_FULL_VERSION}|{_STAGE}|snapshot)")
# The patterns are in order of decreasing reliability. Without a version prefix, "M1" usually means a Mac or a
# variable, and "beta2" a parameter of the Adam optimizer.
_MENTIONS = [
    re.compile(rf"{_ARTIFACT}[-/\\](?P<version>{_FULL_VERSION})(?:-[\w-]{{1,40}})?\.jar"),
    re.compile(
        rf"{_ARTIFACT}[*`'\"]?(?:[ ._-]?\(?(?:version|release))?(?: is|:| ?=|>| \()?[ *`'\"-]{{0,3}}{UPGRADE_PREFIX}v?"
        rf"(?P<version>{_FULL_VERSION}|{_STAGE})(?! (?:mac|chip|pro|max))"
    ),
    re.compile(rf"version (?P<version>{_FULL_VERSION}) of {_NAME}"),
    re.compile(rf"(?P<version>{_STAGED_VERSION})(?![.\d]* (?:to|->) \w{{0,14}} ?v?[1bm])"),
    re.compile(rf"(?:version|release):? v?(?P<version>0\.9\.1|{_STAGE})"),
    re.compile(r"[\s(](?P<version>1\.0\.0-snapshot|0\.4-rc3\.\d{1,2})"),
    re.compile(
        r"[\s(](?P<version>beta[- ]?[2-7]|m1\.1|m2\.1|0\.9\.1)(?![\w(;]|\.\w|\)?[ ,]{0,2}(?:[=:]|0?\.\d))"
    ),
]
_CLASSIFIER = compile_alternatives(
    r"x86_64-((?:onednn-)?avx(?:2|512)|onednn|compat)\b", r"binary level (?:avx/)?(avx2|avx512)"
)
_CUDA_VERSION = re.compile(r"nd4j(?:-cuda-| cuda build version: )(\d{1,2}\.\d)")
_WITH_CUDNN = compile_alternatives(r"x86_64-cudnn|deeplearning4j-cuda-|have_cudnn|cudnn\w{1,30}helper\.")


def _read_release(report_text: ReportText, device: Device | None) -> ReportedRelease:
    version = _read_stated_version(report_text)
    cuda = report_text.find(_CUDA_VERSION)
    inferred_version = None
    if (
        not version
        and cuda
        and (cuda_releases := [release for release in releases.RELEASES if cuda[1] in release.cuda])
    ):
        reason = f"the newest release that was built for CUDA {cuda[1]}"
        inferred_version = Inference(field="version", value=cuda_releases[-1].version, reason=reason)
    if device == "cuda":
        return ReportedRelease(
            version,
            cuda and f"cuda-{cuda[1]}{'-cudnn' if report_text.find(_WITH_CUDNN) else ''}",
            inferred_version,
        )
    classifier = next(report_text.find_affected(_CLASSIFIER), None)
    return ReportedRelease(version, classifier and (classifier[1] or classifier[2]), inferred_version)


def _read_stated_version(report_text: ReportText) -> str | None:
    for form_field in report_text.find_all(_FORM_FIELD):
        if match := _VERSION_IN_VALUE.search(form_field["value"]):
            return _normalize_version(match["version"])
    # Skip the artifacts of DL4J's examples project, which has its own version numbers.
    for coordinate in (
        coordinate for coordinate in find_coordinates(report_text) if "examples" not in coordinate.artifact
    ):
        if re.fullmatch(rf"org\.{_NAME}", coordinate.group) and (
            match := _VERSION_IN_VALUE.match(coordinate.version.lower())
        ):
            return _normalize_version(match["version"])
    mentions = (match for pattern in _MENTIONS for match in report_text.find_affected(pattern))
    return next((_normalize_version(match["version"]) for match in mentions), None)


def _normalize_version(version: str) -> str:
    """Normalize `version`, including snapshots and unsupported old releases, which are not in `RELEASES`."""
    if "snapshot" in version:
        return (version.removesuffix("-snapshot") if version.startswith("0") else "1.0.0") + "-SNAPSHOT"
    release = releases.find_release(version)
    return release.version if release else version


RULES = ReportRules(
    name="dl4j",
    language="java",
    failure=compile_alternatives(
        r"org[./](?:nd4j|deeplearning4j|datavec)|nd4jcpu|nd4jcuda|libnd4j|op \[\w{1,60}\] execution failed"
    ),
    use=compile_alternatives(
        r"deeplearning4j|dl4j|nd4j|indarray|multilayernetwork|computationgraph|neuralnetconf|samediff"
    ),
    mention=compile_alternatives(
        r"datavec|rl4j|failed to execute op \w{1,60}\. attempted|totalbytes = |maxphysicalbytes",
        r"wordvectorserializer|layer\.builder\(|\"confs\"|libopenblas_nolapack",
    ),
    read_release=_read_release,
    version_command="mvn dependency:tree -Dincludes=org.nd4j",
    model_request=(
        "a `main` method that shows it on `Nd4j.rand(...)` data, or the network as "
        "`System.out.println(net.getLayerWiseConfigurations().toJson())` prints it "
        "(`getConfiguration()` for a ComputationGraph)"
    ),
    model_command="System.out.println({}.getLayerWiseConfigurations().toJson())",
    print_command="System.out.println(java.util.Arrays.asList({}))",
    shape_command="System.out.println(features.shapeInfoToString())",
    required_calls=(
        RequiredCall(
            "calls fit()",
            re.compile(r"(?:network|graph)\.fit\(\w{1,40}\.java|score at iteration"),
            re.compile(r"\.fit\(|Gradient"),
        ),
        RequiredCall(
            "calls output()",
            re.compile(r"(?:network|graph)\.output\(\w{1,40}\.java"),
            re.compile(r"\.(?:output|eval|doEval|predict|fit)"),
        ),
        build_model_use_call(
            r"Nd4j\.|SameDiff|Serializer|\.(?:fit|output|eval|predict|feedForward|rnnTimeStep)"
        ),
    ),
    read_op=read_op,
    runs_foreign_models=True,
    keywords=("nd4j", "dl4j", "deeplearning4j", "javacpp.max", "backend used", "attempted to execute"),
    computation=compile_alternatives(
        r"\bNd4j\.(?!get(?:Environment|MemoryManager|Backend|WorkspaceManager)|set[A-Z]|dataType)\w+\(",
        r"new (?:MultiLayerNetwork|ComputationGraph)\(|\b(?:SameDiff|WordVectorSerializer)\.\w+\(",
        r"\.(?:fit|output|initPretrained|restore\w+|importKeras\w+)\(",
    ),
    bundled_packages=(
        "org.nd4j",
        "org.deeplearning4j",
        "org.datavec",
        "org.bytedeco",
        "org.slf4j",
        "org.projectlombok",
    ),
    factory_classes=("Nd4j",),
    classes_requiring_init=("MultiLayerNetwork", "ComputationGraph"),
)
