"""Compiles and runs the stubs. Valid code must pass with them, on old and new releases."""

import pytest

from crashlab_worker.completion.failures import read_failure
from tests.fixtures.java_completion import PASSED, complete_code

NETWORK = """\
MultiLayerNetwork net = new MultiLayerNetwork(new NeuralNetConfiguration.Builder().list()
    .layer(0, new DenseLayer.Builder().nIn(%s).nOut(hidden).activation(activation).build())
    .layer(1, new OutputLayer.Builder(loss).nIn(hidden).nOut(%s).build()).build());
net.init();
"""
# The code and the missing files, by the kind of stub that they need.
SNIPPETS = {
    "networks": (
        "model.fit(iterator);\ncg.fit(data);\nnew MultiLayerNetwork(conf).init();\n"
        'ModelSerializer.restoreComputationGraph(new File("/srv/graph.zip")).outputSingle(x);\n',
        ("/srv/graph.zip",),
    ),
    "recurrent network": ("model.fit(Nd4j.ones(new int[] {2, 3, 5}), labels);\n", ()),
    "convolutional network": ("model.fit(Nd4j.ones(new int[] {2, 3, 8, 8}), labels);\n", ()),
    "download": (f"{NETWORK % (784, 10)}net.fit(new MnistDataSetIterator(8, true, 1));\n", ()),
    "builder": (
        'graph.addInputs("in").addLayer("lstm", new LSTM.Builder().nIn(size).nOut(size).build(), "in");\n',
        (),
    ),
    "arrays": (
        'INDArray table = Nd4j.readBinary(new File("/data/table.bin"));\n'
        'log.info("{} {}", table.mmul(weights).add(loadBias()), Nd4j.create(values));\n',
        ("/data/table.bin",),
    ),
}
MODULE_SNIPPETS = {
    "records": (f"{NETWORK % (5, 3)}net.fit(new RecordReaderDataSetIterator(reader, 10, 5, 3));\n", ()),
    "word vectors": (
        'Nd4j.create(WordVectorSerializer.readWord2VecModel("/w/vectors.bin.gz").getWordVector(word));\n'
        "Nd4j.create(w2v.getWordVector(word));\n",
        ("/w/vectors.bin.gz",),
    ),
    "images": (
        'ImageIO.read(new File("/pictures/cat.jpg")).getWidth();\nNd4j.ones(1);\n',
        ("/pictures/cat.jpg",),
    ),
}
OLDER_VERSIONS = ["0.9.1", "1.0.0-alpha", "1.0.0-beta", "1.0.0-beta3", "1.0.0-beta6", "1.0.0-M1.1"]


def run_candidate(run_trial, candidate, version):
    files = {"Repro.java": candidate.submission.script_text.encode()}
    trial = run_trial(files=files, script="Repro.java", version=version)
    assert trial.outcome_name == "passed", f"{trial.reason}\n{trial.execution.output[-2000:]}"


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *(("1.0.0-M2.1", name) for name in SNIPPETS),
        *(pytest.param("1.0.0-M2.1", name, marks=pytest.mark.sweep) for name in MODULE_SNIPPETS),
        *(
            pytest.param(version, name, marks=pytest.mark.sweep)
            for version in OLDER_VERSIONS
            for name in SNIPPETS
        ),
    ],
)
def test_stubs_and_their_first_alternative_pass(run_trial, version, name):
    code, missing_files = {**SNIPPETS, **MODULE_SNIPPETS}[name]
    header = "import javax.imageio.ImageIO;\n" * ("ImageIO" in code)
    completer, candidate = complete_code(header + code, missing_files=missing_files)
    run_candidate(run_trial, candidate, version)
    run_candidate(run_trial, next(iter(completer.list_alternatives(candidate))), version)


def test_concurrent_repetitions_pass(run_trial):
    completer, candidate = complete_code("x.dup().addi(1);\n", "It fails if multiple threads call it.")
    run_candidate(run_trial, next(iter(completer.list_scaled(candidate, PASSED))), "1.0.0-M2.1")


@pytest.mark.sweep
def test_distribution_in_a_script_without_a_network_is_that_of_nd4j(run_trial):
    _, candidate = complete_code("Nd4j.rand(new int[] {2, 5}, new NormalDistribution()).sumNumber();\n")
    run_candidate(run_trial, candidate, "1.0.0-beta6")


def test_fatal_signal_is_located_at_its_statement(run_trial):
    script = (
        "INDArray table = Nd4j.ones(4, 4);\n"
        "INDArray indices = Nd4j.createFromArray(0, 900000000);\n"
        'Nd4j.exec(DynamicCustomOp.builder("gather").addInputs(table, indices).addIntegerArguments(0).build());\n'
        "table.sumNumber();\n"
    )
    trial = run_trial(files={"Repro.java": script.encode()}, script="Repro.java", version="1.0.0-M2.1")
    assert (trial.signature.kind, read_failure(trial).script_lines) == ("access_violation", (3,))
