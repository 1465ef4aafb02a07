"""Tests the JVM runtime in isolation, with Apache Commons CSV as a stub framework that has no plugin."""

import re
import shutil
from dataclasses import replace

import pytest

from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks import registry
from crashlab_worker.frameworks.jvm_adapter import JvmAdapter
from crashlab_worker.runtimes.jvm.framework import JvmFramework
from crashlab_worker.runtimes.jvm.installation import install_toolchain
from crashlab_worker.runtimes.jvm.jars import JarInstaller
from crashlab_worker.runtimes.jvm.jdk import install_jdk
from crashlab_worker.runtimes.jvm.jobs import build_base_job
from crashlab_worker.runtimes.jvm.launch import JvmEnvironment, build_launch_spec
from crashlab_worker.runtimes.jvm.scripts.conventions import ScriptConventions
from crashlab_worker.runtimes.jvm.scripts.preparation import ScriptPreparer
from crashlab_worker.toolchains.maven import Artifact
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.cases import PROJECT_ROOT
from tests.fixtures.outcomes import assert_outcome

ARTIFACT = Artifact("org.apache.commons", "commons-csv", "1.10.0")
FRAMEWORK = JvmFramework("Commons CSV", indexed_packages=r"org\.apache\.commons\.csv")
CONVENTIONS = ScriptConventions(package_prefixes=("org.apache.commons.csv.",))
PARSE = 'CSVParser parser = CSVParser.parse("a,b", CSVFormat.DEFAULT);'
JSON_PLUGIN = """package crashlab;
public final class JsonPlugin implements FrameworkPlugin {
    @Override
    public void prepareJob(Json job) {
        System.out.println(job.get("payload"));
    }
}
"""


def install_framework(installer, framework):
    jars = JarInstaller(installer, framework.indexed_packages).install_artifacts(
        "Commons CSV jars", [ARTIFACT]
    )
    return install_toolchain(installer, framework, install_jdk(installer, "11"), jars)


class CsvAdapter(JvmAdapter):
    """A stub adapter that implements only `build_launch_spec`."""

    rewrite_for_cpu = list_switches = list_versions = export_program = None

    def __init__(self, framework=FRAMEWORK, **job_fields):
        self.framework, self.job_fields = framework, job_fields

    def build_launch_spec(self, submission, limits, installer):
        toolchain = install_framework(installer, self.framework)
        base_job = {**build_base_job(submission.case, limits), **self.job_fields}
        workload = ScriptPreparer(submission, toolchain, CONVENTIONS).build_workload(base_job)
        return build_launch_spec(
            submission.case, limits, JvmEnvironment(toolchain, ARTIFACT.version), workload
        )


@pytest.fixture
def run_script(host, monkeypatch):
    """A function that runs one trial. A case must name a registered framework, so its adapter is substituted."""

    def run_script_trial(text, process_reuse="cold", adapter=None):
        submission = validate_submission({"framework": "dl4j", "script": "A.java"}, {"A.java": text.encode()})
        monkeypatch.setattr(registry, "DL4J_ADAPTERS", [adapter or CsvAdapter()])
        with TrialExecutor(host, Progress()) as executor:
            return executor.run_trial(submission, process_reuse)

    return run_script_trial


@pytest.fixture
def plugin_directory(tmp_path):
    (tmp_path / "first/crashlab").mkdir(parents=True)
    (tmp_path / "first/crashlab/JsonPlugin.java").write_text(JSON_PLUGIN)
    return tmp_path / "first"


@pytest.mark.parametrize("process_reuse", ["cold", "reused"])
def test_script_runs_with_only_the_runner_and_its_framework_on_the_class_path(run_script, process_reuse):
    trial = run_script(f'{PARSE}\nSystem.out.print(System.getProperty("java.class.path"));', process_reuse)
    assert_outcome(trial, "passed")
    assert re.findall(r"[^/]+\.jar", trial.execution.output) == ["runner.jar", "commons-csv-1.10.0.jar"]


def test_skipped_call_to_the_framework_is_could_not_run(run_script):
    assert_outcome(run_script(f"if (args.length > 0) {{\n{PARSE}\n}}"), "call at line 2")


def test_plugin_receives_the_parsed_job(run_script, plugin_directory):
    framework = replace(FRAMEWORK, source_directories=(plugin_directory,), plugin_class="crashlab.JsonPlugin")
    payload = {
        "text": 'é😀 "a"\\\t/',
        "numbers": [-1.5e-07, 2**62, float("-inf")],
        "other": [{}, [], None, True],
    }
    trial = run_script(PARSE, adapter=CsvAdapter(framework, payload=payload))
    assert trial.execution.output == (
        '{text=é😀 "a"\\\t/, numbers=[-1.5e-07, 4611686018427387904, -Infinity], other=[{}, [], null, true]}\n'
    )


def test_runner_is_rebuilt_only_if_a_source_changes(host, plugin_directory):
    def install_runner(source_directory):
        with host.open_installer(Progress()) as installer:
            framework = replace(FRAMEWORK, source_directories=(source_directory,))
            return install_framework(installer, framework).runner_directory

    same_directory = shutil.copytree(plugin_directory, plugin_directory.with_name("same"))
    changed_directory = shutil.copytree(plugin_directory, plugin_directory.with_name("changed"))
    (changed_directory / "crashlab/JsonPlugin.java").write_text(JSON_PLUGIN.replace("println", "print"))
    assert (
        install_runner(plugin_directory)
        == install_runner(same_directory)
        != install_runner(changed_directory)
    )


def test_runtime_sources_name_no_framework():
    runtime_directory = PROJECT_ROOT / "worker/crashlab_worker/runtimes/jvm"
    sources = [path for path in runtime_directory.rglob("*") if path.suffix in (".py", ".java", ".jinja")]
    framework_name = re.compile(r"dl4j|nd4j|deeplearning4j|datavec|javacpp|onnx", re.IGNORECASE)
    assert sources
    assert [path.name for path in sources if framework_name.search(path.read_text())] == []
