"""Tests that toolchains share a file only if that can never change its content."""

import errno
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from crashlab.primitives.units import MiB
from crashlab_worker.runtimes.python import shared_distributions
from crashlab_worker.runtimes.python.interpreters import RELEASE_RECORD_FILE
from crashlab_worker.toolchains.eviction import READY_MARKER
from crashlab_worker.toolchains.large_files import share_identical_files
from crashlab_worker.toolchains.wheels import WheelTarget


def create_toolchain(directory, content):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    (directory / "library").write_bytes(content * MiB)
    os.utime(directory / "library", (1, 1))
    return directory


def test_reinstalled_file_is_compared_again_with_each_candidate(tmp_path):
    identical, different = create_toolchain(tmp_path / "a", b"a"), create_toolchain(tmp_path / "b", b"b")
    for candidates in ([identical], [different, identical]):
        toolchain = create_toolchain(tmp_path / "new", b"a")
        share_identical_files(toolchain, candidates)
        assert (toolchain / "library").samefile(identical / "library")


@pytest.mark.parametrize("can_uv_link", [True, False])
def test_distribution_is_shared_only_if_uv_does_not_copy(tmp_path, monkeypatch, can_uv_link):
    def create_link(source, target, create_real_link=os.link):
        if Path(source).parent == download_directory and not can_uv_link:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        create_real_link(source, target)

    release = tmp_path / "toolchains/release"
    site_packages = release / "lib/python3.12/site-packages"
    download_directory, target_directory = tmp_path / "uv", tmp_path / "target"
    for directory in (site_packages / "example-1.0.dist-info", download_directory, target_directory):
        directory.mkdir(parents=True)
    for path in (release / READY_MARKER, release / RELEASE_RECORD_FILE, site_packages / "example.py"):
        path.touch()
    (site_packages / "example-1.0.dist-info/RECORD").write_text("example.py,,0\n")
    installer = SimpleNamespace(
        settings=SimpleNamespace(cache=tmp_path), get_download_directory=lambda _: download_directory
    )
    uv_pins = {}
    monkeypatch.setattr(os, "link", create_link)
    monkeypatch.setattr(
        shared_distributions, "install_wheels", lambda *arguments: uv_pins.update(arguments[2])
    )
    shared_distributions.install_distributions(
        SimpleNamespace(installer=installer), WheelTarget(12, "linux"), {"example": "1.0"}, target_directory
    )
    expected = (["example.py"], {}) if can_uv_link else ([], {"example": "1.0"})
    assert ([path.name for path in target_directory.iterdir()], uv_pins) == expected
