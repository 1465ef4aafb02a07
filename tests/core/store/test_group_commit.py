import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pytest

from crashlab.store.database import Database
from crashlab.store.group_commit import GroupCommit
from crashlab.store.schema.tables import pauses
from tests.fixtures.servers import wait_until


def insert_pause(name, connection):
    connection.execute(pauses.insert().values(paused_by=name))
    if name == "invalid":
        raise ValueError(name)
    return name


@pytest.mark.parametrize(
    ("names", "disk_fails", "expected_outcomes", "commit_count"),
    [
        (["a", "b", "c"], False, ["a", "b", "c"], 1),
        (["a", "invalid", "c"], False, ["a", ValueError, "c"], 1),
        (["a", "b", "c"], True, [OSError] * 3, 0),
    ],
)
def test_concurrent_writes_share_a_commit_and_get_their_own_results(
    tmp_path, names, disk_fails, expected_outcomes, commit_count
):
    committed_groups, start_event, release_leader = [], threading.Event(), threading.Event()

    @contextmanager
    def begin_transaction():
        with database.begin_transaction() as connection:
            yield connection
            if disk_fails and committed_groups:
                raise OSError
        committed_groups.append(True)

    group = GroupCommit(begin_transaction)
    with (
        closing(Database.open(f"sqlite:///{tmp_path}/crashlab.db")) as database,
        ThreadPoolExecutor(4) as pool,
    ):
        pool.submit(group.write, lambda _: (start_event.set(), release_leader.wait(90)))
        start_event.wait()
        writes = [pool.submit(group.write, partial(insert_pause, name)) for name in names]
        wait_until(lambda: len(group._pending_writes) == len(names))
        release_leader.set()
        assert [
            type(write.exception()) if write.exception() else write.result() for write in writes
        ] == expected_outcomes
        with database.connect() as connection:
            assert set(connection.scalars(pauses.select())) == set(names) & set(expected_outcomes)
    assert len(committed_groups) == 1 + commit_count
