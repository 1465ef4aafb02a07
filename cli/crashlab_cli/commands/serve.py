"""The `crashlab serve` command, which starts a single-machine service."""

from typing import Annotated

import typer

from crashlab_cli.commands.shared.platform_check import require_supported_platform
lazy from crashlab_cli.serving.launcher import launch_service


def start_service(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on; 0 selects a free one.")
    ] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    worker: Annotated[bool, typer.Option(help="Also start a worker on this machine.")] = True,
) -> None:
    """Start the API, the web UI and a worker. Uses SQLite and a private Redis unless others are configured."""
    require_supported_platform(runs_cases=worker)
    launch_service(host, port, worker)
