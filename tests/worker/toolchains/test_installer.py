import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab.settings.schema import Settings
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.conda_install import get_channel
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.maven import build_inherit_pattern


@pytest.fixture
def open_installer(tmp_path):
    def create_installer(progress=None, run_sandboxed=None, **settings):
        settings = Settings.load(cache=tmp_path, **settings)
        return closing(Installer(settings, progress or Progress(), run_sandboxed))

    return create_installer


def create_file_writer(size):
    return lambda directory: (directory / "data").write_bytes(bytes(size))


def test_concurrent_installs_build_once(open_installer):
    built_directories, messages = [], []

    def build_toolchain(directory):
        built_directories.append(directory)
        time.sleep(0.3)
        create_file_writer(3)(directory)

    def install_toolchain(_):
        with open_installer(Progress(messages.append)) as installer:
            return (installer.ensure_toolchain("Example 1", 1, build_toolchain) / "data").read_bytes()

    assert list(ThreadPoolExecutor(4).map(install_toolchain, range(4))) == [bytes(3)] * 4
    assert len(built_directories) == messages.count("Installing Example 1") == 1


def test_interrupted_install_is_rebuilt(open_installer):
    with open_installer() as first_installer:
        directory = first_installer.ensure_toolchain(
            "example", 1, lambda directory: (directory / "partial").touch()
        )
    (directory / ".ready").unlink()
    with open_installer() as second_installer:
        rebuilt_directory = second_installer.ensure_toolchain("example", 1, create_file_writer(1))
    assert sorted(path.name for path in rebuilt_directory.iterdir()) == [".ready", "data"]


def test_full_disk_is_reported_and_cache_stays_usable(open_installer):
    def write_to_full_device(directory):
        (directory / "data").symlink_to("/dev/full")
        create_file_writer(10)(directory)

    with open_installer() as installer:
        with pytest.raises(
            CouldNotRunError, match="example could not be installed in the cache: No space left"
        ):
            installer.ensure_toolchain("example", 1, write_to_full_device)
        directory = installer.ensure_toolchain("example", 1, create_file_writer(2))
    assert (directory / "data").read_bytes() == bytes(2)


@pytest.mark.parametrize(
    ("code", "settings", "expected_message"),
    [
        ("raise SystemExit('no such package')", {}, "example could not be installed: no such package"),
        ("import time; time.sleep(60)", {"install_timeout": 0.3}, "longer than install_timeout"),
        (
            "open('big', 'wb').write(bytes(5000))",
            {"install_size": "4k"},
            "larger than the install_size of 4 KiB",
        ),
    ],
)
def test_failed_install_reports_cause_and_removes_directory(
    open_installer, tmp_path, code, settings, expected_message
):
    with open_installer(**settings) as installer, pytest.raises(CouldNotRunError, match=expected_message):
        installer.ensure_toolchain(
            "example", 1, lambda _: installer.run_on_host([sys.executable, "-c", code])
        )
    assert [path for path in (tmp_path / "toolchains").iterdir() if path.is_dir()] == []


def test_oversized_install_removes_its_downloads(open_installer):
    with open_installer(install_size="4k") as installer:
        download = installer.get_download_directory("uv") / "big"
        download.write_bytes(bytes(5000))
        with pytest.raises(CouldNotRunError, match="install_size"):
            installer.ensure_toolchain("example", 1, lambda _: installer.run_on_host(["ln", download, "big"]))
    assert not download.exists()


def test_install_removes_abandoned_directory_but_not_active_one(open_installer):
    with open_installer() as first_installer:
        incomplete_directory = first_installer.ensure_toolchain("killed", 1, create_file_writer(1))
    (incomplete_directory / ".ready").unlink()

    def build_toolchain(directory):
        with open_installer() as other_installer:
            other_installer.ensure_toolchain("next", 1, create_file_writer(1))
        create_file_writer(1)(directory)

    with open_installer() as second_installer:
        assert (second_installer.ensure_toolchain("active", 1, build_toolchain) / "data").exists()
    assert not incomplete_directory.exists()


def test_install_can_be_cancelled(open_installer):
    progress = Progress()
    threading.Timer(0.2, progress.cancellation.cancel).start()
    with open_installer(progress) as installer, pytest.raises(RunCancelledError):
        installer.ensure_toolchain("example", 1, lambda _: installer.run_on_host(["sleep", "600"]))


def test_least_recently_used_unpinned_toolchain_is_evicted(open_installer):
    with open_installer() as pinning_installer:
        pinned_directory = pinning_installer.ensure_toolchain("pinned", 0, create_file_writer(1000))
        with open_installer() as temporary_installer:
            old_directory, recent_directory = (
                temporary_installer.ensure_toolchain("idle", identity, create_file_writer(1000))
                for identity in (1, 2)
            )
        for age, directory in enumerate([pinned_directory, old_directory, recent_directory]):
            os.utime(directory / ".ready", (age, age))
        with open_installer(cache_size=3500) as evicting_installer:
            downloads = evicting_installer.get_download_directory("uv")
            new_directory = evicting_installer.ensure_toolchain("new", 3, create_file_writer(1000))
    assert not downloads.exists()
    assert [
        directory.exists() for directory in (pinned_directory, old_directory, recent_directory, new_directory)
    ] == [True, False, True, True]


def test_identical_large_files_are_stored_and_counted_once(open_installer):
    def install_library(identity, content, mtime=1, cache_size=4 * MiB):
        def write_library(directory):
            (directory / "library").write_bytes(content * MiB)
            os.utime(directory / "library", (mtime, mtime))

        with open_installer(cache_size=cache_size) as installer:
            return installer.ensure_toolchain("example", identity, write_library) / "library"

    copies = [install_library(identity, b"a") for identity in range(5)]
    other_files = [install_library("other content", b"b"), install_library("other time", b"a", mtime=2)]
    assert [path.stat().st_nlink for path in (*copies, *other_files)] == [5] * 5 + [1, 1]
    assert other_files[0].read_bytes() == b"b" * MiB
    # Only the removal of the last copy frees space.
    install_library("last", b"c", cache_size=3 * MiB)
    assert [path.exists() for path in (*copies, *other_files)] == [False] * 5 + [True, True]


def test_sandboxed_install_step_can_write_under_any_umask(open_installer, backend_host):
    def build_toolchain(directory):
        (directory / "input").write_text("built")
        installer.run_in_sandbox(Command(("cp", f"{directory}/input", f"{directory}/output")), [])

    previous_umask = os.umask(0o077)
    try:
        with open_installer(run_sandboxed=backend_host.run_in_new_sandbox) as installer:
            directory = installer.ensure_toolchain("example", 1, build_toolchain)
    finally:
        os.umask(previous_umask)
    assert (directory / "output").read_text() == "built"
    assert directory.stat().st_mode & 0o777 == 0o755


def test_cached_toolchain_starts_no_package_manager(host, monkeypatch):
    with host.open_installer(Progress()) as online_installer:
        installed_prefix = ensure_conda_environment(online_installer, "bubblewrap", ["bubblewrap >=0.8"])
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("a package manager was started"))
    with host.open_installer(Progress()) as offline_installer:
        assert (
            ensure_conda_environment(offline_installer, "bubblewrap", ["bubblewrap >=0.8"])
            == installed_prefix
        )


def test_condarc_channel_alias_is_used(tmp_path, monkeypatch):
    (tmp_path / "condarc").write_text("channel_alias: https://mirror.example/conda/\n")
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    assert get_channel() == "https://mirror.example/conda/conda-forge"


def test_package_manager_does_not_inherit_crashlab_variables(open_installer, monkeypatch):
    monkeypatch.setenv("CRASHLAB_DATABASE_URL", "postgresql://crashlab:dummy@localhost/runs")
    monkeypatch.setenv("MAVEN_OPTS", "-Xmx1g")
    with open_installer() as installer:
        names = {line.partition("=")[0] for line in installer.run_on_host(["env"]).splitlines()}
    assert names & {"CRASHLAB_DATABASE_URL", "MAVEN_OPTS"} == {"MAVEN_OPTS"}


def test_maven_inherits_only_allowed_and_referenced_variables(open_installer, monkeypatch, tmp_path):
    (tmp_path / "settings.xml").write_text("<settings><username>${env.MIRROR_USER}</username></settings>")
    variables = {"PIP_INDEX_URL", "MIRROR_USER", "MAVEN_ARGS"}
    for name in variables:
        monkeypatch.setenv(name, "dummy")
    with open_installer() as installer:
        env_output = installer.run_on_host(
            ["env"], inherit_pattern=build_inherit_pattern(tmp_path / "settings.xml")
        )
    assert {line.partition("=")[0] for line in env_output.splitlines()} & variables == {
        "MIRROR_USER",
        "MAVEN_ARGS",
    }
