"""History as it stood at some entry of the log, so that a restart replays only what came after."""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import filelock

from fraudline.detector.archive import read_archive, write_archive
from fraudline.errors import InputError
from fraudline.service.logs import log
from fraudline.service.models import Model
from fraudline.stored import State

FORMAT = 1
FOLDER = "snapshots"
SUFFIX = ".snapshot"
LOCK = "snapshots.lock"


class Snapshot(NamedTuple):
    model: str
    seq: int
    history: State


class Snapshots:
    """One file for each model, replaced in one step."""

    def __init__(self, state_folder: Path) -> None:
        self.folder = state_folder / FOLDER
        self.seq = 0  # of the one last loaded or saved
        self._lock_path = state_folder / LOCK

    def prepare(self) -> None:
        """Make the folder, and clear away what a killed process left half written."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._remove(path for path in self.folder.iterdir() if path.suffix != SUFFIX)

    def save(self, snapshot: Snapshot) -> None:
        write_archive(
            {"format": FORMAT, "seq": snapshot.seq, "history": snapshot.history}, self._path(snapshot.model)
        )
        # Retention deletes entries on the strength of this file, so its new name must survive power loss too.
        sync(self.folder)
        self.seq = snapshot.seq

    def load_into(self, model: Model, last_seq: int) -> int:
        """Give the model its snapshot's history, and return the seq to replay from.

        The log is the record. A damaged snapshot costs only a longer replay, unless retention has
        deleted the log's start.
        """
        self.seq = 0
        path = self._path(model.id)
        if not path.exists():
            return 0
        try:
            state = read_archive(path)
        except InputError as error:
            log("snapshot not used", logging.WARNING, cause=str(error))
            return 0
        if state["format"] > FORMAT:
            raise InputError(f"{path} was written by a later release. Upgrade Fraudline.")
        if state["seq"] > last_seq:
            raise InputError(
                f"{path} is newer than the journal. If you put back an older journal, delete it."
            )
        model.detector.history.restore(state["history"])
        self.seq = state["seq"]
        return self.seq

    def remove_all_but(self, model_id: str) -> None:
        self._remove(path for path in self.folder.iterdir() if path != self._path(model_id))

    def copy_to(self, state_folder: Path) -> None:
        (state_folder / FOLDER).mkdir(mode=0o700)
        for path in self.folder.glob(f"*{SUFFIX}"):
            sync(shutil.copyfile(path, state_folder / FOLDER / path.name))

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Held by a backup, and by whatever deletes log entries, so that a backup's two halves agree."""
        try:
            held = filelock.FileLock(self._lock_path).acquire(timeout=1)
        except filelock.Timeout:
            raise InputError("A backup or an erasure is under way. Try again when it has finished.") from None
        with held:
            yield

    def _path(self, model_id: str) -> Path:
        return self.folder / f"{model_id}{SUFFIX}"

    @staticmethod
    def _remove(paths: Iterable[Path]) -> None:
        for path in list(paths):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def sync(path: Path) -> None:
    """Put a file, or a folder's list of names, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
