"""One time-ordered log for each entity, all in one array.

Entries carry running totals, so a window's sums are two look-ups however busy the entity is. The totals are
integers, which makes them exact: they do not depend on where a stream began or how it was cut into calls.
"""

from typing import NamedTuple

import numpy as np

from fraudline.features.compiled import compiled, inlined
from fraudline.features.containers import copy, empty_index, index_rows, place_of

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


def compacted(logs: Logs, floor: int, coming: int) -> Logs:
    """The logs without entries up to `floor`, in new arrays with room to grow. The old ones are spoilt."""
    headers, entries = _count_live(logs, floor)
    room = 4 * (entries + coming) + 2 * int(logs.used[_LONGEST]) + 4096
    fresh = empty_logs(logs.entries.shape[1], 2 * headers + 1024, room)
    _copy_live(logs, floor, fresh)
    index_rows(fresh.by_key, fresh.headers[:, _KEY], 0, headers)
    return fresh


@inlined
def has_room(logs: Logs) -> bool:
    """Whether any one insertion would fit."""
    used = logs.used
    return used[_HEADERS] < len(logs.headers) and used[_ENTRIES] + 2 * used[_LONGEST] + 1 <= len(logs.entries)


@inlined
def bounds(logs: Logs, key: int) -> tuple[int, int]:
    """Where a key's entries start and stop."""
    log = logs.by_key[place_of(logs.by_key, logs.headers[:, _KEY], key)]
    if log < 0:
        return 0, 0
    return logs.headers[log, _START], logs.headers[log, _START] + logs.headers[log, _SIZE]


@inlined
def after(entries: np.ndarray, start: int, stop: int, time: int, guess: int) -> int:
    """The first entry later than `time`. The search goes out from `guess`, so a good one makes it quick."""
    guess, step = min(max(guess, start), stop), 1
    if guess < stop and entries[guess, TIME] <= time:
        start = guess + 1
        while start + step <= stop and entries[start + step - 1, TIME] <= time:
            start += step
            step *= 2
        stop = min(stop, start + step - 1)
    else:
        stop = guess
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


@inlined
def total(entries: np.ndarray, start: int, first: int, end: int, column: int) -> int:
    """The sum of a running column over entries `first` up to `end`, in the log that begins at `start`."""
    if end <= first:
        return 0
    return entries[end - 1, column] - (entries[first - 1, column] if first > start else 0)


@inlined
def insert(logs: Logs, key: int, event: np.ndarray, floor: int) -> None:
    """Put an event after all those that are not later than it. Entries up to `floor` may be dropped for room."""
    entries, used = logs.entries, logs.used
    place = place_of(logs.by_key, logs.headers[:, _KEY], key)
    if logs.by_key[place] < 0:
        logs.by_key[place] = used[_HEADERS]
        _open(logs, key, 0, 1)
    header = logs.headers[logs.by_key[place]]
    if header[_SIZE] == header[_ROOM]:
        _make_room(entries, used, header, floor)
    start, size = header[_START], header[_SIZE]
    at = after(entries, start, start + size, event[TIME], start + size)
    for later in range(start + size, at, -1):
        copy(entries[later - 1], entries[later])
        _add(event, 1, entries[later])
    copy(event, entries[at])
    if at > start:
        _add(entries[at - 1], 1, entries[at])
    header[_SIZE] = size + 1
    used[_LONGEST] = max(used[_LONGEST], size + 1)


@compiled
def position(entries: np.ndarray, start: int, stop: int, event: np.ndarray) -> int:
    """Where an event stands in a log, or `stop` if it is not there."""
    at = after(entries, start, stop, event[TIME], stop) - 1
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
        copy(entries[later + 1], entries[later])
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
def _make_room(entries: np.ndarray, used: np.ndarray, header: np.ndarray, floor: int) -> None:
    """Drop a full log's expired entries, and move it to a larger place unless that freed enough."""
    start, stop = header[_START], header[_START] + header[_SIZE]
    first = after(entries, start, stop, floor, start)
    header[_SIZE] = stop - first
    if 4 * header[_SIZE] > 3 * header[_ROOM]:
        header[_START], header[_ROOM] = used[_ENTRIES], 2 * header[_SIZE]
        used[_ENTRIES] += header[_ROOM]
    _move(entries[start:stop], first - start, entries[header[_START] :])


@compiled
def _move(log: np.ndarray, first: int, target: np.ndarray) -> None:
    """Copy a log from entry `first` on, with totals that start there. The target may be the log itself."""
    if first > 0:
        for at in range(first, len(log)):
            _add(log[first - 1], -1, log[at])
    for at in range(first, len(log)):
        copy(log[at], target[at - first])


@inlined
def _add(source: np.ndarray, sign: int, target: np.ndarray) -> None:
    for column in range(SPENDS, LOG_SQUARES + 1):
        target[column] += sign * source[column]


@compiled
def _count_live(logs: Logs, floor: int) -> tuple[int, int]:
    headers = entries = 0
    for log in range(logs.used[_HEADERS]):
        start = logs.headers[log, _START]
        stop = start + logs.headers[log, _SIZE]
        live = stop - after(logs.entries, start, stop, floor, start)
        headers += live > 0
        entries += live
    return headers, entries


@compiled
def _copy_live(logs: Logs, floor: int, fresh: Logs) -> None:
    for log in range(logs.used[_HEADERS]):
        start = logs.headers[log, _START]
        stop = start + logs.headers[log, _SIZE]
        first = after(logs.entries, start, stop, floor, start)
        size = stop - first
        if size == 0:
            continue
        target = _open(fresh, logs.headers[log, _KEY], size, size + size // 2)
        _move(logs.entries[start:stop], first - start, fresh.entries[target:])
