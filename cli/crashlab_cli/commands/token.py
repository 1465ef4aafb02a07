"""The `crashlab token` commands. They open the database directly, so they must run on the service's machine."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from crashlab.settings.schema import Settings
from crashlab.store import tokens
from crashlab.store.access import Caller, Role
from crashlab.store.database import Database
from crashlab_cli.commands.shared.options import JsonOption
from crashlab_cli.output.terminal import print_json, print_progress

token_group = typer.Typer(help="Create, list and revoke the service's tokens.", no_args_is_help=True)

# (runs_per_minute, max_queued) by role; 0 is unlimited.
DEFAULT_LIMITS: dict[Role, tuple[int, int]] = {
    "submitter": (60, 100),
    "maintainer": (600, 1000),
    "admin": (0, 0),
}


@contextmanager
def _open_database() -> Iterator[Database]:
    settings = Settings.load()
    settings.validate_groups("service")
    with closing(Database.open(settings.database_url)) as database:
        yield database


@token_group.command("create")
def create_token(
    name: Annotated[str | None, typer.Argument(help="The token's name, which owns its runs.")] = None,
    role: Annotated[Role, typer.Option(case_sensitive=False)] = "submitter",
    runs_per_minute: Annotated[int | None, typer.Option(min=0, max=10**6, help="0 for no limit.")] = None,
    max_queued: Annotated[
        int | None, typer.Option(min=0, max=10**6, help="The limit on queued runs; 0 for no limit.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Create a token and print it. Only its hash is stored."""
    default_rate, default_max_queued = DEFAULT_LIMITS[role]
    caller = Caller(
        name or f"{role}-{secrets.token_hex(3)}",
        role,
        (default_rate if runs_per_minute is None else runs_per_minute) or None,
        (default_max_queued if max_queued is None else max_queued) or None,
    )
    with _open_database() as database:
        secret = tokens.create_token(database, caller)
    if as_json:
        print_json({"token": secret, **vars(caller)})
    else:
        print_progress(f"Token for {caller.name} ({role}); it will not be shown again:")
        typer.echo(secret)


@token_group.command("list")
def list_tokens(as_json: JsonOption = False) -> None:
    """Show each token's name, role and limits."""
    with _open_database() as database:
        token_records = tokens.list_tokens(database)
    if as_json:
        print_json({"items": [token.model_dump(mode="json") for token in token_records]})
        return
    width = max((len(token.name) for token in token_records), default=0)
    for token in token_records:
        limits = f"{token.runs_per_minute or 'any'} runs per minute, {token.max_queued or 'any'} queued"
        typer.echo(f"{token.name:<{width}}  {token.role:<10}  {token.created_at:%Y-%m-%d}  {limits}")


@token_group.command("revoke")
def revoke_token(name: str, as_json: JsonOption = False) -> None:
    """Revoke a token. Its runs are retained."""
    with _open_database() as database:
        tokens.revoke_token(database, name)
    if as_json:
        print_json({"revoked": name})
    else:
        print_progress(f"Revoked {name}")
