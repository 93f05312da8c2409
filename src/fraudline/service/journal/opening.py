"""From a command's options to a journal."""

from pathlib import Path

from fraudline.errors import InputError
from fraudline.service.journal.interface import Journal
from fraudline.service.journal.sqlite import FILE, SqliteJournal


def open_journal(folder: Path, *, create: bool = False) -> Journal:
    if not (folder / FILE).exists():
        if not create:
            raise InputError(f"{folder} holds no journal. Name the service's folder with --state.")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite gives its side files the same permissions.
            (folder / FILE).touch(mode=0o600)
        except OSError as error:
            raise InputError(f"Cannot make the state folder {folder}: {error.strerror}.") from error
    return SqliteJournal(folder)
