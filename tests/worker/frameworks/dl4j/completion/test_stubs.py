"""Tests the shapes that DL4J's stubs get, and their repair, without running them."""

import pytest

from tests.fixtures.java_completion import PASSED, build_validation_failure, complete_code, get_script


def build_network(layers, statement="net.fit(x, y);"):
    return (
        "int width = 6;\nMultiLayerNetwork net = new MultiLayerNetwork(new NeuralNetConfiguration.Builder().list()"
        f"{layers}.build());\n{statement}\n"
    )


OUTPUT = ".layer(new OutputLayer.Builder().nOut(3).build())"
DENSE = f".layer(new DenseLayer.Builder().nIn(2 * width).nOut(5).build()){OUTPUT}"


@pytest.mark.parametrize(
    ("layers", "features", "labels"),
    [
        (DENSE, "createArray(4, 12)", "4, 3"),
        (f"{OUTPUT}.setInputType(InputType.convolutional(9, width, 3))", "createArray(4, 3, 9, 6)", "4, 3"),
        (f"{OUTPUT}.setInputType(InputType.convolutionalFlat(5, 5, 2))", "createArray(4, 50)", "4, 3"),
        (f".layer(new EmbeddingLayer.Builder().nIn(70).build()){OUTPUT}", "createIndices(70, 4, 1)", "4, 3"),
        (
            ".layer(new LSTM.Builder().nIn(7).build()).layer(new RnnOutputLayer.Builder().nOut(2).build())",
            "createArray(4, 7, 32)",
            "4, 2, 32",
        ),
    ],
)
def test_data_shapes_match_the_configuration(layers, features, labels):
    script = get_script(complete_code(build_network(layers))[1])
    assert f"INDArray x = StubData.{features};" in script
    assert f"INDArray y = StubData.createLabels({labels});" in script


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("INDArray w = Nd4j.ones(9, 2);\nx.mmul(w);", "x = StubData.createArray(4, 9)"),
        ("Nd4j.create(400, 20).distance2(x);", "x = StubData.createArray(400, 20)"),
        ("x.dup().subi(Nd4j.zeros(6, 3).add(1));", "x = StubData.createArray(6, 3)"),
        ("Nd4j.zeros(3, 5).addRowVector(x);", "x = StubData.createArray(1, 5)"),
        ("model.output(Nd4j.ones(9));", "StubNetworks.createNetwork(4, 9)"),
        ("model.fit(Nd4j.ones(2, 3, 8, 8), Nd4j.ones(2, 7));", "StubNetworks.createNetwork(7, 3, 8, 8)"),
    ],
)
def test_stub_shape_is_compatible_with_the_reporters_array(code, expected):
    assert expected in get_script(complete_code(code)[1])


def test_stated_shape_and_dtype_are_used_and_never_repaired():
    completer, candidate = complete_code("x.mmul(x);", "`x` has shape [2, 5] and dtype float64.")
    assert 'StubData.castArray(StubData.createArray(2, 5), "DOUBLE")' in get_script(candidate)
    failure = build_validation_failure("Cannot execute matrix multiplication: [2, 5]x[2, 5]")
    assert completer.find_faulty_stub(candidate, failure) is None
    assert list(completer.list_repairs(candidate, failure)) == []


@pytest.mark.parametrize(
    ("code", "message", "stub_name", "expected"),
    [
        (
            build_network(DENSE),
            "Input size (12 columns; shape = [4, 12]) is invalid: does not match layer input size "
            "(layer # inputs = 9) (layer name: layer0, layer index: 0)",
            "x",
            "x = StubData.createArray(4, 9)",
        ),
        (
            build_network(DENSE),
            "Labels and preOutput must have equal shapes: got shapes [4, 3] vs [4, 8]",
            "y",
            "y = StubData.createLabels(4, 8)",
        ),
        (
            "model.output(Nd4j.ones(2, 5).transpose());",
            "Input size (2 columns; shape = [5, 2]) is invalid: does not match layer input size (layer # inputs = 4)",
            "model",
            "StubNetworks.createNetwork(4, 2)",
        ),
        ("x.sum();", "Expected rank 3 input, got shape [4, 4]", "x", "x = StubData.createArray(4, 4, 4)"),
        ("x.sum();", "Op.X and Op.Y must have the same data type, but got FLOAT vs DOUBLE", "x", '"DOUBLE"'),
    ],
)
def test_error_caused_by_stub_is_repaired_and_is_no_match(code, message, stub_name, expected):
    completer, candidate = complete_code(code)
    failure = build_validation_failure(message)
    assert completer.find_faulty_stub(candidate, failure).name == stub_name
    assert expected in get_script(next(iter(completer.list_repairs(candidate, failure))))


def test_inner_layer_error_is_not_attributed_to_a_stub():
    completer, candidate = complete_code(build_network(DENSE))
    failure = build_validation_failure(
        "Input size (12 columns; shape = [4, 12]) is invalid: does not match layer input size (layer # inputs = 9) "
        "(layer name: layer1, layer index: 1)"
    )
    assert completer.find_faulty_stub(candidate, failure) is None


def test_network_is_run_only_after_the_unchanged_draft_passed():
    completer, candidate = complete_code(build_network(DENSE, ""))
    (repaired,) = completer.list_repairs(candidate, PASSED)
    assert candidate.stubs == ()
    assert "StubNetworks.runTraining(net, StubData.createArray(4, 12)); // added call" in get_script(repaired)


def test_zoo_weights_become_random():
    script = get_script(complete_code("Model vgg = zoo.initPretrained(PretrainedType.IMAGENET);")[1])
    assert "zoo.init();" in script


def test_scaled_data_exceeds_the_configured_workspace():
    code = "WorkspaceConfiguration.builder().initialSize(100 * 1000 * 1000).build();\nmodel.fit(iterator);\n"
    completer, candidate = complete_code(code)
    (scaled,) = completer.list_scaled(candidate, PASSED)
    assert "createLargeIterator(4, StubData.createLabels(3662, 4), 3662, 2048)" in get_script(scaled)


def test_keras_model_is_replaced_unless_its_import_fails():
    code = 'KerasModelImport.importKerasSequentialModelAndWeights("a.h5").output(Nd4j.ones(1, 9));'
    stack = "java.lang.Error: x\n\tat org.deeplearning4j.nn.modelimport.keras.KerasModel.read(KerasModel.java:1)\n"
    assert "StubNetworks.createNetwork(4, 9).output" in get_script(complete_code(code)[1])
    assert get_script(complete_code(code, stack)[1]) == code


def test_stubs_without_data_are_edits():
    code = "void testSum(Nd4jBackend backend) { printHeader(); Nd4j.ones(1); }\n"
    assert {stub.kind for stub in complete_code(code)[1].stubs} == {"edit"}


def test_only_operands_of_a_graph_become_its_variables():
    code = 'SDVariable total = sd.sum(sd.var("w", Nd4j.rand(rows, depth)).sub(guess), axis);\n'
    script = get_script(complete_code(code)[1])
    assert all(text in script for text in ("int rows =", "int depth =", "int axis =", "SDVariable guess ="))
    assert script.index("SameDiff sd =") < script.index("SDVariable guess =")


GRAPH = """ComputationGraph graph = new ComputationGraph(builder.addInputs("user", "item")
    .addLayer("items", new DenseLayer.Builder().nIn(12).nOut(5).build(), "item")
    .addLayer("users", new LSTM.Builder().nIn(7).nOut(5).build(), "user")
    .addLayer("rating", new OutputLayer.Builder().nOut(3).build(), "items")
    .addLayer("price", new OutputLayer.Builder().nOut(1).build(), "items")
    .setOutputs("price", "rating").build());
graph.fit(trainIterator);
"""


def test_graph_with_several_inputs_gets_an_array_for_each_input_and_output():
    script = get_script(complete_code(GRAPH)[1])
    assert "MultiDataSetIterator trainIterator = StubData.createMultiIterator(" in script
    assert "{StubData.createArray(4, 7, 32), StubData.createArray(4, 12)}" in script
    assert "StubData.createLabels(4, 1), StubData.createLabels(4, 3))" in script


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("new LSTM.Builder().nIn(7).nOut(2).build();\n", "createNetworkWithLayer(builtLayer, 7, 32)"),
        ("Layer first = new DenseLayer.Builder().build();\n", "createNetworkWithLayer(first, 4)"),
        (
            "list.layer(new DenseLayer.Builder().nOut(2).build());\n",
            "list.setInputType(StubNetworks.getInputType(4))",
        ),
    ],
)
def test_layer_fragment_is_run_in_a_network(code, expected):
    assert expected in get_script(complete_code(code, missing_calls=("runs the model",))[1])


def test_word_vectors_have_the_stated_size_and_the_words_that_the_code_looks_up():
    code = 'WordVectorSerializer.loadStaticModel(new File("a.txt")).similarity("day", "night");'
    script = get_script(complete_code(code, "The vectors have 50 dimensions.", missing_files=("a.txt",))[1])
    assert 'createWordVectors("a.txt", 50, false, "day", "night")' in script


def test_stub_network_gets_the_stated_number_of_parameters():
    completer, candidate = complete_code(
        "new MultiLayerNetwork(conf).init(params, false);",
        "`params` has shape [23], and 15 are the first layer's.",
    )
    failure = build_validation_failure("Invalid parameters: expected length 76, got length 23")
    script = get_script(next(iter(completer.list_repairs(candidate, failure))))
    assert "createConfiguration(2, 4)" in script
    assert "HIDDEN_SIZE = 3;" in script


def test_training_ui_is_removed():
    code = (
        "UIServer server = UIServer.getInstance();\nStatsStorage storage = new InMemoryStatsStorage();\n"
        "server.attach(storage);\nnet.setListeners(new StatsListener(storage));\nnet.fit(data);\n"
    )
    script = get_script(complete_code(code)[1])
    assert "net.fit(data);" in script
    assert not any(name in script for name in ("server", "storage"))


def test_count_of_labels_is_a_number():
    assert "int numLabels = 4;" in get_script(complete_code("builder.nOut(numLabels);")[1])


@pytest.mark.parametrize(
    ("code", "report", "expected"),
    [
        (
            "new Gather(table);",
            "`table` has 5 rows and 3 columns.",
            "INDArray table = StubData.createArray(5, 3);",
        ),
        (
            "Nd4j.pullRows(x, 1, indexes);",
            "It fails for indexes = {0, 70}.",
            "int[] indexes = new int[] {0, 70};",
        ),
        ("a.distance2(b);", "`a` has shape [40, 7].", "b = StubData.createArray(40, 7)"),
        ("x.get(indices.dup());", "`indices` is [1, 9].", "new double[] {1.0, 9.0}, new int[] {2})"),
    ],
)
def test_type_and_elements_follow_the_prose(code, report, expected):
    assert expected in get_script(complete_code(code, report)[1])
