"""A private Redis server from conda-forge, on a Unix socket that only this user can open."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab_worker.host.host import Host
from crashlab_worker.toolchains.conda import ensure_conda_environment


@contextmanager
def prepare_redis_command(socket_path: Path, progress: Progress) -> Iterator[list[str]]:
    """Yield the command that starts Redis. Installs it on first use, and pins it in the cache until exit."""
    with Host(Settings.load()) as host, host.open_installer(progress) as installer:
        program = ensure_conda_environment(installer, "Redis", ["redis-server >=7"]) / "bin" / "redis-server"
        # Persistence is disabled, because the database is the source of truth.
        options = {
            "port": "0",
            "unixsocket": str(socket_path),
            "unixsocketperm": "700",
            "dir": str(socket_path.parent),
            "save": "",
            "loglevel": "warning",
        }
        yield [
            str(program),
            *(argument for name, value in options.items() for argument in (f"--{name}", value)),
        ]
