"""The journal's contract. Another database's journal joins the `opener` fixture."""

import sqlite3
from contextlib import ExitStack, closing

import pytest

from fraudline.errors import InputError
from fraudline.service.journal.opening import open_journal
from fraudline.service.journal.records import Entry, to_json
from fraudline.service.refusals import JournalUnavailable


@pytest.fixture
def opener(tmp_path):
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(open_journal(tmp_path, create=True)))


@pytest.fixture
def journal(opener):
    journal = opener()
    assert journal.try_lock()
    return journal


def decision(seq, **row):
    return Entry(
        "decision", f"id-{seq}", to_json(row), seq, 10 * seq, score=1 / 3, model="m", features=b"\0\xff"
    )


def everything(journal):
    return [entry for page in journal.pages() for entry in page]


def test_entries_come_back_as_they_went_in(journal, opener):
    entries = [decision(seq, name="é'\"") for seq in range(1, 6001)]
    journal.append(entries)
    assert everything(opener()) == entries
    assert journal.about(["id-7", "id-3", "id-3", "7"]) == [entries[2], entries[6]]
    assert journal.last_seq() == 6000


@pytest.mark.parametrize("count", [5, 500])
def test_an_append_that_fails_stores_nothing(journal, count):
    journal.append([decision(count)])
    with pytest.raises(JournalUnavailable):
        journal.append([decision(seq) for seq in range(1, count + 1)])
    assert everything(journal) == [decision(count)]


def test_reasons_are_added_once(journal):
    first, second = decision(1), decision(2)
    journal.append([first, second])
    for reasons in ('["é"]', '["other"]'):
        first.reasons = reasons
        journal.add_reasons([first])
    assert journal.about([first.id])[0].reasons == '["é"]'
    assert journal.unexplained("m", 10) == [second]
    assert journal.unexplained("another", 10) == []


def test_a_value_is_found_only_in_its_own_column(journal):
    column = 'odd "name".1'
    rows = [{column: "7"}, {column: "007"}, {"other": "7"}, {column: 7}, {column: "7"}]
    journal.append([decision(seq, **row) for seq, row in enumerate(rows, 1)])
    assert sorted(journal.ids_with(column, "7", after=0)) == ["id-1", "id-5"]
    assert journal.ids_with(column, "7", after=1) == ["id-5"]


def test_there_is_one_writer_at_a_time(journal, opener):
    other = opener()
    assert not other.try_lock()
    journal.close()
    assert other.try_lock()


def test_a_command_reaches_the_writer_and_its_result_comes_back(journal, opener):
    client = opener()
    ticket = client.post_command("erase", "{}")
    assert client.command_result(ticket) is None
    command = journal.next_command()
    journal.finish_command(command.ticket, "done")
    assert (command.name, journal.next_command(), client.command_result(ticket)) == ("erase", None, "done")
    client.withdraw_command(ticket)
    assert client.post_command("erase", "{}") != ticket


def test_a_later_format_or_another_file_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as later:
        later.execute("PRAGMA user_version = 999")
    with pytest.raises(InputError, match="later release"):
        open_journal(tmp_path)
    (tmp_path / "journal.sqlite").write_text("not a database" * 100)
    with pytest.raises(InputError, match="not a database"):
        open_journal(tmp_path)
