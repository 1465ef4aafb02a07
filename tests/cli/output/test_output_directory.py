from concurrent.futures import ThreadPoolExecutor

import pytest
import typer

from crashlab.domain.findings import Findings, Reduced
from crashlab.domain.result import FinishedRun, Result
from crashlab.primitives.errors import InvalidInputError
from crashlab.store.runs import queue_admin
from crashlab.validation.submissions import validate_submission
from crashlab_cli.output.output_directory import OutputDirectory
from tests.fixtures.runs import OP_CASE, finish_next_run
from tests.fixtures.servers import wait_until
from tests.fixtures.service import ADMIN_TOKEN

CRASHED_RESULT = Result(verdict="crashed", summary="It crashed.")
PREVIOUS_ARTIFACTS = dict.fromkeys(
    ("trial-2.log", "case.yaml", "summary.md", "standalone/repro.py"), "earlier"
)


def save_artifacts(output_path, artifacts, source="elsewhere", files=None, binary_files=None):
    output_directory = OutputDirectory(output_path, str(source), validate_submission(OP_CASE, files))
    output_directory.save_run(FinishedRun(CRASHED_RESULT, artifacts, binary_files=binary_files or {}))


def list_visible_paths(output_path):
    return {str(path.relative_to(output_path)) for path in output_path.rglob("[!.]*")}


def test_previous_artifacts_are_removed_and_user_files_are_preserved(tmp_path):
    save_artifacts(tmp_path, PREVIOUS_ARTIFACTS)
    for name in ("summary.md", "trial-9.log"):
        (tmp_path / name).write_text("user content")
    save_artifacts(tmp_path, {"trial-1.log": "later"})
    assert list_visible_paths(tmp_path) == {"summary.md", "trial-9.log", "trial-1.log", "result.json"}


def test_write_error_names_the_file(tmp_path, capsys):
    save_artifacts(tmp_path, {})
    (tmp_path / "standalone").write_text("user content")
    with pytest.raises(typer.Exit):
        save_artifacts(tmp_path, PREVIOUS_ARTIFACTS)
    assert f"could not save {tmp_path}/standalone: File exists" in capsys.readouterr().err


def test_edited_file_is_backed_up_before_overwrite(tmp_path):
    for edit in ("first edit", "second edit"):
        save_artifacts(tmp_path, PREVIOUS_ARTIFACTS)
        (tmp_path / "case.yaml").write_text(edit)
    save_artifacts(tmp_path, PREVIOUS_ARTIFACTS, tmp_path)
    texts = [(tmp_path / f"case.yaml{suffix}").read_text() for suffix in ("", ".edited", ".edited.edited")]
    assert texts == ["earlier", "first edit", "second edit"]


def test_directory_without_manifest_is_rejected(tmp_path):
    (tmp_path / "result.json").write_text("user content")
    with pytest.raises(InvalidInputError, match="contains other files"):
        save_artifacts(tmp_path, {})


def test_saving_into_source_directory_preserves_case_files(tmp_path):
    save_artifacts(tmp_path, PREVIOUS_ARTIFACTS, binary_files={"model.onnx": b"weights"})
    model = tmp_path / "model.onnx"
    binary_files = {"model.onnx": model, "standalone/model.onnx": model}
    save_artifacts(tmp_path, {}, tmp_path, {"model.onnx": model}, binary_files)
    assert [(tmp_path / name).read_bytes() for name in binary_files] == [b"weights", b"weights"]
    assert {"case.yaml", "trial-2.log"} & list_visible_paths(tmp_path) == {"case.yaml"}


def test_submit_saves_exports_with_their_input_files(api, run_crashlab, tmp_path):
    script, data, output_path = (tmp_path / name for name in ("repro.py", "data.bin", "out"))
    script.write_text("import onnxruntime\n")
    data.write_bytes(b"\0\xff")
    result = CRASHED_RESULT.model_copy(
        update={"findings": Findings(reduced=Reduced(case={}, needs=["data.bin"]))}
    )
    arguments = ("submit", script, "--attach", data, "--triage", "--out", output_path, "--url", api.url)
    with ThreadPoolExecutor(1) as pool:
        submit_future = pool.submit(run_crashlab, *arguments, env={"CRASHLAB_TOKEN": ADMIN_TOKEN})
        wait_until(lambda: submit_future.done() or queue_admin.get_backlog(api.service.database).queued)
        assert not submit_future.done(), submit_future.result().stderr
        finish_next_run(api.service.database, FinishedRun(result, {"standalone/repro.py": "crash()"}))
    assert submit_future.result().returncode == 0, submit_future.result().stderr
    assert (output_path / "standalone/repro.py").read_text() == "crash()"
    assert (
        (output_path / "data.bin").read_bytes()
        == (output_path / "standalone/data.bin").read_bytes()
        == b"\0\xff"
    )
