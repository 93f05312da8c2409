"""What a detector says of transactions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fraudline.features.kernel import FUTURE, TOO_OLD

# For an event that is scored but changes nothing: its flag, and the words added to its reasons in a table.
FLAGS = {TOO_OLD: "too_old", FUTURE: "future"}
FLAG_NOTES = {
    TOO_OLD: "dated before the kept history, so not added to it",
    FUTURE: "dated in the future, so not added to history",
}


@dataclass(frozen=True, slots=True)
class Decision:
    score: float
    # "approve", "review" or "decline". Later releases may add more.
    action: str
    reasons: list[str]
    # "too_old" or "future" for an event that was scored but not remembered.
    flag: str | None = None
    # Which model scored it, for a method that has several.
    route: str | None = None


@dataclass(frozen=True, slots=True)
class Decisions:
    """Arrays with an entry for each transaction."""

    score: np.ndarray
    # An index into `ACTION_NAMES`.
    action: np.ndarray
    # The kernel's ADDED, TOO_OLD, FUTURE or ALREADY_THERE.
    flag: np.ndarray
    features: np.ndarray
    # The amount on the scale that costs are in.
    worth: np.ndarray
    route: np.ndarray | None
    # The clean rows, where they were given as such.
    rows: Sequence[Mapping[str, Any]] = ()
