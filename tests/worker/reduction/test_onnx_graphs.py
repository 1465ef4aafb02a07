import random

import pytest

from crashlab.validation.submissions import validate_submission
from tests.fixtures.reduction import create_reducible


def build_value_info(name, elem_type=1):
    return {
        "name": name,
        "type": {"tensor_type": {"elem_type": elem_type, "shape": {"dim": [{"dim_value": "4"}]}}},
    }


def build_random_graph(generator):
    values, nodes = ["x", "w"], []
    for index in range(generator.randint(2, 20)):
        input_names = generator.choices(values, k=2)
        branch = {"g": {"node": [{"input": [generator.choice(values)], "output": ["inner"]}]}}
        output_names = [f"v{index}", f"u{index}"][: generator.randint(1, 2)]
        nodes.append(
            {"input": input_names, "output": output_names, "attribute": [branch] * generator.randint(0, 1)}
        )
        values += output_names
    graph = {
        "node": nodes,
        "input": [build_value_info("x")],
        "initializer": [{"name": "w", "data_type": 1, "dims": [4]}],
        "output": [build_value_info(values[-1])],
        "value_info": [
            build_value_info(name, generator.choice((1, 7)))
            for name in values[2:-1]
            if generator.random() < 0.9
        ],
    }
    return validate_submission({"model": {"ir_version": 7, "graph": graph}, "inputs": [[4]]})


@pytest.mark.parametrize("seed", range(40))
def test_every_input_has_one_producer_after_node_removal(seed):
    generator = random.Random(seed)
    submission = build_random_graph(generator)
    reducible = create_reducible(submission)
    original_part_count = reducible.part_count
    # The last node is always removable, so each graph is reduced at least once.
    for start in [original_part_count - 1, *(generator.randrange(original_part_count) for _ in range(10))]:
        reduced_submission = reducible.remove_parts(
            range(start, min(start + generator.randint(1, 3), reducible.part_count))
        )
        if reduced_submission is None:
            continue
        reducible, graph = (
            create_reducible(reduced_submission),
            reduced_submission.config["graph"],
        )
        sources = [value_info["name"] for value_info in graph["input"] + graph["initializer"]]
        for node in graph["node"]:
            subgraph_inputs = [
                name for branch in node["attribute"] for name in branch["g"]["node"][0]["input"]
            ]
            assert {*node["input"], *subgraph_inputs} <= set(sources)
            sources += node["output"]
        assert len(sources) == len(set(sources))
        assert set() < {value_info["name"] for value_info in graph["output"]} <= set(sources)
        for value_info, tensor in zip(graph["input"], reduced_submission.case.inputs, strict=True):
            assert (value_info["type"]["tensor_type"]["elem_type"] == 7) == (tensor.range == (1, 1))
    assert 0 < reducible.part_count < original_part_count
