"""One SQLite connection a thread, set up so that a commit survives power loss."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fraudline.service.refusals import JournalUnavailable

Statement = tuple[str, Sequence[Any]]

BUSY_SECONDS = 10
CACHED_STATEMENTS = 256
PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- on macOS a plain fsync stops at the drive's cache
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -16384;
    PRAGMA journal_size_limit = 67108864;
"""


class Connections:
    """Python's sqlite3 gives up the interpreter lock at every statement and row, and beside a busy event
    loop each return costs a wait. So callers on the hot path use few statements of many rows.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_thread: dict[int, sqlite3.Connection] = {}
        # SQLite makes a second writer poll with sleeps; a lock hands over at once.
        self._writing = threading.Lock()

    def read(self, sql: str, *parameters: Any) -> list[Any]:
        try:
            return self._connection().execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.read(sql, *parameters)
        return rows[0][0] if rows else None

    def write(self, *statements: Statement) -> None:
        """Commit all of these or none."""
        with self.transaction() if len(statements) > 1 else self.exclusive() as connection:
            for sql, parameters in statements:
                connection.execute(sql, parameters)

    @contextmanager
    def exclusive(self) -> Iterator[sqlite3.Connection]:
        """This thread's connection while no other thread writes. Each statement commits by itself."""
        try:
            with self._writing:
                yield self._connection()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.exclusive() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        while self._by_thread:
            self._by_thread.popitem()[1].close()

    def _connection(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._by_thread:
            connection = sqlite3.connect(
                self._path,
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=CACHED_STATEMENTS,
            )
            try:
                connection.executescript(PRAGMAS)
            except sqlite3.Error:
                connection.close()
                raise
            self._by_thread[thread] = connection
        return self._by_thread[thread]

    def _unavailable(self, error: sqlite3.Error) -> JournalUnavailable:
        return JournalUnavailable(f"The journal {self._path.name} cannot be used: {error}.")
