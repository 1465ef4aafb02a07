"""Ranks 30 generated PyTorch releases, 1.0.0 to 1.29.0, on a loopback index."""

import pytest

from tests.fixtures.archive_server import build_archive
from tests.fixtures.package_index import NATIVE_TAG, use_index

RELEASE_COUNT = 30
CODE = "import torch\ntorch.relu(x)"


def build_wheel(minor):
    """Return the wheel of release 1.`minor`, in which `convolve` calls the kernel at line 3 * minor + 2."""
    names = ["relu", *["early_op"] * (minor <= 11), *["late_op"] * (minor >= 10)]
    return build_archive(
        {
            "torch/__init__.py": "from .functional import *\nfrom ._native import *\n",
            "torch/_native.pyi": "".join(f"def {name}(x): ...\n" for name in names),
            "torch/functional.py": "\n" * 3 * minor + "def convolve(x):\n    return _native.kernel(x)\n",
        }
    )


def format_traceback(minor, path="/env/lib/site-packages/torch/functional.py"):
    return (
        f'Traceback (most recent call last):\n  File "{path}", line {3 * minor + 2}, in convolve\n'
        "    return _native.kernel(x)\nRuntimeError: kernel failed\n"
    )


@pytest.fixture
def list_versions(server, rank_report, monkeypatch):
    for minor in range(RELEASE_COUNT):
        tag = NATIVE_TAG.replace("cp311", "cp38") if minor < 5 else NATIVE_TAG
        path = f"/files/torch-1.{minor}.0-{tag}.whl"
        server.files[path] = build_wheel(minor)
        server.upload_dates[path] = f"{2018 + minor // 4}-{1 + 3 * (minor % 4):02}-01"
    use_index(server, monkeypatch)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    monkeypatch.delenv("CRASHLAB_PYTHON_INDEXES")
    return lambda text, code=CODE: [release.version for release in rank_report(text, "repro.py", code)]


@pytest.mark.parametrize("minor", [0, 7, 17, 28])
def test_stack_line_selects_its_release(server, list_versions, minor):
    assert list_versions(format_traceback(minor))[0] == f"1.{minor}.0"
    assert len({path for path in server.paths if path.startswith("/files/")}) < RELEASE_COUNT


def test_windows_path_selects_its_release(list_versions):
    assert list_versions(format_traceback(7, r"C:\env\Lib\site-packages\torch\functional.py"))[0] == "1.7.0"


@pytest.mark.usefixtures("list_versions")
def test_ranked_release_has_evidence_and_download_size(rank_report):
    best_release = rank_report(format_traceback(7), "repro.py", CODE)[0]
    assert best_release.evidence == "1 of the stack's 1 line numbers matches this release"
    assert best_release.download_bytes > 0


def test_api_selects_releases_that_have_every_name(list_versions):
    versions = list_versions(
        "It crashes.", "import torch as t\nfrom torch import late_op\nt.early_op(late_op(x))"
    )
    assert set(versions[:2]) == {"1.10.0", "1.11.0"}


def test_name_that_no_release_has_is_ignored(list_versions):
    assert list_versions("It crashes.", "import torch\ntorch.misspelled(x)")[0] == "1.29.0"


def test_date_selects_the_release_that_was_newest(list_versions):
    assert list_versions("ada commented on Feb 10, 2020\nIt crashes.")[:2] == ["1.8.0", "1.7.0"]


def test_companion_version_selects_its_release(list_versions):
    assert list_versions("It crashes.\n\ntorchvision==0.13.1")[0] == "1.12.0"


def test_python_version_selects_releases_that_support_it(list_versions):
    assert list_versions("It crashes.\n\nPython version: 3.8.10")[0] == "1.4.0"


def test_without_evidence_the_first_releases_span_the_history(list_versions):
    versions = list_versions("It crashes.")
    assert versions[:3] == ["1.29.0", "1.19.0", "1.9.0"]
    assert len(versions) == RELEASE_COUNT


def test_ranking_uses_date_without_range_support(server, list_versions):
    server.supports_ranges = False
    assert list_versions(f"ada commented on Feb 10, 2020\n{format_traceback(20)}")[0] == "1.8.0"


def test_second_ranking_uses_only_the_cache(server, list_versions):
    versions = list_versions(format_traceback(7))
    server.paths.clear()
    assert list_versions(format_traceback(7)) == versions
    assert not server.paths


def test_index_credentials_are_used_and_not_cached(server, list_versions, monkeypatch, tmp_path):
    server.credentials = "ada:secret"
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url.replace('//', '//ada:secret@')}/simple")
    assert list_versions(format_traceback(7))[0] == "1.7.0"
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*.json"))


def test_reported_path_cannot_select_another_url(server, list_versions):
    list_versions(format_traceback(7, "/env/site-packages/torch/../../../private.py"))
    assert all(path in server.files or path.startswith("/simple/") for path in server.paths)


@pytest.mark.usefixtures("list_versions")
def test_stated_version_needs_no_request(server, rank_report):
    releases = rank_report(format_traceback(7), "repro.py", CODE, version="1.3.0")
    assert [release.version for release in releases] == ["1.3.0"]
    assert not server.paths


def test_name_that_the_error_reports_as_missing_selects_releases_without_it(list_versions):
    report = "AttributeError: module 'torch' has no attribute 'late_op'"
    best_version = list_versions(report, "import torch\ntorch.late_op(x)")[0]
    assert int(best_version.split(".")[1]) < 10


def test_release_years_after_the_report_is_only_a_first_choice(list_versions):
    assert len(list_versions("ada commented on Feb 10, 2012\nIt crashes.")) == 1
