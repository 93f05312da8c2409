"""The entities' kept events and labels: the kernel's state, its memory, and its stored form."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fraudline.features import kernel
from fraudline.features.containers import empty_index, find_rows, index_rows
from fraudline.features.events import AWAITED, FIRST_KEY, GOOD, NEVER, UNKNOWN, Events, key_of, keys_of
from fraudline.features.kernel import (
    ARRIVAL,
    ARRIVALS,
    CLOCK,
    CLOCK_BLOCK,
    COMPLETE,
    COVERED,
    ENTERED,
    EVENT_ID,
    EVENTS,
    LABEL_ARRIVAL,
    LAST,
    PENDING,
    PRESUMED,
    ROW,
    STATE,
    TICKS,
    WAITING,
    Layout,
    Tables,
)
from fraudline.features.logs import (
    FINGERPRINT,
    KEYS,
    KNOWN_AT,
    SPENDS,
    SPENT,
    TIME,
    compacted,
    empty_logs,
    has_room,
)
from fraudline.features.statistics import SEEN_PLACES
from fraudline.stored import State

ALWAYS = -NEVER
_SPARE = 4096
_STORED_MARKS = {
    "clock": CLOCK,
    "last": LAST,
    "complete": COMPLETE,
    "presumed": PRESUMED,
    "covered": COVERED,
    "entered": ENTERED,
}
_STORED_STATUS = {"id": EVENT_ID, "label": STATE, "arrival": ARRIVAL, "label_arrival": LABEL_ARRIVAL}
_STORED_EVENT = {"time": TIME, "fingerprint": FINGERPRINT, "known_at": KNOWN_AT}


class History:
    """One thread at a time may use it. The per-entity logs are built from the kept events when first needed."""

    def __init__(self, layout: Layout, keys: tuple[str, ...], state: State | None = None) -> None:
        self.layout, self.keys = layout, keys
        self.restore(state or _empty_state(len(keys)))

    def __len__(self) -> int:
        return int(self._tables.marks[EVENTS])

    @property
    def arrivals(self) -> int:
        """How many events and labels have come so far."""
        return int(self._tables.marks[ARRIVALS])

    @property
    def now(self) -> int:
        """The present on the data's own clock."""
        return int(max(self._tables.marks[CLOCK], self._tables.marks[LAST]))

    @property
    def kept_from(self) -> int | None:
        """When the kept events begin, or None where there are none."""
        floor = kernel.floors(self._tables.marks, self.layout)[0]
        return max(floor + 1, int(self._tables.events[: len(self), TIME].min())) if len(self) else None

    def advance(
        self,
        events: Events,
        out: np.ndarray,
        places: np.ndarray | None = None,
        *,
        latest: int = ALWAYS,
        inherited: int = 0,
    ) -> np.ndarray:
        """Take in events in the order given, and return what became of each.

        Event i's features go to `out[places[i]]`, or nowhere for a negative place. Events dated after `latest`
        change nothing. One with no id is already there only if its twin came before `inherited` arrivals.
        """
        count = len(events.whole)
        fates = np.zeros(count, np.int8)
        if not len(self.layout.streams):
            return fates
        self.build()
        places = np.arange(count) if places is None else places
        done = 0
        while (
            done := kernel.advance(
                self._tables, self.layout, *events, done, latest, inherited, places, out, fates
            )
        ) < count:
            self._make_room()
        return fates

    def build(self) -> None:
        """Build the per-entity logs now, rather than on the first event."""
        while self._unlogged is not None:
            done = kernel.restore(self._tables, self.layout, self._unlogged)
            self._unlogged = done if done < len(self) else None
            self._grow_logs()

    def knows(self, ids: Sequence[str]) -> np.ndarray:
        return self._rows_of(ids) >= 0

    def add_labels(
        self,
        ids: Sequence[str],
        frauds: Sequence[int],
        reported: Sequence[int | None] | None = None,
        source: Literal["feed", "verdict"] = "feed",
    ) -> None:
        """Queue labels, which enter when due. A later one replaces an earlier one, and -1 withdraws it.

        A missing report time means now. A feed's reports also vouch for the mature events that it has not
        reported, while a verdict labels its own transaction and nothing else.
        """
        if not len(self.layout.streams):
            return
        self._grow_tables(len(ids))
        tables, now, lag = self._tables, self.now, self.layout.lag
        origin = kernel.FEED if source == "feed" else kernel.VERDICT
        for row, fraud, at in zip(self._rows_of(ids), frauds, reported or [None] * len(ids), strict=True):
            time = int(tables.events[row, TIME]) if row >= 0 else NEVER
            due = now if at is None else at
            due = max(due, time + 1) if self.layout.by_report else max(min(due, now), time + lag)
            kernel.queue_label(tables, due, row, AWAITED if fraud < 0 else int(fraud), origin)
            if fraud < 0 and row >= 0:
                kernel.await_label(tables, row)

    def set_settled(self, ids: Sequence[str], settled: Sequence[bool]) -> None:
        """Record outcomes. An event that never settled is not taken to be legitimate for want of a report."""
        self._grow_tables(len(ids))
        status = self._tables.status
        for row, did_settle in zip(self._rows_of(ids), settled, strict=True):
            if row >= 0 and status[row, STATE] == (UNKNOWN if did_settle else AWAITED):
                status[row, STATE] = AWAITED if did_settle else UNKNOWN
                if did_settle:
                    kernel.await_label(self._tables, row)

    def erase(self, column: str, value: str) -> int:
        """Forget every event that has this value in this column, and return how many there were."""
        if column not in self.keys:
            return 0
        matches = self._tables.events[: len(self), KEYS + self.keys.index(column)] == key_of(value)
        self.restore(self._state_of(self._live() & ~matches))
        return int(matches.sum())

    def copy_for(self, events: Events | None = None) -> "History":
        """A copy to score with. Given events, it holds only what their entities can see, which is quicker."""
        keep = self._live()
        if events is not None and len(events.whole) < len(self):
            shared = np.zeros(len(self), bool)
            for key in set(self.layout.streams[:, 0]):
                shared |= np.isin(
                    self._tables.events[: len(self), KEYS + key], events.whole[:, FIRST_KEY + key]
                )
            keep &= shared
        return History(self.layout, self.keys, self._state_of(keep))

    def to_state(self) -> State:
        return self._state_of(self._live())

    def restore(self, state: State) -> None:
        """Go back to a state that `to_state` gave."""
        self._tables = _tables_of(state, len(self.keys), _SPARE)
        self._unlogged: int | None = 0
        self._by_id, self._with_id_indexed = empty_index(0), 0

    def _live(self) -> np.ndarray:
        floor, label_floor = kernel.floors(self._tables.marks, self.layout)
        time, state = self._tables.events[: len(self), TIME], self._tables.status[: len(self), STATE]
        return (time > floor) | ((state >= GOOD) & (time > label_floor))

    def _state_of(self, keep: np.ndarray) -> State:
        tables, marks = self._tables, self._tables.marks
        rows = np.flatnonzero(keep)
        events, status = tables.events[rows], tables.status[rows]
        # One place longer, so that -1, which is no row, stays -1.
        renumbered = np.full(len(keep) + 1, -1)
        renumbered[rows] = np.arange(len(rows))
        pending = tables.pending[: marks[PENDING]].copy()
        pending[:, ROW] = renumbered[pending[:, ROW]]
        awaited = renumbered[tables.awaited[: marks[WAITING], ROW]]
        return {
            **{name: int(marks[mark]) for name, mark in _STORED_MARKS.items()},
            **{name: events[:, column] for name, column in _STORED_EVENT.items()},
            **{name: status[:, column] for name, column in _STORED_STATUS.items()},
            "arrivals": self.arrivals,
            "ticks": tables.ticks[: marks[TICKS]].copy(),
            "spent": np.where(events[:, SPENDS] > 0, events[:, SPENT], -1),
            "keys": events[:, KEYS:],
            "pending": pending[np.lexsort((pending[:, kernel.ORDER], pending[:, kernel.DUE]))],
            "awaited": awaited[awaited >= 0],
        }

    def _rows_of(self, ids: Sequence[str]) -> np.ndarray:
        """The newest live event with each id, or -1."""
        known_ids = self._tables.status[:, EVENT_ID]
        if len(self._by_id) < 2 * len(known_ids):
            self._by_id, self._with_id_indexed = empty_index(len(known_ids)), 0
        index_rows(self._by_id, known_ids, self._with_id_indexed, len(self))
        self._with_id_indexed = len(self)
        rows = np.empty(len(ids), np.int64)
        find_rows(self._by_id, known_ids, keys_of(ids), rows)
        # An expired event may not have been swept away yet, and nothing may depend on whether it has.
        floor = kernel.floors(self._tables.marks, self.layout)[0]
        live = (self._tables.events[rows, TIME] > floor) | (self._tables.status[rows, STATE] >= GOOD)
        return np.where(live, rows, -1)

    def _make_room(self) -> None:
        self._grow_tables(1)
        self._grow_logs()

    def _grow_tables(self, needed: int) -> None:
        tables, marks = self._tables, self._tables.marks
        used = ((tables.events, EVENTS), (tables.pending, PENDING), (tables.awaited, WAITING))
        if all(len(table) - marks[mark] >= needed for table, mark in used):
            return
        # The logs are built from rows by number, so that must end before rows are renumbered.
        self.build()
        logs = {"activity": self._tables.activity, "labelled": self._tables.labelled}
        self._tables = _tables_of(self.to_state(), len(self.keys), needed + _SPARE)._replace(**logs)
        self._by_id = empty_index(0)

    def _grow_logs(self) -> None:
        tables, streams = self._tables, len(self.layout.streams)
        floor, label_floor = kernel.floors(tables.marks, self.layout)
        if not has_room(tables.activity, streams):
            tables = tables._replace(activity=compacted(tables.activity, floor, streams))
        if not has_room(tables.labelled, streams):
            tables = tables._replace(labelled=compacted(tables.labelled, label_floor, streams))
        self._tables = tables


def _empty_state(keys: int) -> State:
    nothing = np.empty(0, np.int64)
    return {
        **dict.fromkeys(_STORED_MARKS, NEVER),
        **dict.fromkeys([*_STORED_EVENT, *_STORED_STATUS, "ticks", "spent", "awaited"], nothing),
        "arrivals": 0,
        "keys": nothing.reshape(0, keys),
        "pending": nothing.reshape(0, 5),
    }


def _tables_of(state: State, keys: int, spare: int) -> Tables:
    """Tables with empty logs, and room for as many events again."""
    count, pending, awaited = len(state["time"]), state["pending"], state["awaited"]
    # Compiled code checks no bounds, so a file's row numbers are checked here.
    rows = np.concatenate((pending[:, ROW], awaited, [-1]))
    if (
        rows.max() >= count
        or rows.min() < -1
        or len(state["ticks"]) >= CLOCK_BLOCK
        or len(state["spent"]) != count
    ):
        raise ValueError("its history is inconsistent")
    room = 2 * count + spare
    tables = Tables(
        events=np.empty((room, KEYS + keys), np.int64),
        status=np.empty((room, len(_STORED_STATUS)), np.int64),
        by_fingerprint=empty_index(room),
        pending=np.empty((room + len(pending), 5), np.int64),
        awaited=np.empty((room + len(awaited), 2), np.int64),
        marks=np.empty(ENTERED + 1, np.int64),
        ticks=np.empty(CLOCK_BLOCK, np.int64),
        seen=np.empty(SEEN_PLACES, np.int64),
        activity=empty_logs(KEYS + keys),
        labelled=empty_logs(KEYS),
    )
    for name, mark in _STORED_MARKS.items():
        tables.marks[mark] = state[name]
    sizes = (count, len(pending), len(awaited), len(state["ticks"]), state["arrivals"])
    tables.marks[[EVENTS, PENDING, WAITING, TICKS, ARRIVALS]] = sizes
    tables.ticks[: len(state["ticks"])] = state["ticks"]
    for name, column in _STORED_EVENT.items():
        tables.events[:count, column] = state[name]
    for name, column in _STORED_STATUS.items():
        tables.status[:count, column] = state[name]
    tables.events[:count, KEYS:] = state["keys"]
    kernel.set_spending(tables.events, np.ascontiguousarray(state["spent"], np.int64))
    index_rows(tables.by_fingerprint, tables.events[:, FINGERPRINT], 0, count)
    # A sorted array is a heap.
    tables.pending[: len(pending)] = pending
    awaited = awaited[np.argsort(state["time"][awaited], kind="stable")]
    tables.awaited[: len(awaited)] = np.column_stack((state["time"][awaited], awaited))
    return tables
