"""One time-ordered log for each entity, all in one array.

Entries carry running totals, so a window's sums are two look-ups however busy the entity is. The totals are
integers, which makes them exact: they do not depend on where a stream began or how it was cut into calls.
"""

from typing import NamedTuple

import numpy as np

from fraudline.features.compiled import compiled
from fraudline.features.containers import empty_index, index_rows, place_of

# The columns of an event. In a log, SPENDS to LOG_SQUARES are running totals.
TIME, SPENDS, SPENT, LOG_SPENT, LOG_SQUARES, FINGERPRINT, KNOWN_AT, KEYS = range(8)
# The columns of a log's header.
_KEY, _START, _SIZE, _ROOM = range(4)
# What `Logs.used` counts.
_HEADERS, _ENTRIES, _LONGEST = range(3)


class Logs(NamedTuple):
    by_key: np.ndarray
    headers: np.ndarray
    entries: np.ndarray
    used: np.ndarray


def empty_logs(width: int, headers: int = 0, entries: int = 0) -> Logs:
    return Logs(
        empty_index(headers),
        np.empty((headers, 4), np.int64),
        np.empty((entries, width), np.int64),
        np.zeros(3, np.int64),
    )


def compacted(logs: Logs, floor: int, inserts: int) -> Logs:
    """A copy without entries up to `floor` and the logs that this empties, with room to grow."""
    headers, entries = _count_live(logs, floor)
    spare = 2 * inserts * (int(logs.used[_LONGEST]) + 1)
    fresh = empty_logs(logs.entries.shape[1], 2 * headers + inserts + 1024, 3 * entries + spare + 16_384)
    _copy_live(logs, floor, fresh)
    index_rows(fresh.by_key, fresh.headers[:, _KEY], 0, headers)
    return fresh


@compiled
def has_room(logs: Logs, inserts: int) -> bool:
    free_headers, free_entries = (
        len(logs.headers) - logs.used[_HEADERS],
        len(logs.entries) - logs.used[_ENTRIES],
    )
    return free_headers >= inserts and free_entries >= 2 * inserts * (logs.used[_LONGEST] + 1)


@compiled
def bounds(logs: Logs, key: int) -> tuple[int, int]:
    """Where a key's entries start and stop."""
    log = logs.by_key[place_of(logs.by_key, logs.headers[:, _KEY], key)]
    if log < 0:
        return 0, 0
    return logs.headers[log, _START], logs.headers[log, _START] + logs.headers[log, _SIZE]


@compiled
def after(entries: np.ndarray, start: int, stop: int, time: int) -> int:
    """The first entry later than `time`. Searches back from `stop`, since the answer is usually near it."""
    step = 1
    while stop - step >= start and entries[stop - step, TIME] > time:
        stop -= step
        step *= 2
    start = max(start, stop - step + 1)
    while start < stop:
        middle = (start + stop) >> 1
        if entries[middle, TIME] > time:
            stop = middle
        else:
            start = middle + 1
    return start


@compiled
def total(entries: np.ndarray, start: int, first: int, end: int, column: int) -> int:
    """The sum of a running column over entries `first` up to `end`, in the log that begins at `start`."""
    if end <= first:
        return 0
    return entries[end - 1, column] - (entries[first - 1, column] if first > start else 0)


@compiled
def insert(logs: Logs, key: int, event: np.ndarray) -> None:
    """Put an event after all those that are not later than it."""
    entries, used = logs.entries, logs.used
    place = place_of(logs.by_key, logs.headers[:, _KEY], key)
    if logs.by_key[place] < 0:
        logs.by_key[place] = used[_HEADERS]
        _open(logs, key, 0, 1)
    header = logs.headers[logs.by_key[place]]
    start, size = header[_START], header[_SIZE]
    if size == header[_ROOM]:
        for offset in range(size):
            _copy(entries[start + offset], entries[used[_ENTRIES] + offset])
        start = header[_START] = used[_ENTRIES]
        header[_ROOM] = 2 * size
        used[_ENTRIES] += 2 * size
    at = after(entries, start, start + size, event[TIME])
    for later in range(start + size, at, -1):
        _copy(entries[later - 1], entries[later])
        _add(event, 1, entries[later])
    _copy(event, entries[at])
    if at > start:
        _add(entries[at - 1], 1, entries[at])
    header[_SIZE] = size + 1
    used[_LONGEST] = max(used[_LONGEST], size + 1)


@compiled
def position(entries: np.ndarray, start: int, stop: int, event: np.ndarray) -> int:
    """Where an event stands in a log, or `stop` if it is not there."""
    at = after(entries, start, stop, event[TIME]) - 1
    while at >= start and entries[at, TIME] == event[TIME]:
        if entries[at, FINGERPRINT] == event[FINGERPRINT]:
            return at
        at -= 1
    return stop


@compiled
def remove(logs: Logs, key: int, event: np.ndarray) -> None:
    entries = logs.entries
    start, stop = bounds(logs, key)
    at = position(entries, start, stop, event)
    if at == stop:
        return
    for later in range(at, stop - 1):
        _copy(entries[later + 1], entries[later])
        _add(event, -1, entries[later])
    logs.headers[logs.by_key[place_of(logs.by_key, logs.headers[:, _KEY], key)], _SIZE] -= 1


@compiled
def _open(logs: Logs, key: int, size: int, room: int) -> int:
    header, start = logs.headers[logs.used[_HEADERS]], logs.used[_ENTRIES]
    header[_KEY], header[_START], header[_SIZE], header[_ROOM] = key, start, size, room
    logs.used[_HEADERS] += 1
    logs.used[_ENTRIES] += room
    logs.used[_LONGEST] = max(logs.used[_LONGEST], size)
    return start


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for column in range(len(target)):
        target[column] = source[column]


@compiled
def _add(source: np.ndarray, sign: int, target: np.ndarray) -> None:
    for column in range(SPENDS, LOG_SQUARES + 1):
        target[column] += sign * source[column]


@compiled
def _count_live(logs: Logs, floor: int) -> tuple[int, int]:
    headers = entries = 0
    for log in range(logs.used[_HEADERS]):
        start = logs.headers[log, _START]
        stop = start + logs.headers[log, _SIZE]
        live = stop - after(logs.entries, start, stop, floor)
        headers += live > 0
        entries += live
    return headers, entries


@compiled
def _copy_live(logs: Logs, floor: int, fresh: Logs) -> None:
    for log in range(logs.used[_HEADERS]):
        start = logs.headers[log, _START]
        stop = start + logs.headers[log, _SIZE]
        first = after(logs.entries, start, stop, floor)
        size = stop - first
        if size == 0:
            continue
        target = _open(fresh, logs.headers[log, _KEY], size, size + size // 2)
        for offset in range(size):
            _copy(logs.entries[first + offset], fresh.entries[target + offset])
            if first > start:
                _add(logs.entries[first - 1], -1, fresh.entries[target + offset])
