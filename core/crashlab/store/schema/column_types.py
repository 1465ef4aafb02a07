"""Column types that accept any text and behave the same in SQLite and PostgreSQL."""

import json
from typing import Any

from sqlalchemy import BigInteger, Dialect, Double, Integer, Text, TypeDecorator
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

# SQLite auto-increments only a column of type INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


def sanitize_text(text: str) -> str:
    """Replace NUL, which PostgreSQL rejects, and lone surrogates, which UTF-8 cannot encode. Logs contain both."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


class _ByteOrderedText(TypeDecorator[Any]):
    impl = Text

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return Text(collation="C" if dialect.name == "postgresql" else None)


class SanitizedText(_ByteOrderedText):
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else sanitize_text(value)


class JsonText(_ByteOrderedText):
    """JSON stored as text, because PostgreSQL's JSON types reject NUL and NaN."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else sanitize_text(json.dumps(value, ensure_ascii=False))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class DatabaseTime(FunctionElement[float]):
    """The Unix time on the database's clock, so that leases are consistent between hosts whose clocks differ."""

    type = Double()
    inherit_cache = True


@compiles(DatabaseTime, "sqlite")
def _compile_sqlite_time(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(DatabaseTime, "postgresql")
def _compile_postgresql_time(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"
