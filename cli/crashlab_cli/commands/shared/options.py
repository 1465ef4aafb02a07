"""The SOURCE argument and the flags that override its case, shared by the commands that run one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from crashlab.cases.case_loader import load_file, load_path
from crashlab.domain.findings import STEPS
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import list_framework_names
from crashlab.primitives.formatting import format_list
from crashlab_cli.commands.shared.input_files import read_attachments, read_input_file

JsonOption = Annotated[bool, typer.Option("--json", help="Print only one JSON object on stdout.")]
ExitCodeOption = Annotated[
    bool,
    typer.Option(
        "--exit-code", help="Exit codes for `git bisect run`: 0 passed or rejected, 1 crashed, 125 other."
    ),
]
CompletionBudgetOption = Annotated[
    str,
    typer.Option(
        help="The time budget for completing a report, without installs. 0 disables it.", show_default="2m"
    ),
]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option(help=f"The triage steps to run: {', '.join(STEPS)}.", show_default="all"),
]


def _create_override_option(description: str, *names: str) -> Any:
    return typer.Option(*names, help=description, show_default=False, rich_help_panel="Override the case")


def read_submission(
    source: Annotated[
        str, typer.Argument(help="A case directory or file, a model, a script, a report, or - for stdin.")
    ],
    shape: Annotated[
        list[str] | None,
        _create_override_option("An input's shape, such as 1,3,224,224. Repeat for each input."),
    ] = None,
    dtype: Annotated[
        list[str] | None, _create_override_option("The data type of all inputs, or repeat for each input.")
    ] = None,
    framework: Annotated[
        str | None, _create_override_option(f"{format_list(list_framework_names(), 'or')}.")
    ] = None,
    version: Annotated[str | None, _create_override_option("The framework version.")] = None,
    build: Annotated[
        str | None, _create_override_option("The native build variant, such as avx2 or onednn.")
    ] = None,
    runtime: Annotated[str | None, _create_override_option("The JDK or Python version.")] = None,
    device: Annotated[str | None, _create_override_option("cpu or cuda.")] = None,
    system: Annotated[str | None, _create_override_option("linux or windows.", "--os")] = None,
    action: Annotated[str | None, _create_override_option("load, infer or train.")] = None,
    steps: Annotated[str | None, _create_override_option("The number of calls to the model.")] = None,
    concurrency: Annotated[
        str | None, _create_override_option("The number of threads that call the model concurrently.")
    ] = None,
    seed: Annotated[str | None, _create_override_option("The random seed for weights and data.")] = None,
    trials: Annotated[str | None, _create_override_option("The number of trials that must pass.")] = None,
    memory: Annotated[str | None, _create_override_option("The memory limit, such as 2GiB.")] = None,
    timeout: Annotated[str | None, _create_override_option("The timeout of each trial, such as 5m.")] = None,
    heap: Annotated[str | None, _create_override_option("The maximum Java heap size.")] = None,
    gpu_memory: Annotated[str | None, _create_override_option("The GPU memory limit.")] = None,
    package: Annotated[
        list[str] | None, _create_override_option("name==version or group:artifact:version. Repeatable.")
    ] = None,
    report: Annotated[
        Path | None, _create_override_option("The bug report to compare the crash with.")
    ] = None,
    attach: Annotated[
        list[str] | None,
        _create_override_option("A file or directory, such as an hs_err log or a project. Repeatable."),
    ] = None,
) -> Submission:
    """Load `source`, and override its case with the flags that are set."""
    limits = _drop_unset(memory=memory, timeout=timeout, heap=heap, gpu_memory=gpu_memory)
    overrides = _drop_unset(
        shapes=shape,
        dtypes=dtype,
        framework=framework,
        version=version,
        build=build,
        runtime=runtime,
        device=device,
        os=system,
        action=action,
        steps=steps,
        concurrency=concurrency,
        seed=seed,
        trials=trials,
        packages=package,
        limits=limits or None,
        report=report and report.name,
    )
    attachments = read_attachments([*(attach or []), *([str(report)] if report else [])])
    if source == "-":
        return load_file("stdin", read_input_file(source), overrides, attachments)
    return load_path(Path(source), overrides, attachments)


def _drop_unset(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def add_submission_parameters(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the first parameter of `command`, a Submission, with the parameters of `read_submission`."""
    shared_parameters = inspect.signature(read_submission).parameters
    command_parameters = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def invoke_command(**arguments: Any) -> None:
        command(read_submission(**{name: arguments.pop(name) for name in shared_parameters}), **arguments)

    parameters = [*shared_parameters.values(), *command_parameters]
    invoke_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke_command
