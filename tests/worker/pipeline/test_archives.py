import gzip
import io
import random
import tarfile
import zipfile
from compression import zstd

import pytest

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab.validation.submissions import validate_submission
from crashlab_worker.pipeline.archives import extraction
from crashlab_worker.pipeline.archives.extraction import extract_archives
from tests.fixtures.cases import build_zip


def create_tar_gz(members):
    """Return a .tar.gz of `members`. A `str` value creates a symbolic link to that name."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def extract_files(host):
    def extract_submission_files(files):
        submission, missing_messages = extract_archives(
            validate_submission({"report": "It crashes.\n"}, files), host, Progress()
        )
        return dict(submission.attachments), missing_messages

    return extract_submission_files


def test_archives_are_extracted_only_in_sandbox(extract_files, monkeypatch):
    large_content = random.Random(0).randbytes(2 * MiB)
    files = {
        "bug.zip": build_zip(
            {"bug/repro.py": "pass", "bug\\data\\x.npy": large_content, "__MACOSX/._x": "", "bug/.git/a": ""}
        ),
        "logs.tar.gz": create_tar_gz({"./out.log": b"one", "link.log": "out.log"}),
        "hs_err.log.gz": gzip.compress(b"two"),
        "again.zip": build_zip({"repro.py": "other"}),
    }
    for module, reader in ((zipfile, "ZipFile"), (tarfile, "TarFile"), (gzip, "GzipFile")):
        monkeypatch.delattr(module, reader)
    expected = {"repro.py": b"pass", "data/x.npy": large_content, "out.log": b"one", "hs_err.log": b"two"}
    assert extract_files(files) == ({**expected, "again.zip/repro.py": b"other"}, [])


def test_zstd_archives_are_extracted(extract_files):
    tar = gzip.decompress(create_tar_gz({"out.log": b"one"}))
    files = {"logs.tar.zst": zstd.compress(tar), "hs_err.log.zst": zstd.compress(b"two")}
    assert extract_files(files) == ({"out.log": b"one", "hs_err.log": b"two"}, [])


def test_saved_model_is_not_extracted(extract_files):
    files = {"model.zip": build_zip({"configuration.json": "{}", "coefficients.bin": "0"})}
    assert extract_files(files) == (files, [])


def test_invalid_archive_is_listed_in_missing(extract_files, monkeypatch):
    monkeypatch.setattr(extraction, "MAX_UNPACKED_BYTES", MiB)
    files, missing_messages = extract_files(
        {
            "cut.zip": build_zip({"a": "b"})[:30],
            "large.zip": build_zip({"zeros": bytes(2 * MiB)}),
            "many.zip": build_zip({str(index): "" for index in range(500)}),
            "up.tgz": create_tar_gz({"../outside.py": b"", "inside.py": b""}),
        }
    )
    assert files == {"inside.py": b""}
    reasons = {
        "cut.zip": "the archive is corrupt",
        "large.zip": "the total extracted size of the report's archives exceeds 1 MiB",
        "many.zip": "the archive contains more than",
    }
    for line, (name, reason) in zip(missing_messages, reasons.items(), strict=True):
        assert line.startswith(f"`{name}` was not unpacked: {reason}")
