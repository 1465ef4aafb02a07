import pytest
from packaging.version import Version

from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.jax.adapter import JaxAdapter
from crashlab_worker.frameworks.jax.releases import find_matching_jaxlib
from crashlab_worker.frameworks.jax.switches import list_switches
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.python_frameworks import JAX, assert_passed
from tests.worker.export.test_standalone import assert_program_runs

SCRIPT = "import jax, jax.numpy as jnp\nproduct = jnp.matmul(jnp.eye(2), jnp.eye(2))\n"


@pytest.fixture(scope="module")
def executor(host):
    with TrialExecutor(host, Progress()) as trial_executor:
        yield trial_executor


def list_case_switches(out_of_memory=False, **fields):
    return list(list_switches(validate_submission({**JAX, "script": SCRIPT, **fields}, {}), out_of_memory))


@pytest.mark.parametrize(
    ("jax", "expected_jaxlib"),
    [("0.5.1", "0.5.1"), ("0.5.2", "0.5.1"), ("0.4.17", None), ("0.4.20", None), ("0.6.0", None)],
)
def test_jaxlib_is_the_same_or_the_previous_patch_release(jax, expected_jaxlib):
    available_versions = set(map(Version, ["0.4.18", "0.5.1", "0.5.2rc1", "0.5.3"]))
    assert find_matching_jaxlib(Version(jax), available_versions) == (
        expected_jaxlib and Version(expected_jaxlib)
    )


def test_xla_flag_is_appended_to_existing_flags():
    case_flag = "--xla_backend_optimization_level=1"
    variants = [switch.fields for switch in list_case_switches(env={"XLA_FLAGS": case_flag})]
    flags = [fields["env"]["XLA_FLAGS"] for fields in variants if "env" in fields]
    assert f"{case_flag} --xla_disable_hlo_passes=algsimp" in flags
    assert all(text.count("optimization_level") == 1 for text in flags)


def test_options_set_by_script_have_no_switch():
    script = f"{SCRIPT}os.environ['XLA_FLAGS'] = ''\njax.config.update('jax_enable_x64', True)\n"
    assert [switch.change for switch in list_case_switches(script=script, settings={"threads": 1})] == [
        "jit off"
    ]


def test_out_of_memory_switches_exclude_wider_dtypes():
    changes = [switch.change for switch in list_case_switches(out_of_memory=True, device="cuda")]
    assert changes == ["jit off", "XLA_PYTHON_CLIENT_ALLOCATOR=platform"]


@pytest.mark.parametrize(
    "version",
    [
        JAX["version"],
        *(pytest.param(version, marks=pytest.mark.sweep) for version in ("0.4.18", "0.4.37", "0.10.2", None)),
    ],
)
def test_release_accepts_all_xla_flag_switches(run_case_trial, version):
    available_switches = [
        *list_case_switches(version=version),
        *list_case_switches(version=version, device="cuda"),
    ]
    flags = " ".join(
        switch.fields["env"]["XLA_FLAGS"] for switch in available_switches if "env" in switch.fields
    )
    assert "gpu" in flags
    assert_passed(run_case_trial({**JAX, "version": version}, script=SCRIPT, env={"XLA_FLAGS": flags}))


def test_cpu_rewrite_passes(executor):
    script = "import jax\nprint(jax.device_put(1.0, jax.devices('gpu')[0]) + 1)\n"
    fields = {**JAX, "device": "cuda", "build": "cuda13", "script": script, "env": {"JAX_PLATFORMS": "cuda"}}
    cpu_submission, changes = JaxAdapter().rewrite_for_cpu(validate_submission(fields, {}))
    assert len(changes) == 2
    assert_passed(executor.run_trial(cpu_submission, "warm"))


@pytest.mark.parametrize(
    ("fields", "probe", "expected_output"),
    [
        (
            {
                "op": {"name": "lax.reshape", "args": [[3, 2]]},
                "inputs": [{"shape": [2, 3], "dtype": "float64"}],
                "action": "train",
                "settings": {"jit": True},
            },
            "print(run_op(arrays)[1][0].dtype)",
            "float64",
        ),
        (
            {
                "op": {"name": "jnp.stack", "args": [[{"input": 1}, {"input": 0}]]},
                "inputs": [{"shape": [3], "dtype": "bfloat16"}] * 2,
            },
            "print(run_op(arrays).shape, arrays[0].dtype)",
            "(2, 3) bfloat16",
        ),
        ({"script": SCRIPT, "settings": {"jit": False}}, "print(jax.config.jax_disable_jit)", "True"),
    ],
)
def test_exported_program_matches_case(executor, fields, probe, expected_output):
    _, output = assert_program_runs(executor, validate_submission({**JAX, **fields}, {}), probe)
    assert expected_output in output
