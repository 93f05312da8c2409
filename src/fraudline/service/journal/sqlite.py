"""The journal as one SQLite file in the state folder."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import filelock
from msgspec.structs import astuple

from fraudline.service.journal import migrations
from fraudline.service.journal.connections import Connections, Statement
from fraudline.service.journal.interface import Journal
from fraudline.service.journal.records import Command, Entry, Key, now, to_json

FILE = "journal.sqlite"
LOCK = "writer.lock"

COLUMNS = ", ".join(Entry.__struct_fields__)
ROWS_PER_INSERT = 128  # every size up to this stays in the statement cache
PROBE_BYTES = 256 * 1024


class SqliteJournal(Journal):
    def __init__(self, folder: Path) -> None:
        self._lock = filelock.FileLock(folder / LOCK, thread_local=False, blocking=False)
        self._db = Connections(folder / FILE)
        try:
            with self._db.exclusive() as connection:
                current = migrations.version(connection) == len(migrations.MIGRATIONS)
            if not current:
                with self._db.transaction() as connection:
                    migrations.migrate(connection)
        except BaseException:
            self._db.close()
            raise

    def try_lock(self) -> bool:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            return False
        return True

    def close(self) -> None:
        self._db.close()
        self._lock.release(force=True)

    def check_writable(self) -> None:
        # A checkpoint lets the write-ahead log start again from the top, in space that it already has.
        self._db.write(("PRAGMA wal_checkpoint(PASSIVE)", ()))
        self._db.write(
            ("INSERT OR REPLACE INTO settings VALUES ('probe', hex(zeroblob(?)))", [PROBE_BYTES // 2]),
            ("DELETE FROM settings WHERE name = 'probe'", ()),
        )

    def append(self, entries: Sequence[Entry]) -> None:
        starts = range(0, len(entries), ROWS_PER_INSERT)
        self._db.write(*(_insert(entries[start : start + ROWS_PER_INSERT]) for start in starts))

    def add_reasons(self, alerts: Sequence[Entry]) -> None:
        update = """UPDATE log SET reasons = new.value FROM json_each(?) AS new
                    WHERE log.seq = CAST(new.key AS INTEGER) AND log.reasons IS NULL"""
        self._db.write((update, [to_json({alert.seq: alert.reasons for alert in alerts})]))

    def last_seq(self) -> int:
        return self._db.value("SELECT max(seq) FROM log") or 0

    def about(self, ids: Sequence[str]) -> list[Entry]:
        return self._entries("id IN (SELECT value FROM json_each(?)) ORDER BY seq", to_json(ids))

    def page(self, after: int, limit: int) -> list[Entry]:
        return self._entries("seq > ? ORDER BY seq LIMIT ?", after, limit)

    def unexplained(self, model: str, limit: int) -> list[Entry]:
        where = "reasons IS NULL AND kind = 'decision' AND model = ? ORDER BY seq LIMIT ?"
        return self._entries(where, model, limit)

    def ids_with(self, column: str, value: str, after: int) -> list[str]:
        # instr is a quick first sieve; json_each takes any column name, which a JSON path does not.
        query = """SELECT DISTINCT id FROM log
                   WHERE seq > ? AND kind IN ('decision', 'event') AND instr(body, ?)
                   AND EXISTS (SELECT 1 FROM json_each(body) WHERE key = ? AND value = ?)"""
        return [found for (found,) in self._db.read(query, after, to_json(value), column, value)]

    def erase(self, ids: Sequence[str], models: dict[str, bytes], record: Entry) -> None:
        self._db.write(
            ("DELETE FROM log WHERE id IN (SELECT value FROM json_each(?))", [to_json(ids)]),
            *(("UPDATE models SET file = ? WHERE id = ?", (file, model)) for model, file in models.items()),
            _insert([record]),
        )

    def delete_through(self, seq: int, record: Entry) -> None:
        self._db.write(("DELETE FROM log WHERE seq <= ?", [seq]), _insert([record]))

    def add_model(self, model: str, file: bytes) -> None:
        self._db.write(("INSERT OR IGNORE INTO models VALUES (?, ?, ?)", (model, now(), file)))

    def model_file(self, model: str) -> bytes:
        return self._db.value("SELECT file FROM models WHERE id = ?", model)

    def model_ids(self) -> list[str]:
        return [model for (model,) in self._db.read("SELECT id FROM models ORDER BY added")]

    def setting(self, name: str) -> str | None:
        return self._db.value("SELECT value FROM settings WHERE name = ?", name)

    def set_setting(self, name: str, value: str) -> None:
        self._db.write(("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value)))

    def api_keys(self) -> list[Key]:
        rows = self._db.read("SELECT name, digest, scopes, created, revoked FROM keys ORDER BY created")
        return [Key(name, digest, scopes.split(), *times) for name, digest, scopes, *times in rows]

    def put_key(self, key: Key) -> None:
        values = (key.digest, key.name, " ".join(key.scopes), key.created, key.revoked)
        self._db.write(("INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?, ?)", values))

    def post_command(self, name: str, arguments: str) -> int:
        with self._db.transaction() as connection:
            insert = "INSERT INTO commands (name, arguments) VALUES (?, ?) RETURNING ticket"
            return connection.execute(insert, (name, arguments)).fetchall()[0][0]

    def next_command(self) -> Command | None:
        query = "SELECT ticket, name, arguments FROM commands WHERE result IS NULL ORDER BY ticket LIMIT 1"
        rows = self._db.read(query)
        return Command(*rows[0]) if rows else None

    def finish_command(self, ticket: int, result: str) -> None:
        self._db.write(
            ("UPDATE commands SET result = ?, arguments = NULL WHERE ticket = ?", (result, ticket))
        )

    def command_result(self, ticket: int) -> str | None:
        return self._db.value("SELECT result FROM commands WHERE ticket = ?", ticket)

    def withdraw_command(self, ticket: int) -> None:
        self._db.write(("DELETE FROM commands WHERE ticket = ?", [ticket]))

    def scrub(self, *, thorough: bool) -> bool:
        with self._db.exclusive() as connection:
            # secure_delete zeroes a deleted row, but not the copy that an earlier page split left behind.
            if thorough:
                connection.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
            busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return thorough and not busy

    def copy_to(self, folder: Path) -> None:
        self._db.read("VACUUM INTO ?", str(folder / FILE))
        copy = Connections(folder / FILE)
        try:
            # Also puts the copy on disk, which VACUUM INTO does not.
            copy.write(("DELETE FROM commands", ()))
        finally:
            copy.close()

    def _entries(self, where: str, *parameters: object) -> list[Entry]:
        return [Entry(*row) for row in self._db.read(f"SELECT {COLUMNS} FROM log WHERE {where}", *parameters)]


def _insert(entries: Sequence[Entry]) -> Statement:
    return _insert_sql(len(entries)), list(chain.from_iterable(map(astuple, entries)))


@cache
def _insert_sql(rows: int) -> str:
    row = f"({', '.join('?' * len(Entry.__struct_fields__))})"
    return f"INSERT INTO log ({COLUMNS}) VALUES {', '.join([row] * rows)}"
