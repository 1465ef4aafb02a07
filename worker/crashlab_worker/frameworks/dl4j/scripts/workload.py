"""Builds the workload of a DL4J script, with the modules that the script depends on."""

import re
from collections.abc import Callable, Sequence

from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j.releases import Dl4jRelease
from crashlab_worker.frameworks.dl4j.artifacts import get_module_artifact
from crashlab_worker.frameworks.dl4j.job_types import Dl4jJob
from crashlab_worker.frameworks.dl4j.scripts.conventions import select_conventions
from crashlab_worker.runtimes.jvm.jars import JarSet
from crashlab_worker.runtimes.jvm.jobs import JvmJob
from crashlab_worker.runtimes.jvm.launch import JvmWorkload
from crashlab_worker.runtimes.jvm.scripts.preparation import ScriptPreparer, select_artifacts
from crashlab_worker.runtimes.jvm.toolchain import JvmToolchain
from crashlab_worker.toolchains.maven import Artifact

# For each module, a pattern for the imported package or, without an import, for the class name.
_MODULE_PATTERNS = {
    "deeplearning4j-nlp": r"org\.deeplearning4j\.(?:models|text|bagofwords|iterator)\b|Word2Vec|WordVector"
    r"|ParagraphVectors|\w*Tokenizer|\w*SentenceIterator|Bert|Vocab|FastText",
    "deeplearning4j-modelimport": r"org\.deeplearning4j\.nn\.modelimport|Keras",
    "deeplearning4j-zoo": r"org\.deeplearning4j\.zoo|ZooModel|VGG1|ResNet50|AlexNet|LeNet|TinyYOLO|YOLO2|UNet|Darknet",
    "deeplearning4j-parallel-wrapper": r"org\.deeplearning4j\.parallelism|Parallel(?:Wrapper|Inference)",
    "datavec-data-image": r"org\.datavec\.image|\w*Image(?:Loader|RecordReader|Transform)",
    "datavec-local": r"org\.datavec\.local|LocalTransformExecutor",
    "datavec-api": r"org\.datavec\.api|\w*RecordReader$|FileSplit|TransformProcess",
}
# This module is large and depends on most of the others, so it is installed only if names remain unresolved.
_CORE_MODULE = "deeplearning4j-core"
_CORE_MODULE_PATTERN = (
    r"org\.deeplearning4j\.(?:datasets|plot|clustering|util|core)|\w*(?:Iterator|Fetcher|Tsne|ModelGuesser)$"
)
# Matches a fully qualified name outside an import declaration.
_QUALIFIED_NAME = re.compile(r"(?<!import )\borg\.(?:deeplearning4j|datavec)\.[\w.]+")
# Matches script code that may load a native library other than ND4J's.
_NATIVE_LIBRARY_USAGE = re.compile(r"Keras|Image|Hdf5|opencv|hdf5")


def build_script_workload(
    submission: Submission,
    release: Dl4jRelease,
    toolchain: JvmToolchain,
    base_job: JvmJob,
    install_modules: Callable[[Sequence[Artifact]], JarSet | None],
) -> JvmWorkload:
    """Return the script's workload. `install_modules` installs its argument together with the case's packages.

    Raises CouldNotRunError if the script has nothing to run, or if an installation fails.
    """
    preparer = ScriptPreparer(submission, toolchain, select_conventions(submission.script_text or ""))
    patterns = {get_module_artifact(name, release): pattern for name, pattern in _MODULE_PATTERNS.items()}
    modules = select_artifacts(
        preparer.find_unresolved_names() + _QUALIFIED_NAME.findall(preparer.program), patterns
    )
    extra_jars = install_modules(modules)
    if any(re.match(_CORE_MODULE_PATTERN, name) for name in preparer.find_unresolved_names(extra_jars)):
        extra_jars = install_modules([*modules, get_module_artifact(_CORE_MODULE, release)])
    may_load_natives = submission.case.packages or _NATIVE_LIBRARY_USAGE.search(submission.script_text or "")
    job: Dl4jJob = {**base_job, "allow_extra_natives": bool(extra_jars and may_load_natives)}
    return preparer.build_workload(job, extra_jars)
