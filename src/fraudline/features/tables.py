"""The kernel's tables to and from their stored form, which holds only the kept events and the labels' queues."""

import numpy as np

from fraudline.features import kernel
from fraudline.features.compiled import compiled
from fraudline.features.containers import copy, empty_index, index_rows
from fraudline.features.events import NEVER
from fraudline.features.kernel import (
    ARRIVALS,
    AWAITED_HEAD,
    AWAITED_TAIL,
    CLOCK_BLOCK,
    EVENTS,
    PENDING_HEAD,
    PENDING_TAIL,
    ROW,
    TICKS,
    Tables,
)
from fraudline.features.logs import FINGERPRINT, KEYS, KNOWN_AT, SPENDS, SPENT, TIME
from fraudline.stored import State

_LABEL_COLUMNS = kernel.ORDER + 1
_MARKS = {
    "clock": kernel.CLOCK,
    "last": kernel.LAST,
    "complete": kernel.COMPLETE,
    "presumed": kernel.PRESUMED,
    "covered": kernel.COVERED,
    "entered": kernel.ENTERED,
}
_STATUS = {
    "id": kernel.EVENT_ID,
    "label": kernel.STATE,
    "arrival": kernel.ARRIVAL,
    "label_arrival": kernel.LABEL_ARRIVAL,
}
_EVENT = {"time": TIME, "fingerprint": FINGERPRINT, "known_at": KNOWN_AT}


def empty_tables(keys: int, events: int = 0, pending: int = 0, awaited: int = 0) -> Tables:
    """Tables with room for these many rows."""
    marks = np.zeros(kernel.MARKS, np.int64)
    marks[list(_MARKS.values())] = NEVER
    return Tables(
        events=np.empty((events, KEYS + keys), np.int64),
        status=np.empty((events, len(_STATUS)), np.int64),
        by_fingerprint=empty_index(events),
        pending=np.empty((pending, _LABEL_COLUMNS), np.int64),
        awaited=np.empty((awaited, 2), np.int64),
        marks=marks,
        ticks=np.empty(CLOCK_BLOCK, np.int64),
        entry=np.empty((1, _LABEL_COLUMNS), np.int64),
    )


def swept(tables: Tables, keep: np.ndarray, spare: int, *, reuse: bool = False) -> Tables:
    """Tables with only the events to `keep`, and room for `spare` more and then some.

    With `reuse` they take over the old arrays where those are large enough, which is much quicker than filling
    new memory, and keeps a steady stream's memory level.
    """
    rows = np.flatnonzero(keep)
    pending, awaited = _queues(tables, keep)
    parts = ((tables.events, rows), (tables.pending, pending), (tables.awaited, awaited))
    if reuse and all(len(table) >= len(kept) + len(rows) // 8 + spare for table, kept in parts):
        fresh = tables
        fresh.by_fingerprint.fill(-1)
    else:
        fresh = _with_room(tables.events.shape[1] - KEYS, len(rows), len(pending), len(awaited), spare)
        fresh.marks[:], fresh.ticks[:] = tables.marks, tables.ticks
    _set_contents(fresh, len(rows), pending, awaited)
    _gather(tables.events, rows, fresh.events)
    _gather(tables.status, rows, fresh.status)
    index_rows(fresh.by_fingerprint, fresh.events[:, FINGERPRINT], 0, len(rows))
    return fresh


def state_of(tables: Tables, keep: np.ndarray) -> State:
    rows, marks = np.flatnonzero(keep), tables.marks
    events, status = tables.events.take(rows, axis=0), tables.status.take(rows, axis=0)
    pending, awaited = _queues(tables, keep)
    return {
        **{name: int(marks[mark]) for name, mark in _MARKS.items()},
        **{name: events[:, column] for name, column in _EVENT.items()},
        **{name: status[:, column] for name, column in _STATUS.items()},
        "arrivals": int(marks[ARRIVALS]),
        "ticks": tables.ticks[: marks[TICKS]].copy(),
        "spent": np.where(events[:, SPENDS] > 0, events[:, SPENT], -1),
        "keys": events[:, KEYS:],
        "pending": pending,
        "awaited": awaited[:, ROW],
    }


def tables_of(state: State, keys: int, spare: int) -> Tables:
    count, ticks = len(state["time"]), state["ticks"]
    # Compiled code checks no bounds, so a file's row numbers are checked here.
    rows = np.concatenate((state["pending"][:, ROW], state["awaited"], [-1]))
    if rows.max() >= count or rows.min() < -1 or len(ticks) >= CLOCK_BLOCK or len(state["spent"]) != count:
        raise ValueError("its history is inconsistent")
    awaited = np.column_stack((state["time"][state["awaited"]], state["awaited"]))
    tables = _with_room(keys, count, len(state["pending"]), len(awaited), spare)
    _set_contents(tables, count, state["pending"], awaited)
    for name, mark in _MARKS.items():
        tables.marks[mark] = state[name]
    tables.marks[[TICKS, ARRIVALS]] = len(ticks), state["arrivals"]
    tables.ticks[: len(ticks)] = ticks
    for name, column in _EVENT.items():
        tables.events[:count, column] = state[name]
    for name, column in _STATUS.items():
        tables.status[:count, column] = state[name]
    tables.events[:count, KEYS:] = state["keys"]
    kernel.set_spending(tables.events, np.ascontiguousarray(state["spent"], np.int64))
    index_rows(tables.by_fingerprint, tables.events[:, FINGERPRINT], 0, count)
    return tables


def _queues(tables: Tables, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies of both queues, with rows numbered as they will be once only those to `keep` are left."""
    marks = tables.marks
    # One place longer, so that -1, which is no row, stays -1.
    renumbered = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)
    pending = tables.pending[marks[PENDING_HEAD] : marks[PENDING_TAIL]].copy()
    awaited = tables.awaited[marks[AWAITED_HEAD] : marks[AWAITED_TAIL]].copy()
    for queue in (pending, awaited):
        queue[:, ROW] = renumbered[queue[:, ROW]]
    return pending, awaited[awaited[:, ROW] >= 0]


def _with_room(keys: int, events: int, pending: int, awaited: int, spare: int) -> Tables:
    more = events // 2 + spare
    # Any event may come to wait in either queue. Memory that is never written costs nothing.
    return empty_tables(keys, events + more, pending + events + more, awaited + events + more)


def _set_contents(tables: Tables, events: int, pending: np.ndarray, awaited: np.ndarray) -> None:
    tables.pending[: len(pending)], tables.awaited[: len(awaited)] = pending, awaited
    tables.marks[[PENDING_HEAD, AWAITED_HEAD]] = 0
    tables.marks[[EVENTS, PENDING_TAIL, AWAITED_TAIL]] = events, len(pending), len(awaited)


@compiled
def _gather(source: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    """The rows rise, so the target may be the source."""
    for place in range(len(rows)):
        copy(source[rows[place]], target[place])
