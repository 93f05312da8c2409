"""A method that runs inside another model, with settings of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from fraudline.errors import InputError
from fraudline.models.pipeline import Method, Step


def inner_method(name: str, steps: Sequence[Step], settings: Mapping[str, Any] | None) -> Method:
    if not isinstance(settings, Mapping | None):
        raise InputError(f"The setting '{name}' must be a table of that model's settings, not {settings!r}.")
    return Method(name, "", tuple(steps)).with_settings(settings or {})
