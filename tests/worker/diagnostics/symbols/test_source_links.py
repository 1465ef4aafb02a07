import pytest

from crashlab.cases.case_loader import load_path
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.progress import Progress
from crashlab_worker.diagnostics.symbols.source_links import SourceRecords
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.cases import REPRO_CASES

HELPERS = "libnd4j/include/ops/declarable/helpers"


@pytest.mark.parametrize(
    ("file_name", "named_paths", "referenced_paths", "expected_path"),
    [
        ("col2im.cpp", [], [], f"{HELPERS}/cpu/col2im.cpp"),
        ("lstm.cpp", [], [], None),
        ("", [], [], None),
        ("lstm.cpp", [f"/{HELPERS}/impl/lstm.cpp"], [], f"{HELPERS}/impl/lstm.cpp"),
        ("lstm.cpp", [f"/{HELPERS}/impl/lstm.cpp", f"/{HELPERS}/cpu/lstm.cpp"], [], None),
        ("", [], [f"/{HELPERS}/cpu/lrn.cpp"], f"{HELPERS}/cpu/lrn.cpp"),
        ("col2im.cpp", [], [f"/{HELPERS}/cpu/lrn.cpp"], None),
    ],
)
def test_ambiguous_records_give_no_path(file_name, named_paths, referenced_paths, expected_path):
    records = SourceRecords(
        symbol="sd::ops::helpers::compute(int)",
        file_name=file_name,
        named_paths=named_paths,
        referenced_paths=referenced_paths,
    )
    assert records.find_repository_path(get_spec("dl4j").source_layout) == expected_path


@pytest.mark.parametrize(
    ("case_name", "expected_suffix"),
    [
        ("pytorch-ctc-loss-label", "v2.5.1/aten/src/ATen/native/LossCTC.cpp"),
        ("onnxruntime-divide-by-zero", None),
        pytest.param(
            "001-conv1d-cpu-mirror", f"1.0.0-M2.1/{HELPERS}/cpu/col2im.cpp", marks=pytest.mark.sweep
        ),
    ],
)
def test_a_fault_links_to_the_file_of_its_function(host, case_name, expected_suffix):
    result = run_case(load_path(REPRO_CASES / case_name, {}, {}), host, Progress()).result
    assert result.signature
    assert (result.source and result.source.url.partition("/blob/")[2]) == expected_suffix
