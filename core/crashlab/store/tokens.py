"""Bearer tokens. Only their hashes are stored."""

import hashlib
import re
import time
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import bindparam, exc, select

from crashlab.primitives.errors import InvalidInputError
from crashlab.store.access import Caller, Role, generate_secret
from crashlab.store.database import Database
from crashlab.store.schema.tables import tokens

ADMINISTRATOR = Caller("administrator", "admin")

_SELECT_BY_DIGEST = select(tokens.c.name, tokens.c.role, tokens.c.runs_per_minute, tokens.c.max_queued).where(
    tokens.c.digest == bindparam("digest")
)


class Token(BaseModel):
    name: str
    role: Role
    runs_per_minute: int | None
    max_queued: int | None
    created_at: datetime


def hash_secret(secret: str) -> str:
    # A secret is 192 random bits, so a slow hash would add no security.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(database: Database, caller: Caller) -> str:
    """Create a token for `caller` and return its secret, which cannot be retrieved later.

    A token that reuses a revoked name owns that name's runs. Raises `InvalidInputError` for an invalid or taken
    name.
    """
    if not re.fullmatch(r"\w[\w.@-]{0,63}", caller.name) or caller.name == ADMINISTRATOR.name:
        raise InvalidInputError(
            "name", "must be up to 64 letters, digits and . @ - _, and not 'administrator'"
        )
    secret = generate_secret()
    try:
        with database.begin_transaction() as connection:
            connection.execute(
                tokens.insert(), {**vars(caller), "digest": hash_secret(secret), "created_at": time.time()}
            )
    except exc.IntegrityError:
        raise InvalidInputError("name", f"a token named {caller.name!r} exists; revoke it first") from None
    return secret


def find_caller(database: Database, secret_digest: str) -> Caller | None:
    """Return the caller whose token has the hash `secret_digest`, or None."""
    with database.connect() as connection:
        row = connection.execute(_SELECT_BY_DIGEST, {"digest": secret_digest}).first()
    return Caller(*row) if row else None


def list_tokens(database: Database) -> list[Token]:
    with database.connect() as connection:
        rows = connection.execute(select(tokens).order_by(tokens.c.name))
        return [Token.model_validate(row._asdict()) for row in rows]


def revoke_token(database: Database, name: str) -> None:
    with database.begin_transaction() as connection:
        if not connection.execute(tokens.delete().where(tokens.c.name == name)).rowcount:
            raise InvalidInputError("name", f"there is no token named {name[:80]!r}")
