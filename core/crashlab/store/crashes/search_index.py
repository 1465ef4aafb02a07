"""The inverted index of crashes, by search word and by similarity key."""

import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, exists, func, select
from sqlalchemy.dialects import postgresql, sqlite

from crashlab.domain.signature import Signature
from crashlab.signatures import build_lookup_keys
from crashlab.store.schema.tables import crash_keys, crashes

SIMILARITY_KEY_PREFIX = "k "
_WORD_KEY_PREFIX = "w "
_MAX_KEY_LENGTH = 200
_MAX_WORDS = 60
# A word that occurs in fewer crashes than this is looked up in the index first. If all words are more common, a
# newest-first scan finds matches quickly.
_RARE_WORD_THRESHOLD = 100

_INSERT_KEYS = {
    "sqlite": sqlite.insert(crash_keys).on_conflict_do_nothing(),
    "postgresql": postgresql.insert(crash_keys).on_conflict_do_nothing(),
}
_OTHER_KEYS = crash_keys.alias("other")


def add_search_keys(connection: Connection, crash: str, signature: Signature, *texts: str | None) -> None:
    """Index `crash` by the similarity keys and the words of `signature`, and by the words of `texts`."""
    signature_texts = (signature.fingerprint, signature.kind, signature.title, signature.op, signature.module)
    words = extract_words(*signature_texts, *texts, signature.message, *signature.frames[:3])
    keys = {SIMILARITY_KEY_PREFIX + key for key in build_lookup_keys(signature)}
    keys |= {_WORD_KEY_PREFIX + word for word in words}
    rows = [{"key": truncate_key(key), "fingerprint": crash} for key in keys]
    connection.execute(_INSERT_KEYS[connection.dialect.name], rows)


def truncate_key(key: str) -> str:
    """Cut `key` to `_MAX_KEY_LENGTH`, because PostgreSQL cannot index long text."""
    return key[:_MAX_KEY_LENGTH]


def extract_words(*texts: str | None) -> list[str]:
    """Return the first `_MAX_WORDS` distinct words of `texts`, in lower case."""
    words = re.findall(r"[^\W_]+", " ".join(text[:1000] for text in texts if text).lower())
    return list(dict.fromkeys(words))[:_MAX_WORDS]


def build_word_filter(word: str) -> ColumnElement[bool]:
    """Return a filter for the rows of `crashes` that have an indexed word with the prefix `word`."""
    return exists().where(*_build_prefix_filters(word), crash_keys.c.fingerprint == crashes.c.fingerprint)


def find_rare_matches(connection: Connection, words: list[str]) -> Sequence[str] | None:
    """Return the crashes that have a rare one of `words`, or else a rare combination of all of them.

    Returns None if every search finds at least `_RARE_WORD_THRESHOLD` crashes.
    """
    for first_word, *other_words in [[word] for word in words] + ([words] if len(words) > 1 else []):
        is_same_crash = _OTHER_KEYS.c.fingerprint == crash_keys.c.fingerprint
        other_word_filters = (
            exists().where(*_build_key_filters(connection, other_word), is_same_crash)
            for other_word in other_words
        )
        fingerprints = connection.scalars(
            select(crash_keys.c.fingerprint)
            .where(*_build_prefix_filters(first_word), *other_word_filters)
            .limit(_RARE_WORD_THRESHOLD)
        ).all()
        if len(fingerprints) < _RARE_WORD_THRESHOLD:
            return fingerprints
    return None


def _build_prefix_filters(word: str, keys: FromClause = crash_keys) -> list[Any]:
    key = truncate_key(_WORD_KEY_PREFIX + word)
    return [keys.c.key >= key, keys.c.key < key + "\U0010ffff"]


def _build_key_filters(connection: Connection, word: str) -> list[Any]:
    """Return filters for the keys that start with `word`.

    Most words are the prefix of only one key, and an equality lookup for many crashes stays in one index range.
    """
    bounds = (
        select(aggregate(crash_keys.c.key)).where(*_build_prefix_filters(word)).scalar_subquery()
        for aggregate in (func.min, func.max)
    )
    min_key, max_key = connection.execute(select(*bounds)).one()
    return [_OTHER_KEYS.c.key == min_key] if min_key == max_key else _build_prefix_filters(word, _OTHER_KEYS)
