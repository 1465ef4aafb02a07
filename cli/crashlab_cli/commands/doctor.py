"""The `crashlab doctor` command, which checks this machine's ability to run cases."""

from dataclasses import asdict

import typer

from crashlab.primitives.progress import Progress
from crashlab_cli.commands.shared.options import JsonOption
from crashlab_cli.commands.shared.platform_check import require_supported_platform
from crashlab_cli.output.terminal import print_json, print_progress, print_rows
lazy from crashlab.settings.schema import Settings
lazy from crashlab_worker.diagnostics.host_checks import check_host


def check_machine(as_json: JsonOption = False) -> None:
    """Check which kinds of case this machine can run, and print fixes. Exits 1 if it can run none."""
    require_supported_platform()
    can_run, checks = check_host(Settings.load(), Progress(print_progress))
    if as_json:
        print_json({"can_run": can_run, "checks": [asdict(check) for check in checks]})
    else:
        for check in checks:
            print_rows([(check.name, [f"{'yes' if check.ok else 'no'}: {check.detail}", check.fix])])
        conclusion = "This machine can run cases." if can_run else "This machine cannot run cases."
        typer.secho(f"\n{conclusion}", bold=True, fg="green" if can_run else "red")
    raise typer.Exit(0 if can_run else 1)
