"""The history kernel: for each event in turn, let in the labels that are due, measure, then remember it.

Training, scoring and serving all get their history features from `advance`. Nothing here allocates: a function
that runs out of room stops early, and `History` makes room and calls it again.
"""

from typing import NamedTuple

import numpy as np

from fraudline.features.compiled import compiled
from fraudline.features.containers import mix, place_of, pop_to_end, sift_up
from fraudline.features.events import (
    AT,
    AWAITED,
    FIRST_KEY,
    FRAUD,
    GOOD,
    ID,
    LABEL,
    NEVER,
    REPORTED,
    UNKNOWN,
    fingerprint,
)
from fraudline.features.logs import (
    FINGERPRINT,
    KEYS,
    KNOWN_AT,
    LOG_SPENT,
    LOG_SQUARES,
    SPENDS,
    SPENT,
    TIME,
    Logs,
    has_room,
    insert,
    remove,
)
from fraudline.features.statistics import (
    LOG_FLOOR,
    LOG_SCALE,
    MOST_UNITS,
    OUT,
    measure_activity,
    measure_labels,
)

# What became of an event.
ADDED, TOO_OLD, FUTURE, ALREADY_THERE = range(4)
# Where a label came from: a column complete up to its row, a file of reports, a live feed of them, an analyst.
COLUMN, REPORT_FILE, FEED, VERDICT = range(4)

# The columns of `Tables.status`. ARRIVAL and LABEL_ARRIVAL count events and labels as they come.
EVENT_ID, STATE, ARRIVAL, LABEL_ARRIVAL = range(4)
# The columns of `Tables.pending`. ROW is -1 where the event is no longer kept. `Tables.awaited` has the first two.
DUE, ROW, VALUE, SOURCE, ORDER = range(5)
# `Tables.marks`. Sizes first, then times: the clock, the last event's, how far labels are complete, how far
# unreported events count as legitimate, how far reports were looked for, and when the last label entered.
EVENTS, PENDING, WAITING, TICKS, ARRIVALS, CLOCK, LAST, COMPLETE, PRESUMED, COVERED, ENTERED = range(11)

# The clock is the median time of each block of this many events, so stray timestamps cannot move it.
CLOCK_BLOCK = 256


class Layout(NamedTuple):
    """What to measure. A stream is the logs of one entity column, split by a second key or by -1."""

    streams: np.ndarray
    # By stream, then activity's and labels' part: `requests[parts[2 * stream] : parts[2 * stream + 1]]` and so on.
    requests: np.ndarray
    parts: np.ndarray
    unit: float
    # How long after a transaction its label is complete, and how far back from there events are kept.
    lag: int
    reach: int
    by_report: bool


class Tables(NamedTuple):
    events: np.ndarray
    status: np.ndarray
    by_fingerprint: np.ndarray
    pending: np.ndarray
    awaited: np.ndarray
    marks: np.ndarray
    ticks: np.ndarray
    seen: np.ndarray
    activity: Logs
    labelled: Logs


@compiled
def floors(marks: np.ndarray, layout: Layout) -> tuple[int, int]:
    """The times up to which events, and labelled events, have expired. Labels stay while no newer ones come."""
    mature = marks[CLOCK] - layout.lag
    return mature - layout.reach, min(mature, marks[COMPLETE]) - layout.reach


@compiled
def advance(
    tables: Tables,
    layout: Layout,
    whole: np.ndarray,
    real: np.ndarray,
    start: int,
    latest: int,
    inherited: int,
    places: np.ndarray,
    out: np.ndarray,
    fates: np.ndarray,
) -> int:
    """Run events from `start` on, and return how far it got. Event i's features go to `out[places[i]]`.

    An event with no id is taken to be already there only if its twin arrived before `inherited`.
    """
    marks = tables.marks
    for i in range(start, len(whole)):
        time = whole[i, AT]
        fate = TOO_OLD if time <= floors(marks, layout)[0] else FUTURE if time > latest else ADDED
        if fate == ADDED and not _enter_due_labels(tables, layout, time):
            return i
        if not _has_room_for_event(tables, layout):
            return i
        row = marks[EVENTS]
        event = tables.events[row]
        _describe(whole[i], real[i], layout.unit, event)
        if fate == ADDED:
            twin = tables.by_fingerprint[
                place_of(tables.by_fingerprint, tables.events[:, FINGERPRINT], event[FINGERPRINT])
            ]
            if twin >= 0 and (whole[i, ID] != 0 or tables.status[twin, ARRIVAL] < inherited):
                fate, row = ALREADY_THERE, twin
        if places[i] >= 0:
            _measure(tables, layout, event, fate == ALREADY_THERE, out[places[i]])
        if fate == ADDED:
            _add(tables, layout, whole[i])
        if fate in (ADDED, ALREADY_THERE):
            _queue_own_label(tables, layout, whole[i], row)
        fates[i] = fate
    return len(whole)


@compiled
def restore(tables: Tables, layout: Layout, start: int) -> int:
    """Rebuild the logs from the table of events, and return how far it got."""
    floor = floors(tables.marks, layout)[0]
    for row in range(start, tables.marks[EVENTS]):
        streams = len(layout.streams)
        if not (has_room(tables.activity, streams) and has_room(tables.labelled, streams)):
            return row
        if tables.events[row, TIME] > floor:
            _log_activity(tables, layout, tables.events[row])
        _log_label(tables, layout, tables.events[row], UNKNOWN, tables.status[row, STATE])
    return tables.marks[EVENTS]


@compiled
def queue_label(tables: Tables, due: int, row: int, value: int, source: int) -> None:
    marks = tables.marks
    label = tables.pending[marks[PENDING]]
    label[DUE], label[ROW], label[VALUE], label[SOURCE], label[ORDER] = (
        due,
        row,
        value,
        source,
        marks[ARRIVALS],
    )
    sift_up(tables.pending, marks[PENDING])
    marks[PENDING] += 1
    marks[ARRIVALS] += 1


@compiled
def await_label(tables: Tables, row: int) -> None:
    at = tables.marks[WAITING]
    tables.awaited[at, DUE], tables.awaited[at, ROW] = tables.events[row, TIME], row
    sift_up(tables.awaited, at)
    tables.marks[WAITING] += 1


@compiled
def set_spending(events: np.ndarray, units: np.ndarray) -> None:
    for row in range(len(units)):
        _set_spent(events[row], units[row])


@compiled
def _has_room_for_event(tables: Tables, layout: Layout) -> bool:
    marks = tables.marks
    return (
        marks[EVENTS] < len(tables.events)
        and marks[PENDING] < len(tables.pending)
        and marks[WAITING] < len(tables.awaited)
        and has_room(tables.activity, len(layout.streams))
    )


@compiled
def _describe(whole: np.ndarray, real: np.ndarray, unit: float, event: np.ndarray) -> None:
    event[TIME], event[FINGERPRINT], event[KNOWN_AT] = whole[AT], fingerprint(whole, real), NEVER
    # A refund or a blank amount is activity, but not spending.
    _set_spent(event, int(min(real[0] / unit + 0.5, MOST_UNITS)) if real[0] >= 0 else -1)
    for key in range(len(whole) - FIRST_KEY):
        event[KEYS + key] = whole[FIRST_KEY + key]


@compiled
def _set_spent(event: np.ndarray, units: int) -> None:
    event[SPENDS], event[SPENT] = units >= 0, max(units, 0)
    event[LOG_SPENT] = int(np.log1p(event[SPENT] / LOG_FLOOR) * LOG_SCALE + 0.5)
    event[LOG_SQUARES] = event[LOG_SPENT] * event[LOG_SPENT]


@compiled
def _log_key(layout: Layout, stream: int, event: np.ndarray) -> int:
    """The key of the event's log in a stream, or 0 where its entity is blank."""
    entity, split = event[KEYS + layout.streams[stream, 0]], layout.streams[stream, 1]
    if entity == 0:
        return 0
    return mix(mix(entity, stream), event[KEYS + split] if split >= 0 else 0)


@compiled
def _measure(tables: Tables, layout: Layout, event: np.ndarray, known: bool, out: np.ndarray) -> None:
    marks, parts = tables.marks, layout.parts
    floor, label_floor = floors(marks, layout)
    complete = min(event[TIME] - layout.lag, marks[COMPLETE])
    late = event[TIME] < marks[ENTERED]
    for stream in range(len(layout.streams)):
        key = _log_key(layout, stream, event)
        if key == 0:
            for request in range(parts[2 * stream], parts[2 * stream + 2]):
                out[layout.requests[request, OUT]] = np.nan
            continue
        requests = layout.requests[parts[2 * stream] : parts[2 * stream + 1]]
        measure_activity(tables.activity, key, event, known, floor, requests, layout.unit, tables.seen, out)
        requests = layout.requests[parts[2 * stream + 1] : parts[2 * stream + 2]]
        good_key, fraud_key = key + GOOD, key + FRAUD
        measure_labels(
            tables.labelled, good_key, fraud_key, event, complete, label_floor, late, requests, out
        )


@compiled
def _add(tables: Tables, layout: Layout, whole: np.ndarray) -> None:
    marks = tables.marks
    row = marks[EVENTS]
    event, status = tables.events[row], tables.status[row]
    # Where labels come as reports, a row is not known to be legitimate, only unreported so far.
    unreported = layout.by_report and whole[LABEL] == GOOD
    status[STATE] = AWAITED if whole[LABEL] in (AWAITED, FRAUD) or unreported else UNKNOWN
    status[EVENT_ID], status[ARRIVAL], status[LABEL_ARRIVAL] = whole[ID], marks[ARRIVALS], -1
    tables.by_fingerprint[
        place_of(tables.by_fingerprint, tables.events[:, FINGERPRINT], event[FINGERPRINT])
    ] = row
    marks[EVENTS] += 1
    marks[ARRIVALS] += 1
    if status[STATE] == AWAITED:
        await_label(tables, row)
    _log_activity(tables, layout, event)
    _tick(tables, event[TIME])


@compiled
def _log_activity(tables: Tables, layout: Layout, event: np.ndarray) -> None:
    for stream in range(len(layout.streams)):
        key = _log_key(layout, stream, event)
        if key != 0:
            insert(tables.activity, key, event)


@compiled
def _tick(tables: Tables, time: int) -> None:
    marks, ticks = tables.marks, tables.ticks
    at = marks[TICKS]
    while at > 0 and ticks[at - 1] > time:
        ticks[at] = ticks[at - 1]
        at -= 1
    ticks[at] = marks[LAST] = time
    marks[TICKS] = (marks[TICKS] + 1) % CLOCK_BLOCK
    if marks[TICKS] == 0:
        marks[CLOCK] = max(marks[CLOCK], ticks[CLOCK_BLOCK // 2])


@compiled
def _queue_own_label(tables: Tables, layout: Layout, whole: np.ndarray, row: int) -> None:
    time, label, reported = whole[AT], whole[LABEL], whole[REPORTED]
    if label < GOOD:
        return
    tables.marks[COVERED] = max(tables.marks[COVERED], time)
    if not layout.by_report:
        queue_label(tables, time + layout.lag, row, label, COLUMN)
    elif reported != NEVER or label == FRAUD:
        due = time + layout.lag if reported == NEVER else max(reported, time + 1)
        queue_label(tables, due, row, label, REPORT_FILE)


@compiled
def _enter_due_labels(tables: Tables, layout: Layout, time: int) -> bool:
    """Let in the labels that are due, and those that their silence implies. False if it ran out of room."""
    marks, streams = tables.marks, len(layout.streams)
    floor = floors(marks, layout)[0]
    while marks[PENDING] > 0 and tables.pending[0, DUE] <= time:
        if not has_room(tables.labelled, streams):
            return False
        marks[PENDING] = pop_to_end(tables.pending, marks[PENDING])
        label = tables.pending[marks[PENDING]]
        due, row = label[DUE], label[ROW]
        marks[ENTERED] = max(marks[ENTERED], due)
        if label[SOURCE] == COLUMN:
            marks[COMPLETE] = max(marks[COMPLETE], due - layout.lag)
        elif label[SOURCE] != VERDICT:
            # A file's last reports may be dated long after its rows, and say nothing of the rows after those.
            vouched = due - layout.lag if label[SOURCE] == FEED else min(due - layout.lag, marks[COVERED])
            marks[PRESUMED] = max(marks[PRESUMED], vouched)
            marks[COMPLETE] = max(marks[COMPLETE], vouched)
        kept = row >= 0 and (tables.events[row, TIME] > floor or tables.status[row, STATE] >= GOOD)
        if kept and label[ORDER] > tables.status[row, LABEL_ARRIVAL]:
            tables.status[row, LABEL_ARRIVAL] = label[ORDER]
            _relabel(tables, layout, row, label[VALUE], due)
    while marks[WAITING] > 0 and tables.awaited[0, DUE] <= marks[PRESUMED]:
        if not has_room(tables.labelled, streams):
            return False
        marks[WAITING] = pop_to_end(tables.awaited, marks[WAITING])
        row = tables.awaited[marks[WAITING], ROW]
        if tables.status[row, STATE] == AWAITED and tables.events[row, TIME] > floor:
            _relabel(tables, layout, row, GOOD, time)
    return True


@compiled
def _relabel(tables: Tables, layout: Layout, row: int, state: int, known_at: int) -> None:
    before = tables.status[row, STATE]
    if state != before:
        tables.events[row, KNOWN_AT], tables.status[row, STATE] = known_at, state
        _log_label(tables, layout, tables.events[row], before, state)


@compiled
def _log_label(tables: Tables, layout: Layout, event: np.ndarray, before: int, state: int) -> None:
    for stream in range(len(layout.streams)):
        key = _log_key(layout, stream, event)
        if key != 0 and before >= GOOD:
            remove(tables.labelled, key + before, event)
        if key != 0 and state >= GOOD:
            insert(tables.labelled, key + state, event)
