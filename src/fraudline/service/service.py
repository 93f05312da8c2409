"""The parts of a running service, put together. Whoever makes one must hold the journal's lock."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec import Struct

from fraudline.errors import InputError
from fraudline.service import limits
from fraudline.service.deciding import decide
from fraudline.service.explainer import Explainer
from fraudline.service.journal.interface import Journal
from fraudline.service.journal.records import Entry
from fraudline.service.keys import Keyring
from fraudline.service.ledger import Ledger
from fraudline.service.logs import log
from fraudline.service.metrics import Metrics
from fraudline.service.models import Model
from fraudline.service.refusals import Overloaded
from fraudline.service.snapshots import Snapshots
from fraudline.service.transactions import Transaction
from fraudline.service.writer import Writer


@dataclass(frozen=True)
class Settings:
    folder: Path
    observe: bool = False
    retention_days: float | None = None
    snapshot_every: int = limits.SNAPSHOT_EVERY
    most_waiting: int = limits.WAITING_TRANSACTIONS


class Service:
    def __init__(self, journal: Journal, settings: Settings, environment_key: str | None = None) -> None:
        self.journal = journal
        self.settings = settings
        self.keyring = Keyring(journal, environment_key)
        self.metrics = Metrics()
        self.snapshots = Snapshots(settings.folder)
        self._ledger = Ledger(journal, self.snapshots, self.metrics, observing=settings.observe)
        self.writer = Writer(self._ledger)
        self.explainer = Explainer(self._ledger, self.writer)
        self.waiting = 0
        self.metrics.gauge("waiting", "Transactions that await an answer.", lambda: self.waiting)
        self.metrics.gauge(
            "journal_up", "Whether the journal takes writes.", lambda: not self.writer.recovering
        )
        self.metrics.gauge(
            "unsnapshotted_entries", "What a restart would replay.", self.entries_since_snapshot
        )

    def __enter__(self) -> Self:
        self.snapshots.prepare()
        self.writer.start()
        return self

    def __exit__(self, *_error: object) -> None:
        try:
            if self.entries_since_snapshot() > 0:
                self.take_snapshot()
        except InputError as error:
            # Nothing is lost: the next start replays the log.
            log("no last snapshot", logging.WARNING, cause=str(error))
        finally:
            self.writer.stop()

    @property
    def model(self) -> Model:
        """Other threads may read its schema and explain with it. Its history is the writer's alone."""
        return self._ledger.model

    async def decide(self, transactions: Sequence[Transaction]) -> list[Entry]:
        """Stored decisions, one for each transaction."""
        with Waiting(self, len(transactions)):
            decisions = await self.writer.submit(decide, transactions, len(transactions))
            if alerts := [decision for decision in decisions if decision.reasons is None]:
                await self.explainer.complete(alerts)
        return decisions

    def check_capacity(self) -> None:
        """Refuse new work at once, rather than answer it too late to be of use."""
        self.writer.check_ready()
        if self.waiting >= self.settings.most_waiting:
            raise Overloaded(f"The limit of {self.settings.most_waiting:,} waiting transactions is reached.")

    def entries_since_snapshot(self) -> int:
        return self._ledger.seq - self.snapshots.seq

    def take_snapshot(self) -> None:
        snapshot = self.writer.call(Ledger.snapshot)
        self.snapshots.save(snapshot)
        log("snapshot", seq=snapshot.seq)


class Waiting(Struct, gc=False):
    """A block whose transactions count towards overload."""

    service: Service
    transactions: int

    def __enter__(self) -> None:
        self.service.waiting += self.transactions

    def __exit__(self, *_error: object) -> None:
        self.service.waiting -= self.transactions
