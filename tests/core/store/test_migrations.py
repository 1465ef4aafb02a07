import json
import random
import time
import tracemalloc
import zlib
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, inspect, select, text

from crashlab.domain.evidence import Evidence
from crashlab.primitives.units import GiB, MiB
from crashlab.store.access import SYSTEM
from crashlab.store.crashes.evidence import deserialize_evidence
from crashlab.store.database import MIGRATIONS_DIRECTORY, Database
from crashlab.store.runs import queue_admin, run_records, workers
from crashlab.store.schema.tables import occurrences
from tests.service.test_gpu_routing import FLEET, T4, claim_run


def upgrade_schema(connection, revision):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY))
    command.upgrade(config, revision)


def serialize_0002_evidence(output):
    fields = {"output": output, "status": None, "place": "conv1d", "origin": "1f"}
    return zlib.compress(json.dumps(fields).encode())


def create_0002_store(database_url, evidence_blobs):
    """Create a store with schema 0002 and one occurrence for each of `evidence_blobs`."""
    with closing(Database(database_url)) as database, database.begin_transaction() as connection:
        upgrade_schema(connection, "0002")
        old_metadata = MetaData()
        old_metadata.reflect(connection, only=["sightings"])
        common_columns = dict.fromkeys(("role", "crash", "fingerprint", "owner", "signature"), "unused")
        common_columns |= {"fingerprint_version": 2, "public": False, "seen_at": 0}
        rows = [
            {**common_columns, "origin": str(index), "evidence": blob}
            for index, blob in enumerate(evidence_blobs)
        ]
        connection.execute(old_metadata.tables["sightings"].insert(), rows)


def read_schema_and_rows(database_url):
    with closing(Database(database_url)) as database, database.connect() as connection:
        inspector = inspect(connection)
        return {
            name: (
                [column["name"] for column in inspector.get_columns(name)],
                [index["name"] for index in inspector.get_indexes(name)],
                connection.execute(text(f"SELECT * FROM {name} ORDER BY 1")).all(),
            )
            for name in inspector.get_table_names()
        }


def test_schema_0001_store_keeps_its_rows_and_queue(database_url):
    old_metadata = MetaData()
    with closing(Database(database_url)) as database, database.begin_transaction() as connection:
        upgrade_schema(connection, "0001")
        old_metadata.reflect(connection, only=["runs", "workers"])
        now = time.time()
        common_columns = {
            "owner": "ada",
            "public": False,
            "device": "cuda",
            "memory": 0,
            "turn": now,
            "created_at": now,
        }
        insert_run = old_metadata.tables["runs"].insert().values(common_columns)
        connection.execute(insert_run.values(id="waiting", state="queued", stored_bytes=9))
        result = '{"verdict": "crashed", "summary": "It crashed."}'
        connection.execute(insert_run.values(id="ended", state="done", verdict="crashed", result=result))
        old_worker = {"name": "old", "devices": '["cuda"]', "memory": GiB, "seen_at": now}
        connection.execute(old_metadata.tables["workers"].insert().values(old_worker))
        rows_before = [connection.execute(select(table)).all() for table in old_metadata.sorted_tables]

    with closing(Database.open(database_url)) as database:
        with database.connect() as connection:
            # Later migrations rename columns in place and append new ones.
            for table, old_rows in zip(old_metadata.sorted_tables, rows_before, strict=True):
                rows = connection.execute(text(f"SELECT * FROM {table.name}"))
                assert [row[: len(table.columns)] for row in rows] == old_rows
        assert run_records.get_run(database, "ended", SYSTEM).result.summary == "It crashed."
        assert workers.list_live_workers(database, 600) == [
            workers.Worker(name="old", devices=("cuda",), memory=GiB)
        ]
        assert claim_run(database, T4, FLEET).run_id == "waiting"
        assert queue_admin.get_backlog(database).queued == 0


def test_failed_migration_0003_changes_nothing(database_url):
    # More rows than one batch, so that some are rewritten before the failure.
    create_0002_store(database_url, [*[serialize_0002_evidence("log")] * 600, b"not zlib data"])
    original_state = read_schema_and_rows(database_url)
    with pytest.raises(zlib.error):
        Database.open(database_url)
    assert read_schema_and_rows(database_url) == original_state


def test_migration_0003_rewrites_all_evidence_in_bounded_memory(database_url):
    generator = random.Random(0)
    # Random text does not compress. The total is 30 MiB, and one value is larger than a batch.
    sizes = [*[MiB // 10] * 280, 3 * MiB // 2, *[10] * 1200]
    outputs = [generator.randbytes(size).hex() for size in sizes]
    create_0002_store(database_url, [None, *map(serialize_0002_evidence, outputs)])

    tracemalloc.start()
    try:
        database = Database.open(database_url)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    with closing(database), database.connect() as connection:
        null_blob, *blobs = connection.scalars(select(occurrences.c.evidence).order_by(occurrences.c.number))
    assert null_blob is None
    assert [deserialize_evidence(blob) for blob in blobs] == [
        Evidence(output, location="conv1d", subject_digest="1f") for output in outputs
    ]
    assert peak_bytes < 20 * MiB
