"""What the service needs from a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from fraudline.service.journal.records import Command, Entry, Key
from fraudline.service.journal.shelf import Shelf
from fraudline.service.journal.sql import Sql

PAGE = 5_000

# Each migration is its statements. An area's version is how many of them it has had.
Migrations = Sequence[Sequence[str]]


class Journal(ABC):
    """Any thread may call any method. A write is atomic, and on disk when it returns.

    Only the holder of the writer's lock may write, except to post or withdraw a command.
    Trouble with the database raises JournalUnavailable.
    """

    # Whether a second server may stand by on it.
    shared: ClassVar[bool] = False
    name: str  # for messages: it holds no password
    sql: Sql
    shelf: Shelf

    @abstractmethod
    def try_lock(self) -> bool:
        """Become the one writer, unless another is. The lock ends with `close` or with the process."""

    def try_take_over(self) -> bool:
        """`try_lock` for a server. Where there are standbys, it may cut off a silent writer."""
        return self.try_lock()

    def lock_lost(self) -> bool:
        """If so, this object can never write again."""
        return False

    def has_successor(self) -> bool:
        """Whether the lock is lost, or a standby is waiting for it."""
        return False

    def lock_in_doubt(self) -> bool:
        """Whether another server may have taken over unnoticed."""
        return False

    @abstractmethod
    def ensure_tables(self, area: str, migrations: Migrations) -> None:
        """Bring one area's tables up to date, in one commit. It needs no lock."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def check_writable(self) -> None:
        """Raise unless a write of ordinary size would succeed now."""

    # The log

    @abstractmethod
    def append(self, entries: Sequence[Entry]) -> None: ...

    @abstractmethod
    def add_reasons(self, alerts: Sequence[Entry]) -> None:
        """Store the reasons of decisions that have none yet. Nothing else in an entry ever changes."""

    @abstractmethod
    def last_seq(self) -> int:
        """Zero for an empty log."""

    @abstractmethod
    def about(self, ids: Sequence[str]) -> list[Entry]:
        """Every entry about these transactions, oldest first."""

    @abstractmethod
    def page(self, after: int, limit: int) -> list[Entry]:
        """The next entries after a seq, oldest first."""

    def pages(self, after: int = 0) -> Iterator[list[Entry]]:
        """The log from a seq to its present end, read in short steps so that the writer never waits."""
        end = self.last_seq()
        while after < end and (entries := self.page(after, PAGE)):
            yield entries
            after = entries[-1].seq

    @abstractmethod
    def unexplained(self, model: str, limit: int) -> list[Entry]:
        """A model's alerts that still lack reasons, oldest first."""

    @abstractmethod
    def ids_with(self, column: str, value: str, after: int) -> list[str]:
        """The transactions after a seq whose row has this text in this column."""

    @abstractmethod
    def erase(self, ids: Sequence[str], models: dict[str, bytes], record: Entry) -> None:
        """Delete all entries about these transactions, replace these model files, and log that."""

    @abstractmethod
    def delete_through(self, seq: int, record: Entry) -> None:
        """Delete the log's oldest entries up to a seq, and log that."""

    # Models

    @abstractmethod
    def add_model(self, model: str, file: bytes) -> None:
        """Store a detector file under an id."""

    @abstractmethod
    def model_file(self, model: str) -> bytes: ...

    @abstractmethod
    def model_ids(self) -> list[str]: ...

    # Settings

    @abstractmethod
    def setting(self, name: str) -> str | None: ...

    @abstractmethod
    def set_setting(self, name: str, value: str) -> None: ...

    # Keys

    @abstractmethod
    def api_keys(self) -> list[Key]:
        """Revoked ones too, oldest first."""

    @abstractmethod
    def put_key(self, key: Key) -> None:
        """Add a key, or replace the one with its digest."""

    # Commands

    @abstractmethod
    def post_command(self, name: str, arguments: str) -> int:
        """Leave a command for the writer, and return its ticket."""

    @abstractmethod
    def next_command(self) -> Command | None: ...

    @abstractmethod
    def finish_command(self, ticket: int, result: str) -> None:
        """Store the result, and forget the arguments."""

    @abstractmethod
    def command_result(self, ticket: int) -> str | None: ...

    @abstractmethod
    def withdraw_command(self, ticket: int) -> None: ...

    # Upkeep

    @abstractmethod
    def scrub(self, *, thorough: bool) -> bool:
        """Overwrite what is left on disk of deleted rows; true if nothing can be left.

        Being thorough may keep the journal busy for minutes.
        """
