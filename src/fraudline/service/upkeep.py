"""A server's background thread: commands, snapshots and retention. Its chores never overlap."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from fraudline.errors import InputError
from fraudline.service.background import Background
from fraudline.service.console.operations import index_some
from fraudline.service.journal.records import to_json
from fraudline.service.logs import log, logger
from fraudline.service.operations import carry_out
from fraudline.service.retention import expire_some
from fraudline.service.service import Service

TICK_SECONDS = 0.05
PAUSE_AFTER_FAILURE_SECONDS = 5.0


@dataclass
class Chore:
    run: Callable[[Service], bool]  # true if it has more to do at once
    every_seconds: float
    due: float = 0.0


def run_next_command(service: Service) -> bool:
    command = service.journal.next_command()
    if command is None:
        return False
    try:
        result = carry_out(service, command.name, command.arguments)
    except Exception:
        logger.exception("command failed")
        result = to_json({"error": "The server failed to carry this out. Its log has the place."})
    service.journal.finish_command(command.ticket, result)
    return True


def snapshot_if_due(service: Service) -> bool:
    if service.entries_since_snapshot() >= service.settings.snapshot_every and not service.writer.recovering:
        service.take_snapshot()
    return False


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._chores = [
            Chore(run_next_command, 0),
            Chore(snapshot_if_due, 0),
            Chore(expire_some, 5),
            Chore(index_some, 0.25),
        ]
        self._background = Background(service)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()
        self._background.start()

    def __exit__(self, *_error: object) -> None:
        self._stopping.set()
        self._background.stop()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(TICK_SECONDS):
            for chore in self._chores:
                if time.monotonic() >= chore.due:
                    pause = self._attempt(chore)
                    chore.due = time.monotonic() + pause

    def _attempt(self, chore: Chore) -> float:
        """Returns how long to leave the chore alone."""
        try:
            return 0 if chore.run(self._service) else chore.every_seconds
        except InputError as error:
            log("chore put off", logging.WARNING, chore=chore.run.__name__, cause=str(error))
        except Exception:
            logger.exception("chore failed")
        return PAUSE_AFTER_FAILURE_SECONDS
