"""Every setting. Each is a key in `crashlab.toml` and a `CRASHLAB_<KEY>` environment variable.

To add one, declare it here and add its row to docs/settings.md.
"""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from crashlab.domain.case import Size
from crashlab.primitives.units import GiB, MiB
from crashlab.settings.directories import get_default_cache_directory, get_home_directory
from crashlab.settings.loader import BaseSettings, Setting
from crashlab.settings.value_types import (
    BaseUrl,
    DeviceList,
    ProjectIndexTable,
    ResolvedPath,
    Seconds,
    UrlList,
)
lazy from crashlab.settings.custom_builds import InterpreterTable, RegisteredClasspath
lazy from crashlab.settings.trackers import TrackerName, TrackerSettings

# `type` aliases are evaluated on first use, so these models are imported only if their key is set.
type _Interpreters = InterpreterTable
type _Classpaths = dict[str, RegisteredClasspath]
type _Trackers = dict[TrackerName, TrackerSettings]


def _get_cpu_count() -> int:
    return os.process_cpu_count() or 1


class Settings(BaseSettings):
    """The operator's settings. Reading an attribute raises `InvalidInputError` if its value is invalid."""

    cache = Setting[ResolvedPath](
        "host", lambda: get_default_cache_directory().expanduser().resolve(), "The toolchain cache directory."
    )
    cache_size = Setting[Size]("host", 50 * GiB, "The cache size above which unused toolchains are evicted.")
    install_timeout = Setting[float]("host", 1800.0, "The timeout of one toolchain install, in seconds.")
    install_size = Setting[Size]("host", 20 * GiB, "The size limit of one toolchain.")
    sandbox = Setting[Literal["auto", "docker", "bubblewrap"]](
        "host", "auto", "The sandbox backend. `auto` tries Docker, then bubblewrap."
    )
    image = Setting[str]("host", "debian:bookworm-slim", "The Docker image of sandboxes.")
    wine_image = Setting[str](
        "host", "crashlab-wine", "The Docker image for Windows builds. It is never pulled."
    )
    docker_runtime = Setting[str | None](
        "host", None, "The Docker runtime, such as `runsc`. If set, bubblewrap is never used."
    )
    bubblewrap = Setting[Path | None](
        "host", None, "A `bwrap` executable, 0.8 or later, to use instead of conda-forge's."
    )
    supervisor_python = Setting[Path | None](
        "host", None, "A Python, 3.15 or later, for the supervisor to use instead of conda-forge's."
    )
    compute_sanitizer = Setting[Path | None](
        "host", None, "The directory of a compute-sanitizer to use instead of conda-forge's."
    )
    memory = Setting[Size | None](
        "host", None, "The total memory for all runs. Default: most of the machine's."
    )
    spare_memory = Setting[Size]("host", 2 * GiB, "The memory for a worker's pool of warm sandboxes.")
    debugger = Setting[bool]("host", True, "Whether a crash with no native stack is rerun under gdb.")
    longest_trial = Setting[float](
        "host", 600.0, "The longest timeout, in seconds, that a trial is extended to."
    )

    python_indexes = Setting[UrlList](
        "frameworks", (), "Additional package indexes, for nightlies and builds such as 2.0.0+cu117."
    )
    project_indexes = Setting[ProjectIndexTable](
        "frameworks", dict, "Replacements for the frameworks' own indexes of builds and nightlies, or `off`."
    )
    interpreters = Setting[_Interpreters](
        "frameworks", dict, "Python interpreters that are registered as versions of a framework."
    )
    dl4j_versions = Setting[_Classpaths](
        "frameworks", dict, "Class paths that are registered as DL4J versions."
    )

    database_url = Setting[str](
        "service",
        lambda: f"sqlite:///{get_home_directory() / 'crashlab.db'}",
        "The URL of the SQLite or PostgreSQL database.",
        is_secret=True,
    )
    redis_url = Setting[str | None](
        "service", None, "The URL of Redis. If unset, `crashlab serve` starts a private one.", is_secret=True
    )
    token = Setting[str | None](
        "service",
        None,
        "For `serve`, the administrator's token. For `submit`, the token to send.",
        is_secret=True,
    )
    lease = Setting[Seconds]("service", 15.0, "The time without a heartbeat after which a run is requeued.")
    drain = Setting[Seconds]("service", 30.0, "The time that a stopping worker allows its active runs.")
    retention_days = Setting[Annotated[float, Field(gt=0)]](
        "service",
        30.0,
        "The number of days that a finished run's files are retained. Its result never expires.",
    )
    # The minimum catches a missing unit: `storage = 20` means 20 bytes, and would delete every run's files.
    storage = Setting[Annotated[Size, Field(ge=MiB)]](
        "service", 20 * GiB, "The size limit of all stored files."
    )

    run_slots = Setting[Annotated[int, Field(ge=1)]](
        "scheduler", lambda: max(2, _get_cpu_count()), "The number of concurrent runs without triage."
    )
    triage_slots = Setting[Annotated[int, Field(ge=0)]](
        "scheduler",
        lambda: max(1, _get_cpu_count() // 2),
        "The number of concurrent triage runs. It is separate, so that triage delays no short run.",
    )
    queues = Setting[DeviceList](
        "scheduler", (), "The queues that a worker serves. Default: all its devices."
    )

    public_url = Setting[BaseUrl | None](
        "trackers", None, "The public URL of the web UI. If unset, comments have no links."
    )
    trackers = Setting[_Trackers]("trackers", dict, "The issue trackers, one `[trackers.NAME]` table each.")
    retests_per_day = Setting[Annotated[int, Field(ge=0)]](
        "trackers", 20, "The daily limit on retests of known crashes on new releases."
    )
    look_for_releases = Setting[Seconds]("trackers", 86400.0, "The interval between checks for new releases.")

    url = Setting[str | None]("client", None, "The URL of the service for `crashlab submit`.")
