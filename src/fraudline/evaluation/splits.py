"""Training, validation and test rows."""

from dataclasses import dataclass

import numpy as np

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """Row numbers. A part that the data cannot support is empty."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_in_time(time: np.ndarray, y: np.ndarray, gap: int) -> Split:
    """Test on the last fifth of rows sorted by time, and validate on the last fifth of the rest.

    Each part ends more than `gap` before the next begins, so its labels would have been known by then, and no
    timestamp is split. Where that leaves too little to learn from, validation adjoins training.
    """
    test_from = _start_of_last_share(time)
    known = int(np.searchsorted(time, time[test_from] - gap))
    frauds = np.flatnonzero(y[:known])
    if len(frauds) < 2:
        return Split(np.arange(0), np.arange(0), np.arange(0))
    validation_from = _start_of_last_share(time[:known])
    # Frauds come in bursts, so a fifth of the rows may hold almost none of them, or almost all.
    if not HELD_OUT_SHARE / 2 <= np.mean(frauds >= validation_from) <= 2 * HELD_OUT_SHARE:
        validation_from = int(np.searchsorted(time, time[frauds[_start_of_last_share(time[frauds])]]))
    training_until = int(np.searchsorted(time, time[validation_from] - gap))
    if np.mean(frauds < training_until) < 0.5:
        training_until = validation_from
    return Split(
        np.arange(training_until), np.arange(validation_from, known), np.arange(test_from, len(time))
    )


def split_at_random(y: np.ndarray, seed: int) -> Split:
    """The same shares, with frauds in proportion, for a table with no time."""
    rest, test = hold_out(np.arange(len(y)), y, HELD_OUT_SHARE, seed)
    return Split(*hold_out(rest, y, HELD_OUT_SHARE, seed + 1), test)


def hold_out(rows: np.ndarray, y: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Part `rows` in two at random, the second holding this share of each class."""
    random = np.random.default_rng(seed)
    held = np.zeros(len(rows), bool)
    for label in (0, 1):
        members = np.flatnonzero(y[rows] == label)
        held[random.choice(members, round(share * len(members)), replace=False)] = True
    return rows[~held], rows[held]


def _start_of_last_share(time: np.ndarray) -> int:
    return int(np.searchsorted(time, time[int(len(time) * (1 - HELD_OUT_SHARE))]))
