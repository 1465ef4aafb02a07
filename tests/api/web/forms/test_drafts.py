from crashlab.primitives.files import open_file
from crashlab.primitives.units import MiB
from crashlab.store.schema.tables import chunks
from crashlab_api.http.request_body import Spool
from crashlab_api.web.forms import drafts


def test_drafts_round_trip_and_are_evicted_by_count_and_age(database):
    large_content = bytes(range(256)) * (20 * 1024) + b"end"
    assert len(large_content) > 5 * MiB
    first_draft = drafts.save_draft(database, "ada", {"large": large_content})
    other_draft = drafts.save_draft(database, "bo", {"a": b""})
    with Spool() as spool:
        with open_file(drafts.load_draft(database, "ada", first_draft, spool)["large"]) as stream:
            assert stream.read() == large_content
        for _ in range(30):
            drafts.save_draft(database, "ada", {"small": b"1"})
        drafts.remove_expired_drafts(database)
        assert (
            drafts.load_draft(database, "ada", first_draft, spool),
            drafts.load_draft(database, "bo", other_draft, spool),
        ) == (
            {},
            {"a": b""},
        )
    with database.begin_transaction() as connection:
        connection.execute(drafts.drafts.update().values(created_at=1))
    drafts.remove_expired_drafts(database)
    with database.connect() as connection:
        assert connection.execute(chunks.select()).all() == []
