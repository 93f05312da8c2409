"""The active model's history and the log, kept in step. Only the writer's thread calls these methods."""

import time
from collections.abc import Sequence

from fraudline.service import replay
from fraudline.service.journal.interface import Journal
from fraudline.service.journal.records import Entry, now
from fraudline.service.metrics import Metrics
from fraudline.service.models import Model, load_active_model
from fraudline.service.snapshots import Snapshot, Snapshots


class Ledger:
    def __init__(self, journal: Journal, snapshots: Snapshots, metrics: Metrics, *, observing: bool) -> None:
        self.journal = journal
        self.observing = observing
        self.seq = 0
        self._snapshots = snapshots
        self._metrics = metrics
        self._model: Model | None = None

    @property
    def model(self) -> Model:
        """Loaded when first needed, since some commands need none."""
        return self._model or self.restore()

    def restore(self) -> Model:
        """Rebuild history from the newest snapshot and the log after it."""
        model = load_active_model(self.journal)
        snapshot_seq = self._snapshots.load_into(model, self.journal.last_seq())
        self.seq = replay.catch_up(model.detector, self.journal, after=snapshot_seq)
        model.warm()
        self._model = model
        return model

    def commit(self, entries: Sequence[Entry]) -> None:
        """Append entries whose effect history already has."""
        if entries:
            started = time.perf_counter()
            self.journal.append(self.numbered(entries))
            self._metrics.count_commit(entries, time.perf_counter() - started)

    def apply_and_commit(self, entries: Sequence[Entry]) -> None:
        """Change history exactly as a replay of these entries will, and append them."""
        replay.apply(self.model.detector, entries)
        self.commit(entries)

    def numbered(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Give entries the next places in the log."""
        arrived = now()
        for seq, entry in enumerate(entries, self.seq + 1):
            entry.seq = seq
            entry.arrived = arrived
        self.seq += len(entries)
        return entries

    def snapshot(self) -> Snapshot:
        """A copy of history, which another thread may write out."""
        return Snapshot(self.model.id, self.seq, self.model.detector.history.to_state())
