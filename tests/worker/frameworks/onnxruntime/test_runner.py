import pytest

from tests.fixtures.python_frameworks import OLD_ONNX_RUNTIME, ONNX_RUNTIME, assert_passed, assert_rejected


@pytest.fixture(scope="module")
def model_files(generate_files):
    return generate_files(
        ONNX_RUNTIME,
        """
        import onnx, onnx.parser
        graphs = {
            "divide": "g (int32[N, 3] a, int32[N, 3] b) => (int32[N, 3] c) { c = Div(a, b) }",
            "product": "g (float[N, K] a, float[L, M] b) => (float[N, M] c) { c = MatMul(a, b) }",
            "lookup": "g (int64[2] ids) => (float[2] c) <float[3] t = {1, 2, 3}> { c = Gather(t, ids) }",
            "unknown": "g (float[2] a) => (float[2] c) { c = NoSuchOp(a) }",
        }
        for name, graph in graphs.items():
            onnx.save(onnx.parser.parse_model('<ir_version: 6, opset_import: ["" : 11]>' + graph), name + ".onnx")
        """,
        *("divide.onnx", "product.onnx", "lookup.onnx", "unknown.onnx"),
    )


@pytest.fixture(
    scope="module", params=[ONNX_RUNTIME, {**OLD_ONNX_RUNTIME, "runtime": "3.6"}], ids=["new", "old"]
)
def run_model(request, run_case_trial, model_files):
    files = {**model_files, "invalid.onnx": b"not a model"}
    return lambda name, **fields: run_case_trial(request.param, files, model=f"{name}.onnx", **fields)


def test_declared_shapes_pass_with_all_settings(run_model):
    settings = {
        "threads": 1,
        "interop_threads": 2,
        "graph_optimisation": "off",
        "memory_arena": False,
        "parallel": True,
    }
    trial = run_model("lookup", steps=3, concurrency=2, settings=settings)
    assert_passed(trial)
    assert trial.runner_report.steps[-1].step == 3
    assert trial.runner_report.differences == ()


def test_input_range_bounds_generated_values(run_model):
    def run_division(low, high):
        return run_model(
            "divide", inputs=[[2, 3], {"shape": [3, 2], "permute": [1, 0], "range": [low, high]}]
        )

    assert_passed(run_division(1, 9))
    assert run_division(0, 0).signature.kind == "arithmetic_fault"


def test_kernel_error_is_a_crash(run_model):
    trial = run_model("product", inputs=[[2, 3], [4, 5]])
    assert trial.outcome_name == "crashed", trial.reason
    assert (trial.signature.kind, trial.signature.op) == ("native_op_error", "MatMul")


@pytest.mark.parametrize(
    ("name", "fields", "reason"),
    [
        ("invalid", {}, "model: "),
        ("unknown", {}, "model: "),
        ("product", {}, "inputs[0].shape: required, because the model"),
        ("lookup", {"inputs": [[2, 2]]}, "inputs[0].shape: the model takes 1 dimensions, but 2 were given"),
        ("lookup", {"inputs": [{"shape": [2], "dtype": "float"}]}, "inputs[0].dtype: the model takes int64"),
        ("lookup", {"inputs": [{"shape": [2], "range": [5, 9]}]}, "inputs: "),
    ],
)
def test_invalid_model_or_input_is_rejected(run_model, name, fields, reason):
    assert_rejected(run_model(name, **fields), reason)


def test_settings_apply_to_script_sessions(run_case_trial, model_files):
    script = """
        import onnxruntime
        options = onnxruntime.InferenceSession("lookup.onnx").get_session_options()
        print(options.intra_op_num_threads, options.graph_optimization_level.name)
        """
    trial = run_case_trial(
        ONNX_RUNTIME, model_files, script=script, settings={"threads": 3, "graph_optimization": "basic"}
    )
    assert trial.execution.output == "3 ORT_ENABLE_BASIC\n"


def test_session_fits_its_cores_unless_script_configures_it(run_case_trial, model_files):
    script = """
        import onnxruntime
        custom_options = onnxruntime.SessionOptions()
        custom_options.intra_op_num_threads = 3
        custom_options.add_session_config_entry("session.intra_op.allow_spinning", "1")
        for options in (None, custom_options):
            options = onnxruntime.InferenceSession("lookup.onnx", options).get_session_options()
            print(options.intra_op_num_threads, options.get_session_config_entry("session.intra_op.allow_spinning"))
        """
    trial = run_case_trial(ONNX_RUNTIME, model_files, script=script, limits={"cpus": 1})
    assert trial.execution.output == "1 0\n3 1\n"


def build_case_with_empty_weight(op, elem_type, size):
    graph = {
        "node": [{"op_type": op, "input": ["x", "w"], "output": ["y"]}],
        "input": [{"name": "x", "type": {"tensor_type": {"elem_type": elem_type}}}],
        "initializer": [{"name": "w", "data_type": elem_type, "dims": [size]}],
        "output": [{"name": "y"}],
    }
    return {"model": {"ir_version": 7, "opset_import": [{"version": 13}], "graph": graph}, "inputs": [[1]]}


def test_generated_integer_weight_is_nonzero(run_case_trial):
    assert_passed(run_case_trial(ONNX_RUNTIME, **build_case_with_empty_weight("Mod", 2, 1000)))


def test_out_of_memory_during_weight_generation_is_not_a_crash(run_submission):
    case = {
        **ONNX_RUNTIME,
        **build_case_with_empty_weight("Add", 1, 50_000_000),
        "limits": {"memory": "300MiB"},
    }
    assert run_submission(case).verdict == "could_not_run"
