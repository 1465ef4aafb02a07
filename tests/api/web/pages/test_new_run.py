import errno
from unittest import mock

import pytest

from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.primitives.files import open_file
from crashlab.primitives.units import GiB
from crashlab.store.access import SYSTEM
from crashlab.store.runs import files, run_records
from tests.api.web.samples import (
    LAYERS,
    REPORT,
    SCRIPT,
    TRACEBACK,
    UNVERSIONED_REPORT,
    ParsedPage,
    post_form,
    store_finished_run,
)
from tests.fixtures.runs import build_op_failure


@pytest.fixture
def ada(create_session_client):
    return create_session_client("ada")


@pytest.fixture
def load_submission(api, tmp_path):
    def load_from_redirect(response):
        assert response.status_code == 303, ParsedPage(response)["problems"].text
        return files.load_submission(
            api.service.database, response.headers["location"].split("/")[2], tmp_path
        )

    return load_from_redirect


def test_preview_shows_parsed_case_without_starting_run(api, ada):
    page = ParsedPage(post_form(ada, text=REPORT, do="read"))
    for expected in ("could not create a primitive descriptor", "the script repro.py", "PyTorch 2.5.1"):
        assert expected in page["preview"].text
    assert (page["version"].attributes["placeholder"], page["version"].attributes["value"]) == ("2.5.1", "")
    assert run_records.list_runs(api.service.database, SYSTEM).items == []


def test_overrides_and_triage_plan_are_submitted(api, ada, load_submission):
    fields = ParsedPage(post_form(ada, text=LAYERS)).get_form_values()
    overrides = {
        "shape": "(1, 3, 8, 8), (1, 2)",
        "dtype": "half, long",
        "version": " 2.5.1 ",
        "memory": "2 GB",
    }
    plan = {"only": ["rate"], "budget": "1 min", "public": "on", "do": "triage"}
    case = load_submission(post_form(ada, fields, **overrides, more="limits: {cpus: 1}", **plan)).case
    assert [(tensor.shape, tensor.dtype) for tensor in case.inputs] == [
        ([1, 3, 8, 8], "float16"),
        ([1, 2], "int64"),
    ]
    assert (case.version, case.limits.memory, case.limits.cpus) == ("2.5.1", 2 * GiB, 1)
    (run,) = run_records.list_runs(api.service.database, SYSTEM).items
    assert (run.owner, run.public, run.triage.only, run.triage.budget) == ("ada", True, ("rate",), 60)


def test_validation_error_marks_field_and_preserves_input(ada, load_submission):
    uploads = {"model.json": LAYERS.encode(), "weights ü.npy": bytes(range(256)) * 3000}
    valid_fields = {
        "shape": "1,3,8,8",
        "text": f"\n{TRACEBACK}</textarea>",
        "memory": "",
        "more": "",
        "version": "",
        "budget": "",
    }
    fields = ParsedPage(post_form(ada, valid_fields, uploads, only="rate")).get_form_values()
    invalid_fields = {
        "shape": "1,3,?",
        "memory": "lots",
        "more": "sed: 1",
        "version": "2 or 3",
        "budget": "soon",
    }
    for name, value in invalid_fields.items():
        response = post_form(ada, {**fields, **valid_fields, name: value}, do="triage")
        page = ParsedPage(response)
        assert response.status_code == 422
        assert [control.attributes["id"] for control in page.find_all(**{"aria-invalid": "true"})] == [name]
        fields = page.get_form_values()
        assert (fields[name], fields["text"]) == ([value], [valid_fields["text"].replace("\n", "\r\n")])
    submission = load_submission(post_form(ada, {**fields, **valid_fields}, do="run"))
    assert {name: open_file(file).read() for name, file in submission.files.items()} == {
        **uploads,
        "report.txt": valid_fields["text"].encode(),
    }


def test_files_can_be_added_replaced_and_deselected(ada, load_submission):
    page = ParsedPage(post_form(ada, files={"a.py": SCRIPT, "b.py": SCRIPT, "c:d.txt": "log"}))
    assert "a.py and b.py could each be run" in page["problems"].text
    assert "'c:d.txt' must be a plain name" in page["problems"].text
    fields = ParsedPage(
        post_form(ada, page.get_form_values(), {"a.py": f"{SCRIPT}# newer", "data.csv": "1"})
    ).get_form_values()
    submission = load_submission(post_form(ada, fields, keep=["a.py", "data.csv"], do="run"))
    assert submission.files == {"a.py": f"{SCRIPT}# newer".encode(), "data.csv": b"1"}


def test_draft_of_another_user_is_rejected(ada, create_session_client):
    fields = ParsedPage(post_form(ada, text=REPORT, files={"notes.txt": "private"})).get_form_values()
    page = ParsedPage(post_form(create_session_client("bo"), fields, do="run"))
    assert page["problems"].text == "files: expired: notes.txt; add the files again"


def test_large_file_is_transferred_from_draft_to_accepted_run(api, create_session_client, load_submission):
    limited_client, large_content = create_session_client("bo", max_queued=1), bytes(range(256)) * (20 * 1024)
    assert post_form(limited_client, text=REPORT, do="run").status_code == 303
    uploads = {"a.py": SCRIPT.encode(), "data.npy": large_content}
    fields = ParsedPage(post_form(limited_client, files=uploads)).get_form_values()
    assert (
        "may have 1 run waiting" in ParsedPage(post_form(limited_client, fields, do="run"))["problems"].text
    )
    run_records.cancel_runs(api.service.database)
    submission = load_submission(post_form(limited_client, fields, do="run"))
    assert {name: open_file(file).read() for name, file in submission.files.items()} == uploads
    assert list(files.get_file_sizes(api.service.database, fields["draft"][0], "files")) == ["a.py"]
    assert "expired: data.npy" in ParsedPage(post_form(limited_client, fields, do="run"))["problems"].text


def test_inferred_version_stays_inferred_after_script_edit(ada, load_submission):
    fields = ParsedPage(post_form(ada, text=UNVERSIONED_REPORT)).get_form_values()
    unedited_submission = load_submission(post_form(ada, fields, do="run"))
    assert unedited_submission.case.to_dict() == {"report": "report.txt"}
    fields = ParsedPage(post_form(ada, fields, code=f"{SCRIPT}print(2)")).get_form_values()
    edited_submission = load_submission(post_form(ada, fields, do="run"))
    assert edited_submission.script_text == f"{SCRIPT}print(2)"
    assert resolve_case(edited_submission, parse_submission_report(edited_submission)).is_version_inferred


def test_run_can_be_edited(ada, load_submission):
    for first_response in (
        post_form(ada, text=REPORT, version="2.10", do="run"),
        post_form(ada, text=LAYERS, shape="1,3,8,8", do="run"),
    ):
        original_submission = load_submission(first_response)
        fields = ParsedPage(ada.post(f"{first_response.headers['location']}/edit")).get_form_values()
        edited_submission = load_submission(post_form(ada, fields, steps="7", do="run"))
        assert edited_submission.case == original_submission.case.with_fields(steps=7)
        assert (edited_submission.report_text, edited_submission.config) == (
            original_submission.report_text,
            original_submission.config,
        )


def test_quota_error_preserves_form(create_session_client):
    limited_client = create_session_client("bo", max_queued=1)
    assert post_form(limited_client, text=REPORT, do="run").status_code == 303
    page = ParsedPage(post_form(limited_client, text=REPORT, do="run"))
    assert "may have 1 run waiting" in page["problems"].text
    assert page["text"].raw_text[1:] == REPORT


def test_parse_rate_limit_error_preserves_form(create_session_client, monkeypatch):
    monkeypatch.setattr("crashlab_api.http.parse_rate_limit._EXTRA_PARSES_PER_MINUTE", 1)
    limited_client = create_session_client("bo", runs_per_minute=1)
    assert [post_form(limited_client, text=REPORT).status_code for _ in range(2)] == [200, 200]
    page = ParsedPage(post_form(limited_client, text=REPORT))
    assert "2 parsed cases or reports per minute" in page["problems"].text
    assert page["text"].raw_text[1:] == REPORT


def test_preview_lists_visible_similar_crashes(api, ada, create_session_client):
    store_finished_run(api, build_op_failure("conv1d"))
    report = build_op_failure("conv1d").evidence.output
    assert "Similar known crashes" in post_form(ada, text=report).text
    assert "Similar known crashes" not in post_form(create_session_client("bo"), text=report).text


def test_text_fields_share_total_size_limit(ada, monkeypatch):
    monkeypatch.setattr("crashlab_api.http.request_body.MAX_TEXT_BYTES", 1024)
    response = post_form(ada, text="a" * 600, code="b" * 600)
    assert response.status_code == 422
    assert "text fields are larger than the limit of 1 KiB" in response.text


def test_full_disk_error_preserves_form_text(ada):
    with mock.patch("crashlab.store.runs.files.Upload", side_effect=OSError(errno.ENOSPC, "No space")):
        page = ParsedPage(post_form(ada, text=REPORT, do="run"))
        assert "disk is full" in page["problems"].text
        assert page["text"].raw_text.strip() == REPORT.strip()
        assert (
            "disk is full" in ParsedPage(post_form(ada, files={"net.json": LAYERS.encode()}))["reason"].text
        )


def test_preview_shows_op_and_limits(ada):
    page = ParsedPage(post_form(ada, text="framework: dl4j\nop: relu\ninputs: [2x3]", memory="2 GiB"))
    assert "the op relu" in page["preview"].text
    assert "memory 2 GiB" in page["preview"].text


def test_preview_names_unsupported_hardware(ada):
    report = f"torch 2.5.1 crashes.\n\n```\n{TRACEBACK}```\nROCM used to build PyTorch: 6.1\n"
    assert "so this case cannot run" in ParsedPage(post_form(ada, text=report))["preview"].text
