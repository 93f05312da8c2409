"""Where things go on the page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from fraudline.evaluation.findings import BarPlot, Block, Cell, IntervalPlot
from fraudline.evaluation.intervals import Estimate


@dataclass(frozen=True)
class Bar:
    """Positions are percentages of the track's width. `dot` is None for a plain bar."""

    label: str
    value: Cell
    left: float = 0.0
    width: float = 0.0
    dot: float | None = None


def runs_of(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Neighbouring blocks of one type, under its name, so that they can share a row."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]


def bars_of(plot: BarPlot | IntervalPlot) -> list[Bar]:
    """Bars and intervals share a scale that includes zero, so small gaps look small."""
    spans = {label: _span(value) for label, value in plot.values.items()}
    ends = [0.0, *(end for span in spans.values() for end in span if math.isfinite(end))]
    start, extent = min(ends), (max(ends) - min(ends)) or 1.0
    bars = []
    for label, value in plot.values.items():
        low, middle, high = (100 * (end - start) / extent for end in spans[label])
        dot = middle if isinstance(value, Estimate) else None
        drawable = math.isfinite(low + middle + high)
        bars.append(Bar(label, value, low, high - low, dot) if drawable else Bar(label, value))
    return bars


def _span(value: Estimate | float) -> tuple[float, float, float]:
    if isinstance(value, Estimate):
        return value.low, value.value, value.high
    return min(value, 0), value, max(value, 0)
