"""The part of a journal that is the same SQL on every database."""

from abc import abstractmethod
from collections.abc import Sequence
from operator import attrgetter
from typing import ClassVar

from msgspec import json

from fraudline.errors import InputError
from fraudline.service.journal.interface import Journal, Migrations
from fraudline.service.journal.records import Command, Entry, Key, now, to_json
from fraudline.service.journal.sql import Statement

COLUMNS = ", ".join(Entry.__struct_fields__)

# The journal's own tables are an area like any other.
AREA = "journal"
AREAS_TABLE = "CREATE TABLE IF NOT EXISTS areas (name TEXT PRIMARY KEY, version BIGINT NOT NULL)"
_VERSION = "SELECT version FROM areas WHERE name = ?"


class PortableJournal(Journal):
    # Conditions with one parameter: that id is in a JSON list, and that body contains a text.
    AMONG_IDS: ClassVar[str]
    BODY_CONTAINS: ClassVar[str]

    @abstractmethod
    def _inserts(self, entries: Sequence[Entry]) -> list[Statement]:
        """The quickest statements that add these entries to the log."""

    def ensure_tables(self, area: str, migrations: Migrations) -> None:
        if "areas" in self.sql.tables() and self.sql.value(_VERSION, area) == len(migrations):
            return
        with self.sql.unfenced() as run:
            run(AREAS_TABLE, ())
            version = next((found for (found,) in run(_VERSION, [area])), 0)
            if version > len(migrations):
                raise InputError(
                    f"The '{area}' tables of {self.name} have format {version}, which needs a later release. "
                    "Upgrade Fraudline."
                )
            for statements in migrations[version:]:
                for statement in statements:
                    run(statement, ())
            upsert = (
                "INSERT INTO areas VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET version = excluded.version"
            )
            run(upsert, (area, len(migrations)))

    def append(self, entries: Sequence[Entry]) -> None:
        self.sql.write(*self._inserts(entries))

    def last_seq(self) -> int:
        return self.sql.value("SELECT max(seq) FROM log") or 0

    def about(self, ids: Sequence[str]) -> list[Entry]:
        # Sorted here: ORDER BY would tempt a planner to walk the whole log in order.
        return sorted(self._entries(self.AMONG_IDS, to_json(ids)), key=attrgetter("seq"))

    def page(self, after: int, limit: int) -> list[Entry]:
        return self._entries("seq > ? ORDER BY seq LIMIT ?", after, limit)

    def unexplained(self, model: str, limit: int) -> list[Entry]:
        where = "reasons IS NULL AND kind = 'decision' AND model = ? ORDER BY seq LIMIT ?"
        return self._entries(where, model, limit)

    def ids_with(self, column: str, value: str, after: int) -> list[str]:
        query = f"SELECT id, body FROM log WHERE seq > ? AND kind IN ('decision', 'event') AND {self.BODY_CONTAINS}"
        candidates = self.sql.read(query, after, to_json({column: value})[1:-1])
        return list({id for id, body in candidates if json.decode(body).get(column) == value})

    def erase(self, ids: Sequence[str], models: dict[str, bytes], record: Entry) -> None:
        self.sql.write(
            (f"DELETE FROM log WHERE {self.AMONG_IDS}", [to_json(ids)]),
            *(("UPDATE models SET file = ? WHERE id = ?", (file, model)) for model, file in models.items()),
            *self._inserts([record]),
        )

    def delete_through(self, seq: int, record: Entry) -> None:
        self.sql.write(("DELETE FROM log WHERE seq <= ?", [seq]), *self._inserts([record]))

    def add_model(self, model: str, file: bytes) -> None:
        self.sql.write(
            ("INSERT INTO models VALUES (?, ?, ?) ON CONFLICT (id) DO NOTHING", (model, now(), file))
        )

    def model_file(self, model: str) -> bytes:
        return self.sql.value("SELECT file FROM models WHERE id = ?", model)

    def model_ids(self) -> list[str]:
        return [model for (model,) in self.sql.read("SELECT id FROM models ORDER BY added")]

    def setting(self, name: str) -> str | None:
        return self.sql.value("SELECT value FROM settings WHERE name = ?", name)

    def set_setting(self, name: str, value: str) -> None:
        upsert = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self.sql.write((upsert, (name, value)))

    def api_keys(self) -> list[Key]:
        rows = self.sql.read("SELECT name, digest, scopes, created, revoked FROM keys ORDER BY created")
        return [Key(name, digest, scopes.split(), *times) for name, digest, scopes, *times in rows]

    def put_key(self, key: Key) -> None:
        values = (key.digest, key.name, " ".join(key.scopes), key.created, key.revoked)
        self.sql.write(
            ("DELETE FROM keys WHERE digest = ?", [key.digest]),
            ("INSERT INTO keys VALUES (?, ?, ?, ?, ?)", values),
        )

    def post_command(self, name: str, arguments: str) -> int:
        with self.sql.unfenced() as run:
            return run(
                "INSERT INTO commands (name, arguments) VALUES (?, ?) RETURNING ticket", (name, arguments)
            )[0][0]

    def next_command(self) -> Command | None:
        query = "SELECT ticket, name, arguments FROM commands WHERE result IS NULL ORDER BY ticket LIMIT 1"
        rows = self.sql.read(query)
        return Command(*rows[0]) if rows else None

    def finish_command(self, ticket: int, result: str) -> None:
        self.sql.write(
            ("UPDATE commands SET result = ?, arguments = NULL WHERE ticket = ?", (result, ticket))
        )

    def command_result(self, ticket: int) -> str | None:
        return self.sql.value("SELECT result FROM commands WHERE ticket = ?", ticket)

    def withdraw_command(self, ticket: int) -> None:
        with self.sql.unfenced() as run:
            run("DELETE FROM commands WHERE ticket = ?", [ticket])

    def _entries(self, where: str, *parameters: object) -> list[Entry]:
        return [Entry(*row) for row in self.sql.read(f"SELECT {COLUMNS} FROM log WHERE {where}", *parameters)]
