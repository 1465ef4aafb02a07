"""Tests the exact minimum and the oracle call count of the reduction search, with a function as the oracle."""

import json
import random
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashlab.validation.submissions import validate_submission
from crashlab_worker.reduction.search import ReductionSearch, backtrack_exponentially
from tests.fixtures.cases import build_dl4j_case
from tests.fixtures.reduction import create_reducible


def reduce_case(case, is_crashing, files=None, **options):
    """Return (the smallest crashing submission, the number of distinct candidates tried)."""
    results = {}

    def query_oracle(candidate):
        key = json.dumps([candidate.case.to_dict(), candidate.script_text])
        if key not in results:
            results[key] = bool(is_crashing(candidate))
        return results[key]

    search = ReductionSearch(validate_submission(case, files), create_reducible, query_oracle, **options)
    search.run()
    return search.best.submission, len(results)


def get_input_shapes(submission):
    return [tensor.shape for tensor in submission.case.inputs]


def build_torch_case(*layers, shape, **fields):
    return {"model": [{"layer": name, "args": args} for name, *args in layers], "inputs": [shape], **fields}


def build_script_case(code, **fields):
    return {"framework": "onnxruntime", "script": textwrap.dedent(code), **fields}


def get_dl4j_layers(submission):
    config = submission.config
    confs = config.get("confs") or [
        vertex["layerConf"] for vertex in config["vertices"].values() if "layerConf" in vertex
    ]
    return {conf["layer"]["@class"].rpartition(".")[2]: conf["layer"] for conf in confs}


def test_hundred_layers_reduce_to_crashing_layer_with_minimal_input():
    block = [("Conv2d", 32, 32, 3, 1, 1), ("BatchNorm2d", 32), ("ReLU",)]
    layers = [("Conv2d", 3, 32, 3), *block * 20, ("Conv2d", 32, 32, 5, 1, 0, 3), *block * 12, ("Flatten",)]

    def is_crashing(case):
        convolutions = (layer["args"] for layer in case.config if layer["layer"] == "Conv2d")
        return any(len(args) > 5 and args[2] >= 2 and args[5] >= 3 for args in convolutions)

    best_submission, call_count = reduce_case(
        build_torch_case(*layers, shape=[16, 3, 224, 224], action="train", steps=500), is_crashing
    )
    assert best_submission.config == [{"layer": "Conv2d", "args": [1, 1, 2, 1, 0, 3]}]
    assert (get_input_shapes(best_submission), best_submission.case.action, best_submission.case.steps) == (
        [[1, 1, 4, 4]],
        "infer",
        1,
    )
    assert call_count <= 45


@pytest.mark.parametrize("seed", range(4))
def test_prediction_lists_next_candidates_and_changes_nothing(seed):
    generator = random.Random(seed)
    layers = [("Conv2d", 3, 8, 3), *[("Conv2d", 8, 8, 3, 1, 1), ("ReLU",)] * 3]
    start = validate_submission(build_torch_case(*layers, shape=[4, 3, 16, 16], steps=5))
    answers = [generator.random() < 0.3 for _ in range(1000)]

    def list_tested_candidates(predictions):
        def is_crashing(candidate):
            if predictions is not None:
                predictions.append(search.predict_candidates(2))
            candidates.append(candidate)
            return answers[len(candidates) - 1]

        candidates, search = [], ReductionSearch(start, create_reducible, is_crashing)
        search.run()
        return candidates

    candidates = list_tested_candidates(predictions := [])
    assert candidates == list_tested_candidates(None)
    for index, prediction in enumerate(predictions):
        if not any(answers[index : index + 2]):
            assert prediction == candidates[index + 1 : index + 3]


def test_layer_is_adapted_when_preceding_layer_is_removed():
    layers = [("Conv1d", 3, 8, 3), ("MaxPool1d", 2), ("Conv1d", 8, 6, 3), ("Flatten",), ("Linear", 78, 10)]

    def is_crashing(case):
        return {"MaxPool1d", "Linear"} <= {layer["layer"] for layer in case.config} and get_input_shapes(
            case
        )[0][2] >= 10

    best_submission, call_count = reduce_case(build_torch_case(*layers, shape=[4, 3, 32]), is_crashing)
    assert best_submission.config == [
        {"layer": "MaxPool1d", "args": [1]},
        {"layer": "Linear", "args": [10, 1]},
    ]
    assert get_input_shapes(best_submission) == [[1, 1, 10]]
    assert call_count <= 40


def test_layer_with_original_shape_mismatch_is_not_repaired():
    layers = [("ReLU",), ("Linear", 7, 9), ("Tanh",)]
    best_submission, _ = reduce_case(
        build_torch_case(*layers, shape=[4, 3]),
        lambda case: {"layer": "Linear", "args": [7, 9]} in case.config,
    )
    assert best_submission.config == [{"layer": "Linear", "args": [7, 9]}]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(1, 9), st.integers(1, 4), st.booleans()), min_size=1, max_size=5),
    st.randoms(),
)
def test_every_candidate_is_valid_convolution_stack(blocks, generator):
    layers, width = [], 3
    for out_channels, kernel, has_normalization in blocks:
        layers += [
            ("Conv1d", width, out_channels, kernel),
            *[("BatchNorm1d", out_channels)] * has_normalization,
        ]
        width = out_channels

    def is_crashing(case):
        _, channels, length = get_input_shapes(case)[0]
        for layer in case.config:
            assert layer["args"][0] == channels
            if layer["layer"] == "Conv1d":
                channels, length = layer["args"][1], length - layer["args"][2] + 1
        assert length >= 1
        return generator.random() < 0.4

    reduce_case(build_torch_case(*layers, shape=[2, 3, 40]), is_crashing)


def test_oom_case_keeps_sizes_and_pooling_layers():
    layers = [("ReLU",), ("MaxPool2d", 8), ("Tanh",), ("Conv2d", 3, 512, 1), ("Dropout",)]

    def is_crashing(case):
        return {"ReLU", "Conv2d"} <= {layer["layer"] for layer in case.config} and get_input_shapes(case)[0][
            0
        ] > 1

    best_submission, _ = reduce_case(
        build_torch_case(*layers, shape=[8, 3, 512, 512]), is_crashing, out_of_memory=True
    )
    assert best_submission.config == build_torch_case(*layers[:2], layers[3], shape=[])["model"]
    assert get_input_shapes(best_submission) == [[8, 3, 512, 512]]


def test_hugging_face_hidden_size_stays_multiple_of_head_count():
    config = {
        "model_type": "llama",
        "num_hidden_layers": 32,
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 32000,
        "eos_token_id": 31999,
        "max_position_embeddings": 4096,
    }

    def is_crashing(case):
        heads, key_value_heads = case.config["num_attention_heads"], case.config["num_key_value_heads"]
        assert case.config["hidden_size"] % heads == heads % key_value_heads == 0
        assert case.config["eos_token_id"] < case.config["vocab_size"]
        assert get_input_shapes(case)[0][1] <= case.config["max_position_embeddings"]
        return (
            heads > key_value_heads
            and case.config["hidden_size"] // heads >= 6
            and get_input_shapes(case)[0][1] >= 5
        )

    best_submission, call_count = reduce_case({"model": config, "inputs": [[4, 2048]]}, is_crashing)
    assert best_submission.config == {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "hidden_size": 12,
        "intermediate_size": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "vocab_size": 1,
        "eos_token_id": 0,
        "max_position_embeddings": 5,
    }
    assert get_input_shapes(best_submission) == [[1, 5]]
    assert call_count <= 50


def test_dl4j_output_layer_is_replaced_by_loss_layer_for_training():
    def is_crashing(case):
        return (
            case.case.action == "train"
            and "BatchNormalization" in get_dl4j_layers(case)
            and get_input_shapes(case)[0][0] > 1
        )

    best_submission, call_count = reduce_case(
        build_dl4j_case("images-nchw", [16, 3, 8, 8], action="train"), is_crashing
    )
    layers = get_dl4j_layers(best_submission)
    assert [*layers] == ["BatchNormalization", "CnnLossLayer"]
    assert (layers["BatchNormalization"]["nin"], get_input_shapes(best_submission)) == (1, [[2, 1, 1, 1]])
    assert call_count <= 20


def test_dl4j_graph_drops_irrelevant_branch_and_input():
    best_submission, call_count = reduce_case(
        build_dl4j_case("two-outputs", [4, 6], [4, 5]), lambda case: "last" in case.config["vertices"]
    )
    assert (best_submission.config["networkInputs"], best_submission.config["networkOutputs"]) == (
        ["embedded"],
        ["last"],
    )
    lstm = get_dl4j_layers(best_submission)["LastTimeStep"]["underlying"]
    assert (lstm["nin"], lstm["nout"], get_input_shapes(best_submission)) == (1, 1, [[1, 1, 1]])
    assert call_count <= 10


def test_keras_add_layer_keeps_equal_input_shapes():
    def build_layer(kind, name, *sources, **config):
        inbound_nodes = [[[source, 0, 0, {}] for source in sources]] if sources else []
        return {
            "class_name": kind,
            "name": name,
            "config": {"name": name, **config},
            "inbound_nodes": inbound_nodes,
        }

    layers = [
        build_layer("InputLayer", "in", batch_input_shape=[None, 20]),
        build_layer("Dense", "first", "in", units=64),
        build_layer("Dense", "second", "first", units=64),
        build_layer("Add", "sum", "first", "second"),
        build_layer("Dense", "head", "sum", units=10),
    ]
    model_config = {
        "name": "m",
        "layers": layers,
        "input_layers": [["in", 0, 0]],
        "output_layers": [["head", 0, 0]],
    }

    def is_crashing(case):
        layer_configs = {layer["name"]: layer["config"] for layer in case.config["config"]["layers"]}
        return "sum" in layer_configs and layer_configs.get("second", {}).get("units", 0) >= 3

    best_submission, call_count = reduce_case(
        {"framework": "tensorflow", "model": {"class_name": "Functional", "config": model_config}},
        is_crashing,
    )
    entry, second_layer, total = best_submission.config["config"]["layers"]
    assert (
        entry["config"]["batch_input_shape"],
        second_layer["config"]["units"],
        get_input_shapes(best_submission),
    ) == (
        [None, 3],
        3,
        [[1, 3]],
    )
    assert total["inbound_nodes"] == layers[3]["inbound_nodes"]
    assert best_submission.config["config"]["output_layers"] == [["sum", 0, 0]]
    assert call_count <= 15


def test_equal_sizes_are_reduced_together_for_op_without_error_message():
    case = {"op": "torch.matmul", "inputs": [[9, 40], [40, 7]]}

    def is_crashing(candidate):
        (rows, inner_size), (other_inner_size, _) = get_input_shapes(candidate)
        # Mismatched inner sizes also crash, but with a different cause.
        return inner_size != other_inner_size or (inner_size >= 13 and rows >= 2)

    best_submission, call_count = reduce_case(case, is_crashing, has_message=False)
    assert get_input_shapes(best_submission) == [[2, 13], [13, 1]]
    assert call_count <= 22


def test_python_script_keeps_statements_required_by_crash():
    code = """\
        import os
        import json  # for the log

        def log(text):
            print(json.dumps(text))

        size = 3
        for step in range(size):
            log(step)
            with open(os.devnull) as file:
                unused = 1; doubled = size * 2
                boom(doubled)
        log("done")
        """
    best_submission, call_count = reduce_case(
        build_script_case(code), lambda case: "boom(doubled)" in case.script_text
    )
    assert best_submission.script_text.split("\n") == ["size = 1", "doubled = size * 1", "boom(doubled)", ""]
    assert call_count <= 25


@pytest.mark.parametrize(
    ("framework", "template"),
    [
        (
            "pytorch",
            "rows = {}\ntorch.manual_seed(42)\nboom(torch.ones((rows, {})), torch.tensor([7]), 1 << 40)\n",
        ),
        (
            "dl4j",
            "long rows = {}L;\nsetSeed(42);\nboom(Nd4j.ones(new long[] {{rows, {}}}), data[7], 1L << 40);\n",
        ),
    ],
)
def test_script_sizes_are_lowered_but_not_seeds_data_or_extreme_values(framework, template):
    def is_crashing(case):
        numbers = re.findall(r"\d+(?=L?;?\n|\)\), t|}\))", case.script_text)
        return case.script_text.count("\n") == 3 and int(numbers[0]) >= 5 and int(numbers[1]) >= 17

    case = build_script_case(template.format(640, 100), framework=framework)
    best_submission, call_count = reduce_case(case, is_crashing)
    assert best_submission.script_text == template.format(5, 17)
    assert call_count <= 35


def test_oom_script_keeps_statements_that_free_memory():
    code = "print(1)\nfor step in range(9):\n    data = grow()\n    print(2)\n    del data\n"
    best_submission, _ = reduce_case(
        build_script_case(code), lambda case: "grow" in case.script_text, out_of_memory=True
    )
    assert best_submission.script_text == "for step in range(9):\n    data = grow()\n    del data\n"


def test_java_class_drops_unused_members_and_loop():
    code = """\
        public class Repro {
            static int unused = 1;
            static void greet() { System.out.println("hello"); }
            public static void main(String[] args) {
                greet();
                INDArray ones = Nd4j.ones(3);
                for (int step = 0; step < 9; step++) {
                    System.out.println(step);
                    ones.boom();
                }
            }
        }
        """
    best_submission, call_count = reduce_case(
        build_script_case(code, framework="dl4j"), lambda case: "ones.boom()" in case.script_text
    )
    assert [line.strip() for line in best_submission.script_text.splitlines()] == [
        *("public class Repro {", "public static void main(String[] args) {"),
        *("INDArray ones = Nd4j.ones(1);", "ones.boom();", "}", "}"),
    ]
    assert call_count <= 20


@settings(max_examples=30)
@given(st.randoms(), st.sampled_from([None, "text", -1, [], {}]))
def test_config_with_wrongly_typed_field_is_still_reduced(generator, invalid_value):
    case = build_dl4j_case(
        generator.choice(["images-nchw", "volumes", "lstm", "dense-0.9.1"]), [2, 3, 8, 8], action="train"
    )
    parent = generator.choice(case["model"]["confs"])
    parent = generator.choice([parent, parent["layer"], parent["layer"]])
    parent[generator.choice(sorted(parent))] = invalid_value
    best_submission, _ = reduce_case(case, lambda _: True)
    assert (best_submission.case.action, get_input_shapes(best_submission)[0][0]) == ("infer", 1)


def test_load_only_model_drops_layers_without_inputs():
    case = {
        **build_torch_case(("ReLU",), ("Linear", 3, 900), ("Tanh",), shape=[]),
        "inputs": [],
        "action": "load",
    }
    best_submission, _ = reduce_case(
        case, lambda candidate: any(layer["args"][1:] >= [70] for layer in candidate.config)
    )
    assert (best_submission.config, best_submission.case.inputs) == (
        [{"layer": "Linear", "args": [3, 70]}],
        [],
    )


def test_large_config_values_need_few_oracle_calls():
    deep_case = {"model": {"model_type": "gpt2", "n_layer": 10**15}, "inputs": [[1, 1]]}
    best_submission, call_count = reduce_case(deep_case, lambda case: case.config["n_layer"] >= 3)
    assert (best_submission.config["n_layer"], call_count <= 52) == (3, True)
    wide_case = {
        "model": [{"layer": "Upsample", "kwargs": {"scale_factor": "text"}}],
        "inputs": [[1, 1, 10**15]],
    }
    assert get_input_shapes(reduce_case(wide_case, lambda _: True)[0]) == [[1, 1, 1]]


def test_large_irreducible_size_needs_few_oracle_calls():
    best_submission, call_count = reduce_case(
        build_torch_case(("PixelShuffle", 2**32), shape=[2, 4, 8, 8]),
        lambda case: case.config[0]["args"] == [2**32],
    )
    assert get_input_shapes(best_submission) == [[1, 1, 1, 1]]
    assert call_count <= 14


def test_exponential_backtracking_ends_at_first_item():
    assert [backtrack_exponentially(range(count)) for count in (0, 1, 3, 11)] == [
        [],
        [0],
        [2, 1, 0],
        [10, 9, 7, 3, 0],
    ]
