"""The `crashlab worker` command, which executes a service's queued runs."""

from typing import Annotated, Any

import typer

from crashlab_cli.commands.shared.platform_check import require_supported_platform
lazy from crashlab.settings.schema import Settings
lazy from crashlab_worker.service.process import run_worker


def start_worker(
    queues: Annotated[
        str | None, typer.Option(help="cpu, cuda or both. Default: this machine's devices.")
    ] = None,
    slots: Annotated[
        int | None, typer.Option(min=1, help="The number of concurrent runs. Default: one per CPU.")
    ] = None,
    memory: Annotated[str | None, typer.Option(help="The total memory for all runs, such as 16GiB.")] = None,
) -> None:
    """Execute runs from the service at CRASHLAB_DATABASE_URL and CRASHLAB_REDIS_URL."""
    require_supported_platform()
    flags = {"queues": queues, "run_slots": slots, "memory": memory}
    overrides: dict[str, Any] = {key: value for key, value in flags.items() if value}
    raise typer.Exit(run_worker(Settings.load(**overrides)))
