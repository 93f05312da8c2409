"""Say why a firm ranks high, from each signal's share of its score."""

import numpy as np
import polars as pl

from fraudline.workflows.statements.signals import SIGNALS

MOST_REASONS = 3
NOTHING_STANDS_OUT = "nothing stands out"
# A value nearer the middle of the year's firms than this is not worth placing.
_NOTABLE_PERCENT = 35


def leading_signals(signals: list[str], contributions: np.ndarray, values: pl.DataFrame) -> list[list[str]]:
    """For each firm, the topics that raised its score most, each named by its strongest signal with a value.

    `signals` names the columns of `contributions`, and a name may repeat.
    """
    names = values.columns
    by_signal = contributions @ np.equal.outer(signals, names)
    sayable = np.where(np.isnan(values.to_numpy()), 0, by_signal)
    topic_of = np.array([SIGNALS[name].topic for name in names])
    topics = [np.flatnonzero(topic_of == topic) for topic in np.unique(topic_of)]

    strongest = np.column_stack([columns[sayable[:, columns].argmax(axis=1)] for columns in topics])
    totals = np.column_stack([by_signal[:, columns].sum(axis=1) for columns in topics])
    totals[np.take_along_axis(sayable, strongest, axis=1) <= 0] = 0
    leading = np.argsort(-totals, axis=1, kind="stable")[:, :MOST_REASONS]
    return [
        [names[strongest[firm, topic]] for topic in its_topics if totals[firm, topic] > 0]
        for firm, its_topics in enumerate(leading)
    ]


def word_reasons(leading: list[list[str]], values: pl.DataFrame) -> list[list[str]]:
    """`values` holds all of one year's firms, in the order of `leading`."""
    each = pl.all()
    # Counting ties against the firm keeps "top 2%" true where many firms share a value.
    top = values.select((100 * each.rank("max", descending=True) / each.count()).ceil()).to_numpy()
    bottom = values.select((100 * each.rank("max") / each.count()).ceil()).to_numpy()
    numbers, position = values.to_numpy(), {name: index for index, name in enumerate(values.columns)}

    def word(firm: int, name: str) -> str:
        cell = firm, position[name]
        percent, end = min((top[cell], "top"), (bottom[cell], "bottom"))
        standing = f", {end} {percent:.0f}% of this year's firms" if percent <= _NOTABLE_PERCENT else ""
        return SIGNALS[name].say(numbers[cell]) + standing

    return [[word(firm, name) for name in names] for firm, names in enumerate(leading)]
