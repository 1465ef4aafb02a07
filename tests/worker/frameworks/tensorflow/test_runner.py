import json

import pytest

from tests.fixtures.python_frameworks import TENSORFLOW, assert_passed, assert_rejected


def build_keras_2_config(*layers):
    layer_configs = [
        {"class_name": class_name, "config": {"dtype": "float32", "trainable": True, **config}}
        for class_name, config in layers
    ]
    return {
        "class_name": "Sequential",
        "config": {"name": "net", "layers": layer_configs},
        "keras_version": "2.4.0",
    }


CONVOLUTION = build_keras_2_config(
    (
        "Conv2D",
        {"name": "edges", "filters": 4, "kernel_size": [3, 3], "batch_input_shape": [None, None, None, 3]},
    ),
    ("GlobalAveragePooling2D", {"name": "pool"}),
    ("Dense", {"name": "scores", "units": 2}),
)


@pytest.fixture(scope="module")
def model_files(generate_files):
    return generate_files(
        TENSORFLOW,
        """
        import tensorflow as tf
        keras, layers = tf.keras, tf.keras.layers
        tokens, features = keras.Input((6,)), keras.Input((3,))
        joined = layers.Concatenate()([layers.Flatten()(layers.Embedding(9, 2)(tokens)), features])
        model = keras.Model([tokens, features], [layers.Dense(2)(joined), layers.Dense(1)(joined)])
        model.compile("adam", "mse")
        model.save("model.keras")
        model.save("model.h5")
        open("model.json", "w").write(model.to_json())
        unbuilt = keras.Sequential([layers.Embedding(9, 2), layers.LSTM(2)])
        open("unbuilt.json", "w").write(unbuilt.to_json())
        inputs = {"a": keras.Input((2,), name="a"), "b": keras.Input((2,), name="b")}
        outputs = {"sum": layers.Dense(1)(inputs["a"] + inputs["b"])}
        open("named.json", "w").write(keras.Model(inputs, outputs).to_json())
        """,
        *("model.keras", "model.h5", "model.json", "unbuilt.json", "named.json"),
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "model.keras", "action": "train", "steps": 2},
        {"model": "model.keras", "settings": {"mixed_precision": "bf16"}},
        {"model": "model.h5", "action": "train", "inputs": [[4, 6], [4, 3]]},
        {"model": "model.json", "action": "train", "concurrency": 2, "settings": {"optimizer": "rmsprop"}},
        {"model": "model.json", "settings": {"xla": True}},
        {"model": "named.json", "action": "train", "settings": {"eager": True, "graph_optimization": False}},
        {"model": "unbuilt.json", "action": "train", "inputs": [[2, 5]]},
    ],
)
def test_models_pass(run_case_trial, model_files, fields):
    assert_passed(run_case_trial(TENSORFLOW, model_files, **fields))


def test_truncated_file_and_missing_shape_are_rejected(run_case_trial, model_files):
    assert_rejected(
        run_case_trial(TENSORFLOW, {"truncated.h5": model_files["model.h5"][:900]}, model="truncated.h5"),
        "model: ",
    )
    assert_rejected(
        run_case_trial(TENSORFLOW, model_files, model="unbuilt.json"),
        "inputs: required, because the model",
    )


def test_ops_pass_or_fail_with_expected_outcome(run_case_trial):
    pooling_op = {"name": "tf.nn.max_pool2d", "kwargs": {"ksize": 2, "strides": 2, "padding": "VALID"}}
    assert_passed(
        run_case_trial(
            TENSORFLOW, op=pooling_op, inputs=[[1, 4, 4, 1]], action="train", settings={"xla": True}
        )
    )
    assert_passed(
        run_case_trial(
            TENSORFLOW, op={"name": "tf.cast", "args": ["tf.int32"]}, inputs=[{"shape": [2], "dtype": "bf16"}]
        )
    )
    assert_rejected(run_case_trial(TENSORFLOW, op="tf.nn.max_pool2d", inputs=[[1, 4, 4, 1]]), "op: ")
    assert (
        run_case_trial(TENSORFLOW, op="tf.matmul", inputs=[[2, 3], [4, 5]]).signature.kind
        == "native_op_error"
    )


def test_keras_2_config_trains(run_case_trial):
    assert_passed(
        run_case_trial(
            TENSORFLOW, model=CONVOLUTION, inputs=[[2, 8, 8, 3]], action="train", settings={"autocast": True}
        )
    )


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"inputs": [[2, 8, 8]]}, "inputs[0].shape: the model takes 4 dimensions, but 3 were given"),
        ({"inputs": [[2, 8, 8, 1]]}, "inputs[0].shape: the model takes [any, any, any, 3], but [2, 8, 8, 1]"),
        ({"inputs": [[2, 1, 1, 3]]}, "inputs: "),
        ({"inputs": [[2, 8, 8, 3], [1]]}, "inputs: the model takes 1, but the case gives 2"),
        ({}, "inputs[0].shape: required, because the model"),
        ({"model": build_keras_2_config(("Unknown", {}))}, "model: "),
    ],
)
def test_invalid_model_or_input_is_rejected(run_case_trial, fields, reason):
    assert_rejected(run_case_trial(TENSORFLOW, **{"model": CONVOLUTION, **fields}), reason)


def test_weight_allocation_failure_names_the_layer(run_case_trial):
    model = build_keras_2_config(
        ("Dense", {"name": "wide", "units": 2**24, "batch_input_shape": [None, 2**20]})
    )
    trial = run_case_trial(TENSORFLOW, {"model.json": json.dumps(model).encode()}, model="model.json")
    assert (trial.signature.kind, trial.evidence.location) == ("host_oom", "wide (Dense)")


def test_settings_apply_to_script(run_case_trial):
    script = """
        import os, tensorflow as tf
        print(tf.config.threading.get_intra_op_parallelism_threads(), os.getenv("TF_ENABLE_ONEDNN_OPTS"))
        """
    trial = run_case_trial(TENSORFLOW, script=script, settings={"threads": 3, "onednn": False})
    assert trial.execution.output.endswith("3 0\n")
