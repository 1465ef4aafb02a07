"""Tests docker-compose.yml, with an override for machines that cannot reach an image registry."""

import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import certifi
import docker
import pytest
import redis

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab_worker.host.bootstrap import install_supervisor
from crashlab_worker.toolchains.conda import ensure_conda_environment
from tests.fixtures.cases import PROJECT_ROOT
from tests.fixtures.servers import wait_until

OVERRIDE_DIRECTORY = Path(__file__).with_name("compose")


def find_free_ports(*names):
    with ExitStack() as stack:
        return {
            name: str(stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1])
            for name in names
        }


def build_substitute_image(context, target, base):
    options = {
        "target": target,
        "buildargs": {"BASE": base},
        "network_mode": "host",
        "rm": True,
        "timeout": 600,
    }
    docker.from_env().images.build(path=str(context), tag=f"crashlab-test-{target}", **options)


@pytest.fixture(scope="module")
def compose(docker_engine, host, tmp_path_factory):
    directory = tmp_path_factory.mktemp("compose")
    context = shutil.copytree(OVERRIDE_DIRECTORY, directory / "context")
    shutil.copy(ssl.get_default_verify_paths().cafile or certifi.where(), context / "certificates.pem")
    env = {
        **os.environ,
        **find_free_ports("API_PORT", "REDIS_PORT", "POSTGRES_PORT"),
        "COMPOSE_PROJECT_NAME": f"crashlab-test-{secrets.token_hex(4)}",
        "COMPOSE_FILE": f"{PROJECT_ROOT / 'docker-compose.yml'}:{OVERRIDE_DIRECTORY / 'override.yml'}",
        "CRASHLAB_HOST_CACHE": str(directory / "cache"),
        "CRASHLAB_ENGINE_SOCKET": os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix(
            "unix://"
        ),
        "DOCKER_BUILDKIT": "0",
    }
    with host.open_installer(Progress()) as installer:
        prefix = ensure_conda_environment(installer, "Docker Compose", ["docker-compose >=2.24"])
        shutil.copytree(install_supervisor(installer).mounts[0], context / "python", symlinks=True)
        program = next(path for path in prefix.rglob("docker-compose") if path.is_file())

        def run_compose(*arguments):
            process = subprocess.run([program, *arguments], env=env, capture_output=True, text=True)
            assert process.returncode == 0, process.stdout[-5000:] + process.stderr[-5000:]
            return process.stdout

        run_compose.env = env
        build_substitute_image(context, "base", Settings.load().image)
        with ThreadPoolExecutor() as pool:
            servers = pool.submit(build_substitute_image, context, "servers", Settings.load().image)
            run_compose("build", "api")
            servers.result()
        try:
            run_compose("up", "--detach")
            yield run_compose
        finally:
            print(run_compose("logs"))
            run_compose("kill")
            # The worker's files are owned by root, so they are deleted inside a container.
            run_compose(
                "run",
                "--rm",
                "--no-deps",
                "worker",
                "find",
                env["CRASHLAB_HOST_CACHE"],
                "-mindepth",
                "1",
                "-delete",
            )
            run_compose("down", "--volumes", "--timeout", "0")


def test_submitted_crash_is_reproduced_in_docker(compose, run_crashlab):
    token = compose("exec", "-T", "api", "crashlab", "token", "create", "ada").strip()
    worker_log = wait_until(lambda: time.sleep(0.5) or compose("logs", "worker"), 300)
    assert '"Ready"' in worker_log
    env = {"CRASHLAB_URL": f"http://127.0.0.1:{compose.env['API_PORT']}", "CRASHLAB_TOKEN": token}
    process = run_crashlab(
        "submit", PROJECT_ROOT / "repro_cases/onnxruntime-divide-by-zero", "--json", env=env
    )
    assert process.returncode == 0, process.stdout + process.stderr
    result = json.loads(process.stdout)
    assert (result["verdict"], result["signature"]["status"]) == ("reproduced", "SIGFPE")
    assert result["environment"]["sandbox"] == "docker"


def test_passwords_are_random_and_required(compose):
    passwords = [
        compose("exec", "-T", "api", "cat", f"/secrets/{name}-password") for name in ("redis", "postgres")
    ]
    assert [len(password) for password in set(passwords)] == [48, 48]
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", int(compose.env["REDIS_PORT"])).ping()


def load_services(compose, *options):
    """Return the services of docker-compose.yml without the test override."""
    config = compose("--file", PROJECT_ROOT / "docker-compose.yml", *options, "config", "--format", "json")
    return json.loads(config)["services"]


def test_only_workers_mount_docker_socket_and_only_api_is_published(compose):
    services = load_services(compose, "--profile", "cuda")
    services_with_socket = {
        name for name, service in services.items() if "docker.sock" in json.dumps(service)
    }
    assert services_with_socket == {"worker", "cuda-worker"}
    published_ports = [
        (name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])
    ]
    assert published_ports == [("api", "127.0.0.1")]


def test_cuda_profile_adds_gpu_worker_for_cuda_queue(compose):
    assert "cuda-worker" not in load_services(compose)
    worker = load_services(compose, "--profile", "cuda")["cuda-worker"]
    assert worker["command"] == ["crashlab", "worker", "--queues", "cuda"]
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
