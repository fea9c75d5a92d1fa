"""Work on a session's ledger that a caller may move to another thread."""

import asyncio
import errno
import os
from contextlib import closing

import pytest

from wakeline.core import events as e
from wakeline.core.errors import StorageError
from wakeline.core.secrets import Secrets
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "state.json")


@pytest.fixture
def journal(store, tmp_path):
    with closing(Journal.create(store, Secrets(), tmp_path)) as journal:
        journal.store_now()
        yield journal


async def test_a_record_can_be_read_at_once_and_a_failed_sync_is_reported_later(store, journal, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        journal.append(e.SessionRenamed("pears"), sync=False)
        assert store.read(journal.id).records[-1].event == e.SessionRenamed("pears")
        with pytest.raises(StorageError, match="No space left on device"):
            await asyncio.to_thread(journal.sync)
    await asyncio.to_thread(journal.sync)


def test_the_list_of_sessions_is_right_even_if_summaries_are_saved_out_of_order(store, journal):
    earlier = journal.take_unindexed_summary()
    assert journal.take_unindexed_summary() is None
    journal.append(e.SessionRenamed("pears"))

    store.remember([journal.take_unindexed_summary()])
    store.remember([earlier])

    assert [summary.name for summary in store.sessions()] == ["pears"]


def test_a_closed_session_refuses_more_and_its_ledger_stays_as_it_was(store, journal):
    journal.close()
    before = store.read(journal.id).records
    with pytest.raises(StorageError, match="has been closed"):
        journal.append(e.SessionRenamed("pears"))
    assert (store.read(journal.id).records, store.in_use(journal.id)) == (before, False)
