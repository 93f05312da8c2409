"""Methods that run inside another model, with settings of their own."""

from collections.abc import Mapping, Sequence
from typing import Any

from fraudline.errors import InputError
from fraudline.models.pipeline import Method, Step

# What comes before a recurrent network. Neighbours are found by plain distance, hence the scaler, and the
# network draws in long tails itself. Balancing to 1:1 did worse on every data set's validation rows.
BEFORE_RECURRENT = (
    Step("scale", "prepare.scalers:StandardScaler", {"tame": False}),
    Step("sample", "sampling.smote:SmoteTomek", {"ratio": 0.1}),
)


def inner_method(name: str, steps: Sequence[Step], settings: Mapping[str, Any] | None) -> Method:
    if not isinstance(settings, Mapping | None):
        raise InputError(f"The setting '{name}' must be a table of that model's settings, not {settings!r}.")
    return Method(name, "", tuple(steps)).with_settings(settings or {})
