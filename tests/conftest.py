import os
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.cases import CRASHLAB_EXECUTABLE
from tests.fixtures.sandboxes import require_backend

pytest_plugins = [
    "tests.fixtures.package_index",
    "tests.fixtures.python_frameworks",
    "tests.fixtures.reduction",
    "tests.fixtures.service",
    "tests.fixtures.unprivileged_user",
    "tests.fixtures.wine",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure():
    # The tests share the user's toolchain cache, but must not read or change the user's settings or runs.
    for name in ("URL", "TOKEN", "DATABASE_URL", "REDIS_URL"):
        os.environ.pop(f"CRASHLAB_{name}", None)
    # A test that needs a project's index serves one on the loopback interface.
    os.environ["CRASHLAB_PROJECT_INDEXES"] = "off"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Turn skips into failures in CI, which installs every test dependency."""
    report = yield
    if report.skipped and os.environ.get("CRASHLAB_TEST_EVERYTHING"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    os.environ["CRASHLAB_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def docker_engine():
    require_backend("docker")


@pytest.fixture(scope="session", params=["docker", "bubblewrap"])
def backend_name(request):
    require_backend(request.param)
    return request.param


@pytest.fixture(scope="session")
def backend_host(backend_name):
    """A host for each sandbox backend in turn."""
    with Host(Settings.load(sandbox=backend_name)) as host:
        yield host


@pytest.fixture(scope="session")
def host():
    with Host(Settings.load()) as host:
        yield host


@pytest.fixture(scope="session")
def run_submission(host):
    """A function that runs a case, given as fields and files, and returns its Result."""
    return lambda fields, files=None: run_case(validate_submission(fields, files), host, Progress()).result


@pytest.fixture(scope="session")
def run_crashlab():
    """A function that runs the installed `crashlab` executable."""

    def run_command(*arguments, stdin=None, env=None):
        argv = [CRASHLAB_EXECUTABLE, *map(str, arguments)]
        return subprocess.run(
            argv, input=stdin, capture_output=True, text=True, env={**os.environ, **(env or {})}
        )

    return run_command
