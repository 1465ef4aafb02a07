"""Cookie sessions.

A cookie contains a separate secret, never the token, and is invalid once the token is revoked.
"""

import time

from sqlalchemy import Column, Double, Table, bindparam, select

from crashlab.store import tokens
from crashlab.store.access import generate_secret
from crashlab.store.database import Database
from crashlab.store.schema.column_types import SanitizedText
from crashlab.store.schema.tables import metadata

COOKIE_NAME = "crashlab_session"
LIFETIME_SECONDS = 30 * 86400

sessions = Table(
    "sessions",
    metadata,
    Column("digest", SanitizedText, primary_key=True),
    Column("token_digest", SanitizedText, nullable=False),
    Column("expires_at", Double, nullable=False),
)
_TOKEN_DIGEST_QUERY = select(sessions.c.token_digest).where(
    sessions.c.digest == bindparam("digest"), sessions.c.expires_at > bindparam("now")
)


def create_session(database: Database, token_digest: str) -> str:
    """Start a session for the token with `token_digest`, and return the cookie's value."""
    secret = generate_secret()
    row = {"token_digest": token_digest, "expires_at": time.time() + LIFETIME_SECONDS}
    with database.begin_transaction() as connection:
        connection.execute(sessions.insert(), {**row, "digest": tokens.hash_secret(secret)})
    return secret


def delete_session(database: Database, secret: str) -> None:
    with database.begin_transaction() as connection:
        connection.execute(sessions.delete().where(sessions.c.digest == tokens.hash_secret(secret)))


def remove_expired_sessions(database: Database) -> None:
    with database.begin_transaction() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires_at < time.time()))


def find_token_digest(database: Database, secret: str) -> str | None:
    """Return the digest of the token that started the session, or None if it has ended or expired."""
    with database.connect() as connection:
        token_digest: str | None = connection.scalar(
            _TOKEN_DIGEST_QUERY, {"digest": tokens.hash_secret(secret), "now": time.time()}
        )
    return token_digest
