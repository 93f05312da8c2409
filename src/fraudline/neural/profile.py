"""The facts about the training columns from which a network's first layer is built."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ColumnProfile:
    centre: np.ndarray
    spread: np.ndarray
    has_blanks: np.ndarray
    # The most repeated value, or NaN where none stands out.
    spike: np.ndarray
    # For each category's column: every code's log lift in fraud rate, and last a blank's.
    lifts: Mapping[int, np.ndarray]
