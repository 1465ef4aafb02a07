from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import crashlab_api.app.factory  # noqa: F401 - declares the tables that only the API uses
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.store import tokens
from crashlab.store.database import Database
from crashlab.store.schema.tables import metadata, pauses


def test_migrations_produce_the_declared_schema(database):
    with database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_new_database_can_be_opened_concurrently(database_url):
    with ThreadPoolExecutor(4) as pool:
        for database in list(pool.map(Database.open, [database_url] * 4)):
            assert tokens.list_tokens(database) == []
            database.close()


def test_failed_transaction_is_rolled_back(database):
    def write_then_raise_error():
        with database.begin_transaction() as connection:
            connection.execute(pauses.insert().values(paused_by="ada"))
            raise KeyError

    with pytest.raises(KeyError):
        write_then_raise_error()
    with database.connect() as connection:
        assert connection.execute(pauses.select()).all() == []


def test_newer_schema_is_rejected(database, database_url):
    with database.begin_transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CouldNotRunError, match="newer crashlab"):
        Database.open(database_url)


@pytest.mark.parametrize("url", ["crashlab.db", "mysql://host/name", "sqlite://", "sqlite:///:memory:"])
def test_unsupported_urls_are_rejected(url):
    with pytest.raises(InvalidInputError, match="database_url"):
        Database(url)


def test_error_names_the_directory_that_cannot_be_created(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(CouldNotRunError, match="home"):
        Database.open(f"sqlite:///{tmp_path}/home/crashlab.db")


def test_connection_error_omits_the_password(tmp_path):
    with pytest.raises(CouldNotRunError, match="cannot be used") as raised:
        Database.open(f"postgresql://ada:hunter2@/runs?host={tmp_path}")
    assert "hunter2" not in str(raised.value)
