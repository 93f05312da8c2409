"""What each setting of a network may be. Settings come from config files, so they are checked before use."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from fraudline.errors import InputError


class _Rule(NamedTuple):
    wanted: str
    allows: Callable[[Any], bool]


def _count(most: int) -> _Rule:
    return _Rule(
        f"a whole number from 1 to {most:,}",
        lambda value: isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) <= most,
    )


def _number(wanted: str, within: Callable[[float], bool]) -> _Rule:
    return _Rule(wanted, lambda value: isinstance(value, Real) and within(float(value)))


def _one_of(*choices: Any) -> _Rule:
    return _Rule(" or ".join(map(repr, choices)), lambda value: value in choices)


_POSITIVE = _number("a number above 0", lambda value: 0 < value < math.inf)
_NOT_NEGATIVE = _number("a number, 0 or more", lambda value: 0 <= value < math.inf)
_SHARE = _number("a number from 0 to below 1", lambda value: 0 <= value < 1)
_WIDTH = _count(4096)

_RULES = {
    **dict.fromkeys(("epochs", "batch_size", "patience", "trial_rows"), _count(1_000_000)),
    **dict.fromkeys(("width", "feed_forward", "channels"), _WIDTH),
    **dict.fromkeys(("layers", "heads", "kernel", "particles", "rounds"), _count(64)),
    **dict.fromkeys(("weight_decay", "gamma", "mixup", "l2"), _NOT_NEGATIVE),
    **dict.fromkeys(("dropout", "drop_path", "negative_slope"), _SHARE),
    **dict.fromkeys(("cosine", "bidirectional", "int8"), _one_of(True, False)),
    "tokens": _count(512),
    "learning_rate": _POSITIVE,
    "seconds": _Rule(_POSITIVE.wanted, lambda value: value is None or _POSITIVE.allows(value)),
    "alpha": _number("a number between 0 and 1", lambda value: 0 < value < 1),
    "widths": _Rule(
        f"a list of 1 to 64 widths, each {_WIDTH.wanted}",
        lambda value: (
            isinstance(value, list | tuple) and 0 < len(value) <= 64 and all(map(_WIDTH.allows, value))
        ),
    ),
    "stop_on": _one_of("average_precision", "roc_auc", "loss"),
    "cell": _one_of("gru", "lstm"),
    "preset": _one_of("small", "paper"),
}


def check_settings(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name in _RULES and not _RULES[name].allows(value):
            raise InputError(f"The setting '{name}' must be {_RULES[name].wanted}, not {value!r}.")
