"""The Wine check of `crashlab doctor`."""

import json

import pytest

from tests.fixtures.cases import CRASHLAB_EXECUTABLE


def get_wine_check(doctor_process):
    return next(check for check in json.loads(doctor_process.stdout)["checks"] if check["name"] == "wine")


def test_doctor_wine_check_passes_for_non_root_user(
    unprivileged_user, backend_host, backend_name, require_wine
):
    require_wine(backend_host)
    env = {"CRASHLAB_SANDBOX": backend_name}
    check = get_wine_check(unprivileged_user.run_command(CRASHLAB_EXECUTABLE, "doctor", "--json", env=env))
    assert check["ok"], check


@pytest.mark.usefixtures("docker_engine")
def test_doctor_prints_wine_image_build_command(run_crashlab):
    env = {"CRASHLAB_SANDBOX": "docker", "CRASHLAB_WINE_IMAGE": "crashlab-test-absent"}
    assert (
        "docker build --tag crashlab-test-absent"
        in get_wine_check(run_crashlab("doctor", "--json", env=env))["fix"]
    )
