"""The SQLite journal's tables. A released migration is never edited: add another."""

import sqlite3

from fraudline.errors import InputError

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE log (
            kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL,
            seq INTEGER PRIMARY KEY, arrived INTEGER NOT NULL, flag TEXT,
            score REAL, action TEXT, answered TEXT, reasons TEXT, rules TEXT, model TEXT,
            route TEXT, features BLOB
        )""",
        "CREATE INDEX log_by_id ON log (id)",
        "CREATE INDEX log_unexplained ON log (seq) WHERE reasons IS NULL AND kind = 'decision'",
        "CREATE TABLE models (id TEXT PRIMARY KEY, added INTEGER NOT NULL, file BLOB NOT NULL)",
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE keys (
            digest TEXT PRIMARY KEY, name TEXT NOT NULL, scopes TEXT NOT NULL,
            created INTEGER NOT NULL, revoked INTEGER
        )""",
        """CREATE TABLE commands (
            ticket INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, arguments TEXT, result TEXT
        )""",
    ),
)


def version(connection: sqlite3.Connection) -> int:
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > len(MIGRATIONS):
        raise InputError(f"The journal has format {found}, which needs a later release. Upgrade Fraudline.")
    return found


def migrate(connection: sqlite3.Connection) -> None:
    """Bring the tables up to date, inside the caller's transaction."""
    for statements in MIGRATIONS[version(connection) :]:
        for statement in statements:
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
