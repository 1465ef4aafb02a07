"""Installs programs from conda-forge: JDKs, Python, Maven, bubblewrap and Redis."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from crashlab_worker.toolchains.installer import Installer


def ensure_conda_environment(
    installer: Installer, name: str, specs: Sequence[str], platform: str | None = None
) -> Path:
    """Return the prefix of an environment that contains `specs`, such as `openjdk 11.*`."""

    def install_environment(prefix: Path) -> None:
        request = {
            "specs": list(specs),
            "platform": platform,
            "prefix": str(prefix),
            "cache": str(installer.get_download_directory("conda")),
        }
        # The solver uses hundreds of megabytes, which a subprocess releases on exit.
        installer.run_on_host(
            [sys.executable, "-m", f"{__package__}.conda_install"], stdin=json.dumps(request)
        )

    return installer.ensure_toolchain(name, [sorted(specs), platform], install_environment)
