import random
import zipfile
from contextlib import ExitStack, closing

import httpx
import pytest

from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import KiB, MiB
from crashlab_worker.toolchains.maven_repository import CENTRAL_URL, read_maven_repository
from crashlab_worker.toolchains.range_client import RangeClient, RangeLimits, RangeUnavailableError
from crashlab_worker.toolchains.remote_archives import MAX_MEMBER_BYTES, ArchiveLocation, RemoteArchive
from tests.fixtures.archive_server import build_archive, serve_archives

SOURCE = b"def forward(x):\n    return x\n"


@pytest.fixture
def server():
    with serve_archives() as server:
        server.files["/a.whl"] = build_archive({"pkg/a.py": SOURCE})
        yield server


@pytest.fixture
def open_archive(server, tmp_path):
    with ExitStack() as stack:

        def create_archive(name="a.whl", progress=None, local_path=None, **limits):
            client = RangeClient(
                lambda _: httpx.Client(trust_env=False), progress or Progress(), RangeLimits(**limits)
            )
            stack.enter_context(closing(client))
            return RemoteArchive(ArchiveLocation(f"{server.url}/{name}", path=local_path), client, tmp_path)

        yield create_archive


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_member_is_read_without_downloading_the_archive(server, open_archive, compression):
    members = {f"pkg/module_{index}.py": "" for index in range(3000)}
    members |= {"pkg/native.so": random.Random(0).randbytes(4 * MiB), "pkg-1.data/purelib/pkg/a.py": SOURCE}
    server.files["/a.whl"] = build_archive(members, compression)
    assert open_archive().read_member("pkg/a.py") == SOURCE
    assert server.sent_bytes < 300 * KiB


def test_cached_member_needs_no_request(server, open_archive):
    open_archive().read_member("pkg/a.py")
    assert open_archive(max_request_count=0).read_member("pkg/a.py") == SOURCE


def test_local_copy_needs_no_request(server, open_archive, tmp_path):
    (tmp_path / "a.whl").write_bytes(server.files["/a.whl"])
    assert open_archive(local_path=tmp_path / "a.whl").read_member("pkg/a.py") == SOURCE
    assert not server.paths


def test_server_that_ignores_ranges_gets_one_aborted_request(server, open_archive):
    server.files["/a.whl"], server.supports_ranges = bytes(64 * MiB), False
    archive = open_archive()
    for _ in range(2):
        with pytest.raises(RangeUnavailableError):
            archive.read_member("pkg/a.py")
    assert len(server.paths) == 1
    assert server.sent_bytes < 16 * MiB


@pytest.mark.parametrize("limit", [{"max_bytes": KiB}, {"max_request_count": 1}, {"timeout_seconds": -1}])
def test_limit_stops_requests(server, open_archive, limit):
    with pytest.raises(RangeUnavailableError, match=next(iter(limit))):
        open_archive(**limit).read_member("pkg/a.py")
    assert len(server.paths) <= 1


def test_cancellation_stops_requests(open_archive):
    progress = Progress()
    progress.cancellation.cancel()
    with pytest.raises(RunCancelledError):
        open_archive(progress=progress).read_member("pkg/a.py")


def test_missing_archive_has_no_members(open_archive):
    assert not open_archive("missing.whl").member_names


def test_member_name_is_never_a_path_or_url(server, open_archive, tmp_path):
    server.files["/a.whl"] = build_archive({"../../escaped.py": SOURCE})
    archive = open_archive()
    assert archive.read_member("../other.py") is None
    assert archive.read_member("../../escaped.py") == SOURCE
    assert set(server.paths) == {"/a.whl"}
    assert {path.name for path in tmp_path.glob("*/*")} == {"0", "index.json"}


def test_oversized_member_is_not_listed(server, open_archive):
    server.files["/a.whl"] = build_archive({"pkg/a.py": bytes(MAX_MEMBER_BYTES + 1)})
    assert open_archive().read_member("pkg/a.py") is None


@pytest.mark.parametrize("corrupted_text", [b"forward", b"PK\x05\x06"])
def test_corrupt_archive_is_unavailable(server, open_archive, corrupted_text):
    data = build_archive({"pkg/a.py": SOURCE}, zipfile.ZIP_STORED)
    server.files["/a.whl"] = data.replace(corrupted_text, corrupted_text[::-1])
    with pytest.raises(RangeUnavailableError):
        open_archive().read_member("pkg/a.py")


@pytest.mark.parametrize(
    ("mirror_of", "is_used"),
    [("central", True), ("*", True), ("external:*,!x", True), ("*,!central", False), ("snapshots", False)],
)
def test_maven_mirror_of_central_is_used(tmp_path, monkeypatch, mirror_of, is_used):
    monkeypatch.setenv("MIRROR_PASSWORD", "secret")
    (tmp_path / "settings.xml").write_text(
        f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">
        <mirrors><mirror><id>m</id><mirrorOf>{mirror_of}</mirrorOf><url>http://127.0.0.1/m/</url></mirror></mirrors>
        <servers><server><id>m</id><username>ada</username><password>${{env.MIRROR_PASSWORD}}</password></server>
        </servers></settings>"""
    )
    repository = read_maven_repository(tmp_path / "settings.xml")
    expected = ("http://127.0.0.1/m", ("ada", "secret")) if is_used else (CENTRAL_URL, None)
    assert (repository.url, repository.credentials) == expected


def test_invalid_maven_settings_are_reported(tmp_path):
    (tmp_path / "settings.xml").write_text("<settings>")
    with pytest.raises(CouldNotRunError, match=r"settings\.xml"):
        read_maven_repository(tmp_path / "settings.xml")
