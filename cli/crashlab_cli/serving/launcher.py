"""Starts a single-machine service: Redis, the API and a worker."""

import fcntl
import os
import socket
import sys
from contextlib import ExitStack

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.progress import Progress
from crashlab.service.logs import configure_json_logging
from crashlab.service.scratch import create_scratch_directory
from crashlab.settings.directories import get_home_directory
from crashlab.settings.schema import Settings
from crashlab.store.access import generate_secret
from crashlab_cli.client import discovery
from crashlab_cli.output.terminal import print_progress
from crashlab_cli.serving.private_redis import prepare_redis_command
from crashlab_cli.serving.process_supervisor import ChildProcess, supervise_processes

# Without -P, a file in the working directory could shadow a module.
_PYTHON_MODULE_COMMAND = [sys.executable, "-P", "-m"]


def launch_service(host: str, port: int, should_start_worker: bool) -> None:
    """Start the service's processes, and supervise them until SIGTERM or SIGINT."""
    settings = Settings.load()
    settings.validate_groups("service")
    configure_json_logging("serve")
    with ExitStack() as stack:
        _lock_home_directory(stack)
        listener = stack.enter_context(_open_listener(host, port))
        env = {name: value for name, value in os.environ.items() if name != "CRASHLAB_TOKEN"}
        children = []
        if not settings.redis_url:
            socket_path = stack.enter_context(create_scratch_directory()) / "redis.sock"
            env["CRASHLAB_REDIS_URL"] = f"unix://{socket_path}"
            redis_command = stack.enter_context(prepare_redis_command(socket_path, Progress(print_progress)))
            children.append(ChildProcess("Redis", redis_command, env))
        url = _format_url(listener)
        print_progress(f"crashlab is starting at {url}")
        api_env = {**env, "CRASHLAB_TOKEN": settings.token or _ensure_admin_token()}
        descriptor = listener.fileno()
        children.append(
            ChildProcess(
                "API", [*_PYTHON_MODULE_COMMAND, "crashlab_api", str(descriptor)], api_env, (descriptor,)
            )
        )
        if should_start_worker:
            children.append(ChildProcess("worker", [*_PYTHON_MODULE_COMMAND, "crashlab_cli", "worker"], env))
        discovery.get_url_path().write_text(url)
        stack.callback(discovery.get_url_path().unlink, missing_ok=True)
        supervise_processes(children)


def _lock_home_directory(stack: ExitStack) -> None:
    home = get_home_directory()
    try:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        fcntl.flock(stack.enter_context(discovery.get_lock_path().open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        discovery.get_url_path().unlink(missing_ok=True)
    except BlockingIOError:
        url = discovery.read_state_file(discovery.get_url_path())
        raise CouldNotRunError(
            f"{home} is already served at {url}. Stop that service, or set another CRASHLAB_HOME."
        ) from None
    except OSError as error:
        raise InvalidInputError("CRASHLAB_HOME", f"{home}: {error.strerror}") from None


def _open_listener(host: str, port: int) -> socket.socket:
    """Open the listening socket in the parent, so that connections queue while the API restarts."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise CouldNotRunError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Use another --port or --host."
        ) from None


def _format_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _ensure_admin_token() -> str:
    token_path = discovery.get_token_path()
    if not (token := discovery.read_state_file(token_path)):
        token_path.touch(mode=0o600)
        token_path.write_text(f"{(token := generate_secret())}\n")
    print_progress(f"The administrator's token is in {token_path}")
    return token
