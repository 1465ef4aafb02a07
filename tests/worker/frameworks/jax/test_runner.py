import pytest

from tests.fixtures.python_frameworks import JAX, assert_passed, assert_rejected

OTHER_RELEASES = [
    pytest.param({**JAX, "version": version}, id=version, marks=pytest.mark.sweep)
    for version in ("0.4.18", "0.4.37", "0.11.2")
]
# The temporaries of `multiply(vector)` take terabytes, and its dispatch returns before they are allocated.
FAILING_COMPUTATION = """
import jax, jax.numpy as jnp
multiply = jax.jit(lambda x: (x[:, None] * x[None, :]) @ (x[:, None] + x[None, :]) @ x)
vector = jnp.ones(1 << 20)
"""


@pytest.fixture(params=[pytest.param(JAX, id=JAX["version"]), *OTHER_RELEASES])
def run_case(request, run_case_trial):
    return lambda **fields: run_case_trial(request.param, **fields)


@pytest.mark.parametrize("process_reuse", ["warm", "cold"])
def test_error_in_a_discarded_result_is_a_crash(run_case, process_reuse):
    trial = run_case(script=f"{FAILING_COMPUTATION}multiply(vector)", process_reuse=process_reuse)
    assert trial.outcome_name == "crashed", trial.execution.output
    assert trial.signature.kind == "host_oom"
    assert trial.signature.requested_bytes >= 4 << 40


def test_handled_error_is_not_a_crash(run_case):
    fallback = """
try:
    result = multiply(vector)
    result.block_until_ready()
except RuntimeError:
    print(multiply(vector[:8]))
"""
    assert_passed(run_case(script=FAILING_COMPUTATION + fallback))


def test_donated_buffers_and_callbacks_pass(run_case):
    script = """
        import jax, jax.numpy as jnp
        def add_one(x):
            jax.debug.print("sum {}", x.sum())
            return x + 1
        first = jnp.ones(4)
        second = jax.jit(add_one, donate_argnums=0)(first)
        jax.pmap(jnp.sin)(second[None])
    """
    trial = run_case(script=script)
    assert_passed(trial)
    assert "sum 4.0" in trial.execution.output


def test_script_configures_the_backend_after_its_imports(run_case):
    script = """
        import os, jax
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=3"
        print("devices", jax.device_count(), jax.numpy.ones(2).sum())
    """
    assert "devices 3 2.0" in run_case(script=script).execution.output


def test_settings_apply_to_a_script(run_case):
    script = """
        import jax
        jax.jit(lambda x: print("argument", x + 1, x.dtype))(jax.numpy.ones(()))
    """
    trial = run_case(script=script, settings={"x64": True, "jit": "off", "threads": 1})
    assert_passed(trial)
    assert "argument 2.0 float64" in trial.execution.output


def test_op_trains_under_jit_with_static_arguments(run_case):
    op = {"name": "lax.reshape", "args": [[3, 2]]}
    inputs = [{"shape": [2, 3], "dtype": "float64"}]
    trial = run_case(op=op, inputs=inputs, action="train", steps=2, settings={"jit": True})
    assert_passed(trial)
    assert (trial.runner_report.steps[-1].step, trial.runner_report.differences) == (2, ())


def test_op_waits_for_its_result(run_case):
    trial = run_case(op="jnp.outer", inputs=[[1 << 20], [1 << 20]])
    assert (trial.signature.kind, trial.signature.requested_bytes) == ("host_oom", 4 << 40)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"op": "jnp.sinn"}, "op.name: this release has no 'sinn'"),
        ({"op": {"name": "jnp.sum", "kwargs": {"colour": 1}}, "inputs": [[2]]}, "op: "),
        ({"op": "jnp.argmax", "inputs": [[2]], "action": "train"}, "action: no output has a gradient"),
        ({"op": "jnp.sin", "inputs": [[2]], "env": {"XLA_FLAGS": "--xla_no_flag"}}, "This release of XLA"),
        ({"script": "import jax\njax.devices('gpu')"}, "The case requires a device"),
    ],
)
def test_invalid_case_could_not_run(run_case, fields, reason):
    assert_rejected(run_case(**fields), reason)


@pytest.mark.sweep
def test_pinned_jaxlib_and_an_imported_library_are_installed(run_case_trial):
    script = "import jax, jaxlib, optax\nprint(jax.__version__, jaxlib.__version__, optax.l2_loss(jax.numpy.ones(())))"
    trial = run_case_trial({**JAX, "version": "0.4.19"}, script=script, packages=["jaxlib==0.4.18"])
    assert "0.4.19 0.4.18 0.5" in trial.execution.output
    assert (trial.launch_spec.version, trial.launch_spec.differences) == ("0.4.19", ())
