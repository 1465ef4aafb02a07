"""The `crashlab import` command. It opens the database directly, so it must run on the service's machine."""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from typing import Annotated, get_args

import typer

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.progress import Progress
from crashlab.primitives.user_model import format_suggestion
from crashlab.settings.schema import Settings
from crashlab.settings.trackers import TrackerSettings
from crashlab.store.database import Database
from crashlab.store.trackers import threads
from crashlab_api.trackers.client import TrackerError
from crashlab_api.trackers.importing import ImportOutcome, import_project
from crashlab_api.trackers.providers.registry import create_tracker
from crashlab_api.trackers.tracker import Tracker
from crashlab_cli.commands.shared.options import JsonOption
from crashlab_cli.output.terminal import print_json, print_progress

_THREADS_PER_PROGRESS_MESSAGE = 100


def import_reports(
    name: Annotated[
        str | None, typer.Argument(help="The tracker's name in crashlab.toml. Optional if there is one.")
    ] = None,
    projects: Annotated[
        list[str] | None, typer.Argument(help="Such as owner/repository. Default: the tracker's `projects`.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Index a tracker's existing reports for duplicate detection. Runs no case and posts no comment."""
    settings = Settings.load()
    settings.validate_groups("service", "trackers")
    tracker = _open_named_tracker(name, settings.trackers)
    counts: Counter[ImportOutcome] = Counter(dict.fromkeys(get_args(ImportOutcome), 0))
    with closing(Database.open(settings.database_url)) as database, tracker.client.http:
        selected_projects = (
            projects or tracker.settings.projects or threads.list_projects(database, tracker.name)
        )
        if not selected_projects:
            raise InvalidInputError(
                "projects", f"specify a project, or set `projects` in [trackers.{tracker.name}]"
            )
        try:
            for project in selected_projects:
                for outcome in import_project(database, tracker, project, Progress(print_progress)):
                    counts[outcome] += 1
                    if counts.total() % _THREADS_PER_PROGRESS_MESSAGE == 0:
                        print_progress(f"{counts.total():,} threads read")
        except TrackerError as error:
            raise CouldNotRunError(
                f"{error}. {counts.total():,} threads were imported; a rerun skips them."
            ) from error
    if as_json:
        print_json(counts)
    else:
        typer.echo(
            f"Indexed {counts['crash']:,} with a crash and {counts['no_crash']:,} without; "
            f"{counts['known']:,} known already, {counts['unreadable']:,} unreadable."
        )


def _open_named_tracker(name: str | None, trackers: Mapping[str, TrackerSettings]) -> Tracker:
    if not trackers:
        raise InvalidInputError("trackers", "no tracker is configured in crashlab.toml; see docs/trackers.md")
    if name is None and len(trackers) == 1:
        (name,) = trackers
    if name is None or name not in trackers:
        raise InvalidInputError("tracker", format_suggestion(name or "", trackers))
    return create_tracker(name, trackers[name])
